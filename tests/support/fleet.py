"""A small history with every kind of record in it, and what the service answers about one."""

import uuid
from contextlib import contextmanager

from click.testing import CliRunner
from fastapi.testclient import TestClient

from convlog.cli.main import main
from convlog.formats.api import describe
from convlog.runtimes.profiles import Profile
from convlog.server.app import create_app
from convlog.server.settings import Settings
from convlog.store.managed.runtimes import save_runtime
from convlog.store.schema import tables
from convlog.store.schema.times import DAY
from convlog.store.writing.prepare import prepare
from convlog.store.writing.writer import write
from convlog.wire.messages import Conversion, TocoConversionLog
from tests.support.attachments import attach, compared, measured, tried
from tests.support.needs import DATA
from tests.support.records import at, converted, failed, log_of
from tests.support.senders import bearer

START = at("2026-01-01")
MODELS = ("tf221_float_cnn", "tf221_flex_ops", "tf221_custom_ops", "tf221_int8_per_channel")
LISTS = ("summary", "ops", "conversions", "models", "blockers", "failures", "converters")


def history():
    records = []
    for day, file in enumerate(MODELS):
        described = describe(DATA / "tflite" / f"{file}.tflite")
        log, output = described.log, described.output
        log.os_version, log.log_generation_ts = "Linux", START
        fields = {"project": "vision", "duration_us": 1_000 * day, "source_log": log_of("Conv2D")}
        fields |= {"tags": {"team": "caméra"}, "options": {"optimizations": "DEFAULT"}}
        fields |= {"ci": {"commit": "abc123", "branch": "main"}, "run_id": f"run-{day}"}
        record = converted(f"nets/{day % 3}", START + 9 * day * DAY, output=output, **fields)
        record.log.CopyFrom(log)
        records.append(record)
    records += [
        failed("nets/0", START + DAY, "Erf", project="vision", version="2.20.0"),
        failed("asr", START + 2 * DAY, "Erf", "Conv2D:float64", project="speech"),
        failed("asr", START + 3 * DAY, project="speech", status="STATUS_CRASHED"),
        converted("asr", START + 4 * DAY, project="speech", status="STATUS_INTERRUPTED"),
        converted("from the future", START + 9_000 * DAY, "ADD"),
        Conversion(log=TocoConversionLog(toco_err_logs="ValueError: no time, name or status")),
        # Text that is not UTF-8, and a field that no release knows.
        Conversion(log=TocoConversionLog.FromString(b"\x0a\x02\xff\xfe\xf8\x07\x01")),
    ]
    for path in sorted(DATA.glob("toco-logs/*/toco_log_after.pb")):
        log = TocoConversionLog.FromString(path.read_bytes())
        records.append(Conversion(project="speech", model=path.parent.name, log=log))
    for number, record in enumerate(records):
        record.id = str(uuid.UUID(int=number + 1))
    return records


def fill(db):
    records = history()
    sent = enumerate(record.SerializeToString() for record in records)
    write(db, [prepare(data, START + 40 * DAY + n) for n, data in sent])
    attached = [
        tried(records[3], "micro", START + 28 * DAY, arena_bytes=2_048, ops=7),
        tried(records[3], "gpu", START + 28 * DAY, "SHAPE:not supported", accelerated_ops=6),
        compared(records[3], START + 28 * DAY),
        measured(records[2], START + 30 * DAY, "phone", latency_ms=4.5),
        measured("a file that no conversion wrote", START + 30 * DAY, accuracy=0.9),
    ]
    for number, each in enumerate(attached):
        each.id = str(uuid.UUID(int=1_000 + number))
    attach(db, *attached, received=START + 40 * DAY)
    save_runtime(db, Profile("phone", "a test", {"ADD": frozenset([1, 2])}), None)
    save_runtime(db, Profile("watch", "a test", {"CONV_2D": frozenset([1])}), "vision")
    return records


@contextmanager
def serving(url, token=None):
    app = create_app(Settings(database_url=str(url)))
    with TestClient(app, "http://localhost", headers=bearer(token)) as client:
        yield client


def answers(url, token=None):
    """The main lists, the stored profiles, and each record whole."""
    with serving(url, token) as client:

        def get(path):
            response = client.get(f"/v1/{path}")
            assert response.status_code == 200, response.text
            return response.json()

        paths = [*LISTS, "ops?kind=source", "runtimes/phone", "runtimes/watch?project=vision"]
        paths += [f"conversions/{record['id']}" for record in get("conversions")["items"]]
        return {path: get(path) for path in paths}


def contents(db):
    """Every row, but for when it was written."""
    with db.read() as connection:
        return {
            table.name: {
                tuple(
                    value
                    for name, value in row.items()
                    if name not in ("batch", "stamp", "written")
                )
                for row in connection.execute(table.select()).mappings()
            }
            for table in tables.metadata.sorted_tables
        }


def run(*arguments, exits=0, **options):
    """`convlog db ...`, in this process."""
    result = CliRunner().invoke(
        main, ["db", *map(str, arguments)], catch_exceptions=False, **options
    )
    assert result.exit_code == exits, result.output
    return result
