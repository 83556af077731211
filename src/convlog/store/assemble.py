"""Puts a record back together from the parts that prepare.py split it into."""

import uuid
import zlib
from typing import Any

from sqlalchemy import FromClause, Select, select

from convlog.store import tables
from convlog.store.sql import join, same
from convlog.wire.messages import Conversion


def with_parts(facts: FromClause) -> Select[*tuple[Any, ...]]:
    """These facts, each with everything that `assemble` needs."""
    projects, models, details = tables.projects, tables.models, tables.details
    graph, source = tables.graphs.alias(), tables.graphs.alias()
    joined = join(
        facts,
        (projects, same(facts, projects)),
        (models, same(facts, models, "model_id")),
        (details, same(facts, details, "details_id")),
    )
    joined = joined.outerjoin(graph, same(facts, graph, "graph_id"))
    joined = joined.outerjoin(source, same(facts, source, "source_graph_id=graph_id"))
    return select(
        facts,
        projects.c.name.label("project"),
        models.c.name.label("model"),
        details.c.body.label("details"),
        graph.c.body.label("graph"),
        source.c.body.label("source_graph"),
    ).select_from(joined)


def assemble(row: Any) -> Conversion:
    record = Conversion(
        id=str(uuid.UUID(bytes=row.id)),
        project=row.project,
        model=row.model,
        status=row.status,
        start_time_us=row.ts,
        duration_us=row.duration,
    )
    record.MergeFromString(row.details + row.rest)
    if row.size_bytes:
        record.output.size_bytes = row.size_bytes
    if row.file_hash:
        record.log.model_hash = row.file_hash.hex()
    for log, body in ((record.log, row.graph), (record.source_log, row.source_graph)):
        if body:
            log.MergeFromString(zlib.decompress(body))
    return record
