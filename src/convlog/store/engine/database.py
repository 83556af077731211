"""Connections to SQLite or PostgreSQL, set up so that both behave alike."""

import math
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, exc

from convlog.errors import ConvlogError, ServiceError
from convlog.store.engine.urls import describe, parse_url
from convlog.store.schema.tables import REVISION

QUERY_SECONDS = 20.0
READERS = 8
POSTGRESQL_WRITERS = 4
CONNECT_SECONDS = 5
LOCK_WAIT_SECONDS = 15
SQLITE_MIN_VERSION = (3, 35)  # for RETURNING
SQLITE_WRITER_CACHE_KIB = 16 * 1024
SQLITE_READER_CACHE_KIB = 2 * 1024
# A batch of 500 rewrites about 8 MB, so SQLite's default of 4 MB would checkpoint after each.
SQLITE_CHECKPOINT_BYTES = 80 * 2**20
SQLITE_STEPS_BETWEEN_CLOCK_CHECKS = 100_000
POSTGRESQL_QUERY_CANCELED = "57014"
POSTGRESQL_NOT_PERMITTED = "42501"
# Compiling a query, or starting workers for it, costs more than it saves.
POSTGRESQL_QUERY_SETTINGS = (
    "SET LOCAL jit = off; SET LOCAL max_parallel_workers_per_gather = 0;"
    " SET LOCAL work_mem = '32MB'"
)


class Unavailable(ServiceError):
    """The database cannot be used just now. Nothing was written."""


class QueryTimeout(ServiceError):
    def __init__(self) -> None:
        super().__init__("the query passed its time limit")


class Database:
    """Reads and writes have their own connections, so that a slow query never holds up ingest."""

    def __init__(self, url: str, query_seconds: float = QUERY_SECONDS) -> None:
        self.url = parse_url(url)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self.query_seconds = query_seconds
        engine = _sqlite_engine if self.is_sqlite else _postgresql_engine
        self._reader = engine(self.url, writes=False)
        self._writer = engine(self.url, writes=True)

    def __str__(self) -> str:
        return describe(self.url)

    def __enter__(self) -> "Database":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._reader.dispose()
        self._writer.dispose()

    @contextmanager
    def read(self, *, limited: bool = True, seconds: float = 0) -> Iterator[Connection]:
        """One snapshot, within the time limit unless it is for a job such as an export."""
        with self._faults(), self._reader.begin() as connection:
            seconds = (seconds or self.query_seconds) if limited else math.inf
            deadline = connection.info["deadline"] = time.monotonic() + seconds
            if self.is_sqlite:
                driver: Any = connection.connection.driver_connection
                driver.set_progress_handler(
                    lambda: time.monotonic() > deadline, SQLITE_STEPS_BETWEEN_CLOCK_CHECKS
                )
            elif limited:
                timeout = f"SET LOCAL statement_timeout = {math.ceil(seconds * 1000)}"
                connection.exec_driver_sql(f"{timeout}; {POSTGRESQL_QUERY_SETTINGS}")
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One transaction, durable once the block ends."""
        with self._faults():
            if self.is_sqlite and self._wal_size() > SQLITE_CHECKPOINT_BYTES:
                self._checkpoint()
            with self._writer.begin() as connection:
                yield connection

    def ping(self) -> None:
        with self.read() as connection:
            check_revision(connection)

    def _wal_size(self) -> int:
        with suppress(OSError):
            return Path(f"{Path(str(self.url.database)).resolve()}-wal").stat().st_size
        return 0

    def _checkpoint(self) -> None:
        """Copy the write-ahead log into the file, while a second connection holds the write lock.

        SQLite's automatic checkpoint runs without that lock. Before 3.51.3, 3.50.7 and 3.44.6, a
        commit at that moment can corrupt the file: https://sqlite.org/wal.html#walresetbug
        """
        try:
            with self._writer.begin(), closing(sqlite3.connect(str(self.url.database))) as other:
                other.execute("PRAGMA synchronous = FULL")
                other.execute("PRAGMA wal_checkpoint(PASSIVE)")
        except sqlite3.Error as error:
            raise Unavailable(f"{self}: {error}") from error

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except exc.DBAPIError as error:
            state = getattr(error.orig, "sqlstate", None)
            is_bug = isinstance(error, exc.IntegrityError | exc.ProgrammingError | exc.DataError)
            if is_bug and state != POSTGRESQL_NOT_PERMITTED:
                raise  # it would fail again however often it was retried
            if state == POSTGRESQL_QUERY_CANCELED or str(error.orig) == "interrupted":
                raise QueryTimeout from error
            reason = str(error.orig).partition("\n")[0]
            raise Unavailable(f"{self}: {reason}") from error
        except exc.TimeoutError as error:
            raise Unavailable(f"{self}: every connection is busy") from error


def prepare_for_queries(connection: Connection) -> None:
    """Lets a writer ask what a reader can, with no time limit, until its transaction ends."""
    connection.info["deadline"] = math.inf
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql(POSTGRESQL_QUERY_SETTINGS)


def check_deadline(connection: Connection) -> None:
    """For an answer made of many statements, or of work in Python."""
    if time.monotonic() > connection.info.get("deadline", math.inf):  # a writer has none
        raise QueryTimeout


def check_revision(connection: Connection) -> None:
    """A later release may have migrated the database since this process opened it."""
    found = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
    if found != REVISION:
        raise Unavailable(f"the schema is now {found}, not {REVISION}; upgrade convlog")


def _sqlite_engine(url: URL, writes: bool) -> Engine:
    if sqlite3.sqlite_version_info < SQLITE_MIN_VERSION:
        raise ConvlogError(
            f"{url.database}: this Python has SQLite {sqlite3.sqlite_version}, and convlog needs"
            f" {'.'.join(map(str, SQLITE_MIN_VERSION))} or later; use a newer Python, or PostgreSQL"
        )
    Path(str(url.database)).parent.mkdir(parents=True, exist_ok=True)
    engine = create_engine(
        url,
        pool_size=1 if writes else READERS,
        max_overflow=0,
        pool_timeout=LOCK_WAIT_SECONDS,
        pool_use_lifo=True,
        hide_parameters=True,  # or a logged error would quote records
        # Left to itself, the driver would run DDL outside the transaction.
        connect_args={"timeout": LOCK_WAIT_SECONDS, "isolation_level": None},
    )

    @event.listens_for(engine, "connect")
    def configure(driver: Any, _: object) -> None:
        cache = SQLITE_WRITER_CACHE_KIB if writes else SQLITE_READER_CACHE_KIB
        driver.execute(f"PRAGMA cache_size = -{cache}")
        if writes:
            _enter_wal_mode(driver)
            driver.execute("PRAGMA synchronous = FULL")
            driver.execute("PRAGMA wal_autocheckpoint = 0")  # see Database._checkpoint
            # The log shrinks to this after a checkpoint, so a larger one is due for the next.
            driver.execute(f"PRAGMA journal_size_limit = {SQLITE_CHECKPOINT_BYTES}")
        else:
            driver.execute("PRAGMA query_only = ON")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # A plain BEGIN that turns into a write fails at once, rather than wait for the lock.
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")

    return engine


def _enter_wal_mode(driver: Any) -> None:
    """SQLite does not wait for this lock, and processes that start together all want it."""
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    while True:
        try:
            driver.execute("PRAGMA journal_mode = WAL")
        except driver.OperationalError as error:
            if "locked" not in str(error) or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
        else:
            return


def _postgresql_engine(url: URL, writes: bool) -> Engine:
    engine = create_engine(
        url,
        pool_size=POSTGRESQL_WRITERS if writes else READERS,
        max_overflow=0,
        pool_timeout=LOCK_WAIT_SECONDS,
        pool_use_lifo=True,
        hide_parameters=True,  # or a logged error would quote records
        pool_pre_ping=True,
        isolation_level="READ COMMITTED" if writes else "REPEATABLE READ",
        connect_args={
            "connect_timeout": CONNECT_SECONDS,
            "client_encoding": "utf8",
            # The best plan depends on the filters' values, which a prepared statement ignores.
            "prepare_threshold": None,
        },
    )
    return engine if writes else engine.execution_options(postgresql_readonly=True)
