"""Arize Phoenix over OTLP gRPC: a span a conversion, with its op counts and signatures."""

import json
import sqlite3
import sys
from contextlib import closing

import grpc
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2_grpc import TraceServiceStub
from opentelemetry.proto.trace.v1.trace_pb2 import Status

from benchmarks.meter import Meter
from benchmarks.peers import tracker

GRPC_PORT = tracker.PORT + 1
BATCH = 100  # Phoenix takes 4 MiB a request


def request_of(records):
    request = ExportTraceServiceRequest()
    spans = request.resource_spans.add().scope_spans.add().spans
    for record in records:
        trace_id = bytes.fromhex(record["id"].replace("-", ""))
        span = spans.add(
            trace_id=trace_id,
            span_id=trace_id[8:],
            name=record["model"],
            start_time_unix_nano=record["start_us"] * 1000,
            end_time_unix_nano=record["end_us"] * 1000,
        )
        span.status.code = Status.STATUS_CODE_ERROR if record["failed"] else Status.STATUS_CODE_OK
        # One string each costs Phoenix less than a list or an attribute an op would.
        texts = {"ops": json.dumps(record["ops"]), "signatures": "\n".join(record["signatures"])}
        for key, text in (record["facts"] | texts).items():
            span.attributes.add(key=key).value.string_value = text
    return request


def main(folder):
    records = json.load(sys.stdin)
    first, *rest = (request_of(records[at : at + BATCH]) for at in range(0, len(records), BATCH))
    settings = {
        "PHOENIX_HOST": "127.0.0.1",
        "PHOENIX_PORT": str(tracker.PORT),
        "PHOENIX_GRPC_PORT": str(GRPC_PORT),
        "PHOENIX_WORKING_DIR": folder,
        "PHOENIX_TELEMETRY_ENABLED": "false",
        "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
        "PHOENIX_DISABLE_AGENT_ASSISTANT": "true",
    }
    with (
        tracker.server(["-m", "phoenix.server.main", "serve"], settings, folder, "/readyz") as pid,
        grpc.insecure_channel(f"127.0.0.1:{GRPC_PORT}", [("grpc.enable_http_proxy", 0)]) as channel,
        closing(sqlite3.connect(f"{folder}/phoenix.db")) as database,
    ):

        def store(requests, total):
            """Phoenix answers before it commits, so this waits for the rows."""
            for request in requests:
                TraceServiceStub(channel).Export(request, wait_for_ready=True)
            count = "SELECT count(*) FROM spans"
            tracker.wait_for(lambda: database.execute(count).fetchone()[0] == total)

        store([first], BATCH)
        cost = Meter(pid).cost(lambda: store(rest, len(records)), len(records) - BATCH)
        rows = database.execute("SELECT name, json_extract(attributes, '$.ops') FROM spans")
        stored = tracker.top_ops((model, json.loads(ops)) for model, ops in rows)
    print(json.dumps({"cost": cost, "top_ops": stored}))


if __name__ == "__main__":
    main(*sys.argv[1:])
