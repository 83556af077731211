"""`convlog project`: a project's default branch and other settings."""

from typing import Any

import click

from convlog.cli.connection import connection_options
from convlog.cli.output import counted, format_option, print_json, print_table, printable
from convlog.cli.problems import report


@click.group()
def project() -> None:
    """List, set up and delete projects, through the service. Changes need an admin token."""


@project.command("list")
@connection_options
@format_option
def list_(output_format: str, **connection: Any) -> None:
    """Show each project's default branch and other settings."""
    from convlog.client.service import Client

    with Client(**connection) as client:
        _print(client.projects(project=[]), output_format)


@project.command("set")
@click.argument("name")
@click.option(
    "--default-branch",
    metavar="BRANCH",
    help="The branch whose state is the project's. '' goes back to main or master, or else to the"
    " branch of its first record.",
)
@click.option(
    "--inactive-days",
    type=click.IntRange(min=0),
    metavar="DAYS",
    help="Count a variant apart once it has not been built for this long. 0 is never.",
)
@click.option(
    "--ci-only/--no-ci-only",
    default=None,
    help="Take the default branch's state from CI's records alone.",
)
@connection_options
@format_option
def set_(name: str, output_format: str, **options: Any) -> None:
    """Change the settings of the project NAME. Those that are not given stay as they are."""
    from convlog.client.service import Client

    given = {key: options.pop(key) for key in ("default_branch", "inactive_days", "ci_only")}
    changes = {key: value for key, value in given.items() if value is not None}
    if not changes:
        raise click.UsageError("say what to set: --default-branch, --inactive-days or --ci-only")
    if changes.get("inactive_days") == 0:
        changes["inactive_days"] = None
    with Client(**options) as client:
        # Either may be yet to come, so neither is refused.
        for unknown in client.unknown_names(project=name, branch=given["default_branch"]):
            report(f"set ahead of any record: {unknown['message']}", "Note")
        _print([client.set_project(name, **changes)], output_format)


@project.command()
@click.argument("name")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@connection_options
def delete(name: str, yes: bool, **connection: Any) -> None:
    """Delete the project NAME: its records, settings and runtime profiles. Its tokens stay."""
    from convlog.client.service import Client

    with Client(**connection, timeout=3600) as client:
        if not client.projects(project=name):
            for unknown in client.unknown_names(project=name):
                raise click.UsageError(printable(unknown["message"]))
        if not yes:
            count = client.summary(project=name)["conversions"]
            question = f"Delete {printable(name)} and its {counted(count, 'conversion')} for good?"
            try:
                click.confirm(question, abort=True, err=True)
            except click.Abort:
                raise click.UsageError("nothing was deleted; answer y, or give --yes") from None
        deleted = client.delete_project(name)["conversions"]
    click.echo(f"Deleted {printable(name)} and its {counted(deleted, 'conversion')}")


def _print(projects: list[dict[str, Any]], output_format: str) -> None:
    if output_format == "json":
        print_json(projects)
        return
    print_table(
        ("project", "default branch", "set", "inactive after days", "CI only"),
        (tuple(each.values()) for each in projects),
    )
