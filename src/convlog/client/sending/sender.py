"""Delivering what is in the spool, in the background or on demand."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby

from convlog.client.address import for_transport
from convlog.client.guard import guard, warn_once
from convlog.client.sending.backlog import FAILURES_BEFORE_PROBE, Backlog
from convlog.client.sending.errors import Refused, Retries, Unavailable
from convlog.client.sending.ingest import (
    Transport,
    batches,
    connect,
    require_attachments,
    send_batch,
)
from convlog.client.sending.kinds import ATTACHMENTS, CONVERSIONS
from convlog.client.settings import Settings
from convlog.client.spool.folder import Spool
from convlog.client.spool.names import is_attachment, key, project_key, record_id
from convlog.errors import ServiceError

REQUEST_SECONDS = 30.0
POLL_SECONDS = 0.05  # while another sender holds the lock
OTHERS_ATTEMPTS = FAILURES_BEFORE_PROBE  # for an address that may have been mistyped long ago
REFUSED_SECONDS = 600.0  # for which the background thread leaves a refused record out


@dataclass(eq=False, repr=False)
class Delivery:
    """What this process has sent to one address."""

    url: str
    accepted: int = 0
    duplicates: int = 0
    rejected: int = 0
    error: str = ""  # of the last attempt
    not_before: float = 0.0  # the service's Retry-After, on the monotonic clock
    refused: dict[str, float] = field(default_factory=dict)  # when each name was last refused
    transport: Transport | None = None

    @property
    def problem(self) -> str:
        """Why records are left, given that some are."""
        return self.error or f"{self.url} did not take them in time"


class Sender:
    def __init__(self, settings: Settings, spool: Spool) -> None:
        self._settings = settings
        self._spool = spool
        self._own = Delivery(settings.ingest_url)
        self.deliveries = {self._own.url: self._own}
        self._mutex = threading.RLock()
        self._running = False
        self._wake_requested = False
        self._others_tried = False
        # On the caller's thread, so that the caller does not fork during the transport's imports,
        # which the child could not then repeat, or while it starts a process.
        with suppress(ServiceError):
            self._transport(self._own)

    def wake(self) -> None:
        """Deliver in the background, for as long as it takes. The thread ends when it is done."""
        with self._mutex:
            self._wake_requested = True
            if not self._running:
                self._running = _start(self._run) is not None

    def flush(self, timeout: float, attempts: float = math.inf) -> None:
        """Deliver now. Stops after `attempts` failures in a row that came with no retry delay."""
        deadline = time.monotonic() + timeout

        @guard("sending records")
        def work() -> None:
            self._deliver(self._own, deadline, attempts)
            self._deliver_to_others(deadline, attempts if attempts < math.inf else OTHERS_ATTEMPTS)

        # On a thread, since no timeout bounds a name lookup or a server that answers by the byte.
        if thread := _start(work):
            thread.join(min(timeout, threading.TIMEOUT_MAX))
        else:
            work()

    def _run(self) -> None:
        while True:
            with self._mutex:
                self._running, self._wake_requested = self._wake_requested, False
                if not self._running:
                    return
            with guard("sending records"):
                if not self._others_tried:
                    self._others_tried = True
                    self._deliver(self._own, math.inf, attempts=1)
                    self._deliver_to_others(math.inf, OTHERS_ATTEMPTS)
                recent = time.monotonic() - REFUSED_SECONDS
                skipped = [name for name, at in self._own.refused.copy().items() if at > recent]
                self._deliver(self._own, math.inf, math.inf, skipped)

    def _deliver_to_others(self, deadline: float, attempts: float) -> None:
        """Each other address that earlier runs left records for."""
        with suppress(OSError):
            for url in self._spool.waiting_by_url():
                if url != self._own.url:
                    delivery = self.deliveries.setdefault(url, Delivery(url))
                    self._deliver(delivery, deadline, attempts)

    def _deliver(
        self, delivery: Delivery, deadline: float, attempts: float, skipped: Iterable[str] = ()
    ) -> None:
        """Return once the records that wait now have gone, are refused, or will not go in time."""
        retries = Retries(attempts)
        backlog = Backlog(partial(self._send, delivery), retries)
        queued = set(skipped)
        wanted = set(self._names(delivery)) - queued
        resume = 0.0
        while wanted and (resume := max(resume, delivery.not_before, time.monotonic())) < deadline:
            time.sleep(max(resume - time.monotonic(), 0))
            resume = time.monotonic() + POLL_SECONDS
            try:
                with self._spool.sending_lock(delivery.url) as locked:
                    if locked and delivery.not_before <= time.monotonic():
                        if names := [name for name in self._names(delivery) if name not in queued]:
                            queued.update(names)
                            backlog.add(self._batches(names))
                        if backlog.send_all(deadline) and not delivery.refused:
                            delivery.error = ""
                        break
            except Unavailable as error:
                delivery.error = str(error)
                delivery.not_before = time.monotonic() + (error.retry_after or 0)
                if (delay := retries.delay_after(error)) is None:
                    break
                resume = time.monotonic() + delay
            except (ServiceError, OSError) as error:
                delivery.error = str(error)
                break
            wanted.intersection_update(self._names(delivery))
        for name, refusal in backlog.refused:
            delivery.refused[name] = time.monotonic()
            delivery.error = str(refusal)

    def _batches(self, names: list[str]) -> Iterator[list[str]]:
        # A batch holds one project, so that one which the token may not write holds up no other.
        for _, alike in groupby(names, lambda name: (is_attachment(name), project_key(name))):
            yield from batches(alike, self._spool.size_of)

    def _send(self, delivery: Delivery, names: list[str], timeout: float) -> None:
        """Send those of the records that still wait. No names make an empty batch."""
        batch = {name: each.record for name in names if (each := self._spool.read(name))}
        if names and not batch:
            return
        records = [(record_id(name), data) for name, data in batch.items()]
        kind = ATTACHMENTS if any(map(is_attachment, names)) else CONVERSIONS
        # Any web server might seem to acknowledge an empty batch, so none carries the drops.
        with self._spool.drops.reporting(key(delivery.url)) if names else nullcontext(0) as dropped:
            transport, timeout = self._transport(delivery), min(timeout, REQUEST_SECONDS)
            try:
                result = send_batch(transport, kind, records, timeout, dropped)
            except Refused:
                if kind is ATTACHMENTS:
                    require_attachments(transport, timeout)
                raise
        delivery.accepted += result.accepted
        delivery.duplicates += result.duplicates
        delivery.rejected += len(result.rejected)
        reasons = {each.index: each.reason for each in result.rejected}
        for index, name in enumerate(batch):
            if index in reasons:
                advice = "`convlog flush --list-aside` lists it"
                warn_once("rejected", f"the service rejected a record: {reasons[index]}; {advice}")
                self._spool.set_aside(name, reasons[index])
            else:
                self._spool.remove(name)

    def _transport(self, delivery: Delivery) -> Transport:
        if delivery.transport is None:
            # The token is for one service, by either transport. Other addresses get none.
            given_for = (self._settings.url, for_transport(self._settings.url, "grpc"))
            token = self._settings.token if delivery.url in given_for else ""
            delivery.transport = connect(delivery.url, token, self._settings.ca_file)
        return delivery.transport

    def _names(self, delivery: Delivery) -> list[str]:
        return self._spool.waiting().get(key(delivery.url), [])


def _start(work: Callable[[], None]) -> threading.Thread | None:
    thread = threading.Thread(target=work, name="convlog-sender", daemon=True)
    try:
        thread.start()
    except RuntimeError:  # Python 3.12 starts no thread once it is shutting down
        return None
    return thread
