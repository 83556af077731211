"""All ops, and one."""

from functools import partial
from typing import Annotated

from fastapi import Query, Response

from convlog.errors import ConvlogError, ServiceError
from convlog.server.dashboard import charts
from convlog.server.dashboard.listing import SHORT_PAGE_ROWS, paged, sort_of
from convlog.server.dashboard.responses import page_router
from convlog.server.dashboard.segments import named
from convlog.server.dashboard.visit import Values, Visit, outside
from convlog.server.rest.parameters import Filters
from convlog.store.history.lines import History, inactive_lines
from convlog.store.questions.declare import ask
from convlog.store.questions.one_op import DataType, Version, op_detail, op_models, op_series
from convlog.store.questions.op_records import first_and_total
from convlog.store.questions.ops import Kind, Latest, find_op, list_ops
from convlog.store.questions.signatures import op_signatures
from convlog.store.reading.selection import NotFound, Selection

router = page_router()

ALL: History = "all"


class OpFilters(Filters):
    kind: Kind = None
    latest: Latest = False


class OpList(OpFilters):
    q: str = ""
    sort: Annotated[str, sort_of(list_ops)] = "-occurrences"
    page: int = 1


class OneOp(OpFilters):
    version: Version = None
    data_type: DataType = None
    models_page: int = 1
    signatures_page: int = 1


@router.get("/ops")
def ops_page(visit: Visit, query: Annotated[OpList, Query()]) -> Response:
    def answer(selection: Selection) -> Values:
        asked: Values = {"kind": query.kind, "latest": query.latest, "history": ALL}
        asked |= {"q": query.q, "order": query.sort}
        found = ask(list_ops, selection, **asked)
        measure = "occurrences" if query.sort in ("op", "-op") else query.sort.removeprefix("-")
        most = max((getattr(op, measure) for op in found), default=0)
        return {
            "ops": paged(found, query.page),
            "api": visit.links.api("/ops", **asked),
            "measure": measure,
            "most": most,
            "inactive": len(inactive_lines(selection)) if query.latest else 0,
            "outside": 0 if query.latest else outside(selection),
        }

    return visit.show("ops.html", query, answer)


@router.get("/ops/{op:name}")
def op_page(visit: Visit, op: str, query: Annotated[OneOp, Query()]) -> Response:
    def answer(selection: Selection) -> Values:
        try:
            found = find_op(selection, named(op), query.kind)
        except ServiceError:
            raise
        except ConvlogError as error:
            raise NotFound(str(error)) from error
        about = selection, found.op, found.kind, query.latest, ALL
        detail = op_detail(*about)
        if not (detail.conversions or query.latest):
            raise NotFound(f"no conversion on record uses {found.op}")
        first, total, days = None, detail.conversions, []
        if not query.latest:
            first, total = first_and_total(selection.where(since=None, until=None), found)
            days = op_series(*about)
        models = op_models(*about, query.version, query.data_type)
        link = partial(visit.links.op_conversions, *found)
        # Over every record, this would have to open every graph.
        signatures = op_signatures(selection, found.op, found.kind, latest=True, history=ALL)
        return {
            "op": detail,
            "first": first,
            "outside": total - detail.conversions,
            "chart": charts.over_time(days, {"conversions": "calm"}, selection, link),
            "models": paged(models, query.models_page, SHORT_PAGE_ROWS),
            "signatures": paged(signatures, query.signatures_page, SHORT_PAGE_ROWS),
        }

    return visit.show("op.html", query, answer)
