import json
import logging
import queue
import re
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import grpc
import psutil
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from convlog.cli.admin.database import open_database
from convlog.errors import ConvlogError
from convlog.server.jobs import retention
from convlog.server.monitoring.logs import FORMATTER
from convlog.server.problems import problem_of
from convlog.store.engine.database import QueryTimeout, Unavailable
from convlog.store.schema import times
from tests.support import senders
from tests.support.needs import missing
from tests.support.postgres import Cluster, find_binaries
from tests.support.senders import batch, detail_of, metric, post, record, refused, reply_of
from tests.support.service import Service, create_token, wait_for


def test_every_error_is_a_problem_document(api):
    assert detail_of(api.get("/v1/nothing"), 404)
    assert detail_of(api.get(f"/v1/conversions/{record().id}"), 404)
    wrong_method = api.put("/metrics")
    assert detail_of(wrong_method, 405)
    assert wrong_method.headers["Allow"] == "GET"
    assert detail_of(api.get("/v1/ops?limit=many"), 422).startswith("limit: ")


@pytest.mark.parametrize(
    ("error", "status", "retry", "naming"),
    [
        (Unavailable("db.internal: down"), 503, True, "unavailable"),
        (QueryTimeout(), 503, False, "narrow"),
        (ConvlogError("no such runtime"), 422, False, "no such runtime"),
        (KeyError("db.internal"), 500, False, "log"),
    ],
)
def test_what_a_caller_is_told(error, status, retry, naming):
    response = problem_of(error).response()
    assert (response.status_code, "Retry-After" in response.headers) == (status, retry)
    assert naming in json.loads(response.body)["detail"]
    assert b"db.internal" not in response.body


def test_openapi_types_every_error_as_a_problem(api):
    schema = api.get("/openapi.json").json()
    for operations in schema["paths"].values():
        for operation in operations.values():
            errors = {code: it for code, it in operation["responses"].items() if code >= "4"}
            assert errors.keys() == {"4XX", "5XX"}
            assert all(
                list(it["content"]) == ["application/problem+json"] for it in errors.values()
            )
    named = set(re.findall(r"#/components/schemas/([\w-]+)", json.dumps(schema)))
    assert named <= schema["components"]["schemas"].keys()


@pytest.mark.parametrize("root", ["", "/tools/convlog"])
def test_the_docs_need_nothing_from_elsewhere_and_follow_the_prefix(open_app, root):
    api = open_app(root_path=root)
    links = re.findall(r"(?:src=|href=|url: )[\"']([^\"']+)", api.get("/docs").text)
    assert len(links) == 4
    for link in links:
        assert link.startswith(f"{root}/")
        # Some proxies pass the prefix on, and some take it off.
        assert api.get(link).status_code == api.get(link.removeprefix(root)).status_code == 200
    servers = api.get("/openapi.json").json().get("servers")
    assert servers == ([{"url": root}] if root else None)
    assert api.post(f"{root}/v1/conversions", json={}).status_code == 200


def test_metrics_count_records_and_hold_nothing_that_a_caller_wrote(api):
    twice = record(project="private", model="private")
    post(api, batch(twice, twice, record(), record(id=""), dropped=7))
    api.get("/v1/conversions/private?project=private")
    api.get("/private")
    api.request("PURGE", "/v1/summary")
    names = ("accepted", "duplicate", "rejected", "client_dropped")
    assert [metric(api, f"records_{name}_total") for name in names] == [2, 1, 1, 7]
    assert metric(api, "request_seconds_count", route="POST /v1/conversions", status="200") == 1
    assert not re.search("private|PURGE", api.get("/metrics").text)


def test_logs_are_json_and_hold_no_secret(postgres):
    with postgres.database() as url:
        url = url.replace("@", ":hunter2@")
        token = create_token(url, "admin")
        with Service(url, "--log-level", "debug") as service:
            with senders.http(service) as client:
                post(client, batch(record(), record(id="")), token)
                client.get(f"/v1/ops?token={token}", headers=senders.bearer("wrong-one"))
            assert service.stop() == 0
            first = service.events()[0]
            assert first.keys() >= {"time", "level", "message", "logger", "pid"}
            assert re.fullmatch(r"[\d-]{10}T[\d:]{8}\.\d{3}\+00:00", first["time"])
            requests = [(it["route"], it["status"]) for it in service.events() if "route" in it]
            assert requests == [("POST /v1/conversions", 200), ("other", 401)]
            assert not re.search(f"hunter2|wrong-one|{token[4:]}", service.log)


def test_a_secret_in_a_librarys_error_is_masked():
    text = 'cvl_hunter2 at postgresql://me:hunter2@db/x?password=hunter2 "failed"'
    line = FORMATTER.format(logging.makeLogRecord({"msg": text, "levelname": "ERROR"}))
    assert json.loads(line)["message"] == 'cvl_*** at postgresql://***@db/x?password=*** "failed"'


def test_retention_prunes_old_records_again_and_again(open_app, database_url, monkeypatch):
    monkeypatch.setattr(retention, "PERIOD_SECONDS", 0.05)
    api = open_app(database_url, retention_days=30)
    kept = record(start_time_us=times.now() - 28 * times.DAY)
    for _ in range(2):
        old = record(start_time_us=times.now() - 32 * times.DAY)
        assert not reply_of(post(api, batch(kept, old))).rejected
        url = f"/v1/conversions/{old.id}"
        wait_for(lambda url=url: api.get(url).status_code == 404)
    assert [each["id"] for each in api.get("/v1/conversions").json()["items"]] == [kept.id]


def test_readiness_and_ingest_follow_the_database():
    if find_binaries() is None:
        missing("postgresql")
    with (
        Cluster(fsync="off") as cluster,
        Service(cluster.url()) as service,
        senders.http(service) as client,
        senders.channel(service) as line,
    ):
        health, body = health_pb2_grpc.HealthStub(line), batch(record())
        assert client.get("/readyz").status_code == 200
        cluster.stop()
        try:
            assert detail_of(client.get("/readyz"), 503)
            assert client.get("/healthz").status_code == 200
            assert post(client, body).headers["Retry-After"] == "1"
            with refused("UNAVAILABLE", "database", retry=True):
                senders.call(line, body)
            down = health_pb2.HealthCheckResponse.NOT_SERVING
            wait_for(lambda: health.Check(health_pb2.HealthCheckRequest()).status == down)
        finally:
            cluster.start()
        assert client.get("/readyz").status_code == 200
        assert reply_of(post(client, body)).accepted == 1


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_lets_the_requests_in_progress_finish(service, number):
    bodies, body = queue.SimpleQueue(), batch(record())
    head = f"POST /v1/conversions HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n"
    with (
        socket.create_connection(("127.0.0.1", service.port), timeout=60) as web,
        senders.channel(service) as line,
    ):
        web.sendall(f"{head}Expect: 100-continue\r\n\r\n".encode())
        assert b" 100 " in web.recv(1000)
        watch = health_pb2_grpc.HealthStub(line).Watch(health_pb2.HealthCheckRequest())
        assert next(watch).status == health_pb2.HealthCheckResponse.SERVING
        bodies.put(batch(record()))
        replies = senders.stream(line, iter(bodies.get, None))
        assert next(replies).accepted == 1

        service.process.send_signal(number)
        with refused("UNAVAILABLE", "stopping", retry=True):  # It was between batches.
            next(replies)
        assert next(watch).status == health_pb2.HealthCheckResponse.NOT_SERVING
        with refused("UNAVAILABLE", "stopping", retry=True):
            next(watch)
        bodies.put(None)
        web.sendall(body)
        assert b'"accepted":1' in web.makefile("rb").read()
    assert service.process.wait(60) == 0
    assert [it["level"] for it in service.events() if it["level"] != "info"] == []


def test_nothing_is_acknowledged_before_it_is_committed(service):
    body = batch(record())
    with senders.channel(service) as line, open_database(service.database) as db:
        with db.write():  # The service cannot commit while this is open.
            pending = line.unary_unary(senders.INGEST).future(body)
            with pytest.raises(grpc.FutureTimeoutError):
                pending.result(1)
            service.process.terminate()
            wait_for(lambda: "draining" in service.log)
        assert pending.result(60) == b"\x08\x01"
    service.restart()
    with senders.http(service) as client:
        assert reply_of(post(client, body)).duplicates == 1


def test_two_servers_and_their_workers_keep_exact_totals(postgres):
    records = [record(model=f"model-{n % 7}", project=f"project-{n % 2}") for n in range(200)]

    def send_all(turn):
        service, accepted = services[turn % 2], 0
        mine = records[turn * 20 :] + records[: turn * 20]
        for start in range(0, len(mine), 25):
            body = batch(*mine[start : start + 25])
            # A connection each time, so that every worker gets some.
            if turn % 4 < 2:
                with senders.channel(service) as line:
                    accepted += senders.call(line, body).accepted
            else:
                with senders.http(service, verify=False) as client:
                    accepted += reply_of(post(client, body)).accepted
        return accepted

    with postgres.database() as url, Service(url, "--workers", 2) as a, Service(url) as b:
        services = a, b
        with ThreadPoolExecutor(8) as pool:
            assert sum(pool.map(send_all, range(8))) == len(records)
        with senders.http(a) as client, senders.http(b) as other:
            [op] = client.get("/v1/ops").json()["items"]
            assert (op["occurrences"], op["conversions"], op["models"]) == (200, 200, 14)
            accepted = [metric(each, "records_accepted_total") for each in (client, other)]
            assert sum(accepted) == 200
            assert accepted[0] + metric(client, "records_duplicate_total") == 4 * 200


def test_a_worker_is_replaced_and_none_outlives_its_parent(tmp_path):
    with Service(tmp_path / "service.db", "--workers", 2, "--retention-days", 1) as service:

        def workers():
            children = psutil.Process(service.process.pid).children()
            return [each for each in children if each.net_connections()]

        first, second = workers()
        first.kill()
        wait_for(lambda: not first.is_running())
        wait_for(lambda: len(now := workers()) == 2 and first not in now)
        with senders.channel(service) as line:
            assert senders.call(line, batch(record())).accepted == 1
        assert service.stop() == 0
        assert not second.is_running()
        messages = [event["message"] for event in service.events()]
        assert messages.count("pruned") == 1
        assert any("died" in message for message in messages)

        service.start()
        orphans = workers()
        service.kill()
        wait_for(lambda: all(map(has_ended, orphans)))


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_question_and_the_page_of_the_same_name_are_timed_apart(api):
    for path in ("/v1/models", "/v1/models", "/models"):
        api.get(path)
    for route, count in (("GET /v1/models", 2), ("GET /models", 1)):
        assert metric(api, "request_seconds_count", route=route, status="200") == count
