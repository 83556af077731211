"""How things stand, against the period before."""

from functools import partial
from typing import Annotated

from fastapi import Query, Response

from convlog.server.dashboard import charts
from convlog.server.dashboard.events import latest_events
from convlog.server.dashboard.listing import paged
from convlog.server.dashboard.pages.failures import failing_variants
from convlog.server.dashboard.responses import page_router
from convlog.server.dashboard.visit import Values, Visit
from convlog.server.rest.parameters import Filters
from convlog.store.questions.blockers import list_blockers
from convlog.store.questions.failures import list_failures
from convlog.store.questions.ops import list_ops
from convlog.store.questions.records import newest
from convlog.store.questions.summary import Summary, outcomes, summary
from convlog.store.reading.selection import Selection

router = page_router()

TOP_ROWS = 8
TONES = {"succeeded": "calm", "failed": "alert", "crashed": "worse", "interrupted": "idle"}


class Overview(Filters):
    blockers_page: int = 1


@router.get("/")
def overview(visit: Visit, query: Annotated[Overview, Query()]) -> Response:
    def answer(selection: Selection) -> Values:
        link = partial(visit.links.to, "/conversions")
        any_status = selection.where(status=None)
        blockers = list_blockers(any_status, "all")
        return {
            "summary": summary(selection, "all"),
            "previous": _previous(selection),
            "chart": charts.over_time(outcomes(selection), TONES, selection, link),
            "ops": paged(list_ops(selection), size=TOP_ROWS),
            "blockers": paged(blockers, query.blockers_page, TOP_ROWS),
            "failing": 0 if blockers else failing_variants(any_status),
            "failures": paged(list_failures(selection, "new", "all"), size=TOP_ROWS),
            "events": latest_events(selection),
            "records": newest(selection, TOP_ROWS),
        }

    return visit.show("overview.html", query, answer)


def _previous(selection: Selection) -> Summary | None:
    """The period of the same length that ends where this one starts, if it has records."""
    since, until, now = selection.since, selection.until, selection.now
    if since is None:
        return None
    length = max(0, min(until or now, now) - since)
    before = summary(selection.forgetful().where(since=since - length, until=since), "all")
    return before if before.conversions else None
