"""Many rows in one statement, written for each driver: Core's executemany halves the ingest rate.

Rows are tuples in the order of the table's columns. They go in sorted, so that concurrent writers
take their locks in one order.
"""

from collections.abc import Collection, Iterable, Mapping
from functools import cache
from itertools import islice
from typing import Any, TypeVar

from sqlalchemy import Connection, Table
from sqlalchemy.dialects import postgresql

T = TypeVar("T")
Row = tuple[Any, ...]
Key = tuple[Any, int]  # the id that leads a table's key, and the project's

SQLITE_IDS_PER_STATEMENT = 1_000
_POSTGRESQL = postgresql.dialect()  # type: ignore[no-untyped-call]


def existing(connection: Connection, table: Table, keys: Collection[Key]) -> set[Key]:
    """Those of the keys that the table has."""
    lead = table.c[0].name
    query = f"SELECT {lead}, project_id FROM {table.name} WHERE {lead}"
    ids = iter({key[0] for key in keys})
    found: list[Any] = []
    if _is_sqlite(connection):
        while chunk := tuple(islice(ids, SQLITE_IDS_PER_STATEMENT)):
            found += connection.exec_driver_sql(f"{query} IN ({_marks(len(chunk))})", chunk).all()
    elif keys:
        kind = _kinds(table)[0]
        found += connection.exec_driver_sql(f"{query} = ANY(%b::{kind}[])", ([*ids],)).all()
    return set(map(tuple, found)).intersection(keys)


def insert(connection: Connection, table: Table, rows: Iterable[Row]) -> None:
    """Rows that are there already stay as they are."""
    _insert(connection, table, sorted(rows), "ON CONFLICT DO NOTHING")


def insert_new(connection: Connection, table: Table, rows: Mapping[Key, Row]) -> set[Key]:
    """As `insert`, and says which rows this transaction really added."""
    if _is_sqlite(connection):
        # No other writer can come between the look and the insert.
        new = rows.keys() - existing(connection, table, rows)
        insert(connection, table, (rows[key] for key in new))
        return new
    suffix = f"ON CONFLICT DO NOTHING RETURNING {table.c[0].name}, project_id"
    added = _insert(connection, table, sorted(rows.values()), suffix)
    return set(map(tuple, added))


def missing(connection: Connection, table: Table, content: Mapping[Key, T]) -> list[tuple[Key, T]]:
    """The database is asked every time: a cache would be wrong after a prune or a restore."""
    stored = existing(connection, table, content)
    return [item for item in content.items() if item[0] not in stored]


def overwrite(
    connection: Connection,
    table: Table,
    rows: Iterable[Row],
    columns: Iterable[str],
    only: str = "",
) -> None:
    """As `insert`, but a row that is there takes these columns, if `only` is true of it."""
    changes = ", ".join(f"{column} = excluded.{column}" for column in columns)
    _insert(connection, table, sorted(rows), f"{_on_conflict(table)} {changes} {only}")


def keep_earliest(connection: Connection, table: Table, rows: Iterable[Row]) -> None:
    """For each key, the row with the earliest `first`, which is the column after the key."""
    width = len(table.primary_key)
    earliest = {row[:width]: row for row in sorted(rows, reverse=True)}
    only = f"WHERE excluded.first < {table.name}.first"
    overwrite(connection, table, earliest.values(), table.c.keys()[width:], only)


def add_counts(
    connection: Connection, table: Table, rows: Iterable[Row], columns: Iterable[str]
) -> None:
    """As `overwrite`, and a row that is there also has the new one's `n` added to its own."""
    changes = [f"n = {table.name}.n + excluded.n", *(f"{c} = excluded.{c}" for c in columns)]
    _insert(connection, table, sorted(rows), f"{_on_conflict(table)} {', '.join(changes)}")


@cache
def _on_conflict(table: Table) -> str:
    return f"ON CONFLICT ({', '.join(table.primary_key.columns.keys())}) DO UPDATE SET"


def _insert(connection: Connection, table: Table, rows: list[Row], suffix: str) -> Iterable[Any]:
    if not rows:
        return ()
    start = f"INSERT INTO {table.name} ({_columns(table)})"
    if _is_sqlite(connection):
        return connection.exec_driver_sql(f"{start} VALUES ({_marks(len(table.c))}) {suffix}", rows)
    columns = tuple(map(list, zip(*rows, strict=True)))
    source = f"SELECT * FROM unnest({', '.join(map(_array, _kinds(table), columns))})"
    return connection.exec_driver_sql(f"{start} {source} {suffix}", columns)


def _array(kind: str, values: list[Any]) -> str:
    """A binary array names its items' type, which psycopg cannot tell from NULLs alone."""
    return f"%{'t' if values.count(None) == len(values) else 'b'}::{kind}[]"


def _is_sqlite(connection: Connection) -> bool:
    return connection.dialect.name == "sqlite"


def _marks(count: int) -> str:
    return ",".join("?" * count)


@cache
def _columns(table: Table) -> str:
    return ", ".join(table.c.keys())


@cache
def _kinds(table: Table) -> list[str]:
    return [column.type.compile(_POSTGRESQL) for column in table.c]
