"""Who may make an HTTP request, by its origin, host, token or session."""

from urllib.parse import urlsplit

from starlette.requests import cookie_parser

from convlog.server.auth.access import OPEN, Grant
from convlog.server.auth.authenticator import CREATE_TOKEN_COMMAND, Authenticator
from convlog.server.auth.session import COOKIE, SIGN_IN_PATH, SIGN_OUT_PATH, TRIAGE_PATH
from convlog.server.problems import Problem
from convlog.server.settings import is_loopback

SESSION_PATHS = (SIGN_IN_PATH, SIGN_OUT_PATH)
INGEST_PATHS = ("/v1/conversions", "/v1/logs", "/v1/attachments")
READ_METHODS = ("GET", "HEAD")

Headers = dict[str, str]


async def authorize(auth: Authenticator, method: str, path: str, headers: Headers) -> Grant | None:
    reads = method in READ_METHODS
    if _is_cross_origin(headers) and not (reads and headers.get("sec-fetch-dest") == "document"):
        raise Problem(403, "a page on another site may not use this service")
    if path in SESSION_PATHS:
        return None
    session, by_session = "", reads or path == TRIAGE_PATH  # That route checks for itself.
    if by_session and "cookie" in headers:
        session = cookie_parser(headers["cookie"]).get(COOKIE, "")
    grant = await auth.authenticate(headers.get("authorization", ""), session)
    # A site can point its own name at this machine, and a browser then takes us for that site.
    if grant is OPEN and not _names_loopback(headers.get("host", "localhost")):
        advice = f"to use another name, make a token: {CREATE_TOKEN_COMMAND}"
        raise Problem(403, f"with no token, the service answers only as localhost; {advice}")
    grant.require("read" if by_session else "ingest" if path in INGEST_PATHS else "admin")
    auth.limit_rate(grant)
    return grant


def _is_cross_origin(headers: Headers) -> bool:
    """Whether a browser says that another origin's page made the request."""
    if "sec-fetch-site" in headers:
        return headers["sec-fetch-site"] not in ("same-origin", "none")
    if "origin" not in headers:
        return False
    # A page cannot add X-Forwarded-Host without a preflight, and none is ever granted.
    ours = headers.get("host"), headers.get("x-forwarded-host")
    return headers["origin"].partition("://")[2] not in filter(None, ours)


def _names_loopback(host: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        return False
