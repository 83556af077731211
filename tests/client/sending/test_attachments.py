"""Attachments have the guarantees of conversions, and never hold one up."""

import shutil

import pytest

import convlog
from convlog.client.spool.envelope import Envelope
from convlog.client.spool.folder import Spool
from convlog.client.spool.names import file_name, key
from convlog.wire.messages import Attachment, Conversion
from tests.support.files import convlog as cli
from tests.support.files import convlog_json
from tests.support.needs import DATA
from tests.support.programs import FLOAT_MODEL
from tests.support.scripted import LOSE_ACK, Reply
from tests.support.service import wait_for
from tests.support.spool import open_spool, put, put_attachment


@pytest.fixture(params=["url", "grpc_url"])
def url(request, scripted, monkeypatch):
    monkeypatch.setenv("CONVLOG_URL", address := getattr(scripted, request.param))
    return address


def test_an_attachment_is_on_disk_apart_from_conversions_when_measure_returns(down):
    with convlog.track() as run:
        run.add(FLOAT_MODEL)
        run.measure(accuracy=0.9)
    spool = open_spool()
    assert [len(list(each.iterdir())) for each in (spool.waiting_dir, spool.attachments_dir)] == [
        1,
        1,
    ]


def test_a_lost_acknowledgement_stores_it_once(scripted, url):
    scripted.script.extend([Reply(503), LOSE_ACK])
    put_attachment(url)
    (row,) = convlog_json("flush")
    assert (row["duplicates"], row["waiting"], len(scripted.attachments)) == (1, 0, 1)


def test_with_a_service_that_has_no_such_route_they_wait_until_it_has(scripted, url):
    scripted.rule = lambda request: Reply(404) if request.attaches else None
    for project in ("a", "z"):
        for _ in range(20):
            put_attachment(url, project=project)
        put(url, project=project)
    assert "until the service is upgraded" in cli("flush", exits=3).stderr
    assert [each.attaches for each in scripted.requests] == [False] * 2 + [True] * 4
    found = convlog_json("doctor")
    assert (found["service"]["ready"], found["service"]["attachments"]) == (True, False)
    assert [found["spool"][key] for key in ("waiting", "attachments", "set_aside")] == [40, 40, 0]
    convlog.init()
    with convlog.track() as run:
        run.add(FLOAT_MODEL)
    wait_for(lambda: len(scripted.records) == 3)
    scripted.rule = lambda _: None
    assert convlog.flush(60)
    assert len(scripted.attachments) == 40


def test_one_that_a_proxy_refuses_holds_up_no_other(scripted, url):
    scripted.rule = lambda request: Reply(404) if b"suspect" in request.body else None
    for target in ("a", "suspect", "b", "c"):
        put_attachment(url, target)
    assert "upgraded" not in cli("flush", exits=3).stderr
    assert [each.measurements.target for each in scripted.attachments] == ["a", "b", "c"]


def test_one_that_is_rejected_or_damaged_is_set_aside_listed_and_resent(scripted):
    scripted.script.append(Reply(200, {"rejected": [{"index": 0, "reason": "too new"}]}))
    put_attachment(scripted.url, project="speech")
    put_attachment(scripted.url).write_bytes(b"damaged")
    assert "Set aside: 2" in cli("flush").stderr
    listed = {(x["kind"], x["project"], x["reason"]) for x in convlog_json("flush", "--list-aside")}
    assert listed == {
        ("attachment", "speech", "too new"),
        ("attachment", None, "the file is damaged"),
    }
    cli("flush", "--resend")
    assert (len(scripted.attachments), scripted.records, scripted.dropped) == (1, [], 1)


def test_they_can_be_redirected_or_discarded(scripted, closed_url):
    put_attachment(closed_url, "lost")
    assert "Discarded 1 " in cli("flush", "--discard", closed_url).stderr
    put_attachment(closed_url, "kept")
    cli("flush", "--redirect", closed_url)
    assert [each.measurements.target for each in scripted.attachments] == ["kept"]


def test_a_full_spool_drops_attachments_before_conversions(down):
    conversion = put(down)
    attachments = [put_attachment(down) for _ in range(3)]
    name = file_name(down, "", "f" * 36)
    room = (
        conversion.stat().st_size + len(Envelope(down, b"").pack()) + attachments[2].stat().st_size
    )
    Spool(open_spool().root, room).put(name, Envelope(down, b""))
    assert [path.exists() for path in (conversion, *attachments)] == [True, False, False, True]
    assert open_spool().drops.count(key(down)) == 2


def test_with_no_disk_they_are_sent_from_memory(scripted, monkeypatch):
    monkeypatch.setenv("CONVLOG_SPOOL_DIR", str(FLOAT_MODEL / "spool"))
    cli("measure", FLOAT_MODEL, "accuracy=1")
    assert len(scripted.attachments) == 1


def test_a_client_sends_both_kinds_and_redacts_them(scripted, url, monkeypatch):
    monkeypatch.setenv("CONVLOG_REDACT", "1")
    trial = Attachment(id="b", trial={"fallbacks": [{"op": "ADD", "reason": "shape [3]"}]})
    bad = Attachment(id="d", measurements={"target": "reject me"})
    with convlog.Client(project="p") as client:
        result = client.send([Conversion(id="a"), trial, Conversion(id="c"), bad])
    assert (result.accepted, [each.index for each in result.rejected]) == (3, [3])
    (sent,) = scripted.attachments
    assert (sent.project, sent.trial.fallbacks[0].reason, len(scripted.records)) == ("p", "", 2)
    assert trial.trial.fallbacks[0].reason


def test_stored_attachments_are_delivered(scripted):
    """Never write this sample again."""
    shutil.copytree(DATA / "stored" / "spool-attachments", open_spool().root, dirs_exist_ok=True)
    cli("flush", "--redirect", "http://convlog.invalid:8470")
    trial, comparison, measured = scripted.attachments
    assert (trial.project, trial.trial.target, trial.trial.loads) == ("vision", "cpu", True)
    assert (comparison.comparison.agrees, comparison.comparison.input_source) == (True, "generated")
    assert dict(measured.measurements.values) == {"accuracy": 0.93}
    assert len({each.file_hash for each in scripted.attachments}) == 1
