import json
import shutil
import sqlite3
import subprocess
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from alembic import command
from sqlalchemy import text

from convlog.cli.admin.database import open_database
from convlog.store.engine.database import Database, Unavailable
from convlog.store.maintenance import rebuild, retention
from convlog.store.maintenance.migrate import upgrade
from convlog.store.managed import tokens
from convlog.store.schema import times
from tests.support.databases import CITUS_URL
from tests.support.fleet import answers, contents, fill, run, serving
from tests.support.records import converted, store


def execute(db, statement):
    with db.write() as connection:
        connection.execute(text(statement))


def problems(url, *flags, exits=1):
    report = json.loads(run("verify", "--format=json", "--db", url, *flags, exits=exits).stdout)
    return {each["table"]: each["problem"] for each in report["problems"]}


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE days SET n = n + 1",
        "DELETE FROM days",
        "INSERT INTO days VALUES (1, 1, 1, 1, 1)",
        "UPDATE days SET day = day + 999",
    ],
)
def test_verify_finds_a_wrong_count_and_rebuild_mends_it(db, database_url, damage):
    fill(db)
    sound = contents(db)
    assert run("verify", "--db", database_url).stdout == "No problems in 13 conversions\n"
    execute(db, damage)
    assert problems(database_url) == {"days": "counts differ from a recount"}
    assert "db rebuild" in run("verify", "--db", database_url, exits=1).stderr
    run("rebuild", "--db", database_url)
    assert problems(database_url, exits=0) == {}
    assert contents(db) == sound


def test_verify_finds_whatever_content_is_missing(db, database_url):
    fill(db)
    content = "graphs summaries details lines variants failures converters mix_ops mixes models"
    for table in ("ops", "projects", *content.split()):
        execute(db, f"DELETE FROM {table}")
        lines = run("verify", "--db", database_url, exits=1).stdout.splitlines()
        assert table in [line.split()[-2] for line in lines]


@pytest.mark.parametrize("age", ["30d", "30 D", " 720h"])
def test_prune_takes_an_age_and_can_count_first(tmp_path, age):
    with open_database(str(tmp_path / "a.db")) as db:
        store(db, *(converted("m", times.now() - days * times.DAY, "ADD") for days in (29, 31)))
        arguments = "prune", "--older-than", age, "--db", db
        assert run(*arguments, "--dry-run").stdout.startswith("Would delete 1 conversion ")
        assert run(*arguments).stdout.startswith("Deleted 1 conversion ")
        assert len(contents(db)["conversions"]) == 1


def test_prune_keeps_the_day_that_it_is_given(tmp_path):
    with open_database(str(tmp_path / "a.db")) as db:
        store(db, *(converted("m", t, "ADD") for t in ("2025-03-01T23:59:59", "2025-03-02")))
        said = run("prune", "--older-than", "2025/3/2", "--db", db).stdout
        assert said == "Deleted 1 conversion from before 2025-03-02T00:00:00Z\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("prune", "--older-than", "30"), "not a time"),
        (("prune", "--older-than", "6m"), "not a time"),
        (("prune", "--older-than", "03/04/2025"), "not a time"),
        (("prune", "--older-than", "9025-01-01"), "in the future"),
        (("export", "a.db"), "the database itself"),
        (("export", "x.CSV"), "an export is binary"),
        (("export", "nowhere/x"), "nowhere/x: No such file"),
        (("import", "a.db"), "a.db: this is not a convlog export"),
        (("import", "nothing"), "No such file"),
        (("distribute",), "only PostgreSQL"),
    ],
)
def test_a_mistake_is_named_and_loses_nothing(tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    with open_database("a.db") as db:
        fill(db)
        before = contents(db)
    assert cause in run(*arguments, "--db", "a.db", exits=2).stderr
    with open_database("a.db") as db:
        assert contents(db) == before


@pytest.mark.parametrize("arguments", ["verify", "export -", "prune --older-than 1d"])
def test_a_mistyped_database_is_not_taken_for_an_empty_one(tmp_path, postgres, arguments):
    with postgres.database() as bare:
        for url in (tmp_path / "typo" / "a.db", bare):
            assert "check --db" in run(*arguments.split(), "--db", url, exits=2).stderr
    assert not list(tmp_path.iterdir())


def test_distribute_says_what_plain_postgresql_lacks(postgres):
    with postgres.database() as url:
        assert "CREATE EXTENSION citus" in run("distribute", "--db", url, exits=2).stderr


def test_replicas_that_start_together_migrate_once(database_url, monkeypatch):
    if database_url == CITUS_URL:
        pytest.skip("it comes migrated")
    migrations, migrate, start = [], command.upgrade, threading.Barrier(6)
    monkeypatch.setattr(command, "upgrade", lambda *args: migrations.append(migrate(*args)))

    def replica(_):
        with Database(database_url) as db:
            start.wait()
            return upgrade(db)

    with ThreadPoolExecutor(6) as pool:
        [revision] = set(pool.map(replica, range(6)))
    assert run("upgrade", "--db", database_url).stdout.endswith(f"at revision {revision}\n")
    assert len(migrations) == 1


@contextmanager
def from_the_future(db):
    revision = upgrade(db)
    execute(db, "UPDATE alembic_version SET version_num = '9999'")
    try:
        yield
    finally:
        execute(db, f"UPDATE alembic_version SET version_num = '{revision}'")


def test_a_newer_database_is_refused_untouched(db, database_url):
    fill(db)
    data, before = run("export", "-", "--db", database_url).stdout_bytes, contents(db)
    with from_the_future(db):
        db.close()
        file = Path(str(db)).read_bytes if db.is_sqlite else bytes
        untouched = file()
        for each in (
            "upgrade",
            "verify --rebuild",
            "prune --older-than 1h",
            "export -",
            "import -",
        ):
            result = run(*each.split(), "--db", database_url, input=data, exits=2)
            assert "newer than this convlog" in result.stderr
        assert file() == untouched
    assert contents(db) == before


def test_a_replica_that_is_left_behind_is_unready_and_changes_no_record(db, database_url):
    fill(db)
    before = contents(db)
    batch = {"conversions": [{"id": str(uuid.uuid4()), "log": {"op_list": ["ADD"]}}]}
    with serving(database_url) as http:
        with from_the_future(db):
            assert http.get("/readyz").status_code == 503
            assert http.post("/v1/conversions", json=batch).status_code == 503
            for change in (rebuild.rebuild, lambda db: retention.prune(db, times.now())):
                with pytest.raises(Unavailable, match="now 9999"):
                    change(db)
        assert contents(db) == before
        assert http.post("/v1/conversions", json=batch).json()["accepted"] == 1


@contextmanager
def busy(db):
    """A writer that keeps going through the block."""
    done = threading.Event()

    def keep_writing():
        while not done.wait(0.01):
            store(db, converted("busy", 1, "MUL", project="busy"))

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(keep_writing)
        try:
            yield
        finally:
            done.set()
        writer.result()


def check_restored(url, admin, wanted):
    run("verify", "--db", url)
    with open_database(str(url)) as db:
        store(db, converted("after", 1, "MUL", project="busy"))
    run("prune", "--older-than", "1971-01-01", "--db", url)
    assert answers(url, admin) == wanted


def test_a_sqlite_backup_taken_during_ingest_restores(tmp_path):
    live, backup = tmp_path / "convlog.db", tmp_path / "backup.db"
    with open_database(str(live)) as db:
        fill(db)
        admin = tokens.create(db, "admin")
        wanted = answers(live, admin)
        with busy(db), closing(sqlite3.connect(live)) as connection:
            connection.execute(f"VACUUM INTO '{backup}'")
    for file in tmp_path.glob("convlog.db*"):
        file.unlink()
    shutil.copy(backup, live)
    check_restored(live, admin, wanted)


def test_a_postgresql_backup_taken_during_ingest_restores(postgres, tmp_path):
    dump, tools = tmp_path / "convlog.dump", postgres.binaries
    with postgres.database() as live, open_database(live) as db:
        fill(db)
        admin = tokens.create(db, "admin")
        wanted = answers(live, admin)
        with busy(db):
            subprocess.run([tools / "pg_dump", "--format=custom", "--file", dump, live], check=True)
    with postgres.database() as new:
        restore = [
            tools / "pg_restore",
            "--no-owner",
            "--single-transaction",
            "--dbname",
            new,
            dump,
        ]
        subprocess.run(restore, check=True)
        check_restored(new, admin, wanted)


def test_an_export_never_replaces_another_database(tmp_path):
    with open_database(str(tmp_path / "mine.db")) as db:
        fill(db)
    run("upgrade", "--db", tmp_path / "other.db")
    before = (tmp_path / "mine.db").read_bytes()
    result = run("export", tmp_path / "mine.db", "--db", tmp_path / "other.db", exits=2)
    assert "is not an export" in result.stderr
    assert (tmp_path / "mine.db").read_bytes() == before


def test_a_role_that_may_not_read_gets_a_line_and_exit_3(postgres):
    with postgres.database() as url:
        with open_database(url) as db, db.write() as connection:
            connection.exec_driver_sql("CREATE ROLE stranger LOGIN")
        result = run("verify", "--db", url.replace("convlog@", "stranger@"), exits=3)
    assert "permission denied" in result.stderr
