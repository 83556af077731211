"""The list of conversions, one of them, and the difference between two."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Annotated
from urllib.parse import quote
from uuid import UUID

from fastapi import Query, Response
from pydantic import BeforeValidator

from convlog.ops.diff import diff
from convlog.server.dashboard.attachment_views import attached_to
from convlog.server.dashboard.conversion_view import view_of
from convlog.server.dashboard.history import History
from convlog.server.dashboard.listing import paged
from convlog.server.dashboard.responses import page_router
from convlog.server.dashboard.visit import Values, Visit, outside
from convlog.server.rest.parameters import Filters
from convlog.store.questions.declare import declared
from convlog.store.questions.one_op import DataType, Version
from convlog.store.questions.op_records import count_op_conversions, op_conversions
from convlog.store.questions.ops import Kind, Latest
from convlog.store.questions.record_ops import conversion_signatures
from convlog.store.questions.records import (
    Record,
    count_conversions,
    find_record,
    list_conversions,
    previous,
)
from convlog.store.questions.sources import sources
from convlog.store.reading.arranging import searched
from convlog.store.reading.selection import NotFound, Selection

router = page_router()

PastedId = Annotated[UUID, BeforeValidator(str.strip)]


class RecordList(History):
    hash: str = ""
    fingerprint: str = ""
    # Those that use an op.
    op: str = ""
    kind: Kind = None
    latest: Latest = False
    version: Version = None
    data_type: DataType = None


class OneRecord(Filters):
    q: str = ""
    page: int = 1


class TwoRecords(Filters):
    before: PastedId | None = None
    after: PastedId | None = None


@router.get("/conversions")
def conversions_page(visit: Visit, query: Annotated[RecordList, Query()]) -> Response:
    def answer(selection: Selection) -> Values:
        rows: Callable[..., Iterator[Record]] = list_conversions
        count: Callable[..., int] = count_conversions
        path, asked = "/conversions", query.model_dump(include={"hash", "fingerprint"})
        if query.op:
            rows = partial(op_conversions, op=query.op)
            count = partial(count_op_conversions, op=query.op)
            path = f"/ops/{quote(query.op, safe='')}/conversions"
            asked = query.model_dump(include={"kind", "latest", "version", "data_type"})
            asked["history"] = "all"
        count = partial(count, **asked)
        return query.read(partial(rows, selection, **asked), count(selection)) | {
            "api": visit.links.api(path, **asked),
            "outside": 0 if query.latest else outside(selection, count),
        }

    return visit.show("conversions.html", query, answer)


@router.get("/conversions/{id}")
@router.get("/projects/{project}/conversions/{id}")
def conversion_page(visit: Visit, id: UUID, query: Annotated[OneRecord, Query()]) -> Response:
    def answer(selection: Selection) -> Values:
        selection = visit.in_project(selection)
        record, message = find_record(selection, id)
        view = view_of(message)
        fields = declared(conversion_signatures).search.split()
        steps = list(searched(view.steps, fields, query.q)) if query.q else view.steps
        return {
            "record": record,
            "view": view,
            "attached": attached_to(selection, record),
            "steps": paged(steps, query.page),
            "earlier": previous(selection, [record]).get(record.id),
            "sources": sources(selection, record),
        }

    return visit.show("conversion.html", query, answer)


@router.get("/diff")
@router.get("/projects/{project}/diff")
def diff_page(visit: Visit, query: Annotated[TwoRecords, Query()]) -> Response:
    def answer(selection: Selection) -> Values:
        if not (query.before and query.after):
            return {"diff": None, "outside": 0}
        selection = visit.unfiltered(selection)
        try:
            (before, old), (after, new) = (
                find_record(selection, id) for id in (query.before, query.after)
            )
        except NotFound as error:
            return {"diff": None, "not_found": str(error), "outside": 0, "http_status": 404}
        return {
            "before": before,
            "after": after,
            "diff": diff(old, new),
            "has_options": bool(old.options or new.options),
            "messages": [each.failure.message for each in (old, new)],
            "outside": 0,
        }

    return visit.show("diff.html", query, answer)
