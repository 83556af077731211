"""Stores a batch in one transaction: its facts, any content new to the project, and the counts."""

from collections.abc import Callable, Iterable, Sequence

from sqlalchemy import Connection, Table, func, select

from convlog.store.engine import bulk, locks
from convlog.store.engine.database import Database
from convlog.store.schema import tables, times
from convlog.store.writing import days
from convlog.store.writing.details import Part
from convlog.store.writing.graphs import Graph
from convlog.store.writing.lines import write_lines
from convlog.store.writing.mixes import write_mixes
from convlog.store.writing.prepare import Prepared


def write(
    db: Database,
    records: Sequence[Prepared],
    finish: Callable[[Connection, list[Prepared], int], None] | None = None,
) -> list[bool]:
    """For each record, whether it was new. It is durable when this returns.

    `finish` ends the transaction, given the new records and their batch's number.
    """
    if not records:
        return []
    keys = [(record.fact.id, record.fact.project_id) for record in records]
    # Of records that repeat an id, the first stands.
    first = {key: index for index, key in reversed(list(enumerate(keys)))}
    with db.write() as connection:
        locks.hold_content(connection, shared=True)
        # Never behind an earlier batch, whatever this replica's clock says: see sweep.py.
        batch = max(times.now(), last_batch(connection) + 1)
        facts = {key: (*records[index].fact[:-1], batch) for key, index in first.items()}
        added = bulk.insert_new(connection, tables.conversions, facts)
        new = [records[index] for index in sorted(first[key] for key in added)]
        _write_names(connection, new)
        _write_graphs(connection, new)
        _write_details(connection, new)
        write_lines(connection, [(r.fact, r.details.build, r.origin) for r in new])
        days.add(connection, tables.conversions, (record.fact for record in new))
        if finish and new:
            finish(connection, new, batch)
    return [key in added and first[key] == index for index, key in enumerate(keys)]


def last_batch(connection: Connection) -> int:
    return connection.scalar(select(func.max(tables.conversions.c.batch))) or 0


def _write_names(connection: Connection, records: list[Prepared]) -> None:
    names: dict[Table, dict[bulk.Key, tuple[str, ...]]] = {
        tables.models: {(r.fact.model_id, r.fact.project_id): (r.model,) for r in records},
        tables.converters: {
            (r.fact.converter_id, r.fact.project_id): r.details.converter for r in records
        },
        tables.failures: {
            (r.fact.failure_id, r.fact.project_id): (r.details.fingerprint,)
            for r in records
            if r.fact.failure_id
        },
    }
    bulk.insert(connection, tables.projects, {(r.fact.project_id, r.project) for r in records})
    for table, rows in names.items():
        bulk.insert(
            connection, table, (k + row for k, row in bulk.missing(connection, table, rows))
        )


def _write_details(connection: Connection, records: list[Prepared]) -> None:
    parts = {
        (part.details_id, record.fact.project_id): part
        for record in records
        for part in (record.details.settings, record.details.failure)
        if part
    }
    new = list(bulk.missing(connection, tables.details, parts))
    bulk.insert(connection, tables.details, [(*key, part.body) for key, part in new])
    write_summaries(connection, new)


def write_summaries(connection: Connection, parts: Iterable[tuple[bulk.Key, Part]]) -> None:
    """All that is worked out from a row of `details`."""
    summaries, tags, blockers = [], list[bulk.Row](), list[bulk.Row]()
    for key, part in parts:
        summaries.append((*key, part.quantization, part.cause, part.summary))
        tags += (key + tag for tag in part.tags)
        blockers += (key + blocker for blocker in part.blockers)
    bulk.insert(connection, tables.summaries, summaries)
    bulk.insert(connection, tables.tags, tags)
    bulk.insert(connection, tables.blockers, blockers)


def _write_graphs(connection: Connection, records: list[Prepared]) -> None:
    graphs: dict[bulk.Key, Graph] = {}
    mixes: dict[bulk.Key, Graph] = {}
    for record in records:
        for graph in filter(None, (record.graph, record.source_graph)):
            graphs.setdefault((graph.graph_id, record.fact.project_id), graph)
            if graph.mix_id:
                mixes.setdefault((graph.mix_id, record.fact.project_id), graph)
    new = bulk.missing(connection, tables.graphs, graphs)
    bulk.insert(connection, tables.graphs, [(*key, graph.body()) for key, graph in new])
    write_mixes(connection, mixes)
