"""The writer thread: what it commits together, and who suffers from a fault."""

import asyncio
import math
import threading
from types import SimpleNamespace

import pytest

from convlog.server.auth.access import OPEN, Grant
from convlog.server.ingest import preparation
from convlog.server.ingest import queue as ingest_module
from convlog.server.ingest.decode import Batch, Body, read_batch
from convlog.server.ingest.queue import IngestQueue
from convlog.server.monitoring.metrics import Metrics
from convlog.server.problems import Problem
from convlog.store.writing.prepare import prepare
from convlog.store.writing.writer import write
from tests.support.senders import batch, raw_failure, record


@pytest.fixture
def commits(monkeypatch):
    """The size of each transaction. One that holds the model "poison" fails, as a bug would."""
    sizes = []

    def watched(db, prepared):
        if any(each.model == "poison" for each in prepared):
            raise RuntimeError("a bug")
        sizes.append(len(prepared))
        return write(db, prepared)

    monkeypatch.setattr(ingest_module, "ingest_conversions", watched)
    monkeypatch.setattr(preparation, "TIME_SLICE_SECONDS", math.inf)
    return sizes


@pytest.fixture
def history(monkeypatch):
    """The model of each record as it is prepared, and the set of models in each commit.

    The clock counts the records prepared, so that a time slice is five of them on any machine.
    """
    events = []

    def preparing(*arguments):
        prepared = prepare(*arguments)
        events.append(prepared.model)
        return prepared

    def writing(db, prepared):
        events.append({each.model for each in prepared})
        return write(db, prepared)

    monkeypatch.setattr(preparation, "prepare", preparing)
    monkeypatch.setattr(ingest_module, "ingest_conversions", writing)
    clock = SimpleNamespace(thread_time=events.__len__, monotonic=events.__len__)
    monkeypatch.setattr(preparation, "time", clock)
    monkeypatch.setattr(preparation, "TIME_SLICE_SECONDS", 5)
    return events


def failures(model, count, **fields):
    return [raw_failure(number, 0, model=model, **fields) for number in range(count)]


def store_together(db, bodies, *, grant=OPEN, queue_bytes=10**6, cancel=()):
    """Each body's reply or status, when all of them arrive while the writer is busy."""

    async def scenario():
        ingest = IngestQueue(db, db, Metrics(), queue_bytes)
        all_queued = threading.Event()

        async def send(body):
            try:
                return await ingest.store(lambda: read_batch(Body(body)), len(body), grant)
            except Problem as problem:
                return problem.status

        busy = ingest.store(lambda: all_queued.wait() and Batch([], 0), 0, grant)
        tasks = [asyncio.create_task(each) for each in (busy, *map(send, bodies))]
        await asyncio.sleep(0)
        for index in cancel:
            tasks[index + 1].cancel()
        all_queued.set()
        results = await asyncio.gather(*tasks, return_exceptions=True)
        ingest.close(60)
        assert ingest.budget.free == queue_bytes
        return results[1:]

    return asyncio.run(scenario())


def test_waiting_requests_share_a_commit_and_each_gets_its_own_reply(db, commits):
    twice = record(status="STATUS_SUCCEEDED")
    bodies = [batch(twice), batch(record(), twice, record(id="")), batch(record(), record())]
    replies = store_together(db, bodies)
    assert commits == [5]
    counts = [(reply.accepted, reply.duplicates, len(reply.rejected)) for reply in replies]
    assert counts == [(1, 0, 0), (1, 1, 1), (2, 0, 0)]


def test_a_request_at_fault_fails_alone(db, commits):
    foreign = batch(record(), record(project="theirs"))
    bodies = [batch(record()), b"\xff", foreign, batch(record(model="poison")), batch(record())]
    first, *faults, last = store_together(db, bodies, grant=Grant("ingest", "ours"))
    assert faults == [400, 403, 500]
    assert (first.accepted, last.accepted, sum(commits)) == (1, 1, 2)


def test_a_full_queue_turns_requests_away(db):
    bodies = [batch(record()) for _ in range(3)]
    first, second, third = store_together(db, bodies, queue_bytes=2 * len(bodies[0]))
    assert (first.accepted, second.accepted, third) == (1, 1, 503)


def test_a_caller_who_leaves_disturbs_nobody(db):
    gone, stayed = store_together(db, [batch(record()), batch(record())], cancel=[0])
    assert isinstance(gone, asyncio.CancelledError)
    assert stayed.accepted == 1


def test_a_slow_batch_delays_the_others_by_only_its_time_slices(db, history):
    bodies = [batch(*failures(model, n)) for model, n in (("slow", 30), ("mid", 8), ("quick", 1))]
    replies = store_together(db, bodies)
    assert [reply.accepted for reply in replies] == [30, 8, 1]
    assert history[: history.index({"quick"})].count("slow") == 5
    assert history[: history.index({"mid"})].count("slow") == 10


def test_a_batch_with_no_room_to_stay_decoded_starts_again_later(db, history, monkeypatch):
    monkeypatch.setattr(ingest_module, "DECODED_BYTES", 0)
    second = batch(record(id=""), *failures("second", 12))
    replies = store_together(db, [batch(*failures("first", 20)), second, batch(record())])
    assert [(it.accepted, len(it.rejected)) for it in replies] == [(20, 0), (12, 1), (1, 0)]
    before = history[: history.index({"first"})]
    assert (before.count("second"), {"detector"} in before) == (5, True)


def test_a_resent_failure_is_not_classified_again(db, history):
    sent = failures("m", 12)
    body = batch(*sent, sent[0])
    replies = store_together(db, [body, body])  # The second arrives before the first is stored.
    sent[1].id = sent[1].id.upper().replace("-", "")
    replies += store_together(db, [batch(*sent, record())])
    assert [(it.accepted, it.duplicates) for it in replies] == [(12, 1), (0, 13), (1, 12)]
    assert history.count("m") == 12


def test_an_id_that_another_project_has_is_neither_a_duplicate_nor_revealed(db):
    [unnamed] = failures("m", 1)
    for project in ("ours", "theirs"):
        [reply] = store_together(db, [batch(unnamed)], grant=Grant("ingest", project))
        assert reply.accepted == 1
    unnamed.project = "theirs"
    assert store_together(db, [batch(unnamed)], grant=Grant("ingest", "ours")) == [403]
