"""What holds on every page."""

import gc
import html
import re

import pytest

from convlog.demo.attachments import attachments
from convlog.demo.records import records
from convlog.server.dashboard import responses
from convlog.store.reading.selection import Selection
from convlog.store.schema import times
from convlog.wire.messages import Conversion
from tests.support.attachments import attach
from tests.support.dashboard import MARKUP, Page, days_ago, marked_up
from tests.support.pages import MENU, crawl, fill, link, read
from tests.support.records import converted, failed


def test_every_link_leads_somewhere_and_the_demo_fills_every_page(
    open_app, database_url, monkeypatch
):
    # So that a link with a parameter that its page does not know is a 422.
    monkeypatch.setattr(responses, "_with_only", lambda request, _: request)
    api = open_app(database_url)
    fill(api, *(sample := list(records(times.now()))))
    attach(api.app.state.backend.db, *attachments(sample))
    shapes = {shape for shape, _ in crawl(api)}
    of_project = {f"/projects/*/{rest}" for rest in ("models/*", "conversions/*", "diff")}
    assert shapes >= {*MENU, "/ops/*", "/failures/*", "/diff", "/outcomes", *of_project}
    for url in MENU:
        page = read(api, url)
        assert "Sample data" in page.text
        assert not any(attrs.get("class") == "empty" for _, attrs in page.elements), url
    assert "FULLY_CONNECTED Version v9 → v12 2" in read(api, "/converters").text
    fixed = read(api, "/failures?state=fixed&model=person-detector")
    assert "representative_dataset unset → true" in read(api, link(fixed, "/failures/v1")).text


def test_markup_stays_text_on_every_page(api):
    fill(api, *marked_up())
    pages = list(crawl(api))
    assert len({shape for shape, _ in pages}) >= 14
    for shape, response in pages:
        page = Page(response.text)
        assert MARKUP in page.text, shape
        assert "script-src 'self';" in response.headers["content-security-policy"]
        for tag, attrs in page.elements:
            assert tag not in ("img", "i"), shape
            assert tag != "script" or attrs["src"].startswith("/static/"), shape
            assert not any(name.startswith("on") for name in attrs), shape
        assert all(href.startswith(("/", "#")) for href in page.links), shape


def test_records_with_next_to_nothing_in_them_have_pages(api):
    logs = [{"op_list": ["Conv"]}, {"op_signatures": ["junk"]}, {"built_in_ops": {"ADD": 1}}]
    parts = [*({"status": status} for status in range(1, 5)), *({"log": log} for log in logs)]
    bare = [Conversion(id=converted("", 0).id, model="m", **part) for part in parts]
    fill(api, *bare)
    assert {shape for shape, _ in crawl(api)} >= set(MENU)
    for record in bare:
        assert record.id in read(api, f"/conversions/{record.id}").text
        assert "Side by side" in read(api, f"/diff?before={bare[0].id}&after={record.id}").text


def test_an_empty_database_shows_how_to_send_a_record(api):
    for url in MENU:
        code = "\n".join(re.findall("<pre>(.*?)</pre>", api.get(url).text, re.DOTALL))
        assert html.unescape(re.sub("<.*?>", "", code)).splitlines() == [
            "import convlog",
            'convlog.init(url="http://localhost", project="my-project")',
            "convlog upload --url http://localhost --project my-project model.tflite",
        ]


def test_an_empty_period_leads_to_all_time(api):
    fill(api, converted("old", days_ago(400), "ADD"), failed("bad", days_ago(400), "Erf"))
    for url in MENU:
        page = read(api, url)
        if url in ("/models", "/targets", "/runtimes"):  # State does not depend on the period.
            assert "outside this period" not in page.text, url
            continue
        assert "outside this period" in page.text, url
        assert "outside this period" not in read(api, link(page, "since=all")).text, url


@pytest.mark.parametrize(
    ("url", "status"),
    [
        ("/", 200),
        ("/failures/v1-Erf?status=succeeded", 200),
        ("/ops/ADD?since=1h", 200),
        ("/failures/none", 404),
        ("/v1/failures/v1-Erf?status=succeeded", 404),
        ("/v1/models?order=none", 422),
    ],
)
def test_what_an_answer_worked_out_does_not_wait_for_the_garbage_collector(api, url, status):
    """It can be tens of megabytes in a few objects, which is too few to start a collection."""

    def selections():
        return sum(type(each) is Selection for each in gc.get_objects())

    fill(api, converted("m", days_ago(2), "ADD"), failed("m", days_ago(1), "Erf"))
    gc.collect()
    gc.disable()
    try:
        before = selections()
        assert api.get(url).status_code == status
        api.get("/healthz")  # A worker thread keeps its last result until its next call.
        assert selections() <= before
    finally:
        gc.enable()
