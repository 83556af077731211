"""The ops of chosen records."""

import uuid
from dataclasses import dataclass

from sqlalchemy import FromClause, select

from convlog.store import identity, tables
from convlog.store.graphs import OpKind
from convlog.store.queries.ops import Op
from convlog.store.queries.records import Record
from convlog.store.queries.scope import Scope
from convlog.store.sql import join, lookup, same
from convlog.store.tables import conversions, mix_variants

# By an op's name and kind, how often each of its versions occurs. Version 0 is unknown.
VersionedMix = dict[tuple[str, OpKind], dict[int, int]]


@dataclass(frozen=True)
class OpInRecord(Op):
    version: int | None
    data_type: str | None
    occurrences: int


def mixes_of(scope: Scope, facts: FromClause) -> dict[int, VersionedMix]:
    names = scope.names(tables.ops, "name", "kind")
    used = select(facts.c.project_id, facts.c.mix_id).distinct().subquery()
    query = select(*mix_variants.c["mix_id", "project_id", "op_id", "version", "n"])
    mixes: dict[int, VersionedMix] = {}
    read_from: dict[int, int] = {}
    for mix_id, project_id, op_id, version, n in scope.rows(
        query.select_from(lookup(used, mix_variants, "mix_id"))
    ):
        # Each project has its own copy of a mix.
        if read_from.setdefault(mix_id, project_id) == project_id:
            versions = mixes.setdefault(mix_id, {}).setdefault(names[op_id], {})
            versions[version] = versions.get(version, 0) + n
    return mixes


def record_ops(scope: Scope, record: Record) -> list[OpInRecord]:
    """Before and after: the source graph's ops, and then the converted model's."""
    c, ops = conversions.c, tables.ops
    this = c.id == uuid.UUID(record.id).bytes, c.project_id == identity.project_id(record.project)
    found: list[OpInRecord] = []
    for column in ("source_mix_id", "mix_id"):
        source = join(
            conversions,
            (mix_variants, same(conversions, mix_variants, f"{column}=mix_id")),
            (ops, same(mix_variants, ops, "op_id")),
        )
        query = select(ops.c.name, ops.c.kind, *mix_variants.c["version", "data_type", "n"])
        rows = scope.rows(query.select_from(source).where(*this))
        found += (
            OpInRecord(op, kind, version or None, data_type or None, n)
            for op, kind, version, data_type, n in sorted(rows, key=lambda row: (-row.n, *row))
        )
    return found
