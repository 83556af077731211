"""The stylesheet and scripts, compressed once and cached by browsers until they change."""

import gzip
import hashlib
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route

from convlog.server.dashboard.templating import STATIC

MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript"}
FOR_A_YEAR = "private, max-age=31536000, immutable"


def _plotly() -> Path:
    """Found without importing plotly, of which only this file is used."""
    spec = find_spec("plotly")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("No module named 'plotly'", name="plotly")
    return Path(spec.origin).parent / "package_data" / "plotly.min.js"


FILES = {path.name: path for path in (*STATIC.iterdir(), _plotly()) if path.suffix in MEDIA_TYPES}


@cache
def asset_path(name: str) -> str:
    return f"/static/{name}?v={hashlib.sha256(FILES[name].read_bytes()).hexdigest()[:12]}"


@cache
def _compressed(name: str) -> bytes:
    return gzip.compress(FILES[name].read_bytes(), compresslevel=6, mtime=0)


def _serve(request: Request) -> Response:
    name = request.path_params["name"]
    if name not in FILES:
        raise HTTPException(404)
    headers = {"Cache-Control": FOR_A_YEAR, "Vary": "Accept-Encoding"}
    if "gzip" in request.headers.get("accept-encoding", ""):
        body, headers["Content-Encoding"] = _compressed(name), "gzip"
    else:
        body = FILES[name].read_bytes()
    return Response(body, headers=headers, media_type=MEDIA_TYPES[FILES[name].suffix])


static = Mount("/static", routes=[Route("/{name}", _serve)])
