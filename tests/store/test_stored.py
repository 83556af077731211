"""What each release wrote, this one opens. tools/generate_stored.py makes the files."""

import json
import shutil

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, create_engine, inspect, text

from convlog.store.engine.database import Database
from convlog.store.maintenance import archive
from convlog.store.maintenance.citus import LOCAL
from convlog.store.maintenance.migrate import MIGRATIONS, upgrade
from convlog.store.schema.tables import REVISION
from tests.support.databases import CITUS_URL
from tests.support.fleet import run, serving
from tests.support.needs import DATA

each_release = pytest.mark.parametrize(
    "folder", sorted((DATA / "stored").glob("schema-*")), ids=lambda folder: folder.name
)


def as_far_as(found, wanted):
    """An answer without the fields that have been added since, or filled in since."""
    if isinstance(wanted, dict):
        if wanted.get("variant") == "":
            found = found | {"variant": ""}
        return {key: as_far_as(found[key], value) for key, value in wanted.items()}
    if isinstance(wanted, list):
        return [as_far_as(*pair) for pair in zip(found, wanted, strict=True)]
    return found


def check(url, folder):
    run("verify", "--db", url)
    with serving(url, "cvl_test-admin") as http:
        for path, wanted in json.loads((folder / "answers.json").read_text()).items():
            if path == "blockers":  # The first releases let a crash fix these.
                wanted = {"items": [{"op": "Conv2D"}, {"op": "Erf"}]}
            assert as_far_as(http.get(f"/v1/{path}").json(), wanted) == wanted, path

        variants = [
            each["variant"] for each in http.get("/v1/conversions?project=vision").json()["items"]
        ]
        assert variants == ["dynamic_range"] * 3 + ["", "dynamic_range"]  # as their options ask

        def summary(token):
            return http.get("/v1/summary", headers={"Authorization": f"Bearer {token}"})

        assert summary("cvl_test-vision").json()["conversions"] == 5
        assert summary("cvl_test-revoked").status_code == 401


@each_release
def test_its_database_opens_and_knows_its_own_records(folder, tmp_path, caplog):
    copy = shutil.copyfile(folder / "convlog.sqlite", tmp_path / "convlog.db")
    run("upgrade", "--db", copy)
    assert ("migrating from" in caplog.text) == (folder.name.split("-")[1] != REVISION)
    assert run("import", folder / "convlog.export", "--db", copy).stdout.startswith("Imported 0 ")
    check(copy, folder)


@each_release
@pytest.mark.filterwarnings("ignore:.*expression-based index")
def test_its_rows_are_migrated_on_every_database(folder, database_url):
    revision = folder.name.split("-")[1]
    source = create_engine(f"sqlite:///file:{folder}/convlog.sqlite?immutable=1&uri=true")
    with Database(database_url) as db, source.connect() as stored:
        with db.write() as connection:
            drop_everything(connection)
            config = Config()
            config.set_main_option("script_location", str(MIGRATIONS))
            config.attributes["connection"] = connection
            command.upgrade(config, revision)
        with db.write() as connection:
            like = "none"
            for table in tables_of(connection):
                if database_url == CITUS_URL and table.name not in {each.name for each in LOCAL}:
                    shard = (
                        "SELECT create_distributed_table(:t, 'project_id', colocate_with => :like)"
                    )
                    connection.execute(text(shard), {"t": table.name, "like": like})
                    like = table.name
                if rows := stored.execute(table.select()).mappings().all():
                    connection.execute(table.insert(), rows)
    source.dispose()
    run("upgrade", "--db", database_url)
    check(database_url, folder)


def tables_of(connection):
    metadata = MetaData()
    metadata.reflect(connection, only=lambda name, _: name != "alembic_version")
    return metadata.sorted_tables


def drop_everything(connection):
    """Citus comes migrated."""
    for table in inspect(connection).get_table_names():
        connection.execute(text(f"DROP TABLE {table} CASCADE"))


@each_release
def test_its_export_imports(folder, database_url):
    run("import", folder / "convlog.export", "--db", database_url)
    check(database_url, folder)


def test_this_release_has_left_its_own(tmp_path):
    with Database(str(tmp_path / "convlog.db")) as db:
        assert (DATA / "stored" / f"schema-{upgrade(db)}-export-{archive.VERSION}").is_dir()
