"""The unblock plan for many models and ops, against a tenth of each."""

import uuid
from collections.abc import Iterator
from contextlib import ExitStack
from random import Random

from benchmarks import shapes
from benchmarks.engines import Engine
from benchmarks.meter import in_turns
from benchmarks.report import Bound, Finding, Row, check
from benchmarks.run import GROWTH, Run
from benchmarks.served import Served, serving
from convlog.store.schema import times
from convlog.wire.messages import STATUS_FAILED, Blocker, Conversion, Failure

MODELS = 5_000
OPS = 2_000
MOST_BLOCKERS = 5  # of one model
PATH = "/v1/blockers/plan"


def unblock(run: Run, engine: Engine) -> Iterator[Finding]:
    with ExitStack() as stack:
        both = []
        for scale in (GROWTH, 1):
            engine.reset(store := f"plan_{scale}")
            served = stack.enter_context(serving(engine, store, run.full))
            served.send(map(_failure, blockers(MODELS // scale, OPS // scale)))
            engine.settle(store)
            _check(served, MODELS // scale, OPS // scale)
            both.append(served)
        small, large = in_turns(*(served.asking(PATH) for served in both))
        yield Row(
            f"The unblock plan for {MODELS:,} models and {OPS:,} ops: time against a tenth of each",
            large.wall / small.wall,
            Bound(15, 10, at_most=True),
            f"{large.as_time()}; a tenth {small.as_time()}",
        )
        # It raises unless the page answers 200.
        small, large = in_turns(*(served.asking("/failures") for served in both), rounds=3)
    yield Row(
        "The Failures page there: time against a tenth of each",
        large.wall / small.wall,
        Bound(None),
        f"{large.as_time()}; a tenth {small.as_time()}",
    )


def blockers(models: int, ops: int) -> Iterator[tuple[int, list[str]]]:
    """Each op blocks some model. A model's other blockers follow Zipf's law."""
    chance = Random(0)
    for model in range(models):
        others = chance.choices(range(ops), shapes.zipf(ops), k=chance.randrange(MOST_BLOCKERS))
        yield model, [f"Op{op}" for op in sorted({model % ops, *others})]


def _failure(blocked: tuple[int, list[str]]) -> Conversion:
    model, ops = blocked
    failure = Failure(
        cause="needs_flex",
        message=f"Some ops are not supported: {', '.join(ops)}",
        blockers=[Blocker(op=op) for op in ops],
        fingerprint="v1-" + "-".join(ops),
    )
    return Conversion(
        id=str(uuid.uuid4()),
        model=f"model-{model}",
        status=STATUS_FAILED,
        start_time_us=times.now() - 7 * times.DAY,
        failure=failure,
    )


def _check(served: Served, models: int, ops: int) -> None:
    steps = served.all_items(PATH)
    check((len(steps), steps[-1]["total_freed"]), (ops, models), "the plan's ops and models")
