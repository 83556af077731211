"""Ingest beside two trackers that a team might log its conversions to instead."""

import gzip
import json
from collections.abc import Iterator
from http.client import HTTPConnection
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks import callers, environments
from benchmarks.engines import Engine
from benchmarks.meter import Cost
from benchmarks.report import Bound, Finding, Row, check
from benchmarks.run import Run
from benchmarks.served import serving
from benchmarks.workload import Workload
from convlog.wire.messages import STATUS_FAILED, Conversion

MAX_SPANS = 1_500
MAX_RUNS = 320
MAX_SINGLES = 6_400
PRELOADED_A_SINGLE = 3  # so that the service has seen the common graphs, as a running one has
_HEADERS = {"Content-Type": "application/x-protobuf", "Content-Encoding": "gzip"}


def phoenix(run: Run, engine: Engine) -> Iterator[Finding]:
    theirs = run.once("phoenix", lambda: _peer(run, "phoenix", "phoenix_spans", MAX_SPANS))
    ours = run.largest_load(engine).whole.ingest
    yield Row(
        "gRPC ingest: rate against Phoenix",
        ours.rate / theirs.rate,
        Bound(30, 100),
        f"{ours.as_rate()}; Phoenix {theirs.as_rate()}",
    )


def mlflow(run: Run, engine: Engine) -> Iterator[Finding]:
    theirs = run.once("mlflow", lambda: _peer(run, "mlflow", "mlflow_runs", MAX_RUNS))
    ours = singles(run, engine)
    yield Row(
        f"Single records over HTTP, {callers.CLIENTS} clients: rate against MLflow",
        ours.rate / theirs.rate,
        Bound(25, 100),
        f"{ours.as_rate()}; MLflow {theirs.as_rate()}",
    )


def singles(run: Run, engine: Engine) -> Cost:
    """A record a request, compressed as the client does it."""
    workload, count = run.full, min(MAX_SINGLES, run.small.count)
    start = count * PRELOADED_A_SINGLE
    bodies = [gzip.compress(each, 3) for each in workload.requests(start, start + count, size=1)]

    def send(connection: HTTPConnection, body: bytes) -> None:
        callers.call(connection, "/v1/conversions", body, _HEADERS)

    engine.reset("singles")
    with serving(engine, "singles", workload) as served:
        served.ingest(0, start)
        cost = served.meter.cost(lambda: callers.together(served.port, send, bodies), count)
        check(served.top_ops(), workload.top_ops(start + count), "convlog's top ops")
    return cost


def _peer(run: Run, environment: str, script: str, most: int) -> Cost:
    count = min(most, run.small.count)
    records = json.dumps([_plain(run.full, number) for number in range(count)])
    with TemporaryDirectory(dir=run.folder) as folder:
        found = environments.ask(f"bench-{environment}", script, folder, given=records)
    stored = {tuple(key.split(".")): tuple(counts) for key, counts in found["top_ops"].items()}
    check(stored, run.full.top_ops(count), f"the ops that {environment} stored")
    return Cost(*found["cost"])


def _plain(workload: Workload, number: int) -> dict[str, Any]:
    record = Conversion.FromString(workload.record(number))
    log = record.log
    kinds = {"builtin": log.built_in_ops, "custom": log.custom_ops, "select": log.select_ops}
    return {
        "id": record.id,
        "model": record.model,
        "start_us": record.start_time_us,
        "end_us": record.start_time_us + record.duration_us,
        "failed": record.status == STATUS_FAILED,
        "facts": {
            "project": record.project,
            "converter_version": record.converter_version,
            "hash": log.model_hash,
            "error": record.failure.message,
        },
        "ops": {f"{op}.{kind}": n for kind, counts in kinds.items() for op, n in counts.items()},
        "signatures": list(log.op_signatures),
    }
