"""What each release wrote, this one opens. tools/generate_stored.py makes the files."""

import json
import shutil

import pytest

from convlog.store import archive
from convlog.store.database import Database
from convlog.store.migrate import upgrade
from tests.support.fleet import run, serving
from tests.support.needs import DATA

each_release = pytest.mark.parametrize(
    "folder", sorted((DATA / "stored").iterdir()), ids=lambda folder: folder.name
)


def as_far_as(found, wanted):
    """An answer without the fields that have been added since."""
    if isinstance(wanted, dict):
        return {key: as_far_as(found[key], value) for key, value in wanted.items()}
    if isinstance(wanted, list):
        return [as_far_as(*pair) for pair in zip(found, wanted, strict=True)]
    return found


def check(url, folder):
    run("verify", "--db", url)
    with serving(url, "cvl_test-admin") as http:
        for path, wanted in json.loads((folder / "answers.json").read_text()).items():
            assert as_far_as(http.get(f"/v1/{path}").json(), wanted) == wanted, path

        def summary(token):
            return http.get("/v1/summary", headers={"Authorization": f"Bearer {token}"})

        assert summary("cvl_test-vision").json()["conversions"] == 5
        assert summary("cvl_test-revoked").status_code == 401


@each_release
def test_its_database_opens_and_knows_its_own_records(folder, tmp_path):
    copy = shutil.copyfile(folder / "convlog.sqlite", tmp_path / "convlog.db")
    run("upgrade", "--db", copy)
    assert run("import", folder / "convlog.export", "--db", copy).stdout.startswith("Imported 0 ")
    check(copy, folder)


@each_release
def test_its_export_imports(folder, database_url):
    run("import", folder / "convlog.export", "--db", database_url)
    check(database_url, folder)


def test_this_release_has_left_its_own(tmp_path):
    with Database(str(tmp_path / "convlog.db")) as db:
        assert (DATA / "stored" / f"schema-{upgrade(db)}-export-{archive.VERSION}").is_dir()
