"""`convlog flush`."""

import click

from convlog.cli.connection import connection_options
from convlog.cli.output import format_option, print_json, print_table, printable
from convlog.errors import ServiceError

ATTEMPTS = 4  # for a service that does not answer; one that names a delay is waited for
COLUMNS = ("url", "accepted", "duplicates", "rejected", "waiting")


@click.command()
@click.option(
    "--timeout",
    type=click.FloatRange(min=0, min_open=True),
    default=120,
    show_default=True,
    metavar="SECONDS",
    help="When to stop trying.",
)
@connection_options
@format_option
def flush(
    timeout: float, url: str | None, token: str | None, ca_file: str | None, output_format: str
) -> None:
    """Report crashed conversions, and send the records that are waiting.

    Each record goes to the address that it was recorded for. The token goes only to --url.
    Exits 3 if any record is left.
    """
    from convlog.client import crashes, settings
    from convlog.client.sender import Delivery
    from convlog.client.session import Session

    session = Session(settings.load(url=url, token=token, ca_file=ca_file))
    crashes.report(session.spool)
    # Records that other processes write meanwhile are theirs to send.
    before = set().union(*session.spool.waiting().values())
    session.flush(timeout, ATTEMPTS)
    deliveries = dict(session.sender.deliveries)
    left = {
        address: count
        for address, names in session.spool.waiting_by_url().items()
        if (count := len(before.intersection(names)))
    }
    rows, problems = [], []
    for address in dict.fromkeys([*deliveries, *left]):
        each = deliveries.get(address, Delivery(address))
        rows.append((address, each.accepted, each.duplicates, each.rejected, left.get(address, 0)))
        if address in left:
            problems.append(each.problem)
    if output_format == "json":
        print_json([dict(zip(COLUMNS, row, strict=True)) for row in rows])
    else:
        print_table(COLUMNS, rows)
    if problems:
        raise ServiceError(printable(f"records are still waiting: {'; '.join(problems)}"))
