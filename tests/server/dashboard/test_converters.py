"""The Converters page."""

from convlog.server.dashboard import display
from convlog.server.dashboard.pages import converters
from tests.support.dashboard import days_ago
from tests.support.pages import fill, link, read
from tests.support.records import converted, failed


def test_a_large_comparison_waits_to_be_asked_for(api, monkeypatch):
    fill(
        api,
        *(converted(model, days_ago(2), "ADD", version="2.9") for model in ("kept", "broken")),
        converted("kept", days_ago(1), "ADD", version="2.10"),
        failed("broken", days_ago(1), "Erf", version="2.10"),
    )
    monkeypatch.setattr(converters, "MAX_MODELS_UNASKED", 1)
    page = read(api, "/converters")
    assert "Compare tensorflow 2.9 and 2.10" in page.text
    page = read(api, link(page, "base=2.9"))
    assert "Variants in both 2 Newly failing 1 Newly passing 0" in page.text
    only = read(api, link(page, "change=newly_failing")).text
    assert "broken" in only
    assert "kept" not in only


def test_converters_says_what_it_did_not_compare(api):
    builds = ("p", "a", "1"), ("p", "b", "2"), ("q", "a", "1")
    fill(api, *(converted(m, days_ago(1), "ADD", project=p, version=v) for p, m, v in builds))
    url = "/converters?of=tensorflow&base=1&target=2&project="
    unshared = read(api, url + "p").text
    assert f"Variants in both 0 Newly failing {display.NOTHING}" in unshared
    assert "Conversions on any branch 1 1" in unshared
    lacking = read(api, url + "q").text
    assert "tensorflow 1 100%" in lacking
    assert "no conversion is on record for version '2'" in lacking
