"""The one way in for records: both transports queue their requests for a single writer thread.

The thread works in rounds. Each request gets a time slice, oldest first, and those that are then
prepared are committed together. So small requests share a transaction, and a slow one delays the
others by only its slice. Preparing on a second thread would not do that: under the GIL, the writer
would wait for it after every call to the database's driver.
"""

import asyncio
import logging
import queue
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

from convlog.errors import ServiceError
from convlog.server.auth.access import Grant
from convlog.server.ingest.decode import ATTACHMENTS, CONVERSIONS, Batch, Kind
from convlog.server.ingest.preparation import Preparation
from convlog.server.limits import MIB, ByteBudget
from convlog.server.monitoring.metrics import Metrics
from convlog.server.problems import Problem, problem_of
from convlog.store.engine.bulk import Key
from convlog.store.engine.database import Database
from convlog.store.events.raising import ingest_attachments, ingest_conversions
from convlog.store.maintenance.warming import Backlog
from convlog.wire.limits import MAX_BATCH_RECORDS
from convlog.wire.messages import IngestResponse

GROUP_BYTES = 4 * MIB  # A group takes no further request once it is this large.
# Beside the oldest request, others may stay decoded between their slices up to this size in all.
DECODED_BYTES = 16 * MIB

log = logging.getLogger(__name__)


@dataclass(eq=False)
class _Request:
    read: Callable[[], Batch]
    size: int
    grant: Grant
    done: asyncio.Future[None]
    decoded_size: int = 0  # known after its first slice
    work: Preparation | None = None
    problem: Problem | None = None

    def discard_work(self) -> None:
        if self.work:
            self.work.discard()
        self.work = None


class IngestQueue:
    def __init__(self, db: Database, lookups: Database, metrics: Metrics, queue_bytes: int) -> None:
        self.budget = ByteBudget(queue_bytes)
        self._db = db
        self._lookups = lookups
        self._backlog = Backlog(lookups)
        self._metrics = metrics
        self._loop = asyncio.get_running_loop()
        self._arrivals: queue.SimpleQueue[_Request | None] = queue.SimpleQueue()
        self._pending: list[_Request] = []  # oldest first
        self._closing = False
        self._thread = threading.Thread(target=self._run, name="convlog-writer", daemon=True)
        self._thread.start()

    async def store(self, read: Callable[[], Batch], size: int, grant: Grant) -> IngestResponse:
        """Return once the batch is committed. Until then `read` holds `size` bytes."""
        self.budget.reserve(size)
        request = _Request(read, size, grant, self._loop.create_future())
        self._arrivals.put(request)
        await request.done
        if problem := request.problem:
            # A copy: one that the request points at would keep the body alive in a cycle.
            raise Problem(problem.status, problem.detail, retry_seconds=problem.retry_seconds)
        assert request.work
        return request.work.reply

    def close(self, timeout: float) -> None:
        """Finish what is queued. Nothing left unfinished has been acknowledged."""
        self._arrivals.put(None)
        self._thread.join(timeout)

    def _run(self) -> None:
        while self._pending or not self._closing:
            stored = self._finish(self._round())
            self._backlog.add(stored)  # Not sooner: it may take long, and their bodies would stay.

    def _round(self) -> list[_Request]:
        """The requests that are now prepared, or have failed."""
        group: list[_Request] = []
        room, size, records = DECODED_BYTES, 0, 0
        for position, request in enumerate(self._requests()):
            may_continue = position == 0 or request.decoded_size <= room
            if may_continue and self._advance(request):
                group.append(request)
                size += request.decoded_size
                records += 1 + (len(request.work.prepared) if request.work else 0)
                if size >= GROUP_BYTES or records >= MAX_BATCH_RECORDS:
                    break
            elif position and request.decoded_size > room:
                request.discard_work()  # It starts again, from its body, when there is room.
            elif position:
                room -= request.decoded_size
        return group

    def _requests(self) -> Iterator[_Request]:
        """Those pending, then any that arrive. It waits only if there are none at all."""
        yield from list(self._pending)
        while not self._closing and not (self._pending and self._arrivals.empty()):
            if request := self._arrivals.get():
                self._pending.append(request)
                yield request
            else:
                self._closing = True

    def _advance(self, request: _Request) -> bool:
        try:
            if request.work is None:
                batch = request.read()
                request.decoded_size = batch.size
                request.work = Preparation(batch, request.grant, self._lookups, self._is_claimed)
            return request.work.advance()
        except Exception as error:
            _fail([request], error)
            return True

    def _is_claimed(self, keys: set[Key]) -> bool:
        return any(each.work and not keys.isdisjoint(each.work.claimed) for each in self._pending)

    def _finish(self, group: list[_Request]) -> int:
        """Returns how many records were new."""
        self._commit(group, CONVERSIONS)
        self._commit(group, ATTACHMENTS)
        for request in group:
            self._pending.remove(request)
            self._count(request)
        if group and not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._answer, group)
        return sum(each.work.reply.accepted for each in group if each.work)

    def _commit(self, group: list[_Request], kind: Kind) -> None:
        writing = {
            each: work
            for each in group
            if (work := each.work) and work.prepared and work.kind is kind
        }
        writer = ingest_attachments if kind is ATTACHMENTS else ingest_conversions
        if not writing:
            return
        try:
            with self._metrics.commits.time():
                records = [record for work in writing.values() for record in work.prepared]
                is_new = iter(writer(self._db, records))
        except Exception as error:
            if isinstance(error, ServiceError) or len(writing) == 1:
                _fail(list(writing), error)
            else:  # One request is at fault. Find it, and store the others.
                for request in writing:
                    self._commit([request], kind)
            return
        for work in writing.values():
            work.reply.accepted = sum(islice(is_new, len(work.prepared)))
            work.reply.duplicates += len(work.prepared) - work.reply.accepted
            work.prepared.clear()

    def _count(self, request: _Request) -> None:
        if work := request.work:
            self._metrics.accepted.inc(work.reply.accepted)
            self._metrics.duplicate.inc(work.reply.duplicates)
            self._metrics.dropped.inc(work.dropped)
            if rejected := work.reply.rejected:
                self._metrics.rejected.inc(len(rejected))
                fields = {"count": len(rejected), "first_reason": rejected[0].reason}
                log.info("records rejected", extra={**fields, "token_id": request.grant.token_id})

    def _answer(self, group: list[_Request]) -> None:
        for request in group:
            self.budget.release(request.size)
            if not request.done.cancelled():
                request.done.set_result(None)


def _fail(group: list[_Request], error: Exception) -> None:
    problem = problem_of(error).with_traceback(None)
    problem.__cause__ = problem.__context__ = None
    for request in group:
        request.problem = problem
        request.discard_work()
