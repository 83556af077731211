"""All ops, and one."""

from typing import Annotated, Literal

from fastapi import Query, Response

from convlog.errors import ConvlogError, ServiceError
from convlog.server.dashboard import charts
from convlog.server.dashboard.links import named
from convlog.server.dashboard.listing import SHORT_PAGE_ROWS, mentions, ordered, paged
from convlog.server.dashboard.responses import page_router
from convlog.server.dashboard.visit import Values, Visit
from convlog.server.rest.ops import OpFilters
from convlog.store.queries.ops import op_detail, op_models, op_series, top_ops
from convlog.store.queries.scope import NotFound, Scope
from convlog.store.queries.signatures import op_signatures
from convlog.store.times import DAY

router = page_router()

# An op's series reads every record, so a very common op is charted over its last days only.
MAX_CHARTED_CONVERSIONS = 100_000
RECENT_DAYS = 90


class OpList(OpFilters):
    q: str = ""
    sort: Literal[
        "op",
        "-op",
        "occurrences",
        "-occurrences",
        "conversions",
        "-conversions",
        "models",
        "-models",
    ] = "-occurrences"
    page: int = 1


class OneOp(OpFilters):
    models_page: int = 1
    signatures_page: int = 1


@router.get("/ops")
def ops_page(visit: Visit, query: Annotated[OpList, Query()]) -> Response:
    def answer(scope: Scope) -> Values:
        ops = top_ops(scope, query.kind, latest=query.latest)
        found = ordered((op for op in ops if mentions(op.op, query.q)), query.sort)
        measure = "occurrences" if query.sort in ("op", "-op") else query.sort.removeprefix("-")
        most = max((getattr(op, measure) for op in found), default=0)
        return {"ops": paged(found, query.page), "measure": measure, "most": most}

    return visit.show("ops.html", query, answer)


@router.get("/ops/{op:path}")
def op_page(visit: Visit, op: str, query: Annotated[OneOp, Query()]) -> Response:
    def answer(scope: Scope) -> Values:
        try:
            found = query.find(scope, named(op))
        except ServiceError:
            raise
        except ConvlogError as error:
            raise NotFound(str(error)) from error
        detail = op_detail(scope, found, query.latest)
        charted = _recent(scope) if detail.conversions > MAX_CHARTED_CONVERSIONS else scope
        days = op_series(charted, found, latest=query.latest)
        models = op_models(scope, found, query.latest)
        # Over every record, this would have to open every graph.
        signatures = op_signatures(scope, found, latest=True)
        return {
            "op": detail,
            "recent_days": None if charted is scope else RECENT_DAYS,
            "chart": charts.over_time(
                days, {"conversions": "calm"}, charted.filter, visit.links.here
            ),
            "models": paged(models, query.models_page, SHORT_PAGE_ROWS),
            "signatures": paged(signatures, query.signatures_page, SHORT_PAGE_ROWS),
        }

    return visit.show("op.html", query, answer)


def _recent(scope: Scope) -> Scope:
    since, until, now = scope.filter.since, scope.filter.until, scope.filter.now
    start = min(until or now, now) - RECENT_DAYS * DAY
    return scope if since is not None and since >= start else scope.but(since=start)
