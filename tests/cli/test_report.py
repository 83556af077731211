import json

import pytest
from click.testing import CliRunner

from convlog.cli.main import main
from convlog.store.database import Database
from tests.support.postgres import free_port
from tests.support.records import converted, failed, op, store
from tests.support.service import Service


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("report") / "db") as service:
        dense = converted("dense", "2026-01-20", op("FULLY_CONNECTED", 12), ci={"commit": "c0ffee"})
        dense.log.model_hash = "ab" * 32
        with Database(service.database) as db:
            store(
                db,
                converted("dense", "2026-01-05", op("FULLY_CONNECTED", 9), version="2.15.1"),
                dense,
                failed("gelu", "2026-01-06", "Erf", version="2.15.1"),
                converted("gelu", "2026-01-21", "FlexErf", options={"flex": "on"}),
                failed("\x1b[2Jdouble", "2026-01-07", "Conv2D:float64"),
            )
        yield lambda words: CliRunner().invoke(
            main, ["report", *words.split(), "--url", service.url]
        )


@pytest.mark.parametrize(
    ("words", "line"),
    [
        ("ops", "FULLY_CONNECTED builtin 2 2 1"),
        ("ops --latest --model dense", "FULLY_CONNECTED builtin 1 1 1"),
        ("ops fullyconnected", "2026-01-12 0 0"),
        ("blockers", "Conv2D float64 1 1 \\x1b[2Jdouble"),
        ("blockers --plan", "1 Conv2D float64 1 1 0"),
        ("failures --state fixed", "v1-Erf fixed needs_flex Erf 1 1 2026-01-06 00:00"),
        ("failures v1-Erf", "option flex unset on 1 0 gelu"),
        ("models --finding needs_flex", "default gelu 2026-01-21 00:00 succeeded 2.21.0"),
        ("models dense --until 2026-01-05", "2026-01-05 00:00 succeeded 2.15.1"),
        ("models --hash abababab", "dense 2026-01-20 00:00 c0ffee"),
        ("converters", "tensorflow 2.15.1 2 2 50.0%"),
        ("converters --compare 2.15.1 2.21.0", "FULLY_CONNECTED version 9 12 1"),
        ("compatibility --runtime tflite-2.14", "FULLY_CONNECTED v12"),
    ],
)
def test_each_report_prints_its_answer_as_a_table_and_as_json(report, words, line):
    table = report(words)
    assert table.exit_code == 0, table.output
    assert line in " ".join(table.stdout.split())
    assert json.loads(report(words + " --format json").stdout)


def test_a_bad_filter_exits_2_and_names_it(report):
    result = report("ops --since soon")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "since: 'soon' is not a time" in result.stderr


def test_no_service_exits_3():
    result = CliRunner().invoke(main, ["report", "ops", "--url", f"http://127.0.0.1:{free_port()}"])
    assert result.exit_code == 3
