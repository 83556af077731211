"""Alerts, from the API to receivers on loopback."""

import gzip
import io
import json
import logging
import socket
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from standardwebhooks import Webhook

from convlog import Client
from convlog.cli.main import main
from convlog.server.jobs.alerts import delivery, sending
from convlog.server.jobs.alerts.messages import compose
from convlog.store.events import outbox
from convlog.store.maintenance import transfer
from convlog.store.managed import alerts
from convlog.store.managed.triage import set_triage
from convlog.store.schema import times
from tests.support.receivers import Receiver
from tests.support.records import converted, failed, ingest
from tests.support.senders import batch, bearer, new_token, post
from tests.support.service import Service, wait_for

SECRET = "s3cr3tT0ken"
MINUTE = 60 * times.SECOND


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(delivery, "POLL_SECONDS", 0.05)
    monkeypatch.setattr(outbox, "FIRST_RETRY", times.SECOND // 10)


def add(api, url, token=None, **more):
    return api.post("/v1/alerts", json={"url": url, **more}, headers=bearer(token))


def listed(api, token=None):
    return api.get("/v1/alerts", headers=bearer(token)).json()["items"]


def breaks(api, *models, op=None, **fields):
    records = (failed(model, times.now(), op or model, **fields) for model in models)
    post(api, batch(*records)).raise_for_status()


def test_one_of_two_replicas_sends_a_signed_message_until_it_is_taken(open_app, database_url):
    api, _ = (open_app(database_url, alert_wait_seconds=0.1) for _ in range(2))
    with Receiver(500) as receiver:
        secret = add(api, f"{receiver.url}/hook").json()["secret"]
        breaks(api, "m")
        [alert] = wait_for(lambda: [each for each in listed(api) if each["last_delivery"]])
        first, second = receiver.received
    assert (first.body, first.headers["webhook-id"]) == (second.body, second.headers["webhook-id"])
    [event] = Webhook(secret).verify(second.body, second.headers)["data"]["events"]
    assert [event] == [it | {"models": 1} for it in api.get("/v1/events").json()["items"]]
    assert (alert["last_error"], alert["failures"]) == ("the receiver answered 500", 0)
    assert (alert["waiting"], alert["next_attempt"], "secret" in alert) == (0, None, False)


def test_a_stalled_receiver_holds_up_neither_ingest_nor_another(open_app):
    api = open_app(alert_wait_seconds=0.1)
    with Receiver(stalled=True) as stalled, Receiver() as good:
        add(api, stalled.url), add(api, good.url)
        breaks(api, "m")
        stalled.wait(), good.wait()
        breaks(api, "n")
        good.wait(2)
        slow = listed(api)[0]
        assert (len(stalled.received), slow["last_error"], slow["waiting"]) == (1, None, 1)


def test_sending_has_a_time_limit(monkeypatch):
    monkeypatch.setattr(sending, "SEND_SECONDS", 1)
    with Receiver(stalled=True) as stalled:
        error = sending.send(alerts.new_receiver(stalled.url, ""), '{"id": "msg_1"}')
    assert error == "it took more than 1 s"


@pytest.mark.parametrize("scheme", ["http", "json"])
def test_no_redirect_is_followed_and_no_secret_is_shown(api, scheme, caplog):
    caplog.set_level(logging.DEBUG)
    with Receiver() as elsewhere, Receiver(307, location=elsewhere.url) as receiver:
        url = f"{scheme}://user:{SECRET}@{receiver.host}/{SECRET}?redirect=yes&key={SECRET}"
        replies = [added := add(api, url), add(api, url)]
        replies.append(api.post(test := f"/v1/alerts/{added.json()['id']}/test"))
        assert (len(receiver.received), elsewhere.received) == (1, [])
    with socket.socket() as closed:  # Holds the port, so that nothing else can be there.
        closed.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        closed.bind(("127.0.0.1", int(receiver.host.partition(":")[2])))
        replies += api.post(test), api.get("/v1/alerts"), api.get("/v1/alerts?format=csv")
    assert replies[1].status_code == 422
    assert [reply.json()["error"] for reply in replies[2:4]] == [
        "the receiver answered 307; redirects are not followed",
        "the receiver could not be reached",
    ]
    transfer.export(api.app.state.backend.db, export := io.BytesIO())
    shown = [caplog.text, str(gzip.decompress(export.getvalue())), *(each.text for each in replies)]
    assert SECRET not in " ".join(shown)


@pytest.mark.parametrize(
    "url",
    [
        SECRET,
        f"http://127.0.0.1:{SECRET}/",
        f"http://127.0.0.1/a\nb{SECRET}",
        f"nosuch://{SECRET}",
        f"workflows://127.0.0.1/{SECRET}/signature?template={__file__}",
    ],
    ids=range(5),
)
def test_a_bad_address_is_refused_without_being_quoted(empty, url):
    refusal = add(empty, url)
    assert (refusal.status_code, SECRET in refusal.text, listed(empty)) == (422, False, [])
    assert refusal.json()["detail"].startswith("url: ")


def test_an_address_is_shown_without_its_subdomain_or_path():
    assert alerts.masked(f"HTTPS://{SECRET}.m.example.com/a") == "https://***.example.com/***"
    assert alerts.masked(f"http://a:{SECRET}@[::1]:80?b") == "http://[::1]:80/***"
    assert alerts.masked(f"slack://{SECRET}/b/c") == "slack://***"


def test_users_text_stays_text_through_apprise(open_app):
    api = open_app(alert_wait_seconds=0.1)
    with Receiver() as receiver:
        add(api, f"json://{receiver.host}/?format=html")
        breaks(api, "<b>@everyone\n[a](http://127.0.0.1)", "other", op="Erf", ci={"commit": "abc"})
        message = receiver.wait()[0].json
    assert message["title"] == "convlog: 1 event on the default branch"
    text = message["message"].replace("&nbsp;", " ")
    assert "[2 models in all, commit abc]" in text
    assert "&lt;\u200bb&gt;@\u200beveryone [a]\u200b(http:\u200b//127.0.0.1)" in text


def test_only_an_admin_of_the_project_manages_its_alerts(api):
    root, ours = new_token(api, "admin"), new_token(api, "admin", "ours")
    with Receiver() as receiver:
        theirs = add(api, receiver.url, root, project="theirs").json()["id"]
        assert add(api, receiver.url, ours, project="theirs").status_code == 403
        assert add(api, receiver.url, ours, events=["new_failures"]).status_code == 422
        assert add(api, receiver.url, ours).json()["project"] == "ours"
        for method, path in (("POST", f"{theirs}/test"), ("DELETE", theirs)):
            assert (
                api.request(method, f"/v1/alerts/{path}", headers=bearer(ours)).status_code == 404
            )
        for token in (new_token(api, scope, "ours") for scope in ("read", "ingest", "ci")):
            assert add(api, receiver.url, token).status_code == 403
            assert api.get("/v1/alerts", headers=bearer(token)).status_code == 403
        assert receiver.received == []
    assert [len(listed(api, token)) for token in (root, ours)] == [2, 1]


class Outbox:
    """The delivery job's steps, on a clock that the test moves."""

    def __init__(self, db, monkeypatch):
        self.db, self.now = db, times.now()
        # Not `times.now` itself, to which some defaults already refer.
        monkeypatch.setattr(times, "time", SimpleNamespace(time_ns=lambda: self.now * 1_000))

    def add(self, project=None, *events):
        receiver = alerts.new_receiver("http://127.0.0.1/" + "".join(events), "")
        return alerts.add_alert(self.db, project, receiver, events, "").id

    def after(self, seconds, error=None):
        """The messages that are then sent, by alert."""
        self.now += int(seconds * times.SECOND)
        sent = {}
        for alert in outbox.due_alerts(self.db, 10 * times.SECOND):
            end = outbox.claim(self.db, alert.alert_id, alert.due, MINUTE)
            if found := outbox.next_message(self.db, alert.alert_id, end, compose):
                outbox.finish(self.db, alert.alert_id, end, error)
                sent[alert.alert_id] = json.loads(found[1])["data"]
        return sent


@pytest.fixture
def box(db, monkeypatch):
    return Outbox(db, monkeypatch)


@pytest.mark.parametrize("groups", [1, 1_000])
def test_a_thousand_models_that_break_in_one_run_make_one_message(db, box, groups):
    alert, run = box.add(), {"ci": {"branch": "main", "commit": "abc"}}
    for start in range(0, 1_000, 250):
        models = range(start, start + 250)
        ingest(db, *(failed(f"m{n}", box.now, f"Op{n % groups}", **run) for n in models))
        assert box.after(9) == {}
        ingest(db, converted("sound", box.now, "ADD", **run))
        assert box.after(9) == {}
    message = box.after(2)[alert]
    assert (message["count"], len(message["events"])) == (groups, groups)
    assert sum(event["models"] for event in message["events"]) == 1_000
    assert box.after(7_200) == {}


def test_a_slow_run_is_given_longer_after_each_message(db, box):
    box.add()
    messages = 0
    for n in range(12):
        ingest(db, failed(f"m{n}", box.now, f"Op{n}", ci={"commit": "abc"}))
        messages += len(box.after(30))
    assert (messages, [each["count"] for each in box.after(11).values()]) == (2, [10])


def test_an_alert_hears_of_its_own_project_and_types_and_not_of_what_is_ignored(db, box):
    ingest(db, failed("earlier", box.now, "Cos"), converted("m", box.now - 1, "ADD", project="b"))
    every, only_a, only_flex = box.add(), box.add("a"), box.add(None, "first_flex_op")
    ingest(
        db,
        converted("m", box.now, "FlexErf", project="b"),
        failed("m", box.now, "Erf", project="a"),
    )
    ingest(db, failed("n", box.now, "Tan", project="a"))
    set_triage(db, "v1-Tan", [], "ignored", "", "ana")
    assert {alert: message["types"] for alert, message in box.after(11).items()} == {
        every: {"new_failure": 1, "first_flex_op": 1},
        only_a: {"new_failure": 1},
        only_flex: {"first_flex_op": 1},
    }


def test_retries_back_off_and_a_dead_senders_lease_runs_out(db, box, monkeypatch):
    monkeypatch.setattr(outbox, "FIRST_RETRY", 2 * times.SECOND)
    alert = box.add()
    ingest(db, failed("m", box.now, "Erf"))
    first = box.after(11, "down")
    ingest(db, failed("n", box.now, "Tan"))
    for delay in (2, 4, 8):
        assert (box.after(delay - 0.5), box.after(0.5, "down")) == ({}, first)

    box.now += 16 * times.SECOND
    [due] = outbox.due_alerts(db, 0)
    assert [bool(outbox.claim(db, alert, due.due, MINUTE)) for _ in range(2)] == [True, False]
    assert (box.after(59), box.after(1)) == ({}, first)
    assert [event["model"] for event in box.after(0)[alert]["events"]] == ["n"]


def test_the_commands_and_a_message_that_outlives_the_service(tmp_path):
    def convlog(*words, exits=0, **more):
        result = CliRunner().invoke(main, [*words, "--url", service.url], **more)
        assert result.exit_code == exits, result.output
        return result.output

    flags = "--alert-wait-seconds", 0.1, "--log-level", "debug"
    with Service(tmp_path / "db", *flags) as service, Receiver(*[503] * 50) as receiver:
        address = f"\ufeff{receiver.url}/{SECRET}\r\n".encode()
        said = convlog("alert", "add", "-", "--event", "NEW_FAILURE", input=address)
        alert, secret = said.split()[2], said.split()[-1]
        with Client(service.url) as client:
            client.send([failed("m", times.now(), "Erf")])
            wait_for(lambda: client.alerts()[0]["failures"])
        assert "the receiver answered 503" in convlog("alert", "list")
        assert "503" in convlog("alert", "test", alert, exits=1)
        assert service.stop() == 0
        receiver.statuses.clear()
        before = len(receiver.received)
        service.start()
        again = receiver.wait(before + 1)[-1]
        assert Webhook(secret).verify(again.body, again.headers) == receiver.received[0].json

        assert "Delivered" in convlog("alert", "test", alert)
        assert "is now ignored" in convlog(
            "triage", "ignore", "v1-Erf", "--note", "why", "--by", "ana"
        )
        assert "ana  why" in convlog("report", "failure-triage", "v1-Erf")
        assert "A new failure stops m" in convlog("report", "events")
        convlog("triage", "reopen", "v1-none", exits=2)
        warned = convlog("alert", "add", receiver.url, "--project", "defualt")
        assert "no project named 'defualt'; did you mean 'default'?" in warned
        assert "Note" not in convlog("alert", "add", receiver.url, "--project", "default")
        convlog("alert", "remove", alert)
        convlog("alert", "remove", alert, exits=2)
        assert SECRET not in service.log + said
