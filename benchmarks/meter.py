"""Clocks and memory. The peers' environments import this too, so it needs psutil alone."""

import re
import statistics
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

ROUNDS = 5
MAX_REPEATS = 9
REPEAT_SECONDS = 0.6  # after which no further repeat starts
SLOW_SECONDS = 3  # a first call that takes this long is not repeated


class Cost(NamedTuple):
    """Seconds spent on `count` of something."""

    count: int
    wall: float
    service: float  # CPU
    database: float = 0  # CPU, where the database has processes of its own

    @property
    def cpu(self) -> float:
        return self.service + self.database

    @property
    def rate(self) -> float:
        """A CPU-second."""
        return self.count / self.cpu

    @property
    def wall_rate(self) -> float:
        return self.count / self.wall

    def as_rate(self) -> str:
        cpu = self._cpu(1, "s")
        return f"{self.rate:,.0f}/CPU-s, {self.wall_rate:,.0f}/s ({self.count:,} records; {cpu})"

    def as_time(self) -> str:
        return f"{self.wall * 1000:,.1f} ms ({self._cpu(1000, 'ms')})"

    def _cpu(self, scale: int, unit: str) -> str:
        database = f" + database {self.database * scale:,.1f}" if self.database else ""
        return f"CPU {self.service * scale:,.1f}{database} {unit}"


def total(costs: Sequence[Cost]) -> Cost:
    return Cost(*map(sum, zip(*costs, strict=True)))


class Meter(NamedTuple):
    """Watches two processes and their descendants. With no service, it watches this process."""

    service_pid: int | None = None
    database_pid: int | None = None

    def cost(self, work: Callable[[], object], count: int = 1) -> Cost:
        before, start = self._cpu(), time.perf_counter()
        work()
        wall, after = time.perf_counter() - start, self._cpu()
        return Cost(count, wall, after[0] - before[0], after[1] - before[1])

    def typical(self, work: Callable[[], object], seconds: float = REPEAT_SECONDS) -> Cost:
        """One warm call: the median time, and the mean CPU, which the kernel counts in ticks."""
        first = self.cost(work)
        if first.wall > max(SLOW_SECONDS, seconds):
            return first
        walls: list[float] = []

        def repeat() -> None:
            while len(walls) < MAX_REPEATS and sum(walls) < seconds:
                start = time.perf_counter()
                work()
                walls.append(time.perf_counter() - start)

        spent = self.cost(repeat)
        calls = len(walls)
        return Cost(1, statistics.median(walls), spent.service / calls, spent.database / calls)

    def peak_bytes(self) -> int:
        """The most that the service has had resident."""
        texts = [Path(f"/proc/{each.pid}/status").read_text() for each in _tree(self.service_pid)]
        return sum(int(re.findall(r"VmHWM:\s*(\d+)", text)[0]) * 1024 for text in texts)

    def _cpu(self) -> tuple[float, float]:
        database = _cpu_seconds(self.database_pid) if self.database_pid else 0
        return _cpu_seconds(self.service_pid) if self.service_pid else time.process_time(), database


def in_turns(*contenders: tuple[Meter, Callable[[], object]], rounds: int = ROUNDS) -> list[Cost]:
    """Each one's median time and mean CPU. Taking turns, they meet the same changes of speed."""
    table = [[meter.cost(work) for meter, work in contenders] for _ in range(rounds)]
    costs = []
    for calls in zip(*table, strict=True):
        wall, spent = statistics.median(call.wall for call in calls), total(calls)
        costs.append(Cost(1, wall, spent.service / rounds, spent.database / rounds))
    return costs


def _tree(pid: int | None) -> list[psutil.Process]:
    root = psutil.Process(pid)
    return [root, *root.children(recursive=True)]


def _cpu_seconds(pid: int) -> float:
    seconds = 0.0
    for process in _tree(pid):
        # A process that has ended is counted in its parent.
        with suppress(psutil.NoSuchProcess):
            times = process.cpu_times()
            seconds += times.user + times.system + times.children_user + times.children_system
    return seconds
