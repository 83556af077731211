"""Pages as HTTP responses, and errors as pages."""

from collections.abc import Callable, Container, Coroutine, Mapping
from http import HTTPStatus
from typing import Any, get_type_hints
from urllib.parse import urlencode

from fastapi import APIRouter, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from fastapi.routing import APIRoute

from convlog.server.dashboard.assets import asset_path
from convlog.server.dashboard.links import Links
from convlog.server.dashboard.segments import named, segment
from convlog.server.dashboard.templating import render
from convlog.server.problems import Problem, problem_of

# Styles may be inline, as plotly writes its own. They can fetch nothing from another host.
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
MAX_QUOTED_CHARS = 80


def links_of(request: Request) -> Links:
    route, query = request.scope.get("route"), request.query_params
    # From the pattern, since the path has lost the encoding of the names in it.
    segments = {key: segment(named(value)) for key, value in request.path_params.items()}
    path = route.path_format.format(**segments) if route else "/"
    given = {key: [value for value in query.getlist(key) if value] for key in query}
    return Links(request.scope["root_path"], path, {k: v for k, v in given.items() if v})


def page(request: Request, template: str, status: int = 200, /, **values: object) -> Response:
    grant = request.scope["state"].get("grant")
    signed_in = bool(grant and grant.token_id)
    text = render(
        template, links=links_of(request), asset=asset_path, signed_in=signed_in, **values
    )
    headers = {"Content-Security-Policy": POLICY, "Referrer-Policy": "same-origin"}
    if signed_in:  # Going back after signing out must show nothing.
        headers["Cache-Control"] = "no-store"
    return HTMLResponse(text, status, headers)


def error_page(request: Request, error: Exception, /, **values: object) -> Response:
    if isinstance(error, RequestValidationError):
        problem = Problem(422, "\n".join(map(_fault, error.errors())))
    else:
        problem = problem_of(error)
    title = "This address has a mistake" if problem.status == 422 else None
    title = title or HTTPStatus(problem.status).phrase.capitalize()
    # Each line starts with the parameter that it is about.
    faulty = {line.partition(":")[0] for line in problem.detail.splitlines()}
    values |= {
        "title": title,
        "problem": problem,
        "faulty": sorted(faulty & {*request.query_params}),
    }
    return page(request, "error.html", problem.status, **values)


def _fault(fault: dict[str, Any]) -> str:
    parameter, value = fault["loc"][1], str(fault["input"])[:MAX_QUOTED_CHARS]
    return f"{parameter}: {value!r} will not do. {fault['msg']}."


def with_parameters(request: Request, changes: Mapping[str, str | None]) -> Request:
    """None removes a parameter."""
    kept = [(key, value) for key, value in request.query_params.multi_items() if key not in changes]
    kept += [(key, value) for key, value in changes.items() if value is not None]
    return Request({**request.scope, "query_string": urlencode(kept).encode()}, request.receive)


def _with_only(request: Request, known: Container[str]) -> Request:
    """Chat and mail programs add parameters of their own to a link, such as utm_source."""
    return with_parameters(request, {key: None for key in request.query_params if key not in known})


class _PageRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()
        query = get_type_hints(self.endpoint).get("query")

        async def handle(request: Request) -> Response:
            request.state.asked = request.query_params
            if query:
                request = _with_only(request, query.model_fields)
            try:
                return await handler(request)
            except Exception as error:
                return error_page(request, error)

        return handle


def page_router() -> APIRouter:
    """Its routes answer an error with a page, and stay out of the REST reference.

    They ignore any parameter that is not a field of their argument `query`.
    """
    return APIRouter(route_class=_PageRoute, include_in_schema=False)
