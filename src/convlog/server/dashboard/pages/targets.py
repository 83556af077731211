"""Each variant's latest output on the targets, and the ops that keep models off them."""

from typing import Annotated

from fastapi import Query, Response

from convlog.server.dashboard.listing import SHORT_PAGE_ROWS, paged
from convlog.server.dashboard.responses import page_router
from convlog.server.dashboard.visit import Values, Visit
from convlog.server.rest.parameters import Filters
from convlog.store.history.lines import inactive_lines
from convlog.store.questions.fallbacks import rank_fallbacks
from convlog.store.questions.trials import Outputs, WithResult
from convlog.store.reading.attached import targets_used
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
        outputs = Outputs(selection, query.target, "all", query.inactive)
        shown = outputs.chosen(query.result, query.op)
        return {
            "left_out": outputs.count_left_out(),
            "results": outputs.results,
            "models": outputs.count_models(shown),
            "rows": paged(outputs.in_order(shown), query.page).read(outputs.trials),
            "fallbacks": paged(rank_fallbacks(outputs), query.fallbacks_page, SHORT_PAGE_ROWS),
            "inactive": len(inactive_lines(selection).having("outputs")),
            "outside": 0,
        }

    return visit.show("targets.html", query, answer)
