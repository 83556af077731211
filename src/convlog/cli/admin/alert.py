"""`convlog alert`: where events are sent."""

import sys
from typing import TYPE_CHECKING, Any

import click

from convlog.cli.connection import with_client
from convlog.cli.output import format_option, print_json, print_table, print_text, printable
from convlog.cli.problems import report

if TYPE_CHECKING:
    from convlog.client.service import Client


@click.group()
def alert() -> None:
    """Add, list, test and remove the addresses that hear of events. This needs an admin token."""


@alert.command()
@click.argument("address")
@click.option(
    "--event",
    "events",
    metavar="TYPE",
    multiple=True,
    help="A type of event, such as new_failure. Repeat it for several.  [default: all]",
)
@click.option("--label", metavar="TEXT", default="", help="To know it by in the list.")
@with_client
@format_option
def add(
    client: "Client", address: str, events: tuple[str, ...], label: str, output_format: str
) -> None:
    """Send events to ADDRESS: an http(s) webhook, or one of Apprise's, such as slack://...

    With -, it is read from stdin, and so stays out of your shell's history. It is never shown
    again. With no project, it hears of every project that the token covers.
    """
    if address == "-":
        address = sys.stdin.buffer.read().decode("utf-8-sig", "replace")
    types = [each for given in events for each in given.split(",")]
    added = client.add_alert(address, events=types, label=label)
    if added["project"]:
        for unknown in client.unknown_names(project=added["project"]):
            report(f"the alert waits for a first record: {unknown['message']}", "Note")
    if output_format == "json":
        print_json(added)
        return
    covered = f"project {added['project']}" if added["project"] else "every project"
    print_text(printable(f"Added alert {added['id']} for {covered}: {added['address']}"))
    if added["secret"]:
        print_text(f"Its signing secret, shown only this once: {added['secret']}")


@alert.command("list")
@with_client
@format_option
def list_(client: "Client", output_format: str) -> None:
    """Show each alert, with its last delivery and its last error."""
    alerts = client.alerts()
    if output_format == "json":
        print_json(alerts)
    else:
        headers = "id", "project", "address", "label", "events", "last delivery", "next attempt"
        print_table((*headers, "last error"), map(_row, alerts))


@alert.command("test")
@click.argument("id")
@with_client
def send_test(client: "Client", id: str) -> None:
    """Send a test message to the alert ID. Exit 1 if it is not delivered."""
    result = client.test_alert(id)
    if not result["delivered"]:
        report(f"alert {id}: {result['error']}")
        raise click.exceptions.Exit(1)
    print_text(printable(f"Delivered a test message to alert {id}"))


@alert.command()
@click.argument("id")
@with_client
def remove(client: "Client", id: str) -> None:
    """Remove the alert ID, with whatever it has yet to send."""
    client.remove_alert(id)
    print_text(printable(f"Removed alert {id}"))


def _row(each: dict[str, Any]) -> list[Any]:
    def moment(field: str) -> str | None:
        return f"{each[field][:19]}Z" if each[field] else None

    return [
        each["id"],
        each["project"] or "(all)",
        each["address"],
        each["label"],
        each["events"] or "(all)",
        moment("last_delivery"),
        moment("next_attempt"),
        each["last_error"] and f"{moment('last_error_time')} {each['last_error']}",
    ]
