"""Keeps the counts by day, by which each process can tell what its column index lacks.

A row has the number of a project's conversions, or attachments, on a day. Its stamp is random, and
changes only when some are removed or rewritten. The time it was written tells apart two histories
with the same count, as after a restore or a failover. `convlog db rebuild` counts anew.
"""

import secrets
from collections import Counter
from collections.abc import Iterable
from typing import Any

from sqlalchemy import Connection, Select, Table, delete, func, literal_column, select

from convlog.store.engine import bulk
from convlog.store.schema import times
from convlog.store.schema.tables import DAY_COUNTS
from convlog.store.schema.times import DAY

STAMP_BITS = 40  # so that a day's stamps can be added up


def add(connection: Connection, table: Table, rows: Iterable[Any]) -> None:
    _count(connection, table, _by_day(rows).items())


def subtract(connection: Connection, table: Table, rows: Iterable[Any]) -> None:
    counts, days = _by_day(rows), DAY_COUNTS[table]
    _count(connection, table, ((key, -n) for key, n in counts.items()), "stamp")
    emptied = days.c.day.in_({day for day, _ in counts}), days.c.n <= 0
    connection.execute(delete(days).where(*emptied))


def recount(table: Table) -> Select[*tuple[Any, ...]]:
    # Not a parameter: PostgreSQL must see the same text in SELECT and in GROUP BY.
    keys = table.c.ts.op("/")(literal_column(str(DAY))).label("day"), table.c.project_id
    return select(*keys, func.count().label("n")).group_by(*keys)


def rebuild(connection: Connection) -> None:
    for table, days in DAY_COUNTS.items():
        connection.execute(delete(days))
        rows = connection.execute(recount(table))
        _count(connection, table, [((day, project), n) for day, project, n in rows])


def _by_day(rows: Iterable[Any]) -> Counter[bulk.Key]:
    return Counter((row.ts // DAY, row.project_id) for row in rows)


def _count(
    connection: Connection, table: Table, counts: Iterable[tuple[bulk.Key, int]], *changed: str
) -> None:
    stamp, now = secrets.randbits(STAMP_BITS), times.now()
    rows = ((*key, n, stamp, now) for key, n in counts)
    bulk.add_counts(connection, DAY_COUNTS[table], rows, (*changed, "written"))
