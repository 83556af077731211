"""The benchmarks' own parts at a tiny scale. A part raises if it is given a wrong answer."""

import re
from dataclasses import replace

import pytest

from benchmarks import addresses, report
from benchmarks.engines import PostgreSQL, SQLite
from benchmarks.parts import ingest, top_ops, trackers
from benchmarks.report import Bound, Failed, Row, WrongAnswer
from benchmarks.run import Run
from benchmarks.workload import Workload
from convlog.wire.messages import STATUS_SUCCEEDED, IngestRequest

RECORDS = 300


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
    return Run(tmp_path_factory.mktemp("bench"), Workload(RECORDS), unique_count=RECORDS)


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


def test_every_route_and_page_is_found_and_answers(run):
    with run.serve(SQLite(run.folder), run.full) as served:
        routes, pages = addresses.routes(served), addresses.pages(served)
        assert all(map(served.get, (routes | pages).values()))
    assert {"/v1/summary", "/v1/ops/{op}/series", "/v1/diff"} <= set(routes)
    assert {"/", "/ops/*", "/failures/*", "/models/*", "/conversions/*"} <= set(pages)


def test_a_missed_target_is_reported_as_missed():
    slower, faster = Bound(3, 1, at_most=True), Bound(20, 100)
    values = [(3.1, slower), (3, slower), (1, slower), (19, faster), (20, faster), (100, faster)]
    rows = [Row("a | b", value, bound, "") for value, bound in values]
    lines = report.markdown([*rows, Failed("c", "no\npeer")]).splitlines()[2:]
    results = [re.split(r"(?<!\\)\|", line)[5].strip() for line in lines]
    assert results == [*["**missed**", "met", "goal met"] * 2, "**not measured**"]
