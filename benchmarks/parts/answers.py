"""Every REST answer and dashboard page, on the small store and the full one."""

from collections.abc import Iterator

from benchmarks import addresses
from benchmarks.callers import Refused
from benchmarks.engines import Engine
from benchmarks.meter import Cost
from benchmarks.parts.ingest import MEMORY
from benchmarks.report import Bound, Detail, Failed, Finding, Row
from benchmarks.run import GROWTH, Run
from benchmarks.served import Served

AGAINST_TOP_OPS = Bound(3, 1, at_most=True)
AGAINST_SMALL = Bound(GROWTH, at_most=True)


def answers(run: Run, engine: Engine) -> Iterator[Finding]:
    with run.serve(engine, run.small) as served:
        small, small_refusals = _time_all(served)
    with run.serve(engine, run.full) as served:
        top_ops = served.time_top_ops()
        full, refusals = _time_all(served)
        peak = served.meter.peak_bytes()

    for name, reason in (small_refusals | refusals).items():
        yield Failed(f"`{name}`", reason)
    ratios = {name: cost.wall / top_ops.wall for name, cost in full.items()}
    growth = {name: cost.wall / small[name].wall for name, cost in full.items() if name in small}
    yield _worst(
        "Slowest answer or page: time against top ops",
        ratios,
        AGAINST_TOP_OPS,
        f"top ops {top_ops.as_time()}",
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
        (
            "Request",
            f"{run.full.count:,} records",
            "Against top ops",
            f"Against {run.small.count:,}",
        ),
        [
            (
                f"`{name}`",
                full[name].as_time(),
                f"{ratios[name]:.2f}x",
                f"{growth[name]:.1f}x" if name in growth else "",
            )
            for name in sorted(ratios, key=ratios.get, reverse=True)
        ],
    )


def _time_all(served: Served) -> tuple[dict[str, Cost], dict[str, str]]:
    """One request that fails, as on its time limit, does not lose the others."""
    costs, refusals = {}, {}
    for name, path in (addresses.routes(served) | addresses.pages(served)).items():
        try:
            costs[name] = served.time(path)
        except Refused as error:
            refusals[name] = str(error)
    return costs, refusals


def _worst(measure: str, ratios: dict[str, float], bound: Bound, figures: str) -> Row:
    name = max(ratios, key=ratios.get)
    within = sum(bound.holds(ratio, bound.target) for ratio in ratios.values())
    counted = f"{within} of {len(ratios)} are within the target"
    return Row(measure, ratios[name], bound, f"`{name}`; {counted}; {figures}")
