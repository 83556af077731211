"""Which ops are used, how often, and by which models."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal, TypeVar, get_args

from sqlalchemy import Subquery, func, select

from convlog.errors import ConvlogError
from convlog.ops.names import BUILTIN_CODES
from convlog.ops.toco_names import canonical
from convlog.store import identity, tables
from convlog.store.graphs import OpKind
from convlog.store.queries.op_counts import op_counts
from convlog.store.queries.periods import Interval, series
from convlog.store.queries.scope import FINISHED, Scope
from convlog.store.rollups import OUTCOMES, USAGE
from convlog.store.sql import lookup, total
from convlog.store.tables import conversions, mix_ops, mix_variants

Measure = Literal["models", "conversions", "occurrences"]
T = TypeVar("T")


@dataclass(frozen=True)
class Op:
    op: str
    kind: OpKind


@dataclass(frozen=True)
class Counts:
    occurrences: int
    conversions: int
    models: int


@dataclass(frozen=True)
class OpUsage(Counts, Op):
    pass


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


def top_ops(
    scope: Scope, kind: OpKind | None = None, sort: Measure = "occurrences", latest: bool = False
) -> list[OpUsage]:
    """Source-graph ops appear only when that kind is asked for."""
    # Added up here, since SQL would sort a row for each op of each model to count the models.
    used = _mixes_used(scope, kind, latest)
    records: dict[int, int] = defaultdict(int)
    models: dict[int, list[int]] = defaultdict(list)
    for model, mix_id, n in scope.rows(select(*used.c["model_id", "mix_id", "n"])):
        if mix_id:
            records[mix_id] += n
            models[mix_id].append(model)
    # For each op, three values from each mix that has it. Slices of these add up fast.
    uses: dict[int, list[Any]] = defaultdict(list)
    for mix_id, (op_ids, counts) in op_counts(scope, records):
        n, users = records[mix_id], models[mix_id]
        for id_, count in zip(op_ids, counts, strict=True):
            uses[id_] += (n * count, n, users)
    names = scope.names(tables.ops, "name", "kind")
    found = (
        OpUsage(op, its_kind, sum(use[::3]), sum(use[1::3]), len(set().union(*use[2::3])))
        for id_, (op, its_kind) in names.items()
        if (use := uses.get(id_))
    )
    return sorted(
        (usage for usage in found if kind in (None, usage.kind)),
        key=lambda usage: (-getattr(usage, sort), -usage.occurrences, usage.op, usage.kind),
    )


def find_op(scope: Scope, text: str, kind: OpKind | None = None) -> Op:
    """The op that a user means, in any letter case, in TOCO's spelling or with Flex in front."""
    kinds = [kind] if kind else [k for k in get_args(OpKind) if k != "source"]
    known = [Op(*op) for op in scope.names(tables.ops, "name", "kind").values() if op[1] in kinds]
    known.sort(key=lambda op: (kinds.index(op.kind), op.op))
    builtin, folded = canonical(text), text.casefold()
    meanings = (
        *(op for op in known if op.op == text),
        *(op for op in known if op == Op(builtin, "builtin")),
        *(op for op in known if op.op.casefold() == folded),
        *(op for op in known if op.kind == "select" and f"flex{op.op.casefold()}" == folded),
        *([Op(builtin, "builtin")] if builtin in BUILTIN_CODES and "builtin" in kinds else []),
    )
    if not meanings:
        raise ConvlogError(f"op: no {kind + ' ' if kind else ''}op named {text!r} is on record")
    return meanings[0]


def op_detail(scope: Scope, op: Op, latest: bool = False) -> OpDetail:
    # One pass over the rollup serves all three groupings.
    used = _mixes_used(scope, op.kind, latest)
    variants = mix_variants.c
    query = select(used, variants.version, variants.data_type, variants.n.label("count"))
    query = query.select_from(lookup(used, mix_variants, "mix_id"))
    rows = scope.rows(query.where(variants.op_id == op_id(op)))
    by_version = _tally_by(rows, lambda row: row.version)
    by_type = _tally_by(rows, lambda row: row.data_type)
    return OpDetail(
        op.op,
        op.kind,
        *_tally_by(rows, lambda _: None).get(None, (0, 0, 0)),
        versions=[VersionUsage(*by_version[v], v or None) for v in sorted(by_version)],
        data_types=[
            DataTypeUsage(*by_type[type_], type_ or None)
            for type_ in sorted(by_type, key=lambda type_: (-by_type[type_][0], type_))
        ],
    )


def op_models(scope: Scope, op: Op, latest: bool = False) -> list[OpInModel]:
    used = _mixes_used(scope, op.kind, latest)
    query = select(used.c.model_id, total(used.c.n), total(used.c.n * mix_ops.c.n))
    query = query.select_from(lookup(used, mix_ops, "mix_id")).where(mix_ops.c.op_id == op_id(op))
    rows = scope.rows(query.group_by(used.c.model_id))
    found = (OpInModel(*scope.model_names[model], n, count) for model, n, count in rows)
    return sorted(found, key=lambda use: (-use.occurrences, use.project, use.model))


def op_series(
    scope: Scope, op: Op, interval: Interval = "day", latest: bool = False
) -> list[OpInPeriod]:
    facts = facts_with_ops(scope, op.kind, latest)
    day = OUTCOMES.period(facts.c.ts)
    query = select(day, func.count(), total(mix_ops.c.n)).where(mix_ops.c.op_id == op_id(op))
    query = query.select_from(lookup(facts, mix_ops, f"{mix_column(op.kind)}=mix_id"))
    counts = [
        entry
        for number, n, occurrences in scope.rows(query.group_by(day))
        for entry in ((number, "conversions", n), (number, "occurrences", occurrences))
    ]
    return [
        OpInPeriod(start, n["conversions"], n["occurrences"])
        for start, n in series(counts, interval, scope.filter).items()
    ]


def op_id(op: Op) -> int:
    return identity.op_id(op.op, op.kind)


def mix_column(kind: OpKind | None) -> str:
    return "source_mix_id" if kind == "source" else "mix_id"


def facts_with_ops(scope: Scope, kind: OpKind | None, latest: bool) -> Subquery:
    """A failed conversion has source ops only, so a model's latest output may be an older one."""
    if latest:
        return scope.latest(FINISHED) if kind == "source" else scope.outputs()
    return select(conversions).where(*scope.matching()).subquery()


def _mixes_used(scope: Scope, kind: OpKind | None, latest: bool) -> Subquery:
    """project_id, model_id, mix_id, and the `n` records that have all three."""
    column = mix_column(kind)
    if latest:
        keys = facts_with_ops(scope, kind, latest).c["project_id", "model_id", column]
        used = select(*keys, func.count().label("n")).group_by(*keys).subquery()
    else:
        used = scope.totals(USAGE, "project_id", "model_id", column)
    mix = used.c[column].label("mix_id")
    return select(used.c.project_id, used.c.model_id, mix, used.c.n).subquery()


def _tally_by(rows: Sequence[Any], key: Callable[[Any], T]) -> dict[T, tuple[int, int, int]]:
    """A mix that has a value in several rows still counts its records once."""
    occurrences: dict[T, int] = defaultdict(int)
    records: dict[T, dict[tuple[int, int], int]] = defaultdict(dict)
    for row in rows:
        _, model, mix_id, n, _, _, count = row
        occurrences[key(row)] += n * count
        records[key(row)][model, mix_id] = n
    return {
        value: (occurrences[value], sum(uses.values()), len({model for model, _ in uses}))
        for value, uses in records.items()
    }
