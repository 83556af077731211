"""What one process holds while it serves, shared by HTTP and gRPC."""

import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from convlog.server.auth.authenticator import Authenticator, require_token_if_public
from convlog.server.ingest.queue import IngestQueue
from convlog.server.jobs.alerts.delivery import delivering
from convlog.server.jobs.retention import pruning
from convlog.server.limits import MIB
from convlog.server.lookups import in_thread
from convlog.server.monitoring.metrics import Metrics
from convlog.server.settings import Settings
from convlog.store.engine.database import Database
from convlog.store.maintenance.migrate import upgrade
from convlog.store.maintenance.warming import warm_up

CLOSE_SECONDS = 5

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Backend:
    db: Database
    auth: Authenticator
    ingest: IngestQueue
    metrics: Metrics
    lookups: Database  # connections of their own, so that slow queries cannot hold these up

    async def ping(self) -> None:
        await in_thread(self.lookups.ping)

    def observe_request(self, route: str, status: int, started: float, **fields: str) -> None:
        """Time and log a request. Those that went well are logged only when debugging."""
        seconds = time.perf_counter() - started
        self.metrics.requests.labels(route, status).observe(seconds)
        level = logging.DEBUG if status < 400 else logging.INFO
        if log.isEnabledFor(level):
            timing = {"route": route, "status": status, "seconds": round(seconds, 4)}
            log.log(level, "request", extra={**timing, **fields})


@contextmanager
def open_database(settings: Settings) -> Iterator[Database]:
    """The database, migrated and safe to serve."""
    with Database(settings.database_url, query_seconds=settings.query_seconds) as db:
        upgrade(db)
        require_token_if_public(db, settings.host)
        yield db


@contextmanager
def open_backend(settings: Settings) -> Iterator[Backend]:
    """Call this on the event loop that will use it."""
    with ExitStack() as stack:
        db = stack.enter_context(open_database(settings))
        warm_up(db)
        if settings.retention_days:
            stack.enter_context(pruning(db, settings.retention_days))
        stack.enter_context(delivering(db, settings.alert_wait_seconds))
        metrics = Metrics()
        lookups = stack.enter_context(Database(settings.database_url))
        ingest = IngestQueue(db, lookups, metrics, settings.queue_mib * MIB)
        stack.callback(ingest.close, CLOSE_SECONDS)
        yield Backend(db, Authenticator(lookups, settings), ingest, metrics, lookups)
