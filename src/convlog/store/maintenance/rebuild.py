"""Works out afresh all that follows from the records: lines, summaries and counts by day.

A migration changes only the tables' shape, and leaves it to this to fill them.
"""

import json
from collections import defaultdict

from cachetools import LRUCache
from sqlalchemy import Connection, delete, select, update

from convlog.ops.variants import DEFAULT_FORMAT
from convlog.store.engine import bulk, locks
from convlog.store.engine.database import Database
from convlog.store.engine.sql import lookup
from convlog.store.reading.assemble import bodies, body
from convlog.store.reading.walk import pages, walk
from convlog.store.schema import tables, times
from convlog.store.schema.facts import SUCCEEDED, Fact
from convlog.store.writing import days, mixes
from convlog.store.writing.details import Build, build_of, part_of
from convlog.store.writing.graphs import Graph, identify, read_body
from convlog.store.writing.lines import line_ids, origin_of, write_lines
from convlog.store.writing.prepare import digest_of
from convlog.store.writing.writer import write_summaries
from convlog.wire.messages import Conversion

ROWS_PER_PAGE = 5_000
CACHED_ITEMS = 50_000

_DERIVED = ("ts", "mix_id", "variant_id", "line_id", "commit_id", "decisive", "file_hash")


def rebuild(db: Database) -> None:
    """Writers wait until it is done."""
    with db.write() as connection:
        locks.hold_content(connection)
        derive(connection)


def derive(connection: Connection) -> None:
    for table in (tables.summaries, tables.tags, tables.blockers, tables.lines, tables.variants):
        connection.execute(delete(table))
    key = list(tables.details.primary_key)
    for keys in pages(connection, select(*key), key, ROWS_PER_PAGE // 10):
        parts = bodies(connection, tables.details, map(tuple, keys))
        write_summaries(connection, ((key, part_of(data)) for key, data in parts))
    facts = _Facts(connection)
    for page in walk(connection, ROWS_PER_PAGE):
        facts.refresh(page)
    refresh_runtimes(connection)
    days.rebuild(connection)


def has_stale_runtimes(connection: Connection) -> bool:
    stale = select(tables.mixes.c.mix_id).where(tables.mixes.c.op_table != mixes.OP_TABLE_ID)
    return connection.scalar(stale.limit(1)) is not None


def refresh_runtimes(connection: Connection) -> None:
    """Each mix's lowest runtime, if this release's op table is not the one that it came from."""
    table, uses, ops = tables.mixes, tables.mix_ops, tables.ops
    stale = select(table).where(table.c.op_table != mixes.OP_TABLE_ID)
    query = select(uses.c.mix_id, ops.c.name, uses.c.version).where(ops.c.kind == "builtin")
    query = query.select_from(lookup(uses, ops, "op_id"))
    for rows in pages(connection, stale, list(table.primary_key), ROWS_PER_PAGE // 10):
        builtins, changed = defaultdict(list), defaultdict(list)
        ids = {row.mix_id for row in rows}
        for mix_id, *op in connection.execute(query.where(uses.c.mix_id.in_(ids))):
            builtins[mix_id].append(tuple(op))
        for row in rows:
            needs = builtins[row.mix_id], row.model_format, json.loads(row.features)
            changed[mixes.lowest_runtime(*needs)].append(row.mix_id)
        for runtime, some in changed.items():
            values = {"min_runtime": runtime, "op_table": mixes.OP_TABLE_ID}
            connection.execute(update(table).where(table.c.mix_id.in_(some)).values(values))


class _Facts:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._builds = LRUCache[tuple[bytes, int], tuple[Build, str]](CACHED_ITEMS)
        self._mix_ids = LRUCache[tuple[object, ...], int](CACHED_ITEMS)

    def refresh(self, facts: list[Fact]) -> None:
        connection, blockers = self._connection, tables.blockers.c.details_id
        failures = {fact.failure_details_id for fact in facts if fact.failure_id}
        blocked = set(connection.scalars(select(blockers).where(blockers.in_(failures)).distinct()))
        builds = self._read_builds(facts)
        records, changed = [], []
        for fact in facts:
            own = Conversion.FromString(fact.rest)
            own.ci.commit = own.ci.commit or fact.commit_id or ""
            origin, (build, stated) = origin_of(own.ci), builds[fact.details_id, fact.status]
            variant_id, line_id = line_ids(fact.model_id, build, origin)
            new = fact._replace(
                ts=times.as_microseconds(fact.ts, fact.received),
                mix_id=self._mix_id(fact, build, stated, bool(own.log.model_hash)),
                variant_id=variant_id,
                line_id=line_id,
                commit_id=origin.commit,
                file_hash=fact.file_hash or digest_of(own.log.model_hash),
                decisive=fact.status == SUCCEEDED
                or bool(fact.failure_id and fact.failure_details_id in blocked),
            )
            records.append((new, build, origin))
            if new != fact:
                changed.append(new)
        bulk.overwrite(connection, tables.conversions, changed, _DERIVED)
        write_lines(connection, records)

    def _read_builds(self, facts: list[Fact]) -> dict[tuple[bytes, int], tuple[Build, str]]:
        """By details and status: the build, and the format as the record states it."""
        found = {
            (f.details_id, f.status): self._builds.get((f.details_id, f.status)) for f in facts
        }
        statuses = defaultdict(set)
        for fact in facts:
            if found[fact.details_id, fact.status] is None:
                statuses[fact.details_id, fact.project_id].add(fact.status)
        for key, data in bodies(self._connection, tables.details, statuses):
            record = Conversion.FromString(data)
            for record.status in statuses[key]:
                build = build_of(record), record.output.format
                found[key[0], record.status] = self._builds[key[0], record.status] = build
        return {key: build for key, build in found.items() if build}

    def _mix_id(self, fact: Fact, build: Build, stated_format: str, has_hash: bool) -> int:
        """Opens only the graphs that may have been counted as plain TFLite, and are not."""
        if not fact.graph_id or (stated_format == DEFAULT_FORMAT and not build.features):
            return fact.mix_id
        has_hash = has_hash or bool(fact.file_hash)
        key = fact.graph_id, fact.project_id, build, stated_format, has_hash
        if key not in self._mix_ids:
            log = read_body(body(self._connection, tables.graphs, fact.graph_id, fact.project_id))
            data = Conversion(log=log).SerializeToString()
            graph = identify(Graph.of_output(data, has_hash, build, stated_format), data)
            if graph.mix_id:
                mixes.write_mixes(self._connection, {(graph.mix_id, fact.project_id): graph})
            self._mix_ids[key] = graph.mix_id
        return self._mix_ids[key]
