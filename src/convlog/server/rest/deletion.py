"""Deleting a model or a project."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from convlog.errors import ConvlogError
from convlog.server.deps import CanAdmin, Db
from convlog.server.rest.parameters import Parameters
from convlog.store.maintenance import retention
from convlog.store.schema import names

router = APIRouter(prefix="/v1", tags=["deletion"])


@dataclass(frozen=True)
class Deleted:
    conversions: int


class InProject(Parameters):
    project: list[str] = Field([], max_length=1, description="Needed unless the token has one.")


class NamedModel(InProject):
    model: str


class NamedProject(Parameters):
    project: str


@router.delete("/models/{name:name}")
def delete_model(
    db: Db, grant: CanAdmin, name: str, query: Annotated[InProject, Query()]
) -> Deleted:
    """Delete a model's records, and whatever only they used. If it is cut short, ask again."""
    project = grant.narrow(names.name(query.project[0]) if query.project else None)
    if not project:
        raise ConvlogError("project: say which project the model is in")
    return Deleted(retention.delete_model(db, project, names.name(name)))


@router.delete("/models")
def delete_named_model(db: Db, grant: CanAdmin, query: Annotated[NamedModel, Query()]) -> Deleted:
    """Delete a model with a name such as `a//b` or `..`, which a proxy would rewrite in a path."""
    return delete_model(db, grant, query.model, query)


@router.delete("/projects")
def delete_named_project(
    db: Db, grant: CanAdmin, query: Annotated[NamedProject, Query()]
) -> Deleted:
    """Delete a project whose name a proxy would rewrite in a path."""
    return delete_project(db, grant, query.project, query)


@router.delete("/projects/{name:name}")
def delete_project(
    db: Db, grant: CanAdmin, name: str, _: Annotated[Parameters, Query()]
) -> Deleted:
    """Delete a project's records, settings and runtime profiles. Its tokens keep working."""
    project = names.name(name)
    grant.narrow(project)
    return Deleted(retention.delete_project(db, project))
