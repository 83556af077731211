"""Whatever a name, an id or a digest may stand for."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal, get_args
from uuid import UUID

from pydantic import Field
from sqlalchemy import Column, select

from convlog.ops.toco_names import canonical
from convlog.store.questions.declare import question
from convlog.store.questions.records import has_hash
from convlog.store.reading.arranging import folded
from convlog.store.reading.selection import Selection
from convlog.store.schema import tables
from convlog.store.schema.names import name
from convlog.store.schema.tables import conversions

What = Literal["conversion", "commit", "file", "model", "op", "blocker", "failure", "branch"]

MIN_FINGERPRINT_CHARS = 6

_DIGITS = re.compile(r"[0-9a-f]{7,64}")


@dataclass(frozen=True)
class Match:
    what: What
    name: str
    """Or its id, hash or fingerprint."""
    project: str = ""
    """Of a model or a conversion."""
    kind: str = ""
    """Of an op, as is the format."""
    model_format: str = ""


@question("/search", "projects", "search", filters=frozenset(["project"]))
def search(
    selection: Selection,
    q: Annotated[str, Field(description="Part of a name, or the start of an id or a digest.")],
) -> list[Match]:
    """Find a model, op, branch, failure, conversion, commit or file, over all time."""
    text = name(q).strip()
    if not (wanted := folded(text)):
        return []
    # FlexErf and tf.Erf are Erf, and Conv is CONV_2D.
    spellings = {wanted, wanted.removeprefix("flex").removeprefix("tf."), folded(canonical(text))}

    def is_exact(match: Match) -> bool:
        return folded(match.name) in (spellings if match.what in ("op", "blocker") else [wanted])

    return sorted(
        {*_named(selection, wanted, spellings), *_by_digits(selection, text.lower())},
        key=lambda each: (
            not is_exact(each),
            get_args(What).index(each.what),
            *vars(each).values(),
        ),
    )


def _named(selection: Selection, part: str, spellings: set[str]) -> Iterator[Match]:
    """Whatever has that part in its name, and the ops that have one of those spellings."""
    for project_id, model in selection.names(tables.models, "project_id", "name").values():
        if part in folded(model):
            yield Match("model", model, selection.project_names[project_id])
    for op, kind, model_format in selection.op_names.values():
        if part in folded(op) or folded(op) in spellings:
            yield Match("op", op, kind=kind, model_format=model_format)
    for op in _distinct(selection, tables.blockers.c.op):
        if part in folded(op) or folded(op) in spellings:
            yield Match("blocker", op)
    branches = _distinct(selection, tables.lines.c.branch)
    yield from (Match("branch", branch) for branch in branches if part in folded(branch))


def _distinct(selection: Selection, column: Column[str]) -> list[str]:
    query = select(column).where(*selection.in_projects(column.table)).distinct()
    return [value for (value,) in selection.rows(query)]


def _by_digits(selection: Selection, text: str) -> Iterator[Match]:
    if len(text) >= MIN_FINGERPRINT_CHARS:
        for (mark,) in selection.names(tables.failures, "fingerprint").values():
            if text in mark.lower():
                yield Match("failure", mark)

    c, digits = conversions.c, text.removeprefix("sha256:").replace("-", "")
    query = select(c.commit_id).where(*selection.where(commit=[text]).conditions()).distinct()
    yield from (Match("commit", commit) for (commit,) in selection.rows(query))
    if not _DIGITS.fullmatch(digits):
        return
    start, within = bytes.fromhex(digits[: len(digits) // 2 * 2]), selection.conditions()
    query = select(c.file_hash, c.content_hash).where(has_hash(start), *within).distinct()
    hashes = (digest.hex() for row in selection.rows(query) for digest in row if digest)
    yield from (Match("file", each) for each in hashes if each.startswith(digits))
    ids = select(c.id, c.project_id).where(c.id.between(start, start.ljust(16, b"\xff")), *within)
    for id_, project in selection.rows(ids):
        if id_.hex().startswith(digits):
            yield Match("conversion", str(UUID(bytes=id_)), selection.project_names[project])
