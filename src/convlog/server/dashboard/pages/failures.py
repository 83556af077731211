"""Failure groups with the unblock plan, and one group."""

from collections import Counter
from functools import partial
from typing import Annotated

from fastapi import Query, Response

from convlog.server.dashboard import charts
from convlog.server.dashboard.listing import SHORT_PAGE_ROWS, paged, sort_of
from convlog.server.dashboard.responses import page_router
from convlog.server.dashboard.segments import named
from convlog.server.dashboard.visit import Values, Visit, outside
from convlog.server.rest.parameters import Filters
from convlog.store.history.lines import active_lines, inactive_lines
from convlog.store.history.occurrences import count_elsewhere
from convlog.store.questions import failures
from convlog.store.questions.blockers import unblock_plan
from convlog.store.questions.declare import ask
from convlog.store.questions.failed_models import failure_models
from convlog.store.questions.fixes import failure_fixes
from convlog.store.questions.records import count_conversions
from convlog.store.reading.selection import Selection
from convlog.store.reading.values import AnyCase

router = page_router()

PLAN_STEPS = 10
FAILING = ("failed", "crashed")


class FailureList(Filters):
    state: Annotated[failures.State, AnyCase] | None = None
    blocker: str = ""
    q: str = ""
    sort: Annotated[str, sort_of(failures.list_failures)] = "-models_still_failing"
    inactive: bool = False
    page: int = 1
    plan_page: int = 1


class OneFailure(Filters):
    models_page: int = 1
    fixes_page: int = 1


def failing_variants(selection: Selection, inactive: bool = False) -> int:
    return len(active_lines(selection, "all", inactive).current.having("open_failures"))


def _failures_outside(selection: Selection) -> int:
    """A longer period adds no row for the conversions that succeeded."""
    statuses = [each for each in selection.filters.get("status", FAILING) if each in FAILING]
    return outside(selection.where(status=statuses)) if statuses else 0


@router.get("/failures")
def failures_page(visit: Visit, query: Annotated[FailureList, Query()]) -> Response:
    def answer(selection: Selection) -> Values:
        asked = {"history": "all", "blocker": query.blocker, "q": query.q, "order": query.sort}
        groups = ask(failures.list_failures, selection, **asked)
        shown = [group for group in groups if query.state in (None, group.state)]
        any_status = selection.where(status=None)
        inactive = inactive_lines(any_status)
        plan = paged(unblock_plan(any_status, "all", query.inactive), query.plan_page, PLAN_STEPS)
        return {
            "groups": paged(shown, query.page, SHORT_PAGE_ROWS),
            "states": Counter(group.state for group in groups),
            "api": visit.links.api("/failures", **asked, state=query.state),
            "elsewhere": count_elsewhere(selection),
            "plan": plan,
            "failing": 0 if plan.rows else failing_variants(any_status, query.inactive),
            "inactive": len(inactive.having("open_failures", inactive.state.records["decisive"])),
            "outside": _failures_outside(selection),
            "chart": charts.plan(plan.rows) if plan.rows else None,
        }

    return visit.show("failures.html", query, answer)


@router.get("/failures/{fingerprint:name}")
def failure_page(visit: Visit, fingerprint: str, query: Annotated[OneFailure, Query()]) -> Response:
    def answer(selection: Selection) -> Values:
        group = failures.find_failure(selection, named(fingerprint), "all")
        mark = group.fingerprint
        days = failures.failure_series(selection, mark)
        link = partial(visit.links.to, "/conversions", fingerprint=mark)
        return {
            "group": group,
            "triage": failures.failure_triage(selection, mark),
            "may_triage": visit.grant.may_triage,
            "outside": outside(selection, partial(count_conversions, fingerprint=mark)),
            "chart": charts.over_time(days, {"conversions": "alert"}, selection, link),
            "models": paged(
                failure_models(selection, mark, "all"), query.models_page, SHORT_PAGE_ROWS
            ),
            "fixes": paged(failure_fixes(selection, mark), query.fixes_page, SHORT_PAGE_ROWS),
        }

    return visit.show("failure.html", query, answer)
