"""Where events are sent."""

from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from convlog.errors import ConvlogError
from convlog.server.auth.access import Grant
from convlog.server.deps import CanAdmin, Db
from convlog.server.jobs.alerts.messages import message_for_test
from convlog.server.jobs.alerts.sending import check_address, send
from convlog.server.rest.pages import Page
from convlog.server.rest.parameters import Parameters
from convlog.server.rest.questions import OR_CSV
from convlog.server.rest.spreadsheet import to_csv
from convlog.store.events.event import EventType
from convlog.store.managed import alerts
from convlog.store.reading.values import AnyCase
from convlog.store.schema.names import name

router = APIRouter(prefix="/v1", tags=["alerts"])

MAX_URL_CHARS = 4_000


class NewAlert(BaseModel):
    model_config = ConfigDict(extra="forbid")

    url: str = Field(
        max_length=MAX_URL_CHARS, description="An http(s) address, or one of Apprise's."
    )
    project: str | None = Field(None, description="By default the token's, or else every project.")
    events: list[Annotated[EventType, AnyCase]] | None = Field(None, description="By default all.")
    label: str = Field("", description="To know it by, since its address is never shown again.")


@dataclass(frozen=True)
class AddedAlert(alerts.Alert):
    secret: str | None
    """For a webhook's receiver to verify signatures with. It is shown only this once."""


@dataclass(frozen=True)
class AlertTest:
    delivered: bool
    error: str | None


class OfProject(Parameters):
    project: str | None = None

    def allowed(self, grant: Grant) -> str | None:
        return grant.narrow(self.project and name(self.project))


class AlertList(OfProject):
    format: Annotated[Literal["json", "csv"], AnyCase] = "json"


@router.post("/alerts", status_code=201)
def add_alert(
    db: Db, grant: CanAdmin, request: Request, body: NewAlert, _: Annotated[Parameters, Query()]
) -> AddedAlert:
    """Send events to an address from now on."""
    # An unset shell variable must not turn into every project.
    if body.project is not None and not body.project.strip():
        raise ConvlogError("project: it is empty; leave it out to cover every project")
    project = grant.narrow(body.project and name(body.project))
    receiver = alerts.new_receiver(body.url.strip(), str(request.base_url).rstrip("/"))
    check_address(receiver)
    added = alerts.add_alert(db, project, receiver, body.events or [], body.label)
    return AddedAlert(**vars(added), secret=receiver.secret)


@router.get("/alerts", response_model=Page[alerts.Alert], responses=OR_CSV)
def list_alerts(
    db: Db, grant: CanAdmin, query: Annotated[AlertList, Query()]
) -> Page[alerts.Alert] | Response:
    """Where events are sent, and how the last delivery to each went."""
    found = alerts.list_alerts(db, query.allowed(grant))
    if query.format == "csv":
        return Response(to_csv(alerts.Alert, found), media_type="text/csv")
    return Page(found, None)


@router.post("/alerts/{id}/test")
def send_test_alert(
    db: Db, grant: CanAdmin, id: str, query: Annotated[OfProject, Query()]
) -> AlertTest:
    """Send a test message now, once."""
    receiver = alerts.find_receiver(db, name(id), query.allowed(grant))
    error = send(receiver, message_for_test())
    alerts.record_test(db, name(id), error)
    return AlertTest(not error, error)


@router.delete("/alerts/{id}", status_code=204)
def remove_alert(db: Db, grant: CanAdmin, id: str, query: Annotated[OfProject, Query()]) -> None:
    """Stop sending to an address, and forget it."""
    alerts.remove_alert(db, name(id), query.allowed(grant))
