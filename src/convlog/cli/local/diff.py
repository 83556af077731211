"""`convlog diff`: what changed between two models, logs or records."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from convlog.cli.connection import connection_options
from convlog.cli.local.parts import part_option
from convlog.cli.output import format_option, print_json, print_table
from convlog.wire.text import clean

if TYPE_CHECKING:
    from convlog.ops.diff import Diff, Usage
    from convlog.wire.messages import Conversion

SHOWN_DIGITS = 12

_ID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)


@click.command()
@click.argument("before")
@click.argument("after")
@part_option
@format_option
@connection_options
def diff(before: str, after: str, part: str, output_format: str, **connection: Any) -> None:
    """Show what changed between two models or records.

    BEFORE and AFTER are each a model, a bundle, a log, or the id of a record on the service.
    """
    from convlog.ops.diff import diff as compare

    old, new = (_load(each, part, connection) for each in (before, after))
    if part and part.strip().lower() not in (old.output.variant, new.output.variant):
        raise click.UsageError(f"neither {before} nor {after} is a bundle, so there is no --part")
    found = compare(old, new)
    if not part:
        found = replace(
            found, note=" ".join(filter(None, (*_part_changes(before, after), found.note)))
        )
    if output_format == "json":
        print_json(found)
    else:
        _print(found)


def _load(given: str, part: str, connection: dict[str, Any]) -> "Conversion":
    from convlog.cli.file_records import read_record
    from convlog.client.service import Client

    if Path(given).exists() or not _ID.fullmatch(given.strip()):
        record, _ = read_record(Path(given), part)
        if record.log.toco_err_logs:
            from convlog.failures.explain import explain

            record.failure.CopyFrom(explain(clean(record.log.toco_err_logs)).to_message())
        return record
    with Client(**connection) as client:
        return client.conversion(given.strip())


def _part_changes(before: str, after: str) -> Iterator[str]:
    """A bundle is compared as one model, whose ops do not show which part they were in."""
    old, new = _part_names(before), _part_names(after)
    for change, names in (("removed", old - new), ("added", new - old)):
        if old and new and names:
            yield f"Parts {change}: {', '.join(sorted(names))}."


def _part_names(given: str) -> set[str]:
    from convlog.formats.bundles import reader
    from convlog.formats.source import opened

    if not Path(given).is_file():
        return set()
    with opened(given) as view:
        return {part.name for part in reader.parts(view)} if reader.detect(view) else set()


def _print(found: "Diff") -> None:
    facts: list[tuple[object, ...]] = []
    for name in found.before.__dataclass_fields__:
        old, new = getattr(found.before, name), getattr(found.after, name)
        if name in ("hash", "commit"):
            old, new = old[:SHOWN_DIGITS], new[:SHOWN_DIGITS]
        if old or new:
            change = "changed" if name in found.changed else ""
            if change and isinstance(old, int) and isinstance(new, int):
                change = f"{new - old:+,}" + (f" ({(new - old) / old:+.1%})" if old else "")
            facts.append((name.replace("_", " "), _text(old), _text(new), change))
    facts += (
        (f"{each.role[:-1]} {each.index}", each.before, each.after, each.changed)
        for each in found.tensors
    )
    facts += ((f"option {each.name}", each.before, each.after, "changed") for each in found.options)
    print_table(("", "before", "after", "change"), facts)
    click.echo()
    if found.note:
        click.echo(found.note)
    if not found.ops:
        return
    print_table(
        ("op", "kind", "change", "before", "after"),
        (
            (op.op, op.kind, op.change, [*map(_usage, op.before)], [*map(_usage, op.after)])
            for op in found.ops
        ),
    )


def _text(value: object) -> object:
    return f"{value:,}" if isinstance(value, int) and value else value or None


def _usage(usage: "Usage") -> str:
    version = f"v{usage.version}" if usage.version else ""
    detail = f"{usage.data_type} {version}".strip()
    return f"{usage.count} x {detail}" if detail else str(usage.count)
