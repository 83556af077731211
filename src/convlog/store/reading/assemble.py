"""Puts a record back together from the parts that prepare.py split it into."""

import zlib
from collections.abc import Iterable, Iterator

from sqlalchemy import Connection, Table, case, func, select

from convlog.errors import ConvlogError
from convlog.store.engine.sql import batched
from convlog.store.schema import tables
from convlog.store.schema.facts import Fact
from convlog.wire.messages import Conversion

MAX_BATCHED_BYTES = 16 * 1024


class Incomplete(ConvlogError):
    def __init__(self) -> None:
        super().__init__("parts of some records are missing; `convlog db verify` says which")


def own_fields(fact: Fact) -> Conversion:
    """Those that the record shares with no other."""
    record = Conversion(
        id=fact.id_text,
        status=fact.status,
        start_time_us=fact.ts,
        duration_us=fact.duration,
    )
    record.MergeFromString(fact.rest)
    if fact.leads_run:
        record.run_id = record.id
    if fact.size_bytes:
        record.output.size_bytes = fact.size_bytes
    if fact.file_hash and not record.log.model_hash:
        record.log.model_hash = fact.file_hash.hex()
    if fact.content_hash and not record.output.content_hash:
        record.output.content_hash = fact.content_hash.hex()
    if fact.commit_id and not record.ci.commit:
        record.ci.commit = fact.commit_id
    return record


def assemble(connection: Connection, fact: Fact, project: str, model: str) -> Conversion:
    record = own_fields(fact)
    record.project, record.model = project, model
    for details_id in filter(None, (fact.details_id, fact.failure_details_id)):
        record.MergeFromString(body(connection, tables.details, details_id, fact.project_id))
    for log, id_ in ((record.log, fact.graph_id), (record.source_log, fact.source_graph_id)):
        if id_:
            log.MergeFromString(
                zlib.decompress(body(connection, tables.graphs, id_, fact.project_id))
            )
    return record


def body(connection: Connection, table: Table, id_: bytes, project_id: int) -> bytes:
    """Of a graph or of details."""
    query = select(table.c.body).where(table.c[0] == id_, table.c.project_id == project_id)
    found: bytes | None = connection.scalar(query)
    if found is None:
        raise Incomplete
    return found


def bodies(
    connection: Connection, table: Table, keys: Iterable[tuple[bytes, int]]
) -> Iterator[tuple[tuple[bytes, int], bytes]]:
    """Short ones are read many at a time, and long ones singly."""
    short = case((func.length(table.c.body) <= MAX_BATCHED_BYTES, table.c.body))
    for some in batched(dict.fromkeys(keys)):
        query = select(table.c[0], table.c.project_id, short)
        rows = connection.execute(query.where(table.c[0].in_({id_ for id_, _ in some})))
        found = {(id_, project): data for id_, project, data in rows}
        for key in some:
            data = found.get(key)
            yield key, body(connection, table, *key) if data is None else data
