"""Adds the dashboard to the app."""

from fastapi import FastAPI, Request, Response

from convlog.server.dashboard.assets import static
from convlog.server.dashboard.pages import (
    conversions,
    converters,
    failures,
    gate,
    models,
    ops,
    overview,
    runtimes,
    search,
    sign_in,
    targets,
    triage,
)
from convlog.server.dashboard.responses import error_page
from convlog.server.problems import Problem, problem_of


def mount(app: FastAPI) -> None:
    for family in (
        overview,
        ops,
        failures,
        models,
        conversions,
        runtimes,
        converters,
        search,
        sign_in,
        gate,
        targets,
        triage,
    ):
        app.include_router(family.router)
    app.router.routes.append(static)
    app.add_exception_handler(404, _not_found)


async def _not_found(request: Request, error: Exception) -> Response:
    is_rest = request.scope["path"].startswith(request.scope["root_path"] + "/v1/")
    is_file = "app_root_path" in request.scope  # as a mount sets it
    if is_rest or is_file or "text/html" not in request.headers.get("accept", ""):
        return problem_of(error).response()
    return error_page(request, Problem(404, "there is no page at this address"))
