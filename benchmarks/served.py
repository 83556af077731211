"""A real `convlog serve`, and the requests that the benchmarks make of it."""

import json
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

import grpc

from benchmarks import callers
from benchmarks.engines import Engine
from benchmarks.meter import Cost, Meter
from benchmarks.report import check
from benchmarks.workload import BATCH, TopOps, Workload, over_formats
from convlog.store.engine.sql import batched
from convlog.wire.messages import Conversion, IngestRequest, IngestResponse, RawIngestRequest
from tests.support.service import Service, wait_for

BATCHES_IN_FLIGHT = 2
BATCHES_A_PARSED_ONE = 8
TOP_OPS_SECONDS = 3  # of repeats, where no baseline takes turns with it


@dataclass(frozen=True)
class Served:
    workload: Workload
    port: int
    grpc_target: str
    meter: Meter
    start_seconds: float  # from starting its process until it was ready
    # Parsing some of the batches in the sender, at the moments when the service stores them.
    parsing: list[Cost] = field(default_factory=list)

    def get(self, path: str) -> bytes:
        with closing(callers.connect(self.port)) as connection:
            return callers.call(connection, path)

    def items(self, path: str) -> list[dict[str, Any]]:
        return json.loads(self.get(path))["items"]

    def all_items(self, path: str) -> list[dict[str, Any]]:
        items, cursor = [], ""
        while cursor is not None:
            page = json.loads(self.get(f"{path}?limit=1000&cursor={cursor}"))
            items, cursor = items + page["items"], page["next_cursor"]
        return items

    def time(self, path: str) -> Cost:
        return self.meter.typical(lambda: self.get(path))

    def asking(self, path: str) -> tuple[Meter, Callable[[], bytes]]:
        """A contender for `in_turns`."""
        return self.meter, lambda: self.get(path)

    @property
    def top_ops_path(self) -> str:
        """With a start, as a user would ask, so that the window's edge is paid for."""
        return f"/v1/ops?since={self.workload.date_of(0)}"

    def time_top_ops(self) -> Cost:
        return self.meter.typical(lambda: self.get(self.top_ops_path), TOP_OPS_SECONDS)

    def top_ops(self) -> TopOps:
        fields = itemgetter("op", "kind", "occurrences", "conversions", "models")
        return over_formats(map(fields, self.items(self.top_ops_path)))

    def ingest(self, start: int, stop: int) -> Cost:
        """A stretch of the workload over gRPC, timed until its last batch is committed."""
        return self.meter.cost(lambda: self._send(start, stop), stop - start)

    def send(self, records: Iterable[Conversion]) -> None:
        """Others than the workload's."""
        batches = [IngestRequest(conversions=batch) for batch in batched(records, BATCH)]
        accepted = self._call("Ingest", (each.SerializeToString() for each in batches))
        check(accepted, sum(len(each.conversions) for each in batches), "records accepted")

    def attach(self, start: int, stop: int) -> Cost:
        """The attachments of a stretch of the workload."""
        sizes = []

        def requests() -> Iterator[bytes]:
            for request in self.workload.attach_requests(start, stop):
                sizes.append(len(request.attachments))
                yield request.SerializeToString()

        def send() -> None:
            check(self._call("Attach", requests()), sum(sizes), "attachments accepted")

        return self.meter.cost(send)._replace(count=sum(sizes))

    def _send(self, start: int, stop: int) -> None:
        def requests() -> Iterator[bytes]:
            for number, request in enumerate(self.workload.requests(start, stop)):
                if number % BATCHES_A_PARSED_ONE == 0:
                    self.parsing.append(_parse(request))
                yield request

        check(self._call("Ingest", requests()), stop - start, "records accepted")

    def _call(self, method: str, requests: Iterator[bytes]) -> int:
        """Returns how many were accepted."""
        accepted, waiting = 0, deque()
        with grpc.insecure_channel(self.grpc_target, [("grpc.enable_http_proxy", 0)]) as channel:
            call = channel.unary_unary(
                f"/convlog.v1.IngestService/{method}",
                response_deserializer=IngestResponse.FromString,
            )
            for request in requests:
                if len(waiting) == BATCHES_IN_FLIGHT:
                    accepted += waiting.popleft().result().accepted
                waiting.append(call.future(request, timeout=callers.TIMEOUT_SECONDS))
            return accepted + sum(reply.result().accepted for reply in waiting)


def _parse(request: bytes) -> Cost:
    records = list(RawIngestRequest.FromString(request).conversions)
    for _ in range(2):  # The first pass is slower, and would flatter the service.
        start = time.thread_time()
        for record in records:
            Conversion.FromString(record)
        seconds = time.thread_time() - start
    return Cost(len(records), seconds, seconds)


@contextmanager
def serving(engine: Engine, store: str, workload: Workload) -> Iterator[Served]:
    """With the service's default settings."""
    start = time.perf_counter()
    with Service(engine.url(store), "--log-level", "warning") as service:
        wait_for(lambda: _is_ready(service.port), "/readyz")
        meter, seconds = Meter(service.process.pid, engine.pid), time.perf_counter() - start
        yield Served(workload, service.port, service.grpc_target, meter, seconds)


def _is_ready(port: int) -> bool:
    with closing(callers.connect(port)) as connection:
        connection.request("GET", "/readyz")
        return connection.getresponse().status == 200
