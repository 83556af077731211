"""Lists of conversions, a conversion's page, and diffs."""

from urllib.parse import parse_qs, urlsplit

from convlog.wire.messages import CiContext, TocoConversionLog
from tests.support.dashboard import days_ago
from tests.support.pages import chart_of, fill, link, read
from tests.support.records import converted, failed, log_of, op


def test_a_job_is_a_link_if_it_is_on_the_web(api):
    url = "HTTPS://ci.example/jobs/1?a=1&b=2"
    record = converted("m", days_ago(1), "ADD", ci=CiContext(job_url=url))
    fill(api, record)
    assert url in read(api, f"/conversions/{record.id}").links


def test_paging_shows_each_conversion_once(api):
    moment = days_ago(1)
    sent = [converted("m", moment, "ADD") for _ in range(101)]
    fill(api, *sent)
    seen, url = [], "/conversions"
    while url:
        page = read(api, url)
        seen += {href.rpartition("/")[2] for href in page.links if "/conversions/" in href}
        url = next((h for h in page.links if h.startswith("/conversions?page=")), None)
    assert sorted(seen) == sorted(record.id for record in sent)


def test_the_signatures_of_a_huge_model_are_paged_and_searched(api):
    record = converted("huge", days_ago(1), *(op("ADD", width=n) for n in range(20_000)))
    fill(api, record)
    url = f"/conversions/{record.id}"
    assert len(api.get(url).text) < 50_000
    last = read(api, link(read(api, url), "page=400"))
    assert "19999 ADD v1 float[1,19999]" in last.text
    assert "1 op, in graph order" in read(api, f"{url}?q=[1,12345]").text
    log = api.get(link(last, "format=pb")).content
    assert TocoConversionLog.FromString(log) == record.log


def test_a_conversion_follows_the_one_before_it_of_its_variant_and_branch(open_app, database_url):
    def built(days, variant, branch="main", **more):
        fields = {"output": {"variant": variant}, "ci": {"branch": branch}, **more}
        return converted("m", days_ago(days), "ADD", **fields)

    api = open_app(database_url)
    old_float, old_int8 = built(90, "float32"), built(89, "int8")
    stopped = built(9, "float32", status="STATUS_INTERRUPTED")
    tried, new_float = built(8, "float32", "try"), built(7, "float32")
    bare = failed("m", days_ago(6), "Erf", converter="", ci={"branch": "main"})
    new_int8 = built(5, "int8")
    fill(api, old_float, old_int8, stopped, tried, new_float, bare, new_int8)
    for record, earlier in (
        (old_int8, None),
        (tried, old_float),
        (new_float, old_float),
        (bare, new_float),
        (new_int8, bare),
    ):
        links = read(api, f"/conversions/{record.id}").links
        found = [parse_qs(urlsplit(href).query)["before"][0] for href in links if "/diff" in href]
        assert found == ([earlier.id] if earlier else [])


def test_paging_back_shows_the_same_pages(api):
    fill(api, *(converted("m", days_ago(1 + n // 3), "ADD") for n in range(160)))

    def walk(url, direction):
        while url:
            page = read(api, url)
            yield url, [href for href in page.links if "/conversions/" in href]
            url = next((href for href in page.links if f"&{direction}=" in href), None)

    urls, older = zip(*walk("/conversions?since=all", "page"), strict=True)
    _, newer = zip(*walk(urls[-1], "newer_page"), strict=True)
    assert (len(older), newer[::-1]) == (4, older)


def test_a_source_op_has_one_row_with_its_types(api):
    source = log_of(op("Erf"), op("Erf", data_type="int32"))
    fill(api, record := failed("m", days_ago(1), "Erf", source_log=source))
    assert "Erf float, int32 2" in read(api, f"/conversions/{record.id}").text


def test_a_diff_of_an_unknown_id_keeps_the_form(api):
    fill(api, record := converted("m", days_ago(1), "ADD"))
    unknown = converted("m", days_ago(1)).id
    for path in ("/diff", "/projects/default/diff"):
        page = read(api, f"{path}?before={record.id}&after={unknown}", 404)
        fields = {attrs.get("name"): attrs.get("value") for _, attrs in page.elements}
        assert (fields["before"], fields["after"]) == (record.id, unknown)
        assert unknown in page.text


def test_a_status_narrows_a_models_history_and_not_its_charts(api):
    fill(api, converted("m", days_ago(2), "ADD", output={"size_bytes": 9}))
    fill(api, failed("m", days_ago(1), "Erf"))
    page = read(api, "/projects/default/models/m?status=failed")
    assert chart_of(page)["series"][0]["y"] == [9]
    assert "1 conversion" in page.text
    assert "Nothing to chart under these filters" in read(api, "/?status=crashed").text
