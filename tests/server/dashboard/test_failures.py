"""Failures and blockers."""

import pytest

from tests.support.dashboard import Page, csv_rows, days_ago
from tests.support.pages import fill, link, read
from tests.support.records import converted, failed


@pytest.mark.parametrize(("url", "card"), [("/", "top-blockers"), ("/failures", "plan")])
def test_a_status_does_not_bring_back_the_blockers_of_models_that_convert_now(api, url, card):
    fixed = failed("gelu", days_ago(3), "Erf"), converted("gelu", days_ago(2), "GELU")
    fill(api, *fixed, failed("warp", days_ago(2), "Warp"))
    text = api.get(f"{url}?status=failed").text.partition(f'id="{card}"')[2]
    shown = Page(text.partition("</section>")[0])
    assert ("Warp" in shown.text, "Erf" in shown.text) == (True, False)
    rows = csv_rows(api.get(link(shown, "format=csv")).text)
    assert [row["op"] for row in rows] == ["Warp"]


def test_a_failure_that_names_no_op_gets_no_all_clear(api):
    fill(api, failed("bad", days_ago(2)), converted("good", days_ago(2), "ADD"))
    for url in ("/", "/failures", "/failures?status=succeeded"):
        assert "1 variant fails, with no op to rank" in read(api, url).text
    fill(api, converted("bad", days_ago(1), "ADD"))
    for url in ("/", "/failures"):
        assert "Nothing is blocked" in read(api, url).text


def test_failures_counts_only_failures_outside_the_period(api):
    fill(api, *(converted("good", days_ago(days), "ADD") for days in (1, 90, 91)))
    assert "outside this period" not in read(api, "/failures").text
    fill(api, failed("bad", days_ago(90), "Erf"))
    assert "1 conversion lies outside this period" in read(api, "/failures").text
    assert "outside this period" not in read(api, "/failures?status=succeeded").text
