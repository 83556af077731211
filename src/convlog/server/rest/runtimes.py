"""Reading, storing and removing one runtime profile."""

from typing import TYPE_CHECKING, Annotated, Any

from fastapi import APIRouter, Query
from pydantic import BaseModel, ConfigDict, Field, create_model

from convlog.errors import ConvlogError
from convlog.runtimes.profile_json import PROFILE_FORMAT
from convlog.runtimes.profiles import Profile, profile_name
from convlog.server.deps import CanAdmin, CanRead, Db
from convlog.server.rest.parameters import Parameters, filter_fields
from convlog.store.managed import runtimes
from convlog.store.questions.declare import FIRST_FILTERS
from convlog.store.schema import names

router = APIRouter(prefix="/v1", tags=["runtimes"])


class RuntimeProfile(BaseModel):
    """What `convlog runtime probe` prints."""

    model_config = ConfigDict(extra="forbid", strict=True)

    format: int = PROFILE_FORMAT
    name: str
    source: str = Field("", description="How the profile was derived.")
    flex: bool = False
    micro: bool = Field(False, description="Op versions are ignored, as TFLite Micro does.")
    custom_ops: list[str] = []
    ops: dict[str, list[int]] = Field(description="The versions of each builtin op.")
    features: list[str] | None = Field(None, description="The features of a file that it has.")
    model_format: str | None = Field(None, description="By default tflite.")


if TYPE_CHECKING:
    OfProject = Parameters
else:
    _FIELDS = filter_fields(FIRST_FILTERS, ignored=FIRST_FILTERS - {"project"})
    OfProject = create_model("OfProject", __base__=Parameters, **_FIELDS)


class OneProfile(OfProject):
    # The first release's client refuses a profile with fields that it does not know.
    whole: bool = Field(False, description="Give `features` and `model_format` too.")


_LATER = {"features", "model_format"}


class Owner(Parameters):
    project: str | None = Field(None, description="By default the token's, or else every project.")


@router.get("/runtimes/{name}", response_model=RuntimeProfile, response_model_exclude_none=True)
def runtime(db: Db, grant: CanRead, name: str, query: Annotated[OneProfile, Query()]) -> Any:
    """One profile, whole."""
    with query.select(db, grant) as selection:
        return runtimes.find_runtime(selection, name).to_json(whole=query.whole)


@router.put("/runtimes/{name}", response_model=RuntimeProfile, response_model_exclude_none=True)
def store_runtime(
    db: Db, grant: CanAdmin, name: str, body: RuntimeProfile, query: Annotated[Owner, Query()]
) -> Any:
    """Store a team's own profile, or replace it."""
    project = grant.narrow(query.project and names.name(query.project))
    profile = Profile.from_json(body.model_dump(exclude_none=True))
    if profile.name != profile_name(name):
        raise ConvlogError("name: the path and the profile give different names")
    runtimes.save_runtime(db, profile, project)
    return profile.to_json(whole=True) if body.model_fields_set & _LATER else profile.to_json()


@router.delete("/runtimes/{name}", status_code=204)
def remove_runtime(db: Db, grant: CanAdmin, name: str, query: Annotated[Owner, Query()]) -> None:
    """Remove a stored profile: a project's own, or with no project the one for all."""
    runtimes.remove_runtime(db, name, grant.narrow(query.project and names.name(query.project)))
