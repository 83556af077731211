"""The ops that stop models from converting, and the order in which to implement them."""

from collections import defaultdict
from dataclasses import dataclass

from convlog.failures.plan import plan
from convlog.store.engine.database import check_deadline
from convlog.store.history.lines import History, Inactive, active_lines
from convlog.store.questions.declare import question
from convlog.store.reading.contents import Blocker, read_summaries
from convlog.store.reading.selection import Selection
from convlog.store.reading.triage import read_triage
from convlog.store.schema import tables

MAX_EXAMPLES = 5

_Blocked = dict[Blocker, set[str]]  # a model's blockers, and the variants that each blocks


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
    blocked = _blocked_models(selection, history, inactive)
    names = selection.model_names(blocked)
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
            example_models=sorted(names[id_][1] for id_ in ids)[:MAX_EXAMPLES],
            variants=sorted({v for id_ in ids for v in blocked[id_][blocker]} - {""}),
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
    blocked = _blocked_models(selection, history, inactive)
    steps: list[PlanStep] = []
    freed = 0
    for step, (blocker, now) in enumerate(plan(map(frozenset, blocked.values())), 1):
        check_deadline(selection.connection)
        freed += now
        steps.append(
            PlanStep(blocker.op, blocker.data_type, step, now, freed, len(blocked) - freed)
        )
    return steps


def _blocked_models(selection: Selection, history: History, inactive: bool) -> dict[int, _Blocked]:
    failures = active_lines(selection, history, inactive).records("open_failures")
    columns = "failure_id", "project_id", "model_id", "variant_id", "failure_details_id"
    failures = failures.where(failures["decisive"])
    triage = read_triage(selection, failures.distinct("failure_id"))
    ignored = {key for key, each in triage.items() if each.status == "ignored"}
    summaries = read_summaries(selection, failures.distinct("failure_details_id"))
    variants = selection.find(tables.variants, failures.distinct("variant_id"), "name")
    blocked: dict[int, _Blocked] = defaultdict(lambda: defaultdict(set))
    for failure_id, project_id, model_id, variant_id, details_id in set(
        zip(*map(failures.values, columns), strict=True)
    ):
        if (failure_id, project_id) not in ignored:
            for blocker in summaries[details_id].blockers:
                blocked[model_id][blocker].add(variants[variant_id][0])
    return blocked
