"""The conversions that use an op."""

from collections.abc import Iterator
from typing import Any

from convlog.store.columns.frame import Frame
from convlog.store.history.lines import History
from convlog.store.history.uses import counted
from convlog.store.questions.declare import Paging, question
from convlog.store.questions.one_op import DataType, Version, occurrences
from convlog.store.questions.ops import Kind, Latest, OpName, find_op
from convlog.store.questions.records import (
    COLUMNS,
    Record,
    position,
    read_records,
)
from convlog.store.reading.filters import FILTERS
from convlog.store.reading.selection import NotFound, Selection


@question("/ops/{op}/conversions", "ops", "op_conversions", columns=COLUMNS, key=position)
def op_conversions(
    selection: Selection,
    op: str,
    kind: Kind = None,
    latest: Latest = False,
    history: History = "matching",
    version: Version = None,
    data_type: DataType = None,
    paging: Paging = Paging(),
) -> Iterator[Record]:
    """The conversions that use one op, newest first."""
    using = _using(selection, find_op(selection, op, kind), latest, history, version, data_type)
    return read_records(selection, using, paging)


def count_op_conversions(selection: Selection, op: str, kind: Kind, **arguments: Any) -> int:
    """How long that list is."""
    return len(_using(selection, find_op(selection, op, kind), **arguments))


@question(
    "/ops/{op}/first",
    "ops",
    "op_first",
    columns=COLUMNS,
    filters=frozenset(FILTERS) - {"since", "until"},
)
def op_first(selection: Selection, op: str, kind: Kind = None) -> Record:
    """The first conversion on record that uses one op."""
    return first_and_total(selection, find_op(selection, op, kind))[0]


def first_and_total(selection: Selection, op: OpName) -> tuple[Record, int]:
    using = _using(selection, op)
    if not using:
        raise NotFound(f"no conversion that matches the filters uses {op.op}")
    return next(read_records(selection, using, Paging(size=1, backward=True))), len(using)


def _using(
    selection: Selection,
    op: OpName,
    latest: bool = False,
    history: History = "matching",
    version: Version = None,
    data_type: DataType = None,
) -> Frame:
    records = counted(selection, op.kind, latest, history)
    return records.where(occurrences(selection, records, op, version, data_type) > 0)
