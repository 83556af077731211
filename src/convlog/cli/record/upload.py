"""`convlog upload`: send model files, logs and whole folders of them."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import click

from convlog.cli.connection import with_client
from convlog.cli.output import format_option, print_json, print_text, printable
from convlog.cli.problems import report
from convlog.cli.record.upload_files import Found, age_order, walk
from convlog.errors import ConvlogError, FormatError
from convlog.formats.registry import MODEL_SUFFIXES

if TYPE_CHECKING:
    from convlog.cli.record.upload_records import Labels
    from convlog.cli.record.upload_rollbacks import Rollbacks
    from convlog.client.service import Client
    from convlog.wire.messages import Conversion

BATCH_RECORDS = 100  # held in memory at once, unless the client's limit in bytes comes first

# In a folder, a file so named has to be readable. Any other is passed over unless it is ours.
EXPECTED_SUFFIXES = (*MODEL_SUFFIXES, "_log_before.pb", "_log_after.pb")
OUTCOMES = ("accepted", "duplicates", "rejected", "unreadable", "skipped")


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=Path)
@click.option(
    "--model",
    metavar="NAME",
    envvar="CONVLOG_MODEL",
    default="",
    help="Record every file as this model.  [default: CONVLOG_MODEL, or from each file's name]",
)
@click.option(
    "--variant",
    metavar="NAME",
    envvar="CONVLOG_VARIANT",
    default="",
    help="Record every file as this build.  [default: CONVLOG_VARIANT, or from each file]",
)
@click.option(
    "--tag",
    "tags",
    metavar="KEY=VALUE",
    multiple=True,
    help="A tag for every record, besides those in CONVLOG_TAGS. May be repeated.",
)
@click.option(
    "--dry-run", is_flag=True, help="Send nothing. Print each record's id, model and file."
)
@format_option
@with_client
def upload(
    paths: tuple[Path, ...],
    model: str,
    variant: str,
    tags: tuple[str, ...],
    dry_run: bool,
    output_format: str,
    client: "Client",
) -> None:
    """Record existing models and logs: files, or folders at any depth.

    Takes TFLite, ONNX, ExecuTorch and BigDL models, bundles, TocoConversionLogs in binary, text
    format or JSON, and TensorFlow's conversion_summary_dir. Weights are not sent. A file that was
    uploaded before adds nothing, unless it rolls its model back, or CI sends it from another
    branch or commit. If a file cannot be read, the rest are sent and the exit code is 2.
    """
    from convlog.cli.record.upload_records import Labels
    from convlog.cli.record.upload_rollbacks import Rollbacks
    from convlog.client.recording import ci, revision
    from convlog.client.settings import load, parse_tags
    from convlog.wire.text import clean

    settings = load()
    context = revision.current(settings)
    is_build = bool(ci.job() is not None or settings.branch or settings.commit)
    all_tags = {**settings.tags, **parse_tags(tags)}
    labels = Labels(model.strip(), clean(variant.strip()), all_tags, context, is_build)
    tally = Counter[str]()
    with ExitStack() as stack:
        # A build's records are dated as they are read, so its newest file has to come last.
        files = iter(sorted(walk(paths), key=age_order)) if is_build else walk(paths)
        if sys.stderr.isatty() and not dry_run:
            files = _with_progress(files, sum(1 for _ in walk(paths)), stack)
        records = _records(files, labels, tally)
        if dry_run:
            _print_plan(records, output_format)
        else:
            commit = context.commit if is_build else ""
            rollbacks = Rollbacks(client, settings, context.branch, commit)
            stack.callback(rollbacks.save)
            _send(client, records, tally, rollbacks)
            _warn_of_shared_names(rollbacks.shared_names() if tally["accepted"] else [])
            _send(client, _rolled_back(rollbacks, labels, tally), tally, rollbacks)

    if not tally["read"] and not tally["unreadable"]:
        raise ConvlogError(f"{', '.join(map(str, paths))}: found no model or conversion log")
    if not dry_run:
        _print_tally(tally, output_format)
    if tally["unreadable"] or tally["rejected"]:
        raise click.exceptions.Exit(2)


def _with_progress(
    files: Iterable[Found | OSError], total: int, stack: ExitStack
) -> Iterator[Found | OSError]:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    progress = Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    )
    yield from stack.enter_context(progress).track(files, total=total, description="Uploading")


def _records(
    files: Iterable[Found | OSError], labels: "Labels", tally: Counter[str]
) -> Iterator[tuple[Path, "Conversion"]]:
    from convlog.cli.record.upload_records import partner_of, records_of
    from convlog.formats.sniff import OtherFormat, UnknownFormat

    for found in files:
        if isinstance(found, OSError):
            report(found)
            tally["unreadable"] += 1
            continue
        path = found.path
        try:
            records = records_of(path, labels, is_named=found.is_named)
            if not records and found.is_named:
                records = records_of(partner_of(path), labels, is_named=True)
        except (FormatError, OSError) as error:
            is_expected = found.is_named or path.name.lower().endswith(EXPECTED_SUFFIXES)
            if is_expected or not isinstance(error, OtherFormat | FileNotFoundError):
                report(error)
                tally["unreadable"] += 1
                continue
            if isinstance(error, OtherFormat) and not isinstance(error, UnknownFormat):
                report(error, "Skipped")
            tally["skipped"] += 1
            continue
        for record in records:
            tally["read"] += 1
            yield path, record


def _send(
    client: "Client",
    records: Iterator[tuple[Path, "Conversion"]],
    tally: Counter[str],
    rollbacks: "Rollbacks",
) -> None:
    while True:
        sent: list[tuple[Path, Conversion]] = []
        result = client.send(_next_batch(records, sent))
        if not sent:
            return
        tally.update(
            accepted=result.accepted, duplicates=result.duplicates, rejected=len(result.rejected)
        )
        reasons = {rejected.index: rejected.reason for rejected in result.rejected}
        is_new = None if result.accepted and result.duplicates else bool(result.accepted)
        for index, (path, record) in enumerate(sent):
            if index in reasons:
                report(f"{path}: the service rejected it: {reasons[index]}")
            elif record.output.size_bytes:  # a log has none
                rollbacks.note(path, record, is_new)


def _next_batch(
    records: Iterator[tuple[Path, "Conversion"]], sent: list[tuple[Path, "Conversion"]]
) -> Iterator["Conversion"]:
    """Notes each record and its file in `sent`, without the graph."""
    for path, record in islice(records, BATCH_RECORDS):
        yield record
        brief = type(record)(id=record.id, model=record.model, output=record.output, ci=record.ci)
        brief.start_time_us, brief.log.model_hash = record.start_time_us, record.log.model_hash
        sent.append((path, brief))


def _rolled_back(
    rollbacks: "Rollbacks", labels: "Labels", tally: Counter[str]
) -> Iterator[tuple[Path, "Conversion"]]:
    from convlog.cli.record.upload_records import records_of
    from convlog.cli.record.upload_rollbacks import roll_back

    for (model, variant), path, replaced in rollbacks.found():
        records = records_of(path, labels._replace(model=model), is_named=True)
        for record in (each for each in records if each.output.variant == variant):
            roll_back(record, replaced)
            report(f"{path}: an earlier file is the latest of {model} {variant} again", "Note")
            tally["duplicates"] -= 1
            yield path, record


def _warn_of_shared_names(names: Sequence[str]) -> None:
    if names:
        more = f" and {len(names) - 1:,} more" if len(names) > 1 else ""
        advice = "if they are different builds, upload each with its own --variant"
        text = f"different files are versions of {names[0]}{more}, and the newest is the latest"
        report(f"{text}; {advice}", "Note")


def _print_plan(records: Iterable[tuple[Path, "Conversion"]], output_format: str) -> None:
    rows = ({"id": each.id, "model": each.model, "file": str(path)} for path, each in records)
    if output_format == "json":
        print_json(list(rows))
        return
    for row in rows:
        click.echo("\t".join(map(printable, row.values())))


def _print_tally(tally: Counter[str], output_format: str) -> None:
    if output_format == "json":
        print_json({outcome: tally[outcome] for outcome in OUTCOMES})
        return
    words = {"duplicates": "already there", "skipped": "other files skipped"}
    rest = [f"{tally[each]:,} {words.get(each, each)}" for each in OUTCOMES[1:] if tally[each]]
    print_text(", ".join([f"{tally['accepted']:,} uploaded", *rest]))
