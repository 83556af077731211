"""Keeps `days`, by which each process can tell what its column index lacks.

A row has the number of a project's facts on a day. Its stamp is random, and changes only when facts
are removed or rewritten. The time it was written tells apart two histories with the same count, as
after a restore or a failover. `convlog db rebuild` makes the table anew.
"""

import secrets
from collections import Counter
from collections.abc import Iterable
from typing import Any

from sqlalchemy import Connection, Select, delete, func, literal_column, select

from convlog.store.engine import bulk
from convlog.store.schema import times
from convlog.store.schema.facts import Fact
from convlog.store.schema.tables import conversions, days
from convlog.store.schema.times import DAY

STAMP_BITS = 40  # so that a day's stamps can be added up


def add(connection: Connection, facts: Iterable[Fact]) -> None:
    _count(connection, _by_day(facts).items())


def subtract(connection: Connection, facts: Iterable[Fact]) -> None:
    counts = _by_day(facts)
    _count(connection, ((key, -n) for key, n in counts.items()), "stamp")
    emptied = days.c.day.in_({day for day, _ in counts}), days.c.n <= 0
    connection.execute(delete(days).where(*emptied))


def recount() -> Select[*tuple[Any, ...]]:
    # Not a parameter: PostgreSQL must see the same text in SELECT and in GROUP BY.
    keys = conversions.c.ts.op("/")(literal_column(str(DAY))).label("day"), conversions.c.project_id
    return select(*keys, func.count().label("n")).group_by(*keys)


def rebuild(connection: Connection) -> None:
    connection.execute(delete(days))
    _count(connection, [((day, project), n) for day, project, n in connection.execute(recount())])


def _by_day(facts: Iterable[Fact]) -> Counter[bulk.Key]:
    return Counter((fact.ts // DAY, fact.project_id) for fact in facts)


def _count(connection: Connection, counts: Iterable[tuple[bulk.Key, int]], *changed: str) -> None:
    stamp, now = secrets.randbits(STAMP_BITS), times.now()
    rows = ((*key, n, stamp, now) for key, n in counts)
    bulk.add_counts(connection, days, rows, (*changed, "written"))
