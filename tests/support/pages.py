"""Reads the dashboard's pages from an app in this process."""

import json
import re
from urllib.parse import parse_qs, urlsplit

from tests.support.dashboard import Page
from tests.support.records import store

MENU = ("/", "/ops", "/failures", "/models", "/conversions", "/targets", "/runtimes", "/converters")


def fill(api, *conversions):
    store(api.app.state.backend.db, *conversions)


def read(api, url, status=200):
    response = api.get(url.partition("#")[0], headers={"Accept": "text/html"})
    assert response.status_code == status, url
    assert response.headers["content-type"].startswith("text/html")
    return Page(response.text)


def link(page, part):
    return next(href for href in page.links if part in href)


def chart_of(page):
    return json.loads(next(a["data-chart"] for _, a in page.elements if "data-chart" in a))


def crawl(api):
    """Follows a link of each shape from the overview on, leaving the filter bar alone."""
    waiting, shapes = ["/"], set()
    while waiting:
        url = waiting.pop(0)
        parts = urlsplit(url)
        names = sorted(parse_qs(parts.query))
        shape = re.sub(r"(projects|ops|models|failures|conversions)/[^/]+", r"\1/*", parts.path)
        if (shape, *names) in shapes:
            continue
        shapes.add((shape, *names))
        response = api.get(url.partition("#")[0])
        assert response.status_code == 200, url
        if response.headers["content-type"].startswith("text/html"):
            yield shape, response
            if not any(seen[0] == shape and seen != (shape, *names) for seen in shapes):
                main = Page(response.text.partition("<main")[2]).links
                waiting += [href for href in (*MENU, *main) if href.startswith("/")]
