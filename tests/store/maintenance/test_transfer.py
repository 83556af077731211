"""Export, import and Parquet."""

import gzip
import io
import json
import struct
from collections import Counter

import pyarrow.parquet as pq
import pytest

from convlog.cli.admin.database import open_database
from convlog.errors import ConvlogError, FormatError
from convlog.store.maintenance import archive, parquet, transfer
from convlog.store.maintenance.verify import verify
from convlog.store.managed import tokens
from convlog.store.schema import tables
from tests.support.fleet import answers, contents, fill, run, serving
from tests.support.records import converted, op, store


@pytest.fixture
def source(tmp_path):
    with open_database(str(tmp_path / "source.db")) as db:
        fill(db)
        yield db


@pytest.fixture
def target(tmp_path):
    with open_database(str(tmp_path / "target.db")) as db:
        yield db


def exported(db):
    file = io.BytesIO()
    transfer.export(db, file)
    return file.getvalue()


def imported(db, data):
    return transfer.import_(db, io.BytesIO(data))


def test_a_move_there_and_back_gives_the_same_answers_and_access(
    source, db, database_url, target, monkeypatch
):
    monkeypatch.setattr(transfer, "RECORDS_PER_PAGE", 4)
    monkeypatch.setattr(transfer, "MAX_KEPT_BYTES", 300)
    admin, revoked = tokens.create(source, "admin"), tokens.create(source, "read", "vision", "é")
    tokens.revoke(source, revoked)
    data = run("export", "-", "--db", source).stdout_bytes

    said = run("import", "-", "--db", database_url, input=data).stdout
    assert said == "Imported 13 conversions, 5 attachments, 2 tokens and 2 runtime profiles\n"
    assert answers(database_url, admin) == answers(source, admin)
    for token in (None, revoked):
        with serving(database_url, token) as http:
            assert http.get("/v1/summary").status_code == 401
    assert imported(db, data) == transfer.Imported(duplicates=13)
    assert verify(db).problems == []

    imported(target, exported(db))
    assert contents(target) == contents(source)


def test_a_revocation_on_either_side_stands(source, target):
    first, second = (tokens.create(source, "read") for _ in range(2))
    imported(target, exported(source))
    tokens.revoke(source, first)
    tokens.revoke(target, second)
    imported(target, exported(source))
    assert [bool(token.revoked) for token in tokens.list_all(target)] == [True, True]


def test_a_shared_graph_is_written_once(target):
    ops = [op("ADD", width=hash((n, 1))) for n in range(2_000)]
    store(target, converted("m", 1, *ops))
    one = len(exported(target))
    store(target, *(converted("m", n + 2, *ops) for n in range(20)))
    assert len(exported(target)) < one + 20 * 60


def test_an_export_cut_anywhere_is_refused_and_the_whole_one_then_completes_it(source, target):
    tokens.create(source, "admin")
    data = exported(source)
    for length in (*range(2, len(data), len(data) // 12), len(data) - 9, len(data) - 1):
        with pytest.raises(FormatError, match="cut short"):
            imported(target, data[:length])
        stored = contents(target)
        assert stored["tokens"] or not stored["conversions"]
    imported(target, data)
    assert contents(target) == contents(source)


def test_damage_never_reaches_the_database(source, target):
    plain = gzip.decompress(exported(source))
    for position in range(20, len(plain), len(plain) // 25):
        changed = plain[:position] + bytes([plain[position] ^ 1]) + plain[position + 1 :]
        with pytest.raises(FormatError, match=r"damaged|cut short"):
            imported(target, gzip.compress(changed))
    assert contents(target)["conversions"] <= contents(source)["conversions"]


def framed(kind, body):
    file = io.BytesIO()
    with archive.writing(file) as add:
        add(kind, body)
    return file.getvalue()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "not a convlog export"),
        (b"PAR1....", "not a convlog export"),
        (gzip.compress(b"id,model\n"), "not a convlog export"),
        (gzip.compress(b"convlog export 3\n"), r"\(3\) is newer"),
        (gzip.compress(b"convlog export 1\n"), "cut short"),
        (gzip.compress(b"convlog export 1\nC\xff\xff\xff\xff1234"), "claims 4,294,967,295 bytes"),
        (framed(archive.FORGET, b"") * 2, "after its end"),
        (framed(ord("?"), b""), "no known kind"),
        (framed(archive.TOKEN, b"[]"), "damaged"),
        (framed(archive.RECORD_IN_VERSION_1, struct.pack(">qII", 1, 7, 0)), "damaged"),
        (framed(archive.RECORD_IN_VERSION_1, struct.pack(">qII", 1, 0, 0)), "has no id"),
    ],
    ids=range(11),
)
def test_a_file_that_cannot_be_imported_says_why(target, data, cause):
    with pytest.raises(FormatError, match=cause):
        imported(target, data)


@pytest.mark.parametrize("table", [tables.graphs, tables.details], ids=str)
def test_an_export_that_would_lack_records_fails_and_keeps_the_last_one(source, tmp_path, table):
    file = tmp_path / "out" / "nightly.export"
    file.parent.mkdir()
    run("export", file, "--db", source)
    last = file.read_bytes()
    with source.write() as connection:
        connection.execute(table.delete())
    assert "db verify" in run("export", file, "--db", source, exits=2).stderr
    assert [(each, each.read_bytes()) for each in file.parent.iterdir()] == [(file, last)]
    assert file.stat().st_mode & 0o077 == 0

    piped = io.BytesIO()
    with pytest.raises(ConvlogError):
        transfer.export(source, piped)
    with pytest.raises(FormatError, match="cut short"):
        imported(source, piped.getvalue())


def test_parquet_agrees_with_the_service(db, database_url, tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "RECORDS_PER_ROW_GROUP", 5)
    monkeypatch.setattr(parquet, "RECORDS_PER_BATCH", 2)
    file = tmp_path / "all.Parquet"
    run("export", file, "--db", database_url)
    assert pq.read_table(file).shape == (0, len(parquet.SCHEMA))

    fill(db)
    run("export", file, "--db", database_url)
    rows = {row["id"]: row for row in pq.read_table(file).to_pylist(maps_as_pydicts="strict")}
    served = answers(database_url)
    assert len(rows) == served["summary"]["conversions"]
    for record in served["conversions"]["items"]:
        row = {name: rows[record["id"]][name] for name in record}
        as_json = json.dumps(row, default=lambda time: time.isoformat().replace("+00:00", "Z"))
        assert json.loads(as_json) == record
    for column, path in (("ops", "ops"), ("source_ops", "ops?kind=source")):
        counted = Counter()
        for use in (use for row in rows.values() for use in row[column]):
            counted[use["op"], use["kind"]] += use["occurrences"]
        assert counted == {(o["op"], o["kind"]): o["occurrences"] for o in served[path]["items"]}
    assert {"optimizations": "DEFAULT"} in [row["options"] for row in rows.values()]
    assert "it failed" in [row["message"] for row in rows.values()]
