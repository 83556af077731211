"""The benchmarks' own parts at a tiny scale. A part raises if it is given a wrong answer."""

import csv
import json
import re
from dataclasses import replace

import pytest

from benchmarks import addresses, results
from benchmarks.engines import PostgreSQL, SQLite
from benchmarks.parts import answers, ingest, top_ops, trackers
from benchmarks.report import Bound, Failed, Row, WrongAnswer
from benchmarks.run import Run
from benchmarks.workload import Workload
from convlog.store.reading.filters import FILTERS
from convlog.wire.messages import STATUS_SUCCEEDED, IngestRequest

RECORDS = 400


def records(workload, **options):
    batches = map(IngestRequest.FromString, workload.requests(**options))
    return [record for batch in batches for record in batch.conversions]


@pytest.fixture(params=["sqlite", "postgresql"])
def engine(request, run):
    if request.param == "sqlite":
        return SQLite(run.folder)
    return PostgreSQL(request.getfixturevalue("postgres"))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bench")
    return Run(folder, folder, Workload(RECORDS), unique_count=RECORDS)


def test_the_workload_is_seeded_and_in_time_order():
    workload = Workload(1_000)
    made = records(workload)
    assert made[100:] == records(workload, start=100, size=7)
    assert made != records(replace(workload, seed=1))
    ids = [record.id for record in made]
    assert ids == sorted(set(ids))
    sizes = [record.log.ByteSize() for record in made if record.status == STATUS_SUCCEEDED]
    assert len(sizes) == pytest.approx(900, rel=0.1)
    assert sum(sizes) / len(sizes) == pytest.approx(28_000, rel=0.1)
    assert len({record.output.content_hash for record in made} - {""}) == len(sizes)
    assert workload.log_bytes() == sum(record.log.ByteSize() for record in made)


def test_unique_graphs_differ_only_in_shapes(run):
    repeating, unique = (
        [record.log for record in records(workload) if record.status == STATUS_SUCCEEDED]
        for workload in run.twins
    )
    assert [log.op_list for log in unique] == [log.op_list for log in repeating]
    assert len({tuple(log.op_signatures) for log in unique}) == len(unique)
    assert len({tuple(log.op_signatures) for log in repeating}) < len(repeating)


def test_the_service_and_the_baseline_give_the_workloads_own_count(run, engine):
    (row,) = top_ops.op_rows(run, engine)
    pairs = sum(conversions for _, conversions, _ in run.full.top_ops().values())
    assert f"; {pairs:,} rows" in row.figures
    assert next(ingest.disk(run, engine)).value > 1

    with engine.baseline(run.store(engine, run.full)) as connection:
        connection.execute("UPDATE op_rows SET n = n + 1")
    with pytest.raises(WrongAnswer, match="the baseline's top ops"):
        list(top_ops.op_rows(run, engine))


def test_single_records_from_many_clients_are_all_counted(run):
    assert trackers.singles(run, SQLite(run.folder)).count == RECORDS // 10


def test_every_route_is_asked_and_answers(run):
    requests = list(addresses.requests())
    with run.serve(SQLite(run.folder), run.full) as served:
        asker = answers.Asker(served)
        assert {asker.call(each)[1] for each in requests if not each.filters} == {200}
        paths = json.loads(served.get("/openapi.json"))["paths"]

    def unnamed(routes):
        return {re.sub(r"{\w+}", "{}", route) for route in routes}

    declared = unnamed(path for path in paths if "get" in paths[path] and path.startswith("/v1/"))
    asked = unnamed(each.route for each in requests)
    assert declared | {"/", "/ops/{}", "/gate", "/projects/{}/models/{}"} <= asked


def test_every_filter_has_samples_that_match_records(run):
    assert addresses.SAMPLES.keys() == FILTERS.keys()
    values = addresses.values(run.full)
    cases = [each for each in addresses.requests() if each.route == "/v1/summary"]
    assert {each.filters[0][0] for each in cases if len(each.filters) == 2} == FILTERS.keys()
    with run.serve(SQLite(run.folder), run.full) as served:
        alone = (each for each in cases if len(each.filters) == 1)
        empty = [e for e in alone if not json.loads(served.get(e.path(values)))["conversions"]]
    assert list(map(str, empty)) == ["/v1/summary?tag=unused"]


def test_a_refusal_is_a_failure_unless_the_filters_leave_its_subject_out(run, monkeypatch):
    wrong = addresses.Request("/v1/failures/v1-0", [], [("model", "{model}")])
    right = addresses.Request("/v1/ops/{op}/first", [], [("tag", "unused")])
    monkeypatch.setattr(addresses, "requests", lambda: [wrong, right])
    failure, within, *_ = answers.answers(replace(run, tenth=False), SQLite(run.folder))
    assert "answered 404" in failure.reason
    assert within.figures == "1 failed; 1 rightly found nothing (404)"
    assert within.shown().startswith("**")
    with (run.results / f"answers-{RECORDS}-SQLite.csv").open() as file:
        assert [row["Request"] for row in csv.DictReader(file)] == [str(wrong), str(right)]


def test_the_pieces_of_a_run_share_a_table_in_which_a_miss_is_bold(tmp_path):
    slower, faster = Bound(3, 1, at_most=True), Bound(20, 100)
    pieces = {
        "PostgreSQL": [Row("a | b", 3.0, slower, ""), Failed("c", "no\npeer")],
        "SQLite": [Row("a | b", 3.1, slower, ""), Row("d", 19.0, faster, "")],
    }
    for rank, (column, findings) in enumerate(pieces.items()):
        results.save(tmp_path, column, results.Result((-rank,), "All", column, findings))
    assert (tmp_path / results.REPORT).read_text().splitlines()[4:9] == [
        "| Measure | Target | Goal | SQLite | PostgreSQL |",
        "| --- | --- | --- | --- | --- |",
        r"| a \| b | ≤ 3x | ≤ 1x | **3.10x** | 3.00x |",
        "| d | ≥ 20x | ≥ 100x | **19.0x** |  |",
        "| c |  |  |  | **not measured** |",
    ]
