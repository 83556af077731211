"""Every request that the service answers, found by asking it, so that none is left out."""

import html
import json
import re
from collections import deque
from contextlib import suppress
from urllib.parse import quote, urlencode, urljoin, urlsplit

from benchmarks.callers import Refused
from benchmarks.served import Served
from benchmarks.workload import VERSIONS

RUNTIME = "tflite-2.14"

# Options that send a route down another path through the store.
VARIANTS = (
    "/v1/ops?since=30d",
    "/v1/ops?since=180d",
    "/v1/ops?since=90d&project={project}&converter_version={target}&status=succeeded",
    "/v1/ops?tag=trigger=nightly",
    "/v1/ops?model={model}",
    "/v1/ops?kind=source",
    "/v1/ops?latest=true",
    "/v1/conversions?hash={hash}",
    "/v1/conversions?fingerprint={fingerprint}",
    "/v1/models?finding=needs_flex",
    "/v1/models?format=csv",
    "/v1/models?tag=trigger=nightly",
    "/v1/summary?tag=unused",
    "/v1/converters?model={model}",
    "/v1/converters?tag=trigger=nightly",
)


def routes(served: Served) -> dict[str, str]:
    """Each GET route of the OpenAPI document, and a request for it."""
    values, found = _arguments(served), {}
    for route, methods in json.loads(served.get("/openapi.json"))["paths"].items():
        if "get" in methods:
            given = values | {"name": RUNTIME if "/runtimes/" in route else values["model"]}
            needed = [each for each in methods["get"].get("parameters", []) if each.get("required")]
            query = {each["name"]: given[each["name"]] for each in needed if each["in"] == "query"}
            if route == "/v1/gate":  # which is of one project
                query["project"] = values["project"]
            if "/compare" in route:
                query["converter"] = "tensorflow"
            found[route] = f"{_filled(route, given)}?{urlencode(query)}".rstrip("?")
    return found | {variant: _filled(variant, values) for variant in VARIANTS}


def pages(served: Served) -> dict[str, str]:
    """The first link to each kind of page that can be reached from the dashboard's front page."""
    found, waiting = {"/": "/"}, deque(["/"])
    while waiting:
        page = waiting.popleft()
        # A page that fails is reported when it is timed.
        with suppress(Refused):
            for link in re.findall(r'<a\b[^>]*\bhref="([^"]*)"', served.get(page).decode()):
                target = urlsplit(urljoin(page, html.unescape(link)))
                kind = _kind(target.path)
                if not (target.scheme or target.netloc or kind in found or kind.startswith("/v1/")):
                    found[kind] = target._replace(fragment="").geturl()
                    waiting.append(found[kind])
    return found


def _kind(path: str) -> str:
    """As in /models/*, for the page of any model in any project."""
    section, _, rest = re.sub(r"^/(projects/[^/]+/)?", "", path).partition("/")
    return f"/{section}/*" if rest else f"/{section}"


def _arguments(served: Served) -> dict[str, str]:
    """The commonest op and failure and the busiest model, which cost the most to ask about."""
    op = served.items("/v1/ops?sort=conversions")[0]["op"]
    models = served.items(f"/v1/ops/{op}/models?limit=1000")
    model = max(models, key=lambda item: item["conversions"])
    failure = max(served.items("/v1/failures?limit=1000"), key=lambda item: item["conversions"])
    after, before = served.items("/v1/conversions?status=succeeded&limit=2")
    log = json.loads(served.get(f"/v1/conversions/{after['id']}/log?format=json"))
    return {
        "op": op,
        "project": model["project"],
        "model": model["model"],
        "fingerprint": failure["fingerprint"],
        "id": after["id"],
        "hash": log["model_hash"],
        "before": before["id"],
        "after": after["id"],
        "base": VERSIONS[-4],
        "target": VERSIONS[-3],
        "runtime": RUNTIME,
        "q": model["model"],
    }


def _filled(template: str, values: dict[str, str]) -> str:
    return template.format(**{name: quote(value, safe="") for name, value in values.items()})
