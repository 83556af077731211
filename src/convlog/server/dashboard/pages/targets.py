"""Each variant's latest output on the targets, and the ops that keep models off them."""

from collections import Counter, defaultdict
from typing import Annotated

from fastapi import Query, Response

from convlog.server.dashboard.listing import SHORT_PAGE_ROWS, paged
from convlog.server.dashboard.responses import page_router
from convlog.server.dashboard.visit import Values, Visit
from convlog.server.rest.parameters import Filters
from convlog.store.questions.trials import (
    Trial,
    WithResult,
    is_chosen,
    list_trials,
    rank_fallbacks,
    targets_used,
)
from convlog.store.reading.lines import active_lines, inactive_lines
from convlog.store.reading.selection import Selection
from convlog.store.writing.attachments import target_name

router = page_router()


class Matrix(Filters):
    target: str = ""
    result: WithResult = None
    op: str = ""
    inactive: bool = False
    page: int = 1
    fallbacks_page: int = 1


@router.get("/targets")
def targets_page(visit: Visit, query: Annotated[Matrix, Query()]) -> Response:
    def answer(selection: Selection) -> Values:
        asked = {target_name(each) for each in query.target.split(",")} - {""}
        used = targets_used(selection) if asked else []
        if unknown := sorted(asked.difference(used)):
            return {"unknown_targets": unknown, "used": used, "outside": 0}
        trials = list_trials(selection, query.target, history="all", inactive=query.inactive)
        results: dict[str, Counter[str]] = defaultdict(Counter)
        outputs: dict[tuple[str, str], dict[str, Trial]] = defaultdict(dict)
        for trial in trials:
            results[trial.target][trial.result] += 1
            outputs[trial.project, trial.conversion_id][trial.target] = trial
        shown = [
            row
            for row in outputs.values()
            if any(is_chosen(trial, query.result, query.op) for trial in row.values())
        ]
        lines = active_lines(selection, "all", query.inactive)
        listed = {(each.project, each.model, each.variant, each.branch) for each in trials}
        return {
            "left_out": sum(not line.is_superseded for line in lines) - len(listed),
            "results": dict(sorted(results.items())),
            "models": len({(it.project, it.model) for row in shown for it in row.values()}),
            "rows": paged(shown, query.page),
            "fallbacks": paged(rank_fallbacks(trials), query.fallbacks_page, SHORT_PAGE_ROWS),
            "inactive": sum(bool(line.outputs) for line in inactive_lines(selection)),
            "outside": 0,
        }

    return visit.show("targets.html", query, answer)
