"""Reads what most answers need, so that the first after a start is as quick as the rest."""

from convlog.store.engine.database import Database
from convlog.store.reading.contents import describe_mixes
from convlog.store.reading.matching import matching
from convlog.store.reading.mixes import read_mixes
from convlog.store.reading.numbering import numbering
from convlog.store.reading.selection import Selection

MAX_MIXES = 20_000  # about as many as their cache holds


def warm_up(db: Database) -> None:
    with db.read(limited=False) as connection:
        selection = Selection(connection)
        numbering(selection)
        ids = matching(selection).distinct("mix_id")[-MAX_MIXES:]
        describe_mixes(selection, ids)
        read_mixes(selection, ids)
