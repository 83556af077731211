"""Stores a batch in one transaction: its facts, any content new to the project, and the counts."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

from sqlalchemy import Connection, Table

from convlog.ops.versions import min_runtime
from convlog.store import bulk, identity, locks, rollups, tables, times
from convlog.store.database import Database
from convlog.store.graphs import Graph
from convlog.store.names import name
from convlog.store.prepare import Prepared
from convlog.wire.messages import Conversion

MIX_ROWS_AT_A_TIME = 20_000

T = TypeVar("T")


def write(db: Database, records: Sequence[Prepared]) -> list[bool]:
    """For each record, whether it was new. It is durable when this returns."""
    if not records:
        return []
    keys = [(record.fact.id, record.fact.project_id) for record in records]
    # Of records that repeat an id, the first stands.
    first = {key: index for index, key in reversed(list(enumerate(keys)))}
    with db.write() as connection:
        locks.hold(connection, locks.CONTENT, shared=True)
        batch = times.now()
        facts = {key: (*records[index].fact[:-1], batch) for key, index in first.items()}
        added = bulk.insert_new(connection, tables.conversions, facts)
        new = [records[index] for index in sorted(first[key] for key in added)]
        _write_names(connection, new)
        _write_details(connection, new)
        _write_graphs(connection, new)
        rollups.count(connection, (record.fact for record in new))
    return [key in added and first[key] == index for index, key in enumerate(keys)]


def _unstored(
    connection: Connection, table: Table, content: Mapping[bulk.Key, T]
) -> Iterator[tuple[bulk.Key, T]]:
    """The database is asked every time: a cache would be wrong after a prune or a restore."""
    stored = bulk.existing(connection, table, content)
    return (item for item in content.items() if item[0] not in stored)


def _write_names(connection: Connection, records: list[Prepared]) -> None:
    def unstored(table: Table) -> list[tuple[bulk.Key, Prepared]]:
        column = table.c[0].name
        wanted = {(id_, r.fact.project_id): r for r in records if (id_ := getattr(r.fact, column))}
        return list(_unstored(connection, table, wanted))

    def insert(table: Table, rows: list[bulk.Row]) -> None:
        bulk.insert(connection, table, rows)

    models = unstored(tables.models)
    insert(tables.projects, list({(r.fact.project_id, r.project) for _, r in models}))
    insert(tables.models, [(*key, r.model) for key, r in models])
    variants = {(r.fact.model_id, r.fact.project_id, r.fact.variant_id) for r in records}
    insert(tables.variants, list(variants))
    insert(tables.converters, [(*key, *r.converter) for key, r in unstored(tables.converters)])
    groups = [(key, r.group) for key, r in unstored(tables.failures) if r.group]
    insert(tables.failures, [(*key, group.fingerprint, group.cause) for key, group in groups])
    insert(tables.blockers, [(*key, *op) for key, group in groups for op in group.blockers])


def _write_details(connection: Connection, records: list[Prepared]) -> None:
    details: dict[bulk.Key, bytes] = {}
    for record in records:
        fact = record.fact
        details[fact.details_id, fact.project_id] = record.details
        if fact.failure_details_id:
            details[fact.failure_details_id, fact.project_id] = record.failure_details
    new = [(*key, body) for key, body in _unstored(connection, tables.details, details)]
    bulk.insert(connection, tables.details, new)
    tags = [
        (*key, name(tag), name(value))
        for *key, body in new
        for tag, value in Conversion.FromString(body).tags.items()
    ]
    bulk.insert(connection, tables.tags, tags)


def _write_graphs(connection: Connection, records: list[Prepared]) -> None:
    graphs: dict[bulk.Key, Graph] = {}
    mixes: dict[bulk.Key, Graph] = {}
    for record in records:
        for graph in filter(None, (record.graph, record.source_graph)):
            graphs.setdefault((graph.graph_id, record.fact.project_id), graph)
            if graph.mix_id:
                mixes.setdefault((graph.mix_id, record.fact.project_id), graph)
    bodies = [(*key, graph.body()) for key, graph in _unstored(connection, tables.graphs, graphs)]
    bulk.insert(connection, tables.graphs, bodies)
    new = _unstored(connection, tables.mixes, mixes)
    while _write_some_mixes(connection, new):
        pass


def _write_some_mixes(connection: Connection, mixes: Iterator[tuple[bulk.Key, Graph]]) -> bool:
    """Returns whether there were any."""
    rows: dict[Table, set[bulk.Row]] = {
        table: set() for table in (tables.ops, tables.mixes, tables.mix_ops, tables.mix_variants)
    }
    for key, graph in mixes:
        mix, totals = graph.mix(), Counter[int]()
        for use, n in mix.items():
            op_id = identity.op_id(use.name, use.kind)
            totals[op_id] += n
            rows[tables.ops].add((op_id, key[1], use.name, use.kind))
            rows[tables.mix_variants].add((*key, op_id, use.version, use.data_type, n))
        rows[tables.mix_ops].update((*key, *total) for total in totals.items())
        runtime = min_runtime((use.name, use.version) for use in mix if use.kind == "builtin")
        kinds = {use.kind for use in mix}
        rows[tables.mixes].add(
            (*key, totals.total(), runtime, "select" in kinds, "custom" in kinds)
        )
        if len(rows[tables.mix_variants]) >= MIX_ROWS_AT_A_TIME:
            break
    for table, new in rows.items():
        bulk.insert(connection, table, new)
    return bool(rows[tables.mixes])
