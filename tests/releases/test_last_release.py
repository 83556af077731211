"""The last release itself, beside this code. `make test-release` unpacks it and runs these."""

import json
from pathlib import Path

import pytest
import requests
from sqlalchemy import create_engine, text

from convlog import Client
from tests.support.databases import CITUS_URL
from tests.support.needs import DATA

SCRIPTS = Path(__file__).with_name("scripts")
MODEL = DATA / "tflite" / "tf221_flex_ops.tflite"
VIEWS = ("report_conversions", "report_ops", "report_blockers")
# These are worked out from a record, and a later release may know better.
DERIVED = {"variant", "min_runtime"}


def paths(value, path=""):
    """Where a JSON value has something, and of which type. A list's items count as one."""
    if isinstance(value, dict):
        return {path}.union(*(paths(each, f"{path}.{key}") for key, each in value.items()))
    if isinstance(value, list):
        return {path}.union(*(paths(each, f"{path}[]") for each in value))
    return {path} if value is None else {path, f"{path}: {type(value).__name__}"}


def fill(release, database):
    """Has the release store its demo's records. Returns a token."""
    token = release.convlog("token", "create", "--scope", "admin", "--db", database).strip()
    with release.serving(database) as service:
        release.python(SCRIPTS / "fill.py", CONVLOG_URL=service.url, CONVLOG_TOKEN=token)
    return token


def stored(version, database, token):
    """Every record whole, the stored profile, and the SQL views' rows."""
    with version.serving(database) as service, requests.Session() as http:
        http.headers["Authorization"] = f"Bearer {token}"
        with Client(service.url, token=token) as client:
            ids = [each["id"] for each in client.conversions()]
            profile = client.runtime("phone", project="search")
        records = {each: http.get(f"{service.url}/v1/conversions/{each}").json() for each in ids}
    engine = create_engine(database.replace("postgresql:", "postgresql+psycopg:"))
    with engine.connect() as connection:
        views = {
            view: connection.execute(text(f"SELECT * FROM {view}")).mappings().all()
            for view in VIEWS
        }
    engine.dispose()
    return records, profile["ops"], views


def assert_whole(now, then):
    (records, profile, views), (old_records, old_profile, old_views) = now, then
    assert len(old_records) > 100
    assert records.keys() == old_records.keys()
    for id_, old in old_records.items():
        kept = {field: value for field, value in old.items() if field not in DERIVED}
        assert {field: records[id_][field] for field in kept} == kept
    assert profile == old_profile
    for view, old_rows in old_views.items():
        columns = list(old_rows[0])
        assert list(views[view][0])[: len(columns)] == columns
        columns = [each for each in columns if each not in DERIVED]
        rows, old = ([[row[c] for c in columns] for row in of] for of in (views[view], old_rows))
        assert sorted(rows, key=repr) == sorted(old, key=repr), view


def test_every_name_stays_and_nothing_more_is_required(release, today):
    then, now = (json.loads(each.python(SCRIPTS / "names.py")) for each in (release, today))
    assert sorted(set(then["offered"]) - set(now["offered"])) == []
    for name, required in then["required"].items():
        assert set(now["required"][name]) <= set(required), name


def test_its_commands_and_methods_answer_with_the_same_keys(release, today, tmp_path):
    database = str(tmp_path / "convlog.db")
    env = {"CONVLOG_DATABASE_URL": database, "CONVLOG_TOKEN": fill(release, database)}

    def answers(client, service, **more):
        printed = client.python(SCRIPTS / "ask.py", DATA, CONVLOG_URL=service.url, **env | more)
        return paths(json.loads(printed))

    unmigrated = str(tmp_path / "unmigrated.db")
    fill(release, unmigrated)
    with release.serving(database) as service:
        then = answers(release, service)
    with today.serving(database) as service:
        assert sorted(then - answers(today, service)) == []
        assert sorted(then - answers(release, service, CONVLOG_DATABASE_URL=unmigrated)) == []


@pytest.mark.parametrize("address", ["url", "grpc_url"])
def test_its_client_records_and_uploads(release, service, address):
    url = getattr(service, address)
    assert release.python(SCRIPTS / "record.py", MODEL, 60, CONVLOG_URL=url) == "True\n"
    release.convlog("upload", MODEL, "--model", "uploaded", "--url", url)
    with Client(service.url) as client:
        statuses = {each["model"]: each["status"] for each in client.conversions()}
    assert statuses == {"good": "succeeded", "bad": "failed", "uploaded": "succeeded"}


def test_its_client_stores_a_fleet_and_a_profile(release, service):
    release.python(SCRIPTS / "fill.py", CONVLOG_URL=service.url)
    with Client(service.url, project="search") as client:
        assert client.runtime("phone")["ops"] == client.runtime("tflite-2.14")["ops"]


def test_what_it_uploaded_is_not_uploaded_twice(release, today, service):
    files = MODEL, DATA / "toco-logs", DATA / "bigdl" / "quantized.bigdl"
    for version in (release, today):
        version.convlog("upload", *files, "--url", service.url)
        with Client(service.url) as client:
            assert client.summary()["conversions"] == 7


def test_its_spool_is_delivered(release, today, service):
    service.stop()
    assert release.python(SCRIPTS / "record.py", MODEL, 0, CONVLOG_URL=service.url) == "False\n"
    service.start()
    today.convlog("flush", "--url", service.url)
    with Client(service.url, project="nightly") as client:
        bad, good = (client.conversion(each["id"]) for each in client.conversions())
    assert (good.model, good.output.variant, good.log.select_ops["Erf"]) == ("good", "float", 2)
    assert (bad.tags["board"], bad.failure.message) == ("esp32", "ValueError: no kernel")


def test_its_database_opens_whole(release, today, database_url):
    if database_url == CITUS_URL:
        pytest.skip("it comes migrated past the release")
    token = fill(release, database_url)
    then = stored(release, database_url, token)
    assert_whole(stored(today, database_url, token), then)
    today.convlog("db", "verify", "--db", database_url)


def test_its_export_opens_whole(release, today, tmp_path):
    old, new = (f"sqlite:///{tmp_path}/{name}.db" for name in ("old", "new"))
    token = fill(release, old)
    release.convlog("db", "export", tmp_path / "export", "--db", old)
    today.convlog("db", "import", tmp_path / "export", "--db", new)
    assert_whole(stored(today, new, token), stored(release, old, token))
    today.convlog("db", "verify", "--db", new)
