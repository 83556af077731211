"""In Chromium, against real servers. Any console error, dialog or foreign request fails a test."""

import re
import shlex
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

from convlog import Client
from convlog.cli.main import main
from convlog.wire.messages import TocoConversionLog
from tests.support.dashboard import MARKUP, days_ago, marked_up, running_demo
from tests.support.files import convlog
from tests.support.needs import DATA
from tests.support.prefix_proxy import prefix_proxy
from tests.support.records import converted, failed
from tests.support.service import Service, create_token

PHONE = {"width": 360, "height": 700}


@pytest.fixture(scope="module")
def demo(browser):
    with running_demo() as (_, _, url):
        yield url


def follow(page, name, within="main"):
    with page.expect_navigation():
        page.locator(within).get_by_role("link", name=name, exact=True).first.click()


def wait_for_charts(page, count):
    expect(page.locator(".chart:has(.trace)")).to_have_count(count)


def test_from_the_overview_to_an_op_a_model_a_diff_and_a_conversion(page, demo):
    page.goto(demo)
    expect(page.get_by_text("Sample data.")).to_be_visible()
    wait_for_charts(page, 1)
    follow(page, "FULLY_CONNECTED", "#top-ops")
    expect(page.locator("h1")).to_contain_text("FULLY_CONNECTED")
    follow(page, "speaker-id", "#models")
    wait_for_charts(page, 3)

    page.locator("tbody input[name=before]").last.check()
    page.get_by_role("button", name="Compare A and B").click()
    expect(page.locator("#ops tbody")).to_have_text(re.compile(r"FULLY_CONNECTED.*v9.*v12", re.S))
    page.go_back()

    follow(page, "Succeeded", "#history")
    expect(page.locator("#converted-ops")).to_contain_text("v12")
    page.get_by_text("Download the log").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Binary protobuf").click()
    log = TocoConversionLog.FromString(Path(download.value.path()).read_bytes())
    assert log.built_in_ops["FULLY_CONNECTED"] == 2


def test_filters_work_by_keyboard_and_hold_across_pages_back_and_reload(page, demo):
    page.goto(f"{demo}/models")
    rows = page.locator("tbody tr")
    everything = rows.count()
    page.locator("summary", has_text="Project").focus()
    for key in ("Enter", "Escape"):
        page.keyboard.press(key)
    expect(page.locator(".menu[open]")).to_have_count(0)
    for key in ("Enter", "Tab", "Enter"):
        page.keyboard.press(key)
    page.wait_for_url(f"{demo}/models?project=search")
    expect(rows).to_have_count(4)
    expect(page.locator("summary", has_text="Project")).to_be_focused()

    follow(page, "Ops", ".top")
    page.get_by_label("Search ops").fill("tanh")
    page.keyboard.press("Enter")
    page.wait_for_url(f"{demo}/ops?project=search&q=tanh")
    page.reload()
    expect(rows).to_have_count(1)
    expect(page.locator(".filter.set")).to_contain_text("search")
    for _ in range(3):
        page.go_back()
    expect(rows).to_have_count(everything)


def test_the_theme_is_kept_and_a_bar_leads_to_its_day(page, demo):
    page.emulate_media(color_scheme="dark")
    page.goto(demo)
    bar = page.locator(".chart .point path").nth(20)
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 17, 22)")
    page.locator("#theme").click()
    expect(bar).to_have_css("fill", "rgb(140, 154, 238)")

    box = bar.bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    page.wait_for_url(re.compile(r"/conversions\?since=([-\d]+)&until=\1$"))
    expect(page.locator("body")).to_have_css("background-color", "rgb(246, 247, 249)")


def test_a_day_is_not_drawn_with_days_to_come(page, demo):
    page.goto(f"{demo}/?since=24h")
    today = datetime.now(UTC)
    expect(page.locator(".chart .xtick").last).to_have_text(f"{today:%b} {today.day}")


def test_signing_in_and_markup_behind_a_proxy_under_a_prefix(page, tmp_path):
    token = create_token(tmp_path / "db", "admin")
    with (
        Service(tmp_path / "db", "--root-path", "/tools/convlog") as service,
        prefix_proxy("/tools/convlog", service.port) as url,
        Client(url, token=token) as client,
    ):
        page.goto(f"{url}/?since=7d")
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        page.wait_for_url(f"{url}/?since=7d")
        expect(page.locator("pre").first).to_contain_text(f'convlog.init(url="{url}"')
        expect(page.locator("pre").last).to_contain_text(f"convlog upload --url {url} ")

        # A page that is left open notices the first record, and later ones.
        conversions = page.locator(".figure", has_text="Conversions").locator("b")
        for sent, total in ((marked_up(), 4), ([converted("m", days_ago(1), "ADD")], 5)):
            client.send(sent)
            page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
            expect(conversions).to_have_text(str(total))
            wait_for_charts(page, 1)

        follow(page, MARKUP, "#latest")
        labels = page.locator(".chart").first.locator(".legendtext")
        expect(labels).to_have_text(["<a href=/x>two</a>", "<i>one</i>"])
        page.set_viewport_size(PHONE)
        follow(page, "Failed", "#history")
        expect(page.locator("#failure pre")).to_have_text(MARKUP)
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]

        follow(page, "API", ".top")
        expect(page.get_by_text("/v1/summary").first).to_be_visible()
        page.go_back()
        page.get_by_role("button", name="Sign out").click()
        page.wait_for_url(f"{url}/sign-in")
        assert page.context.cookies() == []


def test_the_welcome_pages_command_works_as_shown(page, service, tmp_path, monkeypatch):
    page.goto(service.url)
    program, *arguments = shlex.split(page.locator("pre").last.inner_text())
    monkeypatch.chdir(tmp_path)
    shutil.copy(DATA / "tflite" / "tf221_float_cnn.tflite", "model.tflite")
    assert (program, CliRunner().invoke(main, arguments).exit_code) == ("convlog", 0)
    page.reload()
    expect(page.locator("#latest tbody tr")).to_have_count(1)


def test_a_report_opens_from_disk(page, tmp_path):
    model = DATA / "tflite" / "tf221_flex_ops.tflite"
    report = tmp_path / "report.html"
    report.write_bytes(convlog("inspect", model, "--format", "html").stdout_bytes)
    page.goto(report.as_uri())
    expect(page.locator("#converted-ops")).to_contain_text("AvgPool3D")
    expect(page.locator("#checks")).to_have_css("border-radius", "10px")


def test_enter_in_a_triage_note_resolves_nothing(page, service):
    with Client(service.url) as client:
        client.send([failed("m", days_ago(1), "Erf")])
    page.goto(f"{service.url}/failures/v1-Erf")
    page.get_by_label("Note").fill("not ours")
    page.keyboard.press("Enter")
    with page.expect_navigation():
        page.get_by_role("button", name="Ignore").press("Enter")
    expect(page.locator("#triage tbody tr")).to_have_text([re.compile(r"Ignored\s+not ours")])


def test_the_compare_form_keeps_what_is_not_an_id(page, service):
    record = converted("m", days_ago(1), "ADD")
    with Client(service.url) as client:
        client.send([record])
    page.goto(f"{service.url}/diff")
    page.get_by_label("Before").fill(f" {record.id.upper()} ")
    page.get_by_label("After").fill("c0ffee12")
    page.keyboard.press("Enter")
    expect(page.locator("main input:invalid")).to_have_value("c0ffee12")
    page.get_by_label("After").fill(record.id)
    page.keyboard.press("Enter")
    expect(page.locator("#facts")).to_be_visible()


def test_long_names_push_no_column_out_of_sight(page, service):
    name, output = "own-keras_sequential-7b0fe6e3", {"variant": "executorch-float32-xnnpack"}
    fields = {"version": "2.1.0-SNAPSHOT", "output": output}
    with Client(service.url) as client:
        client.send([converted(name, days_ago(1), "Warp", project=p, **fields) for p in "pq"])
    page.goto(f"{service.url}/models")
    for width in (1280, 1024, 920):
        page.set_viewport_size({"width": width, "height": 800})
        page.evaluate("new Promise(requestAnimationFrame)")
        assert page.locator(".scroll").evaluate("it => it.scrollWidth - it.clientWidth") <= 1
        assert width < 1280 or page.locator(".stacked").count() == 0


def test_a_phone_breaks_no_option_name_in_what_fixed_it(page, demo):
    page.set_viewport_size(PHONE)
    page.goto(f"{demo}/failures?state=back")
    follow(page, "Needs Flex")
    name = page.locator("#fixes td b", has_text="supported_ops")
    assert name.evaluate("it => it.getClientRects().length") == 1
