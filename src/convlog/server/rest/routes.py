"""Every REST answer, under /v1."""

from fastapi import APIRouter

from convlog.server.rest import alerts, conversions, deletion, projects, questions, runtimes, triage

# Each family has the prefix itself: one set here would be missing from logs and metrics.
router = APIRouter()
for family in (
    questions.router(),
    conversions.router,
    runtimes.router,
    projects.router,
    triage.router,
    alerts.router,
    deletion.router,
):
    router.include_router(family)
