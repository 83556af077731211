"""Every question and page under every filter, against top ops and against a tenth of the records.

There are over 1,600 requests, so one gets more calls only while it is near a limit or over it.
"""

import csv
import json
import statistics
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import click

from benchmarks import addresses
from benchmarks.addresses import Request
from benchmarks.callers import Refused
from benchmarks.engines import Engine
from benchmarks.meter import in_turns
from benchmarks.parts.ingest import MEMORY
from benchmarks.report import Bound, Detail, Failed, Finding, Row, check
from benchmarks.run import GROWTH, Run
from benchmarks.served import Served, serving
from benchmarks.team import GATE_MODELS
from benchmarks.workload import GATE_BRANCH

AGAINST_TOP_OPS = Bound(3, 1, at_most=True)
AGAINST_SMALL = Bound(GROWTH, at_most=True)
NEAR = 0.8  # of a target
FAR = 2  # times a target. More calls would not change the verdict.
ROUNDS = 3
TOP_OPS_EVERY_SECONDS = 1
STARTS = 3
LISTED = 10


class Timing(NamedTuple):
    request: str
    status: int
    calls: int  # of which `seconds` is the median
    seconds: float
    top_ops: float
    small: float | None

    @property
    def ratio(self) -> float:
        return self.seconds / self.top_ops

    @property
    def growth(self) -> float:
        return self.seconds / self.small if self.small else 0

    def cells(self) -> list[str]:
        times = (f"{each * 1000:.1f}" for each in (self.seconds, self.top_ops))
        growth = f"{self.growth:.1f}" if self.small else ""
        return [
            self.request,
            str(self.status),
            str(self.calls),
            *times,
            f"{self.ratio:.2f}",
            growth,
        ]


HEADER = (
    *("Request", "Status", "Calls", "Time, ms", "Top ops, ms"),
    *("Against top ops", "Against a tenth"),
)


class Asker:
    """Times requests on one store."""

    def __init__(self, served: Served) -> None:
        self._served, self._values = served, addresses.values(served.workload)
        self._top_ops: deque[float] = deque(maxlen=ROUNDS)
        self._top_ops_due = 0.0

    def call(self, request: Request) -> tuple[float, int]:
        """Its seconds and status. A refusal is raised, unless it is the right answer."""
        start = time.perf_counter()
        try:
            self._served.get(request.path(self._values))
        except Refused as error:
            seconds = time.perf_counter() - start
            if error.status == 404 and self._is_filtered_out(request):
                return seconds, error.status
            raise
        return time.perf_counter() - start, 200

    def seconds(self, request: Request) -> float:
        return self.call(request)[0]

    def top_ops_lately(self) -> float:
        while len(self._top_ops) < ROUNDS or time.monotonic() > self._top_ops_due:
            start = time.perf_counter()
            self._served.get(self._served.top_ops_path)
            self._top_ops.append(time.perf_counter() - start)
            self._top_ops_due = time.monotonic() + TOP_OPS_EVERY_SECONDS
        return statistics.median(self._top_ops)

    def _is_filtered_out(self, request: Request) -> bool:
        lists = (each.path(self._values) for each in addresses.subject_lists(request))
        return any(not self._served.items(path) for path in lists)


def answers(run: Run, engine: Engine) -> Iterator[Finding]:
    chosen = [each for each in addresses.requests() if run.wants(str(each))]
    timings: list[Timing] = []
    listing = run.results / f"answers-{run.full.count}-{engine.name}.csv"
    with ExitStack() as stack:
        small = Asker(stack.enter_context(run.serve(engine, run.small))) if run.tenth else None
        served = stack.enter_context(run.serve(engine, run.full))
        served.top_ops()  # The first call is slow.
        full = Asker(served)
        for outcome in _time_all(chosen, full, small, listing):
            if isinstance(outcome, Timing):
                timings.append(outcome)
            else:
                yield outcome
        peak = served.meter.peak_bytes()

    slowest = sorted(timings, key=lambda each: each.ratio, reverse=True)
    yield from _counts(slowest, len(chosen))
    top_ops = statistics.median(each.top_ops for each in timings)
    yield Row(
        "The slowest of them: time against top ops",
        slowest[0].ratio,
        AGAINST_TOP_OPS,
        f"`{slowest[0].request}`; top ops {top_ops * 1000:,.0f} ms",
    )
    yield _listed("The slowest requests", slowest)
    if run.tenth:
        steepest = sorted(timings, key=lambda each: each.growth, reverse=True)
        over = sum(each.growth > GROWTH for each in timings)
        yield Row(
            "The steepest of them: time against a tenth of the records",
            steepest[0].growth,
            AGAINST_SMALL,
            f"`{steepest[0].request}`; {over:,} over the target",
        )
        yield _listed("The steepest requests", steepest)
    yield Row("Service's peak memory while answering", peak / 1e6, MEMORY, "one caller at a time")


def first_answer(run: Run, engine: Engine) -> Iterator[Finding]:
    def start_empty() -> float:
        with serving(engine, "empty", run.full) as served:
            return served.start_seconds

    engine.reset("empty")
    start_empty()  # This one makes the tables.
    starts, waits = [], []
    for _ in range(STARTS):
        empty = start_empty()
        with run.serve(engine, run.full) as served:
            waits.append((served.start_seconds, empty))
            meter, ask = served.asking(served.top_ops_path)
            starts.append((meter.cost(ask), *in_turns((meter, ask))))
    first, warm = sorted(starts, key=lambda pair: pair[0].wall / pair[1].wall)[STARTS // 2]
    yield Row(
        "Top ops straight after a start: time against warm",
        first.wall / warm.wall,
        Bound(3, 1, at_most=True),
        f"{first.as_time()}; warm {warm.as_time()}",
    )
    full, empty = map(statistics.median, zip(*waits, strict=True))
    yield Row(
        "From a start until ready: time against an empty database",
        full / empty,
        Bound(None),
        f"{full:.1f} s; empty {empty:.1f} s",
    )


def gate(run: Run, engine: Engine) -> Iterator[Finding]:
    path = f"/v1/gate?project={run.full.gate.builds[0].project_name}&branch={GATE_BRANCH}"
    with run.serve(engine, run.full) as served:
        pairs = json.loads(served.get(path))["models"]
        check(len({each["model"] for each in pairs if each["head"]}), GATE_MODELS, "models built")
        served.top_ops()
        ours, top_ops = in_turns(served.asking(path), served.asking(served.top_ops_path))
    yield Row(
        f"The gate for {GATE_MODELS} models: time against top ops",
        ours.wall / top_ops.wall,
        Bound(1, 0.3, at_most=True),
        f"{ours.as_time()} for {len(run.full.gate.builds)} variants built, of {len(pairs):,} in "
        f"the answer; top ops {top_ops.as_time()}",
    )


def _time_all(
    chosen: list[Request], full: Asker, small: Asker | None, listing: Path
) -> Iterator[Timing | Failed]:
    """A request that fails, as on its time limit, does not lose the others."""
    with listing.open("w", newline="", buffering=1) as file:
        rows = csv.writer(file)
        rows.writerow(HEADER)
        for number, request in enumerate(chosen, 1):
            try:
                timing = _time(request, full, small)
                rows.writerow(timing.cells())
                yield timing
            except Refused as error:
                rows.writerow([request, error.status, *[""] * (len(HEADER) - 2)])
                yield Failed(f"`{request}`", str(error))
            if number % 200 == 0:
                click.echo(f"  {number:,} of {len(chosen):,} requests are in {listing}", err=True)


def _time(request: Request, full: Asker, small: Asker | None) -> Timing:
    """A first call is no quicker than a warm one, so one that is well within the targets stands."""
    if not request.filters:  # the first of its route, which fills the caches for the rest
        for asker in filter(None, (full, small)):
            asker.call(request)
    top_ops = full.top_ops_lately()
    seconds, status = full.call(request)
    timing = Timing(str(request), status, 1, seconds, top_ops, small and small.seconds(request))
    if small and timing.growth > GROWTH * NEAR / 2:  # A slow first call there would hide growth.
        timing = timing._replace(small=min(timing.small, small.seconds(request)))

    if timing.ratio < NEAR * AGAINST_TOP_OPS.target and timing.growth < NEAR * GROWTH:
        return timing
    calls = 1 if timing.ratio > FAR * AGAINST_TOP_OPS.target else ROUNDS
    turns = [(full.seconds(request), full.top_ops_lately()) for _ in range(calls)]
    seconds, top_ops = map(statistics.median, zip(*turns, strict=True))
    return timing._replace(calls=calls, seconds=seconds, top_ops=top_ops)


def _counts(timings: list[Timing], asked: int) -> Iterator[Row]:
    """Of all that were asked, so that a failure counts against both."""
    absent = sum(each.status == 404 for each in timings)
    others = f"{asked - len(timings):,} failed; {absent:,} rightly found nothing (404)"
    for limit, bound in (
        (AGAINST_TOP_OPS.target, Bound(asked, unit="")),
        (AGAINST_TOP_OPS.goal, Bound(None, asked, unit="")),
    ):
        within = sum(each.ratio <= limit for each in timings)
        measure = f"Of {asked:,} questions and pages, those within {limit}x of top ops"
        yield Row(measure, within, bound, others)


def _listed(title: str, timings: list[Timing]) -> Detail:
    """The first of each route, since one slow route would fill the table."""
    firsts = {each.request.partition("?")[0]: each for each in reversed(timings)}
    shown = [each for each in timings if each in firsts.values()][:LISTED]
    lines = [(f"`{each.request}`", *each.cells()[1:]) for each in shown]
    return Detail(f"{title}, one of each route", HEADER, lines)
