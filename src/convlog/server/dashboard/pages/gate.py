"""A branch against its base, as `convlog gate` judges it with no settings."""

from typing import Annotated

from fastapi import Query, Response

from convlog.checks.gate.config import Config
from convlog.checks.gate.verdict import is_built, judge
from convlog.errors import ConvlogError
from convlog.server.dashboard.listing import paged
from convlog.server.dashboard.responses import page_router
from convlog.server.dashboard.visit import Values, Visit, outside
from convlog.server.rest.parameters import Filters
from convlog.store.history.commits import recent_branches
from convlog.store.questions.gate import compare_branch
from convlog.store.reading.projects import EVERY_BRANCH
from convlog.store.reading.selection import Selection

router = page_router()


class Sides(Filters):
    base: str = ""
    base_commit: str = ""
    page: int = 1


@router.get("/gate")
def gate_page(visit: Visit, query: Annotated[Sides, Query()]) -> Response:
    def answer(selection: Selection) -> Values:
        named = selection.filters.get("branch", ())
        if len(named) > 1 or EVERY_BRANCH in named or not (named or "commit" in selection.filters):
            return _choices(selection, query.page)
        chosen = selection.keeping("project", "model", "branch", "commit")
        try:
            comparison = compare_branch(chosen, query.base, query.base_commit)
        except ConvlogError as error:
            if not str(error).startswith("project:"):
                raise
            return _choices(selection, query.page)  # Several projects have built it.
        verdict = judge(comparison, Config()) if is_built(comparison) else None
        rows = paged(verdict.rows if verdict else [], query.page)
        return {"comparison": comparison, "verdict": verdict, "rows": rows, "outside": 0}

    return visit.show("gate.html", query, answer)


def _choices(selection: Selection, page: int) -> Values:
    listed = selection.keeping("project", "branch", "commit", "since", "until")
    branches = paged(recent_branches(listed), page)
    return {"comparison": None, "branches": branches, "outside": outside(listed)}
