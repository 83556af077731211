"""Checks that the counts equal a recount, and that every record can be put back together."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sqlalchemy import (
    BigInteger,
    Select,
    Table,
    exists,
    func,
    select,
    union_all,
)

from convlog.store.engine.database import Database
from convlog.store.engine.sql import same, total
from convlog.store.schema import tables
from convlog.store.schema.content import CONTENT, Content
from convlog.store.writing import days

MISCOUNTED = "counts differ from a recount"

Query = Select[*tuple[Any, ...]]


@dataclass(frozen=True)
class Problem:
    table: str
    problem: str
    rows: int


@dataclass(frozen=True)
class Report:
    conversions: int
    problems: list[Problem]


def verify(db: Database) -> Report:
    """Safe beside ingest. Each check is one statement, as Citus has no snapshot that spans two."""
    with db.read(limited=False) as connection:

        def count(query: Query) -> int:
            return connection.execute(select(func.count()).select_from(query.subquery())).one()[0]

        found = [Problem(table.name, problem, count(query)) for table, problem, query in _checks()]
        conversions = count(select(tables.conversions.c.project_id))
    return Report(conversions, [problem for problem in found if problem.rows])


def _checks() -> Iterator[tuple[Table, str, Query]]:
    for table, counts in tables.DAY_COUNTS.items():
        yield counts, MISCOUNTED, _miscounted(table, counts)
    for content in CONTENT:
        for column in content.columns:
            problem = f"{column} is missing from {content.table.name}"
            yield content.users, problem, _dangling(content, column)
    details = tables.details
    summarized = exists().where(same(details, tables.summaries, "details_id"))
    yield details, "it has no row in summaries", select(details.c.project_id).where(~summarized)
    yield tables.mixes, "op_count differs from the sum in mix_ops", _incomplete()


def _miscounted(counted: Table, table: Table) -> Query:
    stored = select(*table.primary_key, (-table.c.n).label("n"))
    both = union_all(days.recount(counted), stored).subquery()
    keys = [both.c[column.name] for column in table.primary_key]
    return select(*keys).group_by(*keys).having(total(both.c.n) != 0)


def _dangling(content: Content, column: str) -> Query:
    users, table = content.users, content.table
    points = users.c[column]
    stored = exists().where(same(users, table, f"{column}={table.c[0].name}"))
    is_set = points != 0 if isinstance(points.type, BigInteger) else points.is_not(None)
    return select(users.c.project_id).where(is_set, ~stored)


def _incomplete() -> Query:
    mixes, part = tables.mixes, tables.mix_ops
    key = mixes.c.project_id, mixes.c.mix_id, mixes.c.op_count
    query = select(*key).select_from(mixes.outerjoin(part, same(mixes, part, "mix_id")))
    return query.group_by(*key).having(func.coalesce(total(part.c.n), 0) != mixes.c.op_count)
