"""The overview, and the charts over time."""

from datetime import datetime

import pytest

from convlog.server.dashboard import display
from convlog.store.schema import times
from tests.support.dashboard import days_ago
from tests.support.pages import chart_of, fill, read
from tests.support.records import converted, failed


def test_the_overview_compares_with_the_period_before(api):
    before = [converted("a", days_ago(8 + n), "ADD") for n in range(2)]
    now = [converted(model, days_ago(1), "FlexErf") for model in "abc"]
    fill(api, converted("old", days_ago(20), "MUL"), *before, *now, failed("d", days_ago(2), "Eig"))
    page = read(api, "/?since=7d")
    assert "Conversions 4 ↑ 2 from 2 Success rate 75.0% ↓ 25.0 pt from 100%" in page.text
    assert "Models 4 ↑ 3 from 1 Need Flex ops 3 ↑ 3 from 0 Need custom ops 0 No change" in page.text
    assert "Conversions 7 No earlier period" in read(api, "/?since=all").text

    chart = chart_of(page)
    assert {s["name"]: sum(s["y"]) for s in chart["series"]} == {"Succeeded": 3, "Failed": 1}
    bar = chart["links"][chart["series"][0]["y"].index(3)]
    assert read(api, bar).text.count("Succeeded") == 3


@pytest.mark.parametrize(
    ("since", "until"),
    [("2026-01-07T12:00:00Z", "2026-01-09T12:00:00Z"), ("2025-06-04", "2026-01-08")],
)
def test_a_bar_that_the_period_cuts_leads_only_to_what_it_counts(api, since, until):
    days = ("2025-06-03", "2025-06-05", "2026-01-07", "2026-01-09")
    noons = [times.from_datetime(datetime.fromisoformat(f"{day}T12:00Z")) for day in days]
    hours = (-times.DAY // 24, times.DAY // 24)
    fill(api, *(converted("m", noon + hour, "ADD") for noon in noons for hour in hours))
    chart = chart_of(read(api, f"/?since={since}&until={until}"))
    listed = [read(api, bar).text.count("Succeeded") for bar in chart["links"]]
    assert listed == chart["series"][0]["y"]


@pytest.mark.parametrize(("days", "interval"), [(100, "day"), (400, "week"), (2000, "month")])
def test_a_long_period_has_wider_bars(api, days, interval):
    fill(api, converted("a", days_ago(days), "ADD"), converted("a", days_ago(0), "ADD"))
    chart = chart_of(read(api, "/?since=all"))
    [series] = chart["series"]
    assert (chart["interval"], series["y"][0], series["y"][-1]) == (interval, 1, 1)


def test_a_rate_is_never_rounded_to_all_or_nothing():
    shares = (0, 1e-6, 0.5, 1 - 1e-6, 1)
    assert list(map(display.percent, shares)) == ["0%", "0.1%", "50.0%", "99.9%", "100%"]


def test_the_overview_says_that_flex_models_may_be_older_than_the_period(api):
    fill(api, converted("old", days_ago(90), "FlexErf"), converted("new", days_ago(1), "ADD"))
    text = read(api, "/").text
    assert "Need Flex ops 1" in text
    assert "even if it was built before the period" in text
