"""Every REST answer and dashboard page, on the small store and the full one."""

import statistics
from collections.abc import Iterator
from typing import NamedTuple

from benchmarks import addresses
from benchmarks.callers import Refused
from benchmarks.engines import Engine
from benchmarks.meter import Cost, in_turns
from benchmarks.parts.ingest import MEMORY
from benchmarks.report import Bound, Detail, Failed, Finding, Row
from benchmarks.run import GROWTH, Run
from benchmarks.served import Served

AGAINST_TOP_OPS = Bound(3, 1, at_most=True)
AGAINST_SMALL = Bound(GROWTH, at_most=True)


class Timing(NamedTuple):
    first: Cost
    warm: Cost
    top_ops: Cost
    small: Cost


def answers(run: Run, engine: Engine) -> Iterator[Finding]:
    timings: dict[str, Timing] = {}
    with run.serve(engine, run.small) as small, run.serve(engine, run.full) as full:
        cold = full.meter.cost(full.top_ops)
        small_paths = _paths(small)
        for name, path in _paths(full).items():
            # One request that fails, as on its time limit, does not lose the others.
            try:
                timings[name] = _time(full, path, small, small_paths.get(name, path))
            except Refused as error:
                yield Failed(f"`{name}`", str(error))
        peak = full.meter.peak_bytes()

    ratios = {name: each.warm.wall / each.top_ops.wall for name, each in timings.items()}
    growth = {name: each.warm.wall / each.small.wall for name, each in timings.items()}
    top_ops = statistics.median(each.top_ops.wall for each in timings.values())
    yield _worst(
        "Slowest answer or page: time against top ops",
        ratios,
        AGAINST_TOP_OPS,
        f"top ops {top_ops * 1000:,.0f} ms, and {cold.wall * 1000:,.0f} ms straight after a start",
    )
    yield _worst(
        f"Steepest answer or page: time with {GROWTH}x the records",
        growth,
        AGAINST_SMALL,
        f"from {run.small.count:,} records to {run.full.count:,}",
    )
    yield Row("Service's peak memory while answering", peak / 1e6, MEMORY, "one caller at a time")
    yield Detail(
        "Every answer and page",
        ("Request", "First call", "Warm", "Against top ops", f"Against {run.small.count:,}"),
        [
            (
                f"`{name}`",
                f"{timings[name].first.wall * 1000:,.0f} ms",
                timings[name].warm.as_time(),
                f"{ratios[name]:.2f}x",
                f"{growth[name]:.1f}x",
            )
            for name in sorted(ratios, key=ratios.get, reverse=True)
        ],
    )


def _paths(served: Served) -> dict[str, str]:
    return addresses.routes(served) | addresses.pages(served)


def _time(full: Served, path: str, small: Served, small_path: str) -> Timing:
    first = full.meter.cost(lambda: full.get(path))
    small.get(small_path)
    contenders = full.asking(path), full.asking(full.top_ops_path), small.asking(small_path)
    return Timing(first, *in_turns(*contenders))


def _worst(measure: str, ratios: dict[str, float], bound: Bound, figures: str) -> Row:
    name = max(ratios, key=ratios.get)
    within = sum(bound.holds(ratio, bound.target) for ratio in ratios.values())
    counted = f"{within} of {len(ratios)} are within the target"
    return Row(measure, ratios[name], bound, f"`{name}`; {counted}; {figures}")
