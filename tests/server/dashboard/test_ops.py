"""The pages of ops."""

from tests.support.dashboard import csv_rows, days_ago
from tests.support.pages import chart_of, fill, link, read
from tests.support.records import converted


def test_a_table_and_its_exports_cover_the_same_records(api):
    fill(
        api,
        converted("a", days_ago(1), "ADD", "ADD", project="p", tags={"t": "1"}),
        converted("a", days_ago(40), "ADD", project="p", tags={"t": "1"}),
        converted("a", days_ago(1), "ADD", project="p"),
        converted("a", days_ago(1), "ADD", project="q", tags={"t": "1"}),
    )
    for period, count in (("", 2), ("&since=all", 3)):
        page = read(api, f"/ops?project=p&tag=t%3D1{period}")
        assert f"ADD {count} " in page.text
        [row] = csv_rows(api.get(link(page, "format=csv")).text)
        assert row["occurrences"] == str(count)
        assert link(page, "/runtimes") == f"/runtimes?project=p&tag=t%3D1{period}"


def test_ops_are_searched_and_sorted(api):
    fill(api, converted("a", days_ago(1), "CONV_2D", "CONV_2D", "DEPTHWISE_CONV_2D", "ADD"))

    def listed(query):
        links = read(api, f"/ops?{query}").links
        return [href[5:] for href in links if href.startswith("/ops/") and "#" not in href]

    assert listed("q=conv2d") == ["CONV_2D", "DEPTHWISE_CONV_2D"]
    assert listed("sort=op") == ["ADD", "CONV_2D", "DEPTHWISE_CONV_2D"]
    assert listed("sort=occurrences")[-1] == "CONV_2D"


def test_an_ops_chart_covers_the_whole_period(api):
    fill(api, *(converted("a", days_ago(days), "ADD") for days in (1, 200)))
    assert sum(chart_of(read(api, "/ops/add?since=all"))["series"][0]["y"]) == 2
