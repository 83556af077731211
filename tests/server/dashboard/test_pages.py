import html
import json
import re
from datetime import datetime
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from convlog.demo.attachments import attachments
from convlog.demo.records import records
from convlog.server.dashboard import display, responses
from convlog.server.dashboard.links import named, segment
from convlog.server.dashboard.pages import converters
from convlog.store.schema import times
from convlog.wire.messages import CiContext, Conversion, TocoConversionLog
from tests.support.attachments import attach
from tests.support.dashboard import MARKUP, Page, csv_rows, days_ago, marked_up
from tests.support.records import converted, failed, log_of, op, store

MENU = ("/", "/ops", "/failures", "/models", "/conversions", "/targets", "/runtimes", "/converters")


def fill(api, *conversions):
    store(api.app.state.backend.db, *conversions)


def read(api, url, status=200):
    response = api.get(url, headers={"Accept": "text/html"})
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


def test_a_job_is_a_link_if_it_is_on_the_web(api):
    url = "HTTPS://ci.example/jobs/1?a=1&b=2"
    record = converted("m", days_ago(1), "ADD", ci=CiContext(job_url=url))
    fill(api, record)
    assert url in read(api, f"/conversions/{record.id}").links


@pytest.mark.parametrize("name", ["a/b", "..", ".", "50%2F", "a~2F", "a\\b?c#d", "x\ny", "模型 é"])
def test_any_name_has_a_page(api, name):
    fill(api, converted(name, days_ago(1), "ADD", project=name))
    page = read(api, link(read(api, "/models"), "/models/"))
    assert "1 conversion" in page.text
    assert read(api, link(page, "since=7d")).text.count("1 conversion") == 1


@given(st.text(min_size=1))
def test_a_name_survives_a_proxy_that_decodes_the_path(name):
    decoded = unquote(unquote(segment(name)))
    assert "/" not in decoded
    assert decoded not in (".", "..")
    assert named(decoded) == name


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


def test_runtimes_name_the_ops_that_stop_a_model(api):
    fill(api, converted("new", days_ago(1), op("FULLY_CONNECTED", 12)))
    fill(api, converted("plain", days_ago(1), "ADD"))
    text = read(api, "/runtimes?runtime=tflite-2.14&runtime=TFLite-2.17").text
    assert "tflite-2.14 1 of 2 load CSV REST tflite-2.17 2 of 2 load" in text
    assert "new 2.17.0 FULLY_CONNECTED v12 Loads" in text
    assert "plain" not in text


def test_each_format_is_judged_by_its_own_runtimes(api):
    def columns(url):
        return re.findall(r"(\S+) \d of (\d) load", read(api, url).text)

    exported = converted("new", days_ago(1), op("Add", 20), output={"format": "onnx"})
    fill(api, exported)
    assert columns("/runtimes") == [("onnxruntime-1.32", "1")]
    links = read(api, "/runtimes?runtime=onnxruntime-1.16").links
    assert [x for x in links if re.match("/ops/Add.*format=onnx", x)]

    lowered = converted("edge", days_ago(1), "aten::add.out", output={"format": "executorch"})
    fill(api, lowered, converted("plain", days_ago(1), "ADD"))
    assert [count for _, count in columns("/runtimes")] == ["1"] * 6
    assert "Not judged" not in read(api, "/runtimes").text
    assert columns("/runtimes?model_format=executorch") == [("executorch-1.5", "1")]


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


def test_records_with_next_to_nothing_in_them_have_pages(api):
    logs = [{"op_list": ["Conv"]}, {"op_signatures": ["junk"]}, {"built_in_ops": {"ADD": 1}}]
    parts = [*({"status": status} for status in range(1, 5)), *({"log": log} for log in logs)]
    bare = [Conversion(id=converted("", 0).id, model="m", **part) for part in parts]
    fill(api, *bare)
    assert {shape for shape, _ in crawl(api)} >= set(MENU)
    for record in bare:
        assert record.id in read(api, f"/conversions/{record.id}").text
        assert "Side by side" in read(api, f"/diff?before={bare[0].id}&after={record.id}").text


def test_one_id_in_two_projects_has_two_pages(api):
    ours = converted("ours", days_ago(1), "ADD", project="p")
    theirs = converted("theirs", days_ago(1), "MUL", project="q")
    theirs.id = ours.id
    fill(api, ours, theirs)
    page = read(api, f"/projects/q/conversions/{ours.id}?project=p")
    assert "MUL" in page.text
    assert "outside the project that you had chosen" in page.text
    assert "/models" in page.links
    assert "is in several (p, q)" in read(api, f"/conversions/{ours.id}", 422).text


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
    ("url", "status", "named_value"),
    [
        ("/?since=lastweek", 422, "since: 'lastweek' is not a time"),
        ("/ops?status=borked", 422, "status: 'borked'"),
        ("/ops?sort=size", 422, "sort: 'size'"),
        ("/models?tag==x", 422, "tag: '=x'"),
        ("/models?page=two", 422, "page: 'two'"),
        ("/conversions?hash=xyz", 422, "hash: 'xyz'"),
        ("/conversions/12", 422, "id: '12'"),
        ("/runtimes?runtime=tflite-9", 200, "no profile named tflite-9"),
        ("/converters?base=0.1&target=0.2", 200, "version '0.1'"),
        ("/ops/Nothing", 404, "no op named 'Nothing'"),
        ("/failures/v1-0", 404, "fingerprint 'v1-0'"),
        ("/projects/default/models/nobody", 404, "no model named 'nobody'"),
        ("/nowhere", 404, "no page at this address"),
    ],
)
def test_a_mistake_gets_a_page_that_names_it(api, url, status, named_value):
    fill(api, converted("m", days_ago(1), "ADD"))
    assert named_value in read(api, url, status).text


def test_a_page_ignores_a_parameter_that_it_does_not_know_and_rest_does_not(api):
    record = converted("ours", days_ago(1), "ADD", project="p")
    fill(api, record, converted("theirs", days_ago(1), "MUL", project="q"))
    for url in (*MENU, "/ops/ADD", "/projects/p/models/ours", f"/conversions/{record.id}"):
        tracked = read(api, f"{url}?utm_source=chat&project=p&fbclid")
        plain = read(api, f"{url}?project=p")
        assert tracked.links == plain.links, url
        assert "theirs" not in tracked.text, url
    refusal = api.get("/v1/ops?utm_source=chat")
    assert refusal.status_code == 422
    assert refusal.json()["detail"].startswith("utm_source: unknown parameter")


@pytest.mark.parametrize("root", ["", "/convlog"])
def test_a_path_may_end_in_a_slash(open_app, root):
    api = open_app(root_path=root)
    fill(api, converted("m", days_ago(1), "ADD"), converted("m/", days_ago(1), "MUL"))
    for path in (*MENU[1:], "/ops/ADD", "/projects/default/models/m"):
        slashed = read(api, f"{root}{path}/?since=7d")
        assert slashed.links == read(api, f"{root}{path}?since=7d").links, path
    assert read(api, f"{root}/projects/default/models/m%2F").text.startswith("m/ ")
    assert api.get(f"{root}/v1/summary/").status_code == 200


def test_rest_keeps_its_problem_documents(api):
    response = api.get("/v1/nowhere", headers={"Accept": "text/html"})
    assert response.json()["status"] == 404


def test_the_chart_library_is_compressed_and_cached(api):
    fill(api, converted("m", days_ago(1), "ADD"))
    [url] = [a["src"] for _, a in read(api, "/").elements if "plotly" in a.get("src", "")]
    response = api.get(url)
    assert "plotly.js" in response.text[:100]
    assert int(response.headers["content-length"]) < len(response.content) / 2
    assert "immutable" in response.headers["cache-control"]
    assert api.get("/static/..%2Fassets.py").status_code == 404


def test_a_rate_is_never_rounded_to_all_or_nothing():
    shares = (0, 1e-6, 0.5, 1 - 1e-6, 1)
    assert list(map(display.percent, shares)) == ["0%", "0.1%", "50.0%", "99.9%", "100%"]


@pytest.mark.parametrize(("url", "card"), [("/", "top-blockers"), ("/failures", "plan")])
def test_a_status_does_not_bring_back_the_blockers_of_models_that_convert_now(api, url, card):
    fixed = failed("gelu", days_ago(3), "Erf"), converted("gelu", days_ago(2), "GELU")
    fill(api, *fixed, failed("warp", days_ago(2), "Warp"))
    text = api.get(f"{url}?status=failed").text.partition(f'id="{card}"')[2]
    shown = Page(text.partition("</section>")[0])
    assert ("Warp" in shown.text, "Erf" in shown.text) == (True, False)
    rows = csv_rows(api.get(link(shown, "format=csv")).text)
    assert [row["op"] for row in rows] == ["Warp"]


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


def test_a_mistake_can_be_dropped_alone(api):
    fill(api, converted("m", days_ago(1), "ADD", project="p"))
    assert "/ops?project=p&q=add" in read(api, "/ops?project=p&q=add&sort=size", 422).links
    swapped = read(api, "/ops?q=add&since=2026-01-02&until=2026-01-01", 422)
    assert "/ops?q=add&since=2026-01-01&until=2026-01-02" in swapped.links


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


def test_a_source_op_has_one_row_with_its_types(api):
    source = log_of(op("Erf"), op("Erf", data_type="int32"))
    fill(api, record := failed("m", days_ago(1), "Erf", source_log=source))
    assert "Erf float, int32 2" in read(api, f"/conversions/{record.id}").text


def test_a_missing_profile_leaves_the_other_runtimes_on_the_page(api):
    fill(api, converted("m", days_ago(1), "ADD"))
    text = read(api, "/runtimes?runtime=app-4.2&runtime=TFLite-2.14").text
    assert "no profile named app-4.2" in text
    assert text.count("1 of 1 load") == 1


def test_the_overview_says_that_flex_models_may_be_older_than_the_period(api):
    fill(api, converted("old", days_ago(90), "FlexErf"), converted("new", days_ago(1), "ADD"))
    text = read(api, "/").text
    assert "Need Flex ops 1" in text
    assert "even if it was built before the period" in text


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
