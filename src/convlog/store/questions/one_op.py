"""One op: its versions and data types, the models that use it, and its use over time."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from operator import itemgetter
from typing import Annotated, Any, NamedTuple, TypeVar

import numpy as np
from pydantic import AfterValidator, Field

from convlog.ops.mix import MAX_VERSION
from convlog.store.columns.dictionary import Array
from convlog.store.columns.frame import Frame
from convlog.store.columns.index import index_of
from convlog.store.history.lines import History
from convlog.store.history.uses import counted, on_side
from convlog.store.questions.declare import question
from convlog.store.questions.ops import (
    Counts,
    Kind,
    Latest,
    OpName,
    OpUsage,
    find_op,
    op_id,
    uses_of_mixes,
)
from convlog.store.reading.mixes import OpCount, counts_of
from convlog.store.reading.periods import Interval, series
from convlog.store.reading.selection import Selection
from convlog.store.schema.names import name

T = TypeVar("T")

Version = Annotated[
    int | None, Field(ge=0, le=MAX_VERSION, description="Only this version of it; 0 is unknown.")
]
DataType = Annotated[
    Annotated[str, AfterValidator(lambda text: name(text.strip().lower()))] | None,
    Field(description="Only on this data type, or on an `unknown` one."),
]


class _Uses(NamedTuple):
    """Its arrays have an entry for each model and each of its mixes that has the op."""

    model: Array  # a code
    records: Array
    way: Array  # a place in `ways`
    ways: list[OpCount]


@dataclass(frozen=True)
class VersionUsage(Counts):
    version: int | None


@dataclass(frozen=True)
class DataTypeUsage(Counts):
    data_type: str | None


@dataclass(frozen=True)
class OpDetail(OpUsage):
    versions: list[VersionUsage]
    data_types: list[DataTypeUsage]


@dataclass(frozen=True)
class OpInModel:
    project: str
    model: str
    conversions: int
    occurrences: int


@dataclass(frozen=True)
class OpInPeriod:
    start: date
    conversions: int
    occurrences: int


@question(
    "/ops/{op}",
    "ops",
    "op",
    sections={
        "versions": "version occurrences conversions models",
        "data_types": "data_type occurrences conversions models",
    },
)
def op_detail(
    selection: Selection,
    op: str,
    kind: Kind = None,
    latest: Latest = False,
    history: History = "matching",
) -> OpDetail:
    """One op's counts, by version and by data type."""
    found = find_op(selection, op, kind)
    return _detail(found, _uses(selection, found, latest, history))


@question("/ops/{op}/versions", "ops", "op_versions")
def op_versions(
    selection: Selection,
    op: str,
    kind: Kind = None,
    latest: Latest = False,
    history: History = "matching",
) -> list[VersionUsage]:
    """One op's counts by version."""
    return op_detail(selection, op, kind, latest, history).versions


@question("/ops/{op}/types", "ops", "op_types")
def op_types(
    selection: Selection,
    op: str,
    kind: Kind = None,
    latest: Latest = False,
    history: History = "matching",
) -> list[DataTypeUsage]:
    """One op's counts by data type."""
    return op_detail(selection, op, kind, latest, history).data_types


@question("/ops/{op}/models", "ops", "op_models")
def op_models(
    selection: Selection,
    op: str,
    kind: Kind = None,
    latest: Latest = False,
    history: History = "matching",
    version: Version = None,
    data_type: DataType = None,
) -> list[OpInModel]:
    """The models that use one op."""
    uses = _uses(selection, find_op(selection, op, kind), latest, history)
    each = np.array([narrowed(way, version, data_type) for way in uses.ways], int)[uses.way]
    records, totals = (
        np.bincount(uses.model, uses.records * it).astype(int) for it in (each > 0, each)
    )
    codes = np.flatnonzero(records)
    ids = index_of(selection.connection).dictionaries["model_id"].decode(codes)
    rows = zip(ids, records[codes].tolist(), totals[codes].tolist(), strict=True)
    names = selection.model_names(ids)
    found = (OpInModel(*names[id_], *counts) for id_, *counts in rows)
    return sorted(found, key=lambda use: (-use.occurrences, use.project, use.model))


def narrowed(count: OpCount, version: Version, data_type: DataType) -> int:
    """How often an op occurs in a mix at this version and on this type."""
    return sum(
        n for v, t, n in count.forms if version in (None, v) and data_type in (None, t or "unknown")
    )


@question("/ops/{op}/series", "ops", "op_series", page_size=1_000)
def op_series(
    selection: Selection,
    op: str,
    kind: Kind = None,
    latest: Latest = False,
    history: History = "matching",
    interval: Interval = "day",
) -> list[OpInPeriod]:
    """One op's use by day, week or month."""
    found = find_op(selection, op, kind)
    records = counted(selection, found.kind, latest, history)
    counts, days = occurrences(selection, records, found), records["day"]
    starts = np.flatnonzero(np.append(True, days[1:] != days[:-1])[: len(days)])
    rows = (
        (day, field, n)
        for field, each in (("conversions", counts > 0), ("occurrences", counts))
        for day, n in zip(
            days[starts].tolist(), np.add.reduceat(each, starts, dtype=int).tolist(), strict=True
        )
        if n
    )
    return [
        OpInPeriod(start, n["conversions"], n["occurrences"])
        for start, n in series(rows, interval, selection).items()
    ]


def occurrences(
    selection: Selection,
    records: Frame,
    op: OpName,
    version: Version = None,
    data_type: DataType = None,
) -> Array:
    """How often each record has the op."""
    side = on_side(op.kind)
    counts = counts_of(selection, records.distinct(side), op_id(op))
    totals = {count: narrowed(count, version, data_type) for count in set(counts.values())}
    by_mix = {id_: totals[count] for id_, count in counts.items()}
    return records.look_up(side, records.index.dictionaries[side].table(by_mix))


def _uses(selection: Selection, op: OpName, latest: bool, history: History) -> _Uses:
    def read() -> _Uses:
        records = counted(selection, op.kind, latest, history)
        model, mix, n, ids = uses_of_mixes(records, on_side(op.kind))
        counts = counts_of(selection, ids, op_id(op))
        ways = {count: n for n, count in enumerate(set(counts.values()))}
        way = np.array([ways[counts[id_]] if id_ in counts else -1 for id_ in ids], int)[mix]
        return _Uses(model[way >= 0], n[way >= 0], way[way >= 0], list(ways))

    return selection.once(("uses", selection.key, op, latest, history), read)


def _detail(op: OpName, uses: _Uses) -> OpDetail:
    by_version, by_type = _tally(uses, itemgetter(0)), _tally(uses, itemgetter(1))
    return OpDetail(
        op.op,
        op.kind,
        *_tally(uses, lambda _: None).get(None, (0, 0, 0)),
        model_format=op.model_format,
        versions=[VersionUsage(*by_version[v], v or None) for v in sorted(by_version)],
        data_types=[
            DataTypeUsage(*by_type[type_], type_ or None)
            for type_ in sorted(by_type, key=lambda type_: (-by_type[type_][0], type_))
        ],
    )


def _tally(uses: _Uses, key: Callable[[Any], T]) -> dict[T, tuple[int, int, int]]:
    """By some value of the op's forms. A mix that has it in several counts its records once."""
    by_way: dict[T, Array] = defaultdict(lambda: np.zeros(len(uses.ways), int))
    for place, way in enumerate(uses.ways):
        for form in way.forms:
            by_way[key(form)][place] += form[2]
    found = {}
    for value, counts in by_way.items():
        each = counts[uses.way]
        models = int(np.count_nonzero(np.bincount(uses.model[each > 0])))
        found[value] = int(uses.records @ each), int(uses.records @ (each > 0)), models
    return found
