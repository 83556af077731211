"""What the parts of one run share: its workloads, and stores that are loaded once."""

import os
import statistics
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import TypeVar

from benchmarks.engines import Engine
from benchmarks.meter import Cost, total
from benchmarks.report import check
from benchmarks.served import Served, serving
from benchmarks.workload import Workload

GROWTH = 10  # from the small store to the full one

T = TypeVar("T")

right_answer = cache(Workload.top_ops)


@dataclass(frozen=True)
class Stretch:
    """Part of a load, and the parsing that was timed meanwhile."""

    ingest: Cost
    parsing: Cost

    @property
    def against_parsing(self) -> float:
        return self.parsing.rate / self.ingest.rate


@dataclass(frozen=True)
class Queried:
    """A stretch of a load during which top ops was asked for without a pause."""

    ingest: Cost
    seconds: list[float]
    idle: Cost  # the same query, straight afterwards

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)


@dataclass(frozen=True)
class Load:
    whole: Stretch  # but for the queried stretch
    early: Stretch  # the second tenth
    late: Stretch  # the last tenth
    early_peak_bytes: int
    peak_bytes: int
    queried: Queried
    attachments: Cost


@dataclass
class Run:
    folder: Path
    results: Path
    full: Workload
    unique_count: int
    match: tuple[str, ...] = ()  # texts that a request must have
    tenth: bool = True  # whether to make each request of the small store too
    _loads: dict[tuple[str, Workload], Load] = field(default_factory=dict)
    _shared: dict[str, object] = field(default_factory=dict)

    @property
    def small(self) -> Workload:
        return replace(self.full, count=self.full.count // GROWTH)

    @property
    def twins(self) -> tuple[Workload, Workload]:
        """Repeating graphs and unique ones, in records that are otherwise the same."""
        repeating = replace(self.full, count=self.unique_count)
        return repeating, replace(repeating, unique=True)

    def wants(self, request: str) -> bool:
        return all(text in request for text in self.match)

    def once(self, name: str, measure: Callable[[], T]) -> T:
        """A peer's figure, which stands beside both databases."""
        if name not in self._shared:
            self._shared[name] = measure()
        return self._shared[name]

    def load(self, engine: Engine, workload: Workload) -> Load:
        """The cost of filling an empty store in this run, whatever an earlier run has kept."""
        key, store = (engine.name, workload), _name(workload)
        if key not in self._loads:
            self._mark(engine, store).unlink(missing_ok=True)
            engine.reset(store)
            with serving(engine, store, workload) as served:
                load = _load(served)
                check(served.top_ops(), right_answer(workload), "convlog's top ops")
            engine.settle(store)
            os.sync()  # so that writing it back slows nothing that is timed next
            self._mark(engine, store).touch()
            self._loads[key] = load
        return self._loads[key]

    def largest_load(self, engine: Engine) -> Load:
        return self._loads.get((engine.name, self.full)) or self.load(engine, self.small)

    def store(self, engine: Engine, workload: Workload) -> str:
        """The name of a store that holds the workload, from this run or an earlier one."""
        if not self._mark(engine, _name(workload)).exists():
            self.load(engine, workload)
        return _name(workload)

    @contextmanager
    def copy(self, engine: Engine, workload: Workload) -> Iterator[str]:
        """The name of a store that may be changed."""
        engine.copy(self.store(engine, workload), "scratch")
        try:
            yield "scratch"
        finally:
            engine.reset("scratch")

    def serve(self, engine: Engine, workload: Workload) -> AbstractContextManager[Served]:
        return serving(engine, self.store(engine, workload), workload)

    @contextmanager
    def serve_checked(self, engine: Engine, workload: Workload) -> Iterator[Served]:
        with self.serve(engine, workload) as served:
            check(served.top_ops(), right_answer(workload), "convlog's top ops")
            yield served

    def _mark(self, engine: Engine, store: str) -> Path:
        return self.folder / f"{engine.name}-{store}.loaded"


def _name(workload: Workload) -> str:
    return f"{'unique' if workload.unique else 'repeating'}_{workload.count}_{workload.seed}"


def _load(served: Served) -> Load:
    attached: list[Cost] = []

    def stretch(start: int, stop: int) -> Stretch:
        edges = [served.workload.count * edge // 100 for edge in (start, stop)]
        served.parsing.clear()
        cost = served.ingest(*edges)
        attached.append(served.attach(*edges))
        return Stretch(cost, total(served.parsing))

    first = stretch(0, 10)
    early_peak = served.meter.peak_bytes()
    early, middle = stretch(10, 20), stretch(20, 85)
    queried = _while_querying(served, lambda: stretch(85, 90).ingest)
    late = stretch(90, 100)
    parts = first, early, middle, late
    whole = Stretch(total([p.ingest for p in parts]), total([p.parsing for p in parts]))
    return Load(whole, early, late, early_peak, served.meter.peak_bytes(), queried, total(attached))


def _while_querying(served: Served, ingest: Callable[[], Cost]) -> Queried:
    done = threading.Event()

    def ask() -> list[float]:
        seconds: list[float] = []
        while not (seconds and done.is_set()):
            start = time.perf_counter()
            served.get(served.top_ops_path)
            seconds.append(time.perf_counter() - start)
        return seconds

    with ThreadPoolExecutor(1) as pool:
        asking = pool.submit(ask)
        try:
            cost = ingest()
        finally:
            done.set()
    return Queried(cost, asking.result(), served.time(served.top_ops_path))
