"""After any deletion, the database is what it would be had those records never been sent."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from convlog.store.maintenance import retention, sweep
from convlog.store.maintenance.verify import verify
from convlog.store.schema import tables, times
from convlog.store.schema.content import ALERTING, ATTACHED, CONTENT, LASTING
from convlog.store.writing.prepare import prepare
from convlog.store.writing.writer import write
from tests.support import senders
from tests.support.fleet import contents
from tests.support.histories import moments, sents
from tests.support.records import at, converted, failed, log_of, op, store
from tests.support.service import Service

NOW = at("2026-06-01")


def prunable(tables_):
    return {k: rows for k, rows in tables_.items() if k not in {table.name for table in LASTING}}


def test_every_table_says_how_it_is_pruned_and_exported():
    swept = {table for each in CONTENT for table in (each.table, *each.parts)}
    own_rules = {tables.conversions, tables.tokens, tables.sessions, tables.runtimes}
    covered = swept | {*tables.DAY_COUNTS.values()} | {*LASTING, *ATTACHED} | own_rules
    assert covered | set(ALERTING) == set(tables.metadata.tables.values())


def refill(db, records):
    with db.write() as connection:
        for table in tables.metadata.sorted_tables:
            connection.execute(table.delete())
    write(db, [prepare(record.SerializeToString(), NOW) for record in records])
    return contents(db)


@settings(max_examples=10)
@given(st.lists(sents, min_size=4, max_size=20), moments, st.sampled_from(["age", "model", "all"]))
def test_what_is_left_is_as_if_the_rest_had_never_come(db, monkeypatch, sent, before, by):
    monkeypatch.setattr(retention, "RECORDS_PER_TRANSACTION", 3)
    monkeypatch.setattr(sweep, "IDS_PER_TRANSACTION", 2)
    monkeypatch.setattr(sweep, "IDS_PER_SEARCH", 5)
    goes, delete = {
        "age": (lambda s: s.ts < before, lambda: retention.prune(db, before)),
        "model": (lambda s: s.who == sent[0].who, lambda: retention.delete_model(db, *sent[0].who)),
        "all": (
            lambda s: s.project == sent[0].project,
            lambda: retention.delete_project(db, sent[0].project),
        ),
    }[by]
    records = [each.record() for each in sent]
    wanted = refill(db, [r for r, each in zip(records, sent, strict=True) if not goes(each)])
    whole = refill(db, records)
    assert delete() == sum(map(goes, sent))
    left = contents(db)
    # These outlive pruning, and the candidates for the default branch outlive a model too.
    lasting = {"age": ["first_failures", "default_branches"], "model": ["default_branches"]}
    for table in lasting.get(by, ()):
        assert left.pop(table) == whole[table]
        del wanted[table]
    assert left == wanted


def test_an_id_that_two_projects_have_is_deleted_only_where_it_is_old(db):
    old, new = (converted("m", day, "ADD", project=day) for day in ("2025-01-01", "2026-01-01"))
    new.id = old.id
    wanted = refill(db, [new])
    refill(db, [old, new])
    assert retention.prune(db, at("2026-01-01")) == 1
    assert prunable(contents(db)) == prunable(wanted)


def test_a_prune_that_is_stopped_leaves_exact_counts_and_the_next_one_finishes(db, monkeypatch):
    store(db, *(failed(f"m{n}", n + 1, f"Op{n}") for n in range(4)))
    stop = threading.Event()
    monkeypatch.setattr(stop, "wait", lambda _: stop.set())
    assert retention.prune(db, 99, stop) == 4
    assert verify(db).problems == []
    assert contents(db)["details"]
    assert retention.prune(db, 99) == 0
    assert not any(prunable(contents(db)).values())


@pytest.mark.parametrize("lag", [0, 5 * times.SECOND, 400 * times.DAY])
@pytest.mark.parametrize("table", ["graphs", "mixes", "ops", "projects"])
def test_content_that_comes_back_into_use_during_a_prune_stays(db, monkeypatch, table, lag):
    """The record lands between the search and the deletion, from a replica whose clock lags."""
    fields = {"tags": {"a": "b"}, "source_log": log_of("Relu")}
    old, new = (converted("m", day, "ADD", **fields) for day in ("2025-01-01", "2026-01-01"))
    wanted = refill(db, [new])
    refill(db, [old])
    find, now = sweep._find_unused, times.now

    def find_then_write(connection, content, project_id):
        unused = find(connection, content, project_id)
        if content.table.name == table and unused:
            with monkeypatch.context() as patch:
                patch.setattr(times, "now", lambda: now() - lag)
                assert write(db, [prepare(new.SerializeToString(), NOW)]) == [True]
        return unused

    monkeypatch.setattr(sweep, "_find_unused", find_then_write)
    assert retention.prune(db, at("2025-06-01")) == 1
    assert prunable(contents(db)) == prunable(wanted)


def test_two_servers_keep_exact_totals_under_writers_resends_and_pruning(db, database_url):
    """Old and new records share content, so a prune is always near what a writer needs."""
    cutoff, rounds = at("2026-01-01"), 12

    def record(n, when):
        return converted(f"m{n}", when, op("ADD", width=n), f"Op{n}", project=f"p{n % 3}")

    old = [[record(n + k, cutoff - 1) for k in range(12)] for n in range(0, rounds * 6, 6)]
    new = [[record(n + k, cutoff) for k in range(6)] for n in range(0, rounds * 6, 6)]
    done = threading.Event()

    def send(service):
        accepted = 0
        with senders.http(service) as client, senders.channel(service) as channel:
            for stale, fresh in zip(old, new, strict=True):
                senders.call(channel, senders.batch(*stale))
                accepted += senders.reply_of(senders.post(client, senders.batch(*fresh))).accepted
        return accepted

    def prune():
        deleted = 0
        while not done.is_set():
            deleted += retention.prune(db, cutoff)
            assert verify(db).problems == []
        return deleted

    with Service(database_url) as a, Service(database_url) as b, ThreadPoolExecutor(6) as pool:
        pruners = [pool.submit(prune) for _ in range(2)]
        try:
            assert sum(pool.map(send, (a, b, a, b))) == rounds * 6
        finally:
            done.set()
        deleted = sum(each.result() for each in pruners) + retention.prune(db, cutoff)
        stored = 0
        for service in (a, b):
            with senders.http(service) as client:
                stored += senders.metric(client, "records_accepted_total")
                top = client.get("/v1/ops").json()["items"][0]
            assert (top["op"], top["conversions"], top["models"]) == ("ADD", rounds * 6, rounds * 6)
    assert stored - deleted == rounds * 6
    assert verify(db).problems == []
    assert len(contents(db)["graphs"]) == rounds * 6
