"""Locks across replicas, held until the transaction ends. SQLite has one writer, so needs none."""

from sqlalchemy import Connection

_NAMESPACE = int.from_bytes(b"cvlg", "big")

MIGRATION = 1
# Writers share it. Whoever deletes content or rebuilds a rollup takes it alone, so that no writer
# is midway through pointing a new fact at that content.
CONTENT = 2


def hold(connection: Connection, lock: int, *, shared: bool = False) -> None:
    if connection.dialect.name == "postgresql":
        function = "pg_advisory_xact_lock_shared" if shared else "pg_advisory_xact_lock"
        connection.exec_driver_sql(f"SELECT {function}({_NAMESPACE}, {lock})")
