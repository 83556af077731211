"""`convlog flush`."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

from convlog.cli.connection import connection_options
from convlog.cli.output import format_option, print_json, print_table
from convlog.errors import ConvlogError, ServiceError

if TYPE_CHECKING:
    from convlog.client.spool.folder import Spool

ATTEMPTS = 4  # for a service that does not answer; one that names a delay is waited for
COLUMNS = ("url", "accepted", "duplicates", "rejected", "waiting")
ASIDE_COLUMNS = ("id", "url", "project", "model", "reason", "file", "kind")


@click.command()
@click.option(
    "--timeout",
    type=click.FloatRange(min=0, min_open=True),
    default=120,
    show_default=True,
    metavar="SECONDS",
    help="When to stop trying.",
)
@click.option(
    "--redirect",
    metavar="OLD_URL",
    help="Send the records that wait for OLD_URL to --url instead, as after a mistyped address.",
)
@click.option("--discard", metavar="OLD_URL", help="Delete the records that wait for OLD_URL.")
@click.option(
    "--list-aside",
    is_flag=True,
    help="List the rejected and damaged records that were set aside, and send nothing.",
)
@click.option("--resend", is_flag=True, help="Also send the records that were set aside.")
@connection_options
@format_option
def flush(
    timeout: float,
    redirect: str | None,
    discard: str | None,
    list_aside: bool,
    resend: bool,
    output_format: str,
    **given: Any,
) -> None:
    """Report crashed conversions, and send the conversions and attachments that are waiting.

    Each record goes to the address that it was recorded for. The token goes only to --url.
    Exits 3 if any record is left, or if one is rejected during --resend.
    """
    from convlog.client import settings
    from convlog.client.recording.session import Session
    from convlog.client.sending.sender import Delivery
    from convlog.client.spool import crashes
    from convlog.client.spool.folder import names_in

    session = Session(settings.load(**given))
    spool = session.spool
    if list_aside:
        if resend or redirect is not None or discard is not None:
            raise ConvlogError("--list-aside changes nothing, so give it alone")
        _print(ASIDE_COLUMNS, list(_aside_rows(spool)), output_format)
        return
    crashes.report(spool)
    if resend:
        click.echo(f"Restored {spool.restore():,} from {spool.aside_dir}", err=True)
    if redirect is not None:
        old, own = _known_address(spool, redirect), session.settings.ingest_url
        if old == own:
            raise ConvlogError(f"give --url the address that is to replace {old}")
        click.echo(f"Redirected {spool.redirect(old, own):,} from {old} to {own}", err=True)
    if discard is not None:
        old = _known_address(spool, discard)
        click.echo(f"Discarded {spool.discard(old):,} for {old}", err=True)
    # Records that other processes write meanwhile are theirs to send.
    before = set().union(*spool.waiting().values())
    session.flush(timeout, ATTEMPTS)
    deliveries = dict(session.sender.deliveries)
    left = {
        address: count
        for address, names in spool.waiting_by_url().items()
        if (count := len(before.intersection(names)))
    }
    rows, problems = [], []
    for address in dict.fromkeys([*deliveries, *left]):
        each = deliveries.get(address, Delivery(address))
        rows.append((address, each.accepted, each.duplicates, each.rejected, left.get(address, 0)))
        if address in left:
            problems.append(each.problem)
    _print(COLUMNS, rows, output_format)
    if aside := len(names_in(spool.aside_dir)):
        click.echo(f"Set aside: {aside:,}. See --list-aside and --resend.", err=True)
    if problems:
        advice = "If an address is wrong, add --redirect OLD_URL; to give up, --discard OLD_URL"
        raise ServiceError(f"records are still waiting: {'; '.join(problems)}. {advice}")
    if resend and any(each.rejected for each in deliveries.values()):
        raise ServiceError("the service rejected records; --list-aside says why")


def _print(columns: Sequence[str], rows: Sequence[Sequence[object]], output_format: str) -> None:
    if output_format == "json":
        print_json([dict(zip(columns, row, strict=True)) for row in rows])
    else:
        print_table(columns, rows)


def _aside_rows(spool: "Spool") -> Iterator[Sequence[object]]:
    from google.protobuf.message import DecodeError

    from convlog.client.spool.names import is_attachment, record_id
    from convlog.wire.messages import Attachment, Conversion

    for path, envelope in spool.aside():
        record = Attachment() if is_attachment(path.name) else Conversion()
        file = str(path), record.DESCRIPTOR.name.lower()
        if envelope is None:
            yield None, None, None, None, "the file is damaged", *file
            continue
        with suppress(DecodeError, UnicodeDecodeError):
            record = record.FromString(envelope.record)
        known = (record.project, getattr(record, "model", ""), envelope.reason)
        yield record_id(path.name), envelope.url, *(text or None for text in known), *file


def _known_address(spool: "Spool", url: str) -> str:
    """The address as the spool spells it."""
    from convlog.client.address import normalize
    from convlog.client.spool.names import key

    url, waiting = normalize(url), spool.waiting_by_url()
    if url not in waiting and not spool.drops.count(key(url)):
        others = f", only for {', '.join(waiting)}" if waiting else ""
        raise ConvlogError(f"no record waits for {url}{others}")
    return url
