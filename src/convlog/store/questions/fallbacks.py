"""The ops that keep models off a target."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Literal

from convlog.store.history.lines import History, Inactive
from convlog.store.questions.declare import question
from convlog.store.questions.trials import Outputs, Targets, Trial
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
    by_op, by_model = defaultdict(list), defaultdict(set)
    for trial in (trial for row in outputs.tried.values() for trial in row.values()):
        for op in trial.kept_off_by:
            by_op[trial.target, op].append(trial)
            by_model[trial.target, trial.project, trial.model].add(op)
    ranking = []
    for (target, op), its in by_op.items():
        models = {(each.project, each.model) for each in its}
        stopped = {(t.project, t.model) for t in its if any(b.op == op for b in t.blockers)}
        reasons = Counter(reason for each in its for reason in _reasons(each, op))
        ranking.append(
            FallbackOp(
                target,
                op,
                models=len(models),
                models_not_loading=len(stopped),
                only_fallback=sum(by_model[target, *model] == {op} for model in models),
                outputs=len(its),
                reasons=sorted(reasons, key=lambda it: (-reasons[it], it))[:MAX_REASONS],
            )
        )
    return sorted(ranking, key=lambda it: (-it.models, -it.only_fallback, it.target, it.op))


def _reasons(trial: Trial, op: str) -> set[str]:
    reasons = {each.reason for each in trial.fallbacks if each.op == op}
    return (reasons | {trial.cause for each in trial.blockers if each.op == op}) - {""}
