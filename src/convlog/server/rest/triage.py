"""Resolving, ignoring and reopening a failure group."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, ConfigDict, Field

from convlog.server.auth.access import Grant
from convlog.server.deps import CanAdmin, Db
from convlog.server.rest.parameters import MAX_FILTER_VALUES, Parameters
from convlog.store.engine.database import Database
from convlog.store.managed import tokens
from convlog.store.managed.triage import MAX_NOTE_CHARS, Triaged, set_triage
from convlog.store.reading.triage import TriageStatus
from convlog.store.reading.values import AnyCase
from convlog.store.schema.names import name

router = APIRouter(prefix="/v1", tags=["failures"])

MAX_AUTHOR_CHARS = 100


class TriageChange(BaseModel):
    model_config = ConfigDict(extra="forbid")

    status: Annotated[TriageStatus, AnyCase]
    note: str = Field("", max_length=MAX_NOTE_CHARS, description="Why, or a link to a ticket.")
    by: str = Field("", max_length=MAX_AUTHOR_CHARS, description="Recorded beside the token.")


class InProjects(Parameters):
    project: list[str] = Field(
        [], max_length=MAX_FILTER_VALUES, description="By default, each that has the failure."
    )


@router.patch("/failures/{fingerprint:name}")
def triage_failure(
    db: Db,
    grant: CanAdmin,
    fingerprint: str,
    body: TriageChange,
    query: Annotated[InProjects, Query()],
) -> Triaged:
    """Resolve, ignore or reopen a failure group."""
    return apply_triage(db, grant, fingerprint, query.project, body)


def apply_triage(
    db: Database, grant: Grant, fingerprint: str, projects: list[str], change: TriageChange
) -> Triaged:
    allowed = [grant.narrow(name(project)) for project in projects or [""]]
    author = _author(db, grant, name(change.by.strip()))
    return set_triage(
        db, fingerprint, list(filter(None, allowed)), change.status, change.note, author
    )


def _author(db: Database, grant: Grant, given: str) -> str:
    """Anyone can give any name, so the token is always named too."""
    token = next((each for each in tokens.list_all(db) if each.id == grant.token_id), None)
    if token is None:
        return given or "anonymous"
    names = ", ".join(filter(None, (given, token.label)))
    return f"{names} (token {token.id})" if names else f"token {token.id}"
