import json

import pytest
from click.testing import CliRunner

from convlog.cli.main import main
from convlog.client.spool.names import key
from convlog.wire.messages import STATUS_CRASHED
from tests.support.files import convlog
from tests.support.programs import python, run
from tests.support.scripted import Reply
from tests.support.spool import open_spool, put, spooled


def test_flush_reports_crashes_and_sends(scripted):
    run(python("convert(die)"))
    put(scripted.url, model="reject me")
    result = CliRunner().invoke(main, ["flush", "--format", "json"])
    assert result.exit_code == 0
    counts = {"accepted": 1, "duplicates": 0, "rejected": 1, "waiting": 0}
    assert json.loads(result.stdout) == [{"url": scripted.url, **counts}]
    assert [record.status for record in scripted.records] == [STATUS_CRASHED]


def test_an_address_that_is_down_holds_up_no_other(scripted, down):
    put(down)
    put(scripted.url)
    result = CliRunner().invoke(main, ["flush", "--url", down])
    assert result.exit_code == 3
    assert f"cannot reach {down}" in result.output
    assert (len(scripted.records), len(spooled())) == (1, 1)


def test_an_empty_spool_needs_no_service(down):
    assert CliRunner().invoke(main, ["flush"]).exit_code == 0


def test_records_for_a_mistyped_address_can_be_redirected(scripted, closed_url):
    put(closed_url, model="kws", project="speech")
    assert "--redirect" in convlog("flush", exits=3).stderr
    assert not scripted.records
    convlog("flush", "--redirect", closed_url, "--url", closed_url, exits=2)
    convlog("flush", "--redirect", f"{closed_url.upper()}/")
    assert [(record.model, record.project) for record in scripted.records] == [("kws", "speech")]
    assert spooled() == []


def test_only_the_named_addresss_records_are_discarded(scripted, closed_url):
    put(closed_url, model="lost")
    put(scripted.url, model="kept")
    assert closed_url in convlog("flush", "--discard", f"{closed_url}/other", exits=2).stderr
    assert "Discarded 1 " in convlog("flush", "--discard", closed_url).stderr
    assert ([record.model for record in scripted.records], spooled()) == (["kept"], [])


@pytest.mark.parametrize("waiting", [0, 1])
def test_the_count_of_drops_is_redirected_too(scripted, closed_url, waiting):
    for _ in range(2):
        put(closed_url).write_bytes(b"damaged")
    for _ in range(waiting):
        put(closed_url)
    put(scripted.url)
    convlog("flush", "--redirect", closed_url)
    assert (scripted.dropped, open_spool().drops.count(key(closed_url))) == (2, 0)


def test_records_that_were_set_aside_are_listed_and_sent_again(scripted):
    verdict = Reply(200, {"rejected": [{"index": 0, "reason": "too many ops"}]})
    scripted.script.extend([verdict, verdict])
    path = put(scripted.url, project="speech", model="kws")
    put(scripted.url).write_bytes(b"damaged")
    assert "Set aside: 2" in convlog("flush").stderr
    listed = json.loads(convlog("flush", "--list-aside", "--format", "json").stdout)
    assert {(each["project"], each["model"], each["reason"]) for each in listed} == {
        ("speech", "kws", "too many ops"),
        (None, None, "the file is damaged"),
    }
    assert path.name in convlog("flush", "--list-aside").stdout
    convlog("flush", "--list-aside", "--resend", exits=2)
    convlog("flush", "--resend", exits=3)
    assert "Set aside: 1" in convlog("flush", "--resend").stderr
    assert [record.model for record in scripted.records] == ["kws"]


def test_what_the_first_release_set_aside_is_sent_again(scripted, closed_url):
    path = put(closed_url, model="kws")
    path.rename(open_spool().aside_dir / path.name)  # with no reason
    assert "kws" in convlog("flush", "--list-aside").stdout
    convlog("flush", "--resend", "--redirect", closed_url)
    assert [record.model for record in scripted.records] == ["kws"]
