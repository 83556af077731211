"""A frame's facts a page at a time, in the order of their time, id and project."""

from collections.abc import Iterator

import numpy as np

from convlog.store.columns.frame import Frame
from convlog.store.engine.sql import batched
from convlog.store.schema.facts import AnyFact, ShortFact

Position = tuple[int, bytes, int]


def position_of(fact: AnyFact) -> Position:
    return fact.ts, fact.id, fact.project_id


def pages(
    frame: Frame, start: Position | None, size: int, *, oldest_first: bool = False
) -> Iterator[list[ShortFact]]:
    """Those past `start`. Each page is read when it is asked for."""
    pieces = list(frame.newest_first(size))[:: -1 if oldest_first else 1]
    return batched((f for it in pieces for f in _facts(it, start, size, oldest_first)), size)


def _facts(
    frame: Frame, start: Position | None, size: int, oldest_first: bool
) -> Iterator[ShortFact]:
    ts = frame["ts"]
    low, high = 0, len(ts)
    if start and oldest_first:
        low = int(ts.searchsorted(start[0]))
    elif start:
        high = int(ts.searchsorted(start[0], "right"))
    while low < high:
        # The frame has the facts of one moment in no order, so a moment is always read whole.
        if oldest_first:
            edge = int(ts.searchsorted(ts[min(low + size, high - 1)], "right"))
            rows, low = np.arange(low, edge), edge
        else:
            edge = int(ts.searchsorted(ts[max(high - size - 1, low)]))
            rows, high = np.arange(edge, high), edge
        yield from _past(frame.at(rows).facts(), start, oldest_first)


def _past(facts: list[ShortFact], start: Position | None, oldest_first: bool) -> list[ShortFact]:
    """Those that come after `start`, in order."""
    if start and oldest_first:
        facts = [fact for fact in facts if position_of(fact) > start]
    elif start:
        facts = [fact for fact in facts if position_of(fact) < start]
    return sorted(facts, key=position_of, reverse=not oldest_first)
