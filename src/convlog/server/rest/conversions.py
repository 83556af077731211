"""One conversion and its log, which come in forms of their own."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal
from uuid import UUID

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import JSONResponse
from google.protobuf import text_format
from pydantic import Field

from convlog.formats.logs.toco_logs import sent_log
from convlog.server.deps import CanRead, Db
from convlog.server.rest.parameters import Filters
from convlog.store.questions.records import Record, find_record
from convlog.store.reading.values import AnyCase
from convlog.wire.readable import readable, to_dict

router = APIRouter(prefix="/v1", tags=["conversions"])

PROTOBUF = "application/x-protobuf"
_BINARY = {PROTOBUF: {"schema": {"type": "string", "format": "binary"}}}


class OneRecord(Filters):
    format: Annotated[Literal["json", "pb"], AnyCase] = "json"


class OneLog(Filters):
    format: Annotated[Literal["json", "textproto", "pb"], AnyCase] | None = Field(
        None, description="By default binary, or JSON if the Accept header names it."
    )


@dataclass(frozen=True)
class RecordDetail(Record):
    record: dict[str, Any]
    """The whole convlog.v1.Conversion, in protobuf's JSON form."""


@router.get("/conversions/{id}", response_model=RecordDetail, responses={200: {"content": _BINARY}})
def conversion(db: Db, grant: CanRead, id: UUID, query: Annotated[OneRecord, Query()]) -> Any:
    """One conversion, whole."""
    with query.select(db, grant) as selection:
        record, message = find_record(selection, id)
    if query.format == "pb":
        return Response(message.SerializeToString(deterministic=True), media_type=PROTOBUF)
    return RecordDetail(**vars(record), record=to_dict(message))


@router.get(
    "/conversions/{id}/log",
    response_model=dict[str, Any],
    responses={200: {"content": {**_BINARY, "text/plain": {"schema": {"type": "string"}}}}},
)
def conversion_log(
    db: Db, grant: CanRead, request: Request, id: UUID, query: Annotated[OneLog, Query()]
) -> Response:
    """The TocoConversionLog as it was sent."""
    with query.select(db, grant) as selection:
        log = sent_log(find_record(selection, id)[1])
    form = query.format or ("json" if "json" in request.headers.get("accept", "") else "pb")
    if form == "pb":
        return Response(log.SerializeToString(deterministic=True), media_type=PROTOBUF)
    if form == "textproto":
        return Response(text_format.MessageToString(readable(log)), media_type="text/plain")
    return JSONResponse(to_dict(log))
