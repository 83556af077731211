"""Prunes old records in the background."""

import logging
import threading
from contextlib import AbstractContextManager
from functools import partial

from convlog.server.jobs.background import in_background
from convlog.store.engine.database import Database
from convlog.store.maintenance.retention import prune
from convlog.store.schema import times

PERIOD_SECONDS = 3600

log = logging.getLogger(__name__)


def pruning(db: Database, days: float) -> AbstractContextManager[None]:
    return in_background("convlog-retention", partial(_prune_until, db, days))


def _prune_until(db: Database, days: float, stop: threading.Event) -> None:
    while not stop.is_set():
        before = int(max(0, times.now() - days * times.DAY))
        try:
            prune(db, before, stop)
        except Exception:
            log.exception("pruning failed, and will be tried again")
        else:
            log.info("pruned", extra={"before": times.to_datetime(before).isoformat()})
        stop.wait(PERIOD_SECONDS)
