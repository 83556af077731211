"""Locks across replicas, held until the transaction ends. SQLite has one writer, so needs none."""

from collections.abc import Iterable

from sqlalchemy import Connection

from convlog.store.engine.database import check_revision

_NAMESPACE = int.from_bytes(b"cvlg", "big")
_SCHEMA, _CONTENT = 1, 2
_FIRST_EVENTS, _EVENT_LOCKS = 1_000, 64  # Projects share these, as a database has only so many.


def hold_schema(connection: Connection) -> None:
    """Waits for the writers under way, and holds back the others."""
    _hold(connection, _SCHEMA)
    _hold(connection, _CONTENT)


def hold_content(connection: Connection, *, shared: bool = False) -> None:
    """Writers share it. Whoever deletes content or rebuilds takes it alone.

    So no writer is midway through pointing a new fact at that content.
    """
    _hold(connection, _CONTENT, shared=shared)
    # Only now, since it may have waited for a migration.
    check_revision(connection)


def hold_events(connection: Connection, project_ids: Iterable[int]) -> None:
    """Of two writers that make one change together, the second then sees what the first did.

    Take it after every row that another writer may want, or the two could wait for each other.
    """
    for lock in sorted({id_ % _EVENT_LOCKS for id_ in project_ids}):
        _hold(connection, _FIRST_EVENTS + lock)


def _hold(connection: Connection, lock: int, *, shared: bool = False) -> None:
    if connection.dialect.name == "postgresql":
        function = "pg_advisory_xact_lock_shared" if shared else "pg_advisory_xact_lock"
        connection.exec_driver_sql(f"SELECT {function}({_NAMESPACE}, {lock})")
