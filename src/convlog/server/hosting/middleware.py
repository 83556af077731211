"""What every HTTP request passes before any route: origin, token, body size and speed.

Access is denied here by default, so a route that forgets to ask is still closed. This is plain
ASGI, since it has to wrap the reading of the body.
"""

import asyncio
import time
from urllib.parse import quote

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from convlog.server.auth.access import OPEN
from convlog.server.auth.http_requests import INGEST_PATHS, SESSION_PATHS, Headers, authorize
from convlog.server.auth.session import SIGN_IN_PATH
from convlog.server.backend import Backend
from convlog.server.limits import (
    MAX_OTHER_BODY_BYTES,
    MAX_SIGN_IN_BYTES,
    MIN_BYTES_PER_SECOND,
    too_large,
)
from convlog.server.problems import problem_of
from convlog.server.settings import Settings
from convlog.wire.limits import MAX_REQUEST_BYTES

HEALTH_PATHS = ("/healthz", "/readyz")
BODY_LIMITS = {
    **dict.fromkeys(INGEST_PATHS, MAX_REQUEST_BYTES),
    **dict.fromkeys(SESSION_PATHS, MAX_SIGN_IN_BYTES),
}
CLIENT_LEFT = 499  # as nginx logs it

SECURITY_HEADERS = (
    (b"x-content-type-options", b"nosniff"),
    (b"x-frame-options", b"DENY"),
    (b"cache-control", b"private, no-cache"),
)


class RequestMiddleware:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._root = settings.root_path
        self._read_seconds = settings.read_seconds

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started = time.perf_counter()
        backend: Backend = scope["app"].state.backend
        headers = {key.decode("latin-1"): text.decode("latin-1") for key, text in scope["headers"]}
        path = self._strip_root_path(scope)
        state = scope.setdefault("state", {})
        status = 0

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                given = dict(message["headers"])
                missing = (header for header in SECURITY_HEADERS if header[0] not in given)
                message["headers"] = [*message["headers"], *missing]
            await send(message)

        try:
            if path not in HEALTH_PATHS:
                state["grant"] = await authorize(backend.auth, scope["method"], path, headers)
            limit = BODY_LIMITS.get(path, MAX_OTHER_BODY_BYTES)
            if int(headers.get("content-length", 0)) > limit:
                raise too_large(limit)
            receive = _limit_body(receive, limit, self._read_seconds)
            await self._app(scope, receive, send_with_headers)
        except ClientDisconnect:
            status = CLIENT_LEFT
        except Exception as error:
            if status:  # Too late for a problem document: the server will cut the reply short.
                raise
            refusal = self._refusal(error, scope, path, headers)
            await refusal(scope, receive, send_with_headers)
        finally:
            token_id = (state.get("grant") or OPEN).token_id
            peer = (scope.get("client") or [""])[0]
            backend.observe_request(
                _route(scope), status or CLIENT_LEFT, started, token_id=token_id, peer=peer
            )

    def _strip_root_path(self, scope: Scope) -> str:
        """The path below the prefix, whether or not the proxy took the prefix off."""
        path: str = scope["path"]
        if self._root and f"{path}/".startswith(f"{self._root}/"):
            path = path.removeprefix(self._root) or "/"
        # In the raw path, a name's own last slash is still %2F. A deletion takes no chances.
        if scope["raw_path"].endswith(b"/") and scope["method"] != "DELETE":
            path = path.removesuffix("/") or "/"
        scope.update(root_path=self._root, path=self._root + path)
        return path

    def _refusal(self, error: Exception, scope: Scope, path: str, headers: Headers) -> Response:
        problem = problem_of(error)
        wants_page = scope["method"] == "GET" and "text/html" in headers.get("accept", "")
        if problem.status == 401 and wants_page and not path.startswith("/v1/"):
            query = b"?" + scope["query_string"] if scope["query_string"] else b""
            back = quote(quote(path).encode() + query, safe="")
            return RedirectResponse(f"{self._root}{SIGN_IN_PATH}?next={back}", 303)
        return problem.response(getattr(error, "headers", None))


def _limit_body(receive: Receive, limit: int, timeout: float) -> Receive:
    """Refuses a body that is too long, stalls or trickles.

    It raises HTTPException, as FastAPI turns anything else that a body raises into a 400.
    """
    size, time_left, finished = 0, timeout, False

    async def limited() -> Message:
        nonlocal size, time_left, finished
        if finished:
            return await receive()
        asked = time.monotonic()
        try:
            async with asyncio.timeout(time_left):
                message = await receive()
        except TimeoutError:
            detail = "the body arrived too slowly"
            raise HTTPException(408, detail, {"Connection": "close"}) from None
        arrived = len(message.get("body", b""))
        size += arrived
        if size > limit:
            raise HTTPException(413, too_large(limit).detail)
        earned = arrived / MIN_BYTES_PER_SECOND - (time.monotonic() - asked)
        time_left = min(timeout, time_left + earned)
        finished = not message.get("more_body")
        return message

    return limited


def _route(scope: Scope) -> str:
    """The route's pattern. The path itself is the caller's text, and may name a model."""
    route = scope.get("route")
    if route is None or scope["method"] not in (getattr(route, "methods", None) or ()):
        return "other"
    return f"{scope['method']} {route.path}"
