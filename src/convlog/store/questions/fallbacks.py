"""The ops that keep models off a target."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

import numpy as np

from convlog.store.columns.frame import count_rows
from convlog.store.history.lines import History, Inactive
from convlog.store.questions.declare import question
from convlog.store.questions.trials import Outputs, Targets
from convlog.store.reading.selection import Selection

MAX_REASONS = 5


@dataclass(frozen=True)
class FallbackOp:
    target: str
    op: str
    models: int
    """Those in which it stays on the CPU, or that it stops from loading."""
    models_not_loading: int
    only_fallback: int
    """The models that no other op keeps off the target."""
    outputs: int
    reasons: list[str]
    """The commonest first."""
    basis: Literal["tried"] = "tried"


@dataclass
class _Tally:
    outputs: int = 0
    models: set[int] = field(default_factory=set)
    stopped: set[int] = field(default_factory=set)
    reasons: Counter[str] = field(default_factory=Counter)


@question("/fallbacks", "targets", "fallbacks", search="op")
def list_fallbacks(
    selection: Selection,
    target: Targets = None,
    history: History = "matching",
    inactive: Inactive = False,
) -> list[FallbackOp]:
    """Ops ranked by the models that they keep off a target, in trials of the latest outputs."""
    return rank_fallbacks(Outputs(selection, target, history, inactive))


def rank_fallbacks(outputs: Outputs) -> list[FallbackOp]:
    row, summary, summaries = outputs.tried
    (places, models), counts = count_rows([summary, outputs.records["model_id"][row]])
    starts = np.flatnonzero(np.diff(places, prepend=-1))
    found: dict[tuple[str, str], _Tally] = defaultdict(_Tally)
    bounds, codes = pairwise([*starts.tolist(), len(places)]), models.tolist()
    totals = np.add.reduceat(counts, starts).tolist()
    for place, (start, end), n in zip(places[starts].tolist(), bounds, totals, strict=True):
        trial, its = summaries[place], codes[start:end]
        for op in trial.kept_off_by:
            tally = found[trial.target, op]
            tally.outputs += n
            tally.models.update(its)
            tally.stopped.update(its if op in trial.blockers else ())
            for reason in trial.reasons(op):
                tally.reasons[reason] += n
    ops_of: dict[str, Counter[int]] = defaultdict(Counter)  # by target and model, how many
    for (target, _), tally in found.items():
        ops_of[target].update(tally.models)
    ranking = (
        FallbackOp(
            target,
            op,
            models=len(it.models),
            models_not_loading=len(it.stopped),
            only_fallback=sum(ops_of[target][model] == 1 for model in it.models),
            outputs=it.outputs,
            reasons=sorted(it.reasons, key=lambda text: (-it.reasons[text], text))[:MAX_REASONS],
        )
        for (target, op), it in found.items()
    )
    return sorted(ranking, key=lambda it: (-it.models, -it.only_fallback, it.target, it.op))
