"""Walks every route that the app has, so that a new one is covered without being listed here.

A project's token must get the very same bytes whether or not another project's data exists.
"""

import itertools
import re
import uuid
from urllib.parse import quote

import pytest
from fastapi.routing import iter_route_contexts
from google.protobuf.json_format import MessageToDict

from convlog.server.auth.http_requests import INGEST_PATHS, SESSION_PATHS
from convlog.server.hosting.middleware import HEALTH_PATHS
from convlog.store.schema import times
from convlog.wire.messages import STATUS_FAILED, Attachment, Conversion, TocoConversionLog
from tests.support.senders import PROTOBUF, batch, bearer, new_token, post, reply_of
from tests.support.service import create_token

NOW = 1_800_000_000 * times.SECOND
NOT_FOR_ONE_PROJECT = ("/metrics",)
# These need a receiver or a browser's form. test_alerts.py and test_triage.py try them likewise.
TRIED_ELSEWHERE = ("/v1/alerts", "/triage")


def record_id(owner, index):
    return str(uuid.uuid5(uuid.NAMESPACE_OID, f"{owner}{index}"))


def file_hash(owner):
    return owner.encode().hex().ljust(64, "0")


def history(project, owner):
    """A model that converts, fails and is fixed, and one that stays blocked."""
    op = f"{owner}Op"
    signature = f"INPUT:[{len(project)}]::float::OUTPUT:[1]::float::NAME:{op}::VERSION:1"
    log = TocoConversionLog(
        op_list=[op], custom_ops={op: 1}, op_signatures=[signature], model_hash=file_hash(owner)
    )
    failure = {"cause": "needs_custom_op", "blockers": [{"op": op}], "fingerprint": owner}
    good = {"log": log, "source_log": log, "model": owner}
    bad = {"status": STATUS_FAILED, "failure": failure | {"message": project}, "model": owner}
    return [
        Conversion(
            id=record_id(owner, index),
            project=project,
            start_time_us=NOW - (9 - index) * times.DAY,
            converter="tensorflow",
            converter_version=f"2.{index}",
            tags={"team": project},
            **fields,
        )
        for index, fields in enumerate([good, bad, good, bad | {"model": f"{owner}-blocked"}])
    ]


def attached(project, owner):
    """They name what the other project has too, if it has this owner's things."""
    trial = {"target": project, "loads": True, "fallbacks": [{"op": project}]}
    by_file = {"project": project, "file_hash": file_hash(owner), "time_us": NOW - times.DAY}
    by_id = by_file | {"conversion_id": record_id(owner, 0)}
    return [
        Attachment(id=record_id(owner, 10), trial=trial, **by_file),
        Attachment(id=record_id(owner, 11), measurements={"values": {project: 1}}, **by_id),
    ]


def profile(name):
    return {"name": name, "ops": {"ADD": [1]}}


def arguments(owner):
    """Values for path parameters and required query parameters, which name `owner`'s things."""
    named = ("name", "model", "project", "fingerprint", "runtime")
    return dict.fromkeys(named, owner) | {
        "id": record_id(owner, 0),
        "before": record_id(owner, 0),
        "after": record_id(owner, 2),
        "op": f"{owner}Op",
        "hash": file_hash(owner),
        "converter": "tensorflow",
        "base": "2.0",
        "target": "2.2",
    }


def routes(app):
    """(method, path pattern, names of the query parameters, names of those that are required)"""
    described = app.openapi()["paths"]
    for route in iter_route_contexts(app.routes):
        for method in sorted(getattr(route, "methods", None) or ()):  # A mount serves files.
            operation = described.get(route.path_format, {}).get(method.lower(), {})
            query = [each for each in operation.get("parameters", []) if each["in"] == "query"]
            required = [each["name"] for each in query if each["required"]]
            yield method, route.path_format, [each["name"] for each in query], required


def fill(pattern, values):
    return re.sub(r"\{(\w+)\}", lambda found: quote(values[found[1]]), pattern)


def read_everything(api, token, owners):
    answers = {}
    for method, pattern, optional, required in routes(api.app):
        if method != "GET" or pattern in SESSION_PATHS:
            continue
        for owner in owners:
            values = arguments(owner) | {"q": owner}
            extras = [{}, {"project": owner}, {"model": owner}, {"tag": f"team={owner}"}]
            extras += [{name: values[name]} for name in ("hash", "fingerprint") if name in optional]
            extras += [{"format": "csv"}, {"limit": 1}] if "cursor" in optional else []
            for extra in extras:
                query = {name: values[name] for name in required} | extra
                response = api.get(fill(pattern, values), params=query, headers=bearer(token))
                answers[pattern, str(response.url)] = response.status_code, response.text
    return answers


@pytest.fixture
def world(open_app, database_url, monkeypatch):
    """The app, and a function that fills a project. Time stands still, except for each fill."""
    api, ticks = open_app(database_url), itertools.count()
    admin = new_token(api, "admin")

    def populate(project, *owners):
        written = NOW - times.DAY + next(ticks) * times.SECOND
        monkeypatch.setattr(times, "now", lambda: written)
        for owner in owners:
            reply = reply_of(post(api, batch(*history(project, owner)), admin))
            assert reply.accepted + reply.duplicates == 4
            body = batch(*attached(project, owner))
            sent = api.post("/v1/attachments", content=body, headers=PROTOBUF | bearer(admin))
            assert not reply_of(sent).rejected
            url = f"/v1/runtimes/{owner}?project={project}"
            assert api.put(url, json=profile(owner), headers=bearer(admin)).is_success
        monkeypatch.setattr(times, "now", lambda: NOW)

    return api, populate


def test_a_projects_token_learns_nothing_of_another(world):
    api, populate = world
    token = new_token(api, "admin", "ours")
    populate("ours", "ours")
    alone = read_everything(api, token, ["ours", "theirs"])
    answered = {pattern for (pattern, _), (status, _) in alone.items() if status == 200}
    # A route that never answers would pass without having been tried: add to `arguments`.
    assert {pattern for pattern, _ in alone} - answered == set(NOT_FOR_ONE_PROJECT)

    # They have things of their own, and things with our names, ids and hashes.
    populate("theirs", "theirs", "ours")
    assert read_everything(api, token, ["ours", "theirs"]) == alone


def test_a_projects_token_changes_nothing_of_another(world):
    api, populate = world
    ours, theirs = new_token(api, "admin", "ours"), new_token(api, "read", "theirs")
    populate("ours", "ours")
    populate("theirs", "theirs", "ours")
    before = read_everything(api, theirs, ["theirs"])

    def attempt(method, pattern, required, owner, name_the_project):
        project = owner if name_the_project else ""
        bodies = {
            "/v1/conversions": {
                "conversions": [{"id": record_id(owner, 0), "project": project, "status": 1}]
            },
            "/v1/attachments": {
                "attachments": list(map(MessageToDict, attached(project or "ours", owner)))
            },
            "/v1/projects/{name}": {"ci_only": True},
            "/v1/failures/{fingerprint}": {"status": "ignored"},
            "/v1/logs": {"op_list": ["ADD"], "model_hash": file_hash(owner)},
        }
        response = api.request(
            method,
            fill(pattern, arguments(owner)),
            params=dict.fromkeys(required, owner) | ({"project": project} if project else {}),
            json=bodies.get(pattern, profile(owner) | {"flex": True}),
            headers=bearer(ours),
        )
        return response.status_code, re.findall(r'"duplicates":\d+', response.text)

    for method, pattern, _, required in routes(api.app):
        if method in ("GET", "HEAD") or pattern.startswith(SESSION_PATHS + TRIED_ELSEWHERE):
            continue
        for named in (True, False):
            outcome = attempt(method, pattern, required, "theirs", named)
            assert outcome == attempt(method, pattern, required, "nobody", named), pattern
            assert outcome[0] in (403, 422) or not named, pattern
        populate("ours", "ours")  # again, after a deletion
        assert attempt(method, pattern, required, "ours", False)[0] < 300, pattern
    assert read_everything(api, theirs, ["theirs"]) == before


def test_every_route_but_health_needs_a_token_and_an_ingest_token_reads_nothing(open_app, tmp_path):
    sender = create_token(tmp_path / "app.db", "ingest")
    api = open_app()
    walked = [(method, pattern) for method, pattern, _, _ in routes(api.app)]
    assert ("GET", "/v1/ops") in walked
    for method, pattern in [*walked, ("GET", "/static-offline-docs/favicon.png"), ("GET", "/new")]:
        if pattern in HEALTH_PATHS + SESSION_PATHS:
            continue
        url = fill(pattern, arguments("ours"))
        assert api.request(method, url).status_code == 401, pattern
        if not (method == "POST" and pattern in INGEST_PATHS):
            assert api.request(method, url, headers=bearer(sender)).status_code == 403, pattern
