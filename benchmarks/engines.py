"""The two databases, as places to keep loaded stores and their baselines."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import psycopg

from tests.support.postgres import Cluster, find_binaries

POSTGRESQL_SETTINGS = {
    "shared_buffers": "2GB",
    "work_mem": "64MB",
    "maintenance_work_mem": "1GB",
    "max_wal_size": "4GB",
    "jit": "off",
    # One core a query, as on SQLite and DuckDB.
    "max_parallel_workers_per_gather": 0,
}


@dataclass(frozen=True)
class SQLite:
    folder: Path
    name = "SQLite"
    pid = None

    def url(self, store: str) -> str:
        return str(self.folder / f"{store}.db")

    def reset(self, store: str) -> None:
        for path in self.folder.glob(f"{store}.*"):
            path.unlink()

    def copy(self, store: str, to: str) -> None:
        self.reset(to)
        self.settle(store)
        shutil.copyfile(self.url(store), self.url(to))

    def settle(self, store: str) -> None:
        with closing(sqlite3.connect(self.url(store))) as connection:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def size(self, store: str) -> int:
        return sum(path.stat().st_size for path in self.folder.glob(f"{store}.db*"))

    def size_of(self, store: str, tables: list[str]) -> int:
        query = (
            "SELECT sum(pgsize) FROM sqlite_master JOIN dbstat USING (name)"
            f" WHERE tbl_name IN ({', '.join('?' * len(tables))})"
        )
        with closing(sqlite3.connect(self.url(store))) as connection:
            return connection.execute(query, tables).fetchone()[0]

    @contextmanager
    def baseline(self, store: str) -> Iterator[sqlite3.Connection]:
        """Sees convlog's tables, and keeps new ones apart from them."""
        path = self.folder / f"{store}.baseline"
        with closing(sqlite3.connect(path, isolation_level=None)) as connection:
            connection.execute(f"PRAGMA cache_size = -{2**20}")
            connection.execute("ATTACH ? AS convlog", [self.url(store)])
            yield connection


@dataclass(frozen=True)
class PostgreSQL:
    cluster: Cluster
    name = "PostgreSQL"

    @property
    def pid(self) -> int:
        return int((self.cluster.folder / "data" / "postmaster.pid").read_text().split()[0])

    def url(self, store: str) -> str:
        return self.cluster.url(store)

    def reset(self, store: str) -> None:
        with self._connect("postgres") as connection:
            connection.execute(f"DROP DATABASE IF EXISTS {store} WITH (FORCE)")
            connection.execute(f"CREATE DATABASE {store}")

    def copy(self, store: str, to: str) -> None:
        with self._connect("postgres") as connection:
            connection.execute(f"DROP DATABASE IF EXISTS {to} WITH (FORCE)")
            connection.execute(f"CREATE DATABASE {to} TEMPLATE {store} STRATEGY FILE_COPY")

    def settle(self, store: str) -> None:
        """What autovacuum would have done, had the records taken a year to arrive."""
        with self._connect(store) as connection:
            connection.execute("VACUUM ANALYZE")
            connection.execute("CHECKPOINT")

    def size(self, store: str) -> int:
        query = (
            "SELECT sum(pg_total_relation_size(oid)) FROM pg_class"
            " WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace"
        )
        with self._connect(store) as connection:
            return int(connection.execute(query).fetchone()[0])

    def size_of(self, store: str, tables: list[str]) -> int:
        query = "SELECT sum(pg_total_relation_size(name)) FROM unnest(%s::regclass[]) AS name"
        with self._connect(store) as connection:
            return int(connection.execute(query, [tables]).fetchone()[0])

    @contextmanager
    def baseline(self, store: str) -> Iterator[psycopg.Connection]:
        """Sees convlog's tables, and keeps new ones apart from them."""
        with self._connect(store) as connection:
            connection.execute("CREATE SCHEMA IF NOT EXISTS baseline")
            connection.execute("SET search_path = baseline, public")
            yield connection

    def _connect(self, store: str) -> psycopg.Connection:
        return psycopg.connect(self.url(store), autocommit=True)


Engine = SQLite | PostgreSQL


class KeptCluster(Cluster):
    """A cluster whose data stays in `data`, for a later run to start from."""

    def __init__(self, data: Path) -> None:
        if find_binaries() is None:
            raise FileNotFoundError("PostgreSQL is not installed: initdb was not found")
        super().__init__(**POSTGRESQL_SETTINGS)
        self.data = data

    def __enter__(self) -> "KeptCluster":
        self.data.mkdir(mode=0o700, exist_ok=True)
        (self.folder / "data").symlink_to(self.data)
        if self.user:
            shutil.chown(self.folder, self.user)
            shutil.chown(self.data, self.user)
        if not (self.data / "PG_VERSION").exists():
            return super().__enter__()
        self.start()
        return self

    def stop(self) -> None:
        self._run("pg_ctl", "stop", "--wait", "--timeout=600", "--mode=fast")
