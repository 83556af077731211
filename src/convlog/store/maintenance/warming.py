"""Reads ahead, so that the first answer after a start or a bulk upload is as quick as the rest."""

import logging

from convlog.store.columns.index import index_of
from convlog.store.engine.database import Database
from convlog.store.history.numbering import numbering
from convlog.store.reading.contents import describe_mixes
from convlog.store.reading.matching import matching
from convlog.store.reading.mixes import read_mixes
from convlog.store.reading.selection import Selection

MAX_MIXES = 20_000  # about as many as their caches hold
MIN_BACKLOG = 5_000
BACKLOG_SHARE = 0.05  # A fixed number would copy a busy day's arrays ever more often.
CATCH_UP_SECONDS = 2

log = logging.getLogger(__name__)


def warm_up(db: Database) -> None:
    with db.read(limited=False) as connection:
        selection = Selection(connection)
        numbering(selection)
        index_of(connection).attachments.catch_up(connection)
        ids = matching(selection).distinct("mix_id")[-MAX_MIXES:]
        describe_mixes(selection, ids)
        read_mixes(selection, ids)


class Backlog:
    """The records that a writer has stored and the column index may lack."""

    def __init__(self, db: Database) -> None:
        self._db, self._count, self._limit = db, 0, MIN_BACKLOG

    def add(self, count: int) -> None:
        """Once there are many, this reads them. What it cannot, the next query does."""
        self._count += count
        if self._count >= self._limit:
            self._count = 0
            try:
                with self._db.read(seconds=CATCH_UP_SECONDS) as connection:
                    index = index_of(connection)
                    indexed = index.facts.catch_up(connection)
                    index.attachments.catch_up(connection)
                self._limit = max(MIN_BACKLOG, int(indexed * BACKLOG_SHARE))
            except Exception:  # The writer's thread must go on, whatever happens here.
                log.info("the column index has not caught up", exc_info=True)
