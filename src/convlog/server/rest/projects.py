"""Changing a project's settings."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, ConfigDict, Field

from convlog.errors import ConvlogError
from convlog.server.deps import CanAdmin, Db
from convlog.server.rest.parameters import Parameters
from convlog.store.managed.projects import change_settings
from convlog.store.questions.projects import list_projects
from convlog.store.reading.projects import Project
from convlog.store.reading.selection import reading
from convlog.store.schema import names

router = APIRouter(prefix="/v1", tags=["projects"])

MAX_INACTIVE_DAYS = 36_500


class ProjectSettings(BaseModel):
    """A field that is left out stays as it is, and null puts one back to its default."""

    model_config = ConfigDict(extra="forbid", strict=True)

    default_branch: str | None = None
    inactive_days: int | None = Field(None, ge=1, le=MAX_INACTIVE_DAYS)
    ci_only: bool = False


@router.patch("/projects/{name:name}")
def set_project(
    db: Db, grant: CanAdmin, name: str, body: ProjectSettings, _: Annotated[Parameters, Query()]
) -> Project:
    """Change a project's settings. It need have no records yet."""
    if not name:
        raise ConvlogError("name: say which project")
    project = names.name(name)
    grant.narrow(project)
    change_settings(db, project, **body.model_dump(exclude_unset=True))
    with reading(db, project=[project]) as selection:
        return list_projects(selection)[0]
