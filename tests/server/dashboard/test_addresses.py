"""What any address leads to: odd names, mistakes and stray parameters."""

from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from convlog.server.dashboard.segments import named, segment
from tests.support.dashboard import days_ago
from tests.support.pages import MENU, fill, link, read
from tests.support.records import converted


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


def test_a_mistake_can_be_dropped_alone(api):
    fill(api, converted("m", days_ago(1), "ADD", project="p"))
    assert "/ops?project=p&q=add" in read(api, "/ops?project=p&q=add&sort=size", 422).links
    swapped = read(api, "/ops?q=add&since=2026-01-02&until=2026-01-01", 422)
    assert "/ops?q=add&since=2026-01-01&until=2026-01-02" in swapped.links
