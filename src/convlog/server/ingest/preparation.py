"""Decodes and checks one request's records, in steps between which other requests can run."""

import time
from collections.abc import Callable, Generator
from typing import Any

from convlog.server.auth.access import Grant
from convlog.server.ingest.decode import ATTACHMENTS, Batch
from convlog.store.engine.bulk import Key
from convlog.store.engine.database import Database
from convlog.store.schema import times
from convlog.store.writing.attachments import prepare_attachment
from convlog.store.writing.prepare import Rejected, prepare
from convlog.store.writing.resent import failure_key, stored_keys
from convlog.wire.messages import IngestResponse
from convlog.wire.text import clean

TIME_SLICE_SECONDS = 0.02  # of CPU time
MAX_ECHOED_ID_CHARACTERS = 200

_last_received_us = 0


class Preparation:
    """`is_claimed` says whether another request is working on any of some failures."""

    def __init__(
        self, batch: Batch, grant: Grant, db: Database, is_claimed: Callable[[set[Key]], bool]
    ) -> None:
        self.reply = IngestResponse()
        self.kind = batch.kind
        self.prepared: list[Any] = []  # as the kind's writer takes them
        self.claimed: set[Key] = set()
        self.dropped = batch.dropped
        self._steps = self._prepare(batch, grant, db, is_claimed)

    def advance(self) -> bool:
        """Work for one time slice. Returns whether every record has been dealt with."""
        deadline, next_look = time.thread_time() + TIME_SLICE_SECONDS, 0.0
        for can_go_on in self._steps:
            if not can_go_on:
                return False
            # Reading CPU time is a system call, and it cannot pass faster than the clock does.
            if time.monotonic() >= next_look:
                if (left := deadline - time.thread_time()) <= 0:
                    return False
                next_look = time.monotonic() + left
        return True

    def discard(self) -> None:
        """Frees the records now: the generator and this object refer to each other."""
        self._steps.close()
        self.prepared.clear()

    def _prepare(
        self, batch: Batch, grant: Grant, db: Database, is_claimed: Callable[[set[Key]], bool]
    ) -> Generator[bool, None, None]:
        """Yields True after each step, and False while it has to wait."""
        is_attachments = batch.kind is ATTACHMENTS
        prepare_one = prepare_attachment if is_attachments else prepare
        records = []
        for record in batch.records:
            key = None
            if not (is_attachments or isinstance(record, Rejected)):
                key = failure_key(record, grant.narrow)
            records.append((record, key))
            yield True
        keys = {key for _, key in records if key}
        # A sender that timed out resends its batch while the first copy is still being prepared.
        while keys and is_claimed(keys):
            yield False
        self.claimed, known = keys, stored_keys(db, keys)
        for index, (record, key) in enumerate(records):
            if isinstance(record, Rejected):
                self._reject(index, record)
            elif key in known:
                self.reply.duplicates += 1
            else:
                try:
                    # Another project's record fails its whole request. Senders delete a rejected
                    # record but keep a forbidden one, and this one only needs the right token.
                    self.prepared.append(prepare_one(record, _received_us(), grant.narrow))
                except Rejected as rejection:
                    self._reject(index, rejection)
                else:
                    known.update([key] if key else [])
            yield True

    def _reject(self, index: int, rejection: Rejected) -> None:
        record_id = clean(rejection.record_id[:MAX_ECHOED_ID_CHARACTERS])
        self.reply.rejected.add(index=index, id=record_id, reason=clean(str(rejection)))


def _received_us() -> int:
    """Never the same twice, so that records with no time of their own keep their order."""
    global _last_received_us
    _last_received_us = max(_last_received_us + 1, times.now())
    return _last_received_us
