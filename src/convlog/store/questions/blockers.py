"""The ops that stop models from converting, and the order in which to implement them."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from convlog.failures.plan import plan
from convlog.store.engine.database import check_deadline
from convlog.store.questions.declare import question
from convlog.store.reading.contents import Blocker, Contents
from convlog.store.reading.lines import History, Inactive, active_lines
from convlog.store.reading.selection import Selection
from convlog.store.reading.triage import read_triage

MAX_EXAMPLES = 5

Blockers = frozenset[Blocker]


@dataclass(frozen=True)
class BlockerImpact(Blocker):
    models: int
    """Models of which it blocks a variant."""
    only_blocker: int
    """Those of them that nothing else is known to block."""
    example_models: list[str]
    variants: list[str]
    """Those that it blocks, in any of the models."""


@dataclass(frozen=True)
class PlanStep(Blocker):
    step: int
    models_freed: int
    total_freed: int
    still_blocked: int


@question("/blockers", "failures", "blockers")
def list_blockers(
    selection: Selection, history: History = "matching", inactive: Inactive = False
) -> list[BlockerImpact]:
    """Ops, ranked by the models that they block."""
    blocked, names = _blocked_models(selection, history, inactive)
    models: dict[Blocker, list[int]] = defaultdict(list)
    for model_id, blockers in blocked.items():
        for blocker in blockers:
            models[blocker].append(model_id)
    impacts = (
        BlockerImpact(
            blocker.op,
            blocker.data_type,
            models=len(ids),
            only_blocker=sum(len(blocked[id_]) == 1 for id_ in ids),
            example_models=sorted(names[id_].model for id_ in ids)[:MAX_EXAMPLES],
            variants=sorted({v for id_ in ids for v in names[id_].variants[blocker]} - {""}),
        )
        for blocker, ids in models.items()
    )
    return sorted(impacts, key=lambda i: (-i.models, -i.only_blocker, i.op, i.data_type or ""))


@question(
    "/blockers/plan",
    "failures",
    "blocker_plan",
    columns="step op data_type models_freed total_freed still_blocked",
)
def unblock_plan(
    selection: Selection, history: History = "matching", inactive: Inactive = False
) -> list[PlanStep]:
    """The order of ops that frees the most models soonest."""
    blocked = _blocked_models(selection, history, inactive)[0]
    steps: list[PlanStep] = []
    freed = 0
    for step, (blocker, now) in enumerate(plan(blocked.values()), 1):
        check_deadline(selection.connection)
        freed += now
        steps.append(
            PlanStep(blocker.op, blocker.data_type, step, now, freed, len(blocked) - freed)
        )
    return steps


class _Names(NamedTuple):
    model: str
    variants: dict[Blocker, set[str]]


def _blocked_models(
    selection: Selection, history: History, inactive: bool
) -> tuple[dict[int, Blockers], dict[int, _Names]]:
    lines = active_lines(selection, history, inactive)
    facts = [(line, fact) for line in lines for fact in line.open_failures if fact.decisive]
    triage = read_triage(selection, {fact.failure_id for _, fact in facts})
    ignored = {key for key, each in triage.items() if each.status == "ignored"}
    facts = [(line, f) for line, f in facts if (f.failure_id, f.project_id) not in ignored]
    contents = Contents(selection, (fact for _, fact in facts))
    names: dict[int, _Names] = {}
    for line, fact in facts:
        model = names.setdefault(fact.model_id, _Names(contents.model(fact)[1], defaultdict(set)))
        for blocker in contents.failure(fact).blockers:
            model.variants[blocker].add(line.variant)
    return {model_id: frozenset(each.variants) for model_id, each in names.items()}, names
