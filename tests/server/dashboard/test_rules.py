"""The four rules of docs/contributing.md, on every page that links lead to, in Chromium."""

import re
from urllib.parse import urljoin, urlsplit

import pytest
from playwright.sync_api import expect

from convlog import Client
from convlog.wire.messages import Tensor
from tests.support.dashboard import csv_rows, days_ago, running_demo
from tests.support.records import converted, failed, log_of, op
from tests.support.walk import Walker, changed, kind_of, parameters

STARTS = ("/", "/?project=lab&since=7d", "/?since=all&branch=*&tag=team%3Dcam")
# The columns that say which row of a download is which.
KEYS = ("conversion_id", "id", "model", "op", "fingerprint", "converter_version", "target")
MODEL = "/projects/lab/models/modèle"
COMMIT, HASH = "c0ffee12" * 5, "f11e" * 16
OUT_OF_SIGHT = """[...document.querySelectorAll("html, .scroll, .card, td")]
    .filter((it) => it.matches("td")
        ? !it.offsetParent && it.textContent.trim().length > 1
        : it.scrollWidth > it.clientWidth + 1)
    .map((it) => it.outerHTML.slice(0, 200))"""


def lab_history():
    """What the demo's tidy story lacks."""
    shared = {"project": "lab", "tags": {"team": "cam"}, "ci": {"branch": "main"}}

    def good(model, days, variant="float32", size=224, digest="ab" * 32, **more):
        image = Tensor(name="image", data_type="float", shape=f"[1,{size},{size},3]")
        output = {"variant": variant, "size_bytes": 100 * len(variant), "inputs": [image]}
        ops = op("FULLY_CONNECTED", len(variant), variant), "TANH"
        fields = shared | {"output": output, "source_log": log_of("MatMul", "Tanh")} | more
        record = converted(model, days_ago(days), *ops, **fields)
        record.log.model_hash = digest
        return record

    def bad(model, days, blocker, **more):
        fields = {"output": {"variant": "float32"}, "source_log": log_of("MatMul", blocker)}
        return failed(model, days_ago(days), blocker, **shared | fields | more)

    return [
        *(
            good("modèle", 5 + n / 20, variant)
            for n in range(55)
            for variant in ("float32", "int8")
        ),
        bad("modèle", 4, "Digamma"),
        bad("modèle", 3.5, "Lgamma"),
        good("modèle", 3),
        good("modèle", 2, size=320, digest="cd" * 32),
        good("modèle", 1, size=320, digest=HASH, ci={"branch": "main", "commit": COMMIT}),
        good("modèle", 0.5, "int8"),
        bad("retired", 45, "Zeta", version="1.0"),
        bad("retired", 44, "Zeta", version="1.1"),
        good("retired", 43, "int8", version="0.9"),
        bad("branch-only", 2, "Igamma", ci={"branch": "try"}),
        converted("007", days_ago(1), **shared),
        *(good("tagged", 50, tags={"build": f"{n:03}", "team": "cam"}) for n in range(205)),
    ]


@pytest.fixture(scope="module")
def address():
    with running_demo() as (_, _, url), Client(url) as client:
        client.send(lab_history())
        yield url


@pytest.fixture(scope="module")
def walker(browser, address):
    return Walker(browser.new_page(), address)


@pytest.fixture(scope="module")
def pages(walker):
    return [each for start in STARTS for each in walker.walk(start, choices=start != STARTS[-1])]


def card(page, id_):
    return next(each for each in page.cards if each.id == id_)


def test_the_screen_a_link_and_a_download_have_the_same_rows(walker, pages):
    searches = ("/ops?q=conv&sort=op", "/models?q=er&sort=size_bytes", "/failures?q=erf")
    checked = set()
    for page in [*pages, *walker.read(*searches)]:
        for table in (each for each in page.cards if each.csv and each.has_table):
            if table.csv not in checked:
                checked.add(table.csv)
                rows = csv_rows(walker.download(table.csv))
                if table.id == "source-ops":  # the download has a row for each type
                    assert {row["op"] for row in rows} == {row.split()[0] for row in table.rows}
                    continue
                assert len(rows) == table.total, (page.url, table.id)
                for shown, row in zip(table.rows, rows[table.start :], strict=False):
                    # The first alone, as a page leaves out what its title says.
                    keys = ["model"] if table.id == "events" else KEYS  # its ids are not shown
                    name = next((row[key] for key in keys if row.get(key)), "")
                    assert name in f"{shown} {page.title}", (page.url, table.id)
    assert len(checked) > 50

    followed = {}
    for page in pages:
        for each in page.counts:
            href = urljoin(page.url, each["href"])
            how = kind_of(page.url), each["place"], *sorted(parameters(href))
            if urlsplit(href).fragment or not kind_of(href).endswith("conversions/*"):
                followed.setdefault(how, (page.url, href, each["count"]))
    targets = walker.read(*(href for _, href, _ in followed.values()))
    for (source, href, count), target in zip(followed.values(), targets, strict=True):
        anchor = urlsplit(href).fragment
        assert anchor in ("", *(each.id for each in target.cards)), (source, href)
        lists = (c for c in target.cards if c.has_table or c.is_empty)
        total = (card(target, anchor) if anchor else next(lists)).total
        # With several branches, Models has a row for each, and says how many models that is.
        assert total == count or f"Models {count} model" in target.text, (source, href)
    assert len(followed) > 40


def test_no_page_is_silent_about_what_it_left_out(walker, pages, page, address):
    def gains_rows(narrow, wide):
        totals = {each.id: each.total for each in narrow.cards}
        return any(each.total > totals.get(each.id, 0) for each in wide.cards)

    plain = [*walker.walk("/", choices=False), *walker.walk(STARTS[1], choices=False)]
    for narrow in plain:
        ever, every = walker.read(
            *(changed(narrow.url, **c) for c in ({"since": "all"}, {"branch": "*"}))
        )
        if gains_rows(narrow, ever):
            assert re.search(r"\d conversions? lies? outside this period", narrow.text), narrow.url
        if gains_rows(narrow, every):
            offered = (parameters(url).get("branch") for url in narrow.links)
            assert ["*"] in offered, narrow.url

    things = {kind_of(each.url): each for each in pages if "*" in kind_of(each.url)}
    for thing in things.values():
        for hopeless in ({"since": "2001-01-01", "until": "2001-01-02"}, {"tag": "none"}):
            [found] = walker.read(changed(thing.url, **hopeless))
            assert (found.status, found.title) == (200, thing.title), found.url
            assert any(each.has_table for each in found.cards), found.url

    runtimes, failures, upgrade = walker.read(
        "/runtimes?project=lab", "/failures?project=lab", "/converters?base=1.0&target=1.1"
    )
    assert "Its record lists no ops" in card(runtimes, "unjudged").rows[0]
    assert "1 more group lies only on other branches" in failures.text
    assert "No ops to compare" in upgrade.text
    assert "ran only before this period" in upgrade.text

    page.goto(f"{address}/models?project=lab")
    for typed, tag in (("204", "build=204"), ("team", "team=cam")):
        page.locator("summary", has_text="Tag").click()
        expect(page.locator(".menu[open]")).to_contain_text("There are more than 200")
        expect(page.locator(".menu[open]")).not_to_contain_text("trigger")
        page.get_by_label("Search the tag menu").fill(typed)
        with page.expect_navigation():
            page.keyboard.press("Enter")
        with page.expect_navigation():
            page.get_by_role("link", name=tag).click()
    assert parameters(page.url) == {"project": ["lab"], "tag": ["build=204", "team=cam"]}


def test_a_diff_shows_what_changed(walker, pages):
    [model] = walker.read(MODEL)
    marked = [row for row in card(model, "history").rows if "/diff" in row]
    words = [re.search("New file|Changed|Fixed|Broke", row)[0] for row in marked]
    assert words == ["New file", "New file", "Fixed", "Changed", "Broke"]
    weights, resized, fixed, blocked, _ = walker.read(*(row.split()[-1] for row in marked))
    assert "in weights" in weights.text
    assert COMMIT[:12] in weights.text
    assert "image: float[1,224,224,3] image: float[1,320,320,3] shape" in resized.text
    assert [row.split()[:2] for row in card(fixed, "ops").rows] == [
        ["Lgamma", "removed"],
        ["Tanh", "added"],
    ]
    assert re.search(r"Blockers Digamma Lgamma changed", blocked.text)

    # Wherever a page offers a diff, it is of one variant, and says what it compared.
    offered = {(kind_of(p.url), p.url): url for p in pages for url in p.links if "before=" in url}
    assert len({kind for kind, _ in offered}) >= 3
    for each in walker.read(*(url for url in offered.values() if kind_of(url).endswith("diff"))):
        assert not re.search(r"Variant \S+ \S+ changed", each.text), each.url
        assert re.search("changed Ops that|[Oo]ps that changed", each.text), each.url


def test_anything_is_found_and_no_mistake_costs_the_place(walker, page, address):
    page.route(re.compile("plotly|charts.js"), lambda route: route.fulfill(body=""))
    for each in walker.walk("/", choices=False):
        page.set_viewport_size({"width": 1280, "height": 800})
        page.goto(address + each.url)
        expect(page.locator("#search")).to_be_visible()
        assert page.evaluate(OUT_OF_SIGHT) == [], each.url
        page.set_viewport_size({"width": 360, "height": 700})
        page.evaluate("new Promise(requestAnimationFrame)")
        assert page.evaluate(OUT_OF_SIGHT) == [], each.url

        [mistake] = walker.read(changed(each.url, since="2026-03-02", until="2026-03-01", tag="x"))
        assert re.search("From To The period ends before it starts.* Tag x", mistake.text), each.url

    [old] = walker.read("/conversions?model=retired&since=all")
    old_id = re.search(r"conversions/([-\w]{36})", old.cards[0].rows[0])[1]
    page.set_viewport_size({"width": 1280, "height": 800})
    for typed, seen in (
        ("Retired", "Models lab retired"),
        (old_id, "outside the period"),
        ("v1-Zeta", "Zeta"),
        (COMMIT[:7], "1 conversion"),
        (HASH[:9], "1 conversion"),
        ("FlexErf", "Erf"),
    ):
        page.keyboard.press("/")
        page.keyboard.type(typed)
        with page.expect_navigation():
            page.keyboard.press("Enter")
        expect(page.locator("main")).to_contain_text(seen)
        page.goto(f"{address}/search")

    page.goto(f"{address}/ops")
    page.get_by_label("Search ops").fill("no such op")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    page.get_by_role("link", name="Drop the filters and the search").click()
    page.wait_for_url(f"{address}/ops?since=all")
    for shown in ("no such op", ""):
        page.go_back()
        expect(page.get_by_label("Search ops")).to_have_value(shown)

    def press(name):
        with page.expect_navigation():
            page.get_by_role("button", name=name, exact=True).click()
        return page.locator("tbody input[name=after]").first.get_attribute("value")

    page.goto(address + MODEL)
    picked = page.locator("tbody input[name=after]").nth(3)
    picked.check()
    after = picked.get_attribute("value")
    second, third, back = press("Older"), press("Older"), press("Newer")
    assert back == second != third
    page.locator("tbody input[name=before]").first.check()
    with page.expect_navigation():
        page.get_by_role("button", name="Compare A and B").click()
    assert parameters(page.url) == {"before": [second], "after": [after]}
