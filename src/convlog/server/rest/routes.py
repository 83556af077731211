"""Every REST answer, under /v1."""

from fastapi import APIRouter

from convlog.server.rest import (
    conversions,
    converters,
    deletion,
    failures,
    models,
    ops,
    runtimes,
    summary,
)

router = APIRouter(prefix="/v1")
for family in (summary, ops, failures, models, converters, runtimes, conversions, deletion):
    router.include_router(family.router)
