"""`convlog db`: looking after the database."""

import sys
from dataclasses import astuple
from typing import IO

import click

from convlog.cli.admin.database import database_option, open_database
from convlog.cli.admin.export_file import export_file
from convlog.cli.output import counted, format_option, print_json, print_table
from convlog.errors import ConvlogError, FormatError

TEXT_SUFFIXES = (".csv", ".json", ".jsonl", ".sql", ".tsv", ".txt")


@click.group()
def db() -> None:
    """Upgrade, check, prune, move and shard the database.

    These commands open the database itself, so give them the same --db as the service, which may
    keep running.
    """


@db.command()
@database_option
def upgrade(database_url: str) -> None:
    """Create the tables, or migrate them to this release. `serve` does so too."""
    from convlog.store.engine.database import Database
    from convlog.store.maintenance import migrate

    with Database(database_url) as database:
        click.echo(f"{database} is at revision {migrate.upgrade(database)}")


@db.command()
@database_option
def rebuild(database_url: str) -> None:
    """Work out afresh all that follows from the records. Ingest waits."""
    from convlog.store.maintenance import rebuild as derived
    from convlog.store.maintenance.existing import open_existing

    with open_existing(database_url) as database:
        derived.rebuild(database)
    click.echo(f"Rebuilt {database}")


@db.command()
@click.option("--rebuild", is_flag=True, help="Run `db rebuild` first.")
@database_option
@format_option
def verify(rebuild: bool, database_url: str, output_format: str) -> None:
    """Recount each day's records, and look for any with missing parts. Exits 1 on any problem."""
    from convlog.store.maintenance import rebuild as derived
    from convlog.store.maintenance import verify as checks
    from convlog.store.maintenance.existing import open_existing

    with open_existing(database_url) as database:
        if rebuild:
            derived.rebuild(database)
        report = checks.verify(database)
    if output_format == "json":
        print_json(report)
    elif report.problems:
        print_table(("table", "problem", "rows"), map(astuple, report.problems))
        if any(each.problem == checks.MISCOUNTED for each in report.problems):
            click.echo("`convlog db rebuild` mends the counts.", err=True)
    else:
        click.echo(f"No problems in {counted(report.conversions, 'conversion')}")
    if report.problems:
        sys.exit(1)


@db.command()
@click.option(
    "--older-than",
    required=True,
    metavar="TIME",
    help="An age (12h, 90d, 8w, 1y), a date or an RFC 3339 time; UTC unless it says otherwise.",
)
@click.option("--dry-run", is_flag=True, help="Say how many would go, and delete nothing.")
@database_option
def prune(older_than: str, dry_run: bool, database_url: str) -> None:
    """Delete the conversions that started before a time, and whatever only they used."""
    from convlog.store.maintenance import retention
    from convlog.store.maintenance.existing import open_existing
    from convlog.store.reading.values import parse_time
    from convlog.store.schema import times

    now = times.now()
    try:
        before = max(0, parse_time(older_than, now))
    except ValueError as error:
        raise ConvlogError(f"--older-than: {error}") from error
    if before > now:
        raise ConvlogError("--older-than: that is in the future, and would delete every record")
    with open_existing(database_url) as database:
        count = (retention.count_older if dry_run else retention.prune)(database, before)
    click.echo(
        f"{'Would delete' if dry_run else 'Deleted'} {counted(count, 'conversion')}"
        f" from before {times.to_datetime(before):%Y-%m-%dT%H:%M:%SZ}"
    )


@db.command()
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True, readable=False))
@click.option(
    "--format",
    "file_format",
    type=click.Choice(["convlog", "parquet"], case_sensitive=False),
    help="By default, parquet for a FILE named *.parquet. Only convlog can be imported again.",
)
@database_option
def export(file: str, file_format: str | None, database_url: str) -> None:
    """Write every record, attachment, token hash and runtime profile to FILE, or with - to stdout.

    Parquet has a row for each record, for analysis, and nothing else.
    """
    from convlog.store.maintenance import transfer
    from convlog.store.maintenance.existing import open_existing

    if not file_format and file.lower().endswith(TEXT_SUFFIXES):
        raise ConvlogError(f"{file}: an export is binary; CSV is at /v1/conversions?format=csv")
    by_name = "parquet" if file.lower().endswith(".parquet") else "convlog"
    with open_existing(database_url) as database, export_file(file, database) as stream:
        if (file_format or by_name) == "parquet":
            from convlog.store.maintenance.parquet import export_parquet

            what = counted(export_parquet(database, stream), "conversion")
        else:
            what = _contents(*astuple(transfer.export(database, stream)))
    click.echo(f"Exported {what} from {database}", err=True)


@db.command("import")
@click.argument("file", type=click.File("rb"))
@database_option
def import_(file: IO[bytes], database_url: str) -> None:
    """Add what an export holds, from FILE or with - from stdin.

    What is there already stays as it is, so an import can be repeated.
    """
    from convlog.store.maintenance import transfer

    with open_database(database_url) as database:
        try:
            added = transfer.import_(database, file)
        except FormatError as error:
            raise FormatError(f"{file.name}: {error}") from error
    there = f"; skipped {counted(added.duplicates, 'duplicate')}" if added.duplicates else ""
    click.echo(f"Imported {_contents(*astuple(added)[:-1])}{there}")


@db.command()
@database_option
def distribute(database_url: str) -> None:
    """Shard the tables by project over the workers of a Citus coordinator.

    Ingest waits while the records move. It is safe to repeat.
    """
    from convlog.store.engine.database import Database
    from convlog.store.maintenance import citus

    with Database(database_url) as database:
        tables = citus.distribute(database)
    click.echo(f"Distributed {counted(len(tables), 'table')}" if tables else "Already distributed")


def _contents(conversions: int, tokens: int, runtimes: int, attachments: int) -> str:
    attached = [counted(attachments, "attachment")] if attachments else []
    counts = counted(conversions, "conversion"), *attached, counted(tokens, "token")
    return f"{', '.join(counts)} and {counted(runtimes, 'runtime profile')}"
