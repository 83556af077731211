"""Each day's facts as arrays, read from the database again when its row in `days` has changed.

A query first reads `days` in its own snapshot, so it sees what SQL would, whichever process wrote.
"""

import threading
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np
from sqlalchemy import (
    URL,
    ColumnElement,
    Connection,
    Engine,
    LargeBinary,
    cast,
    func,
    literal_column,
    select,
)

from convlog.store.columns.dictionary import Array, Dictionary, narrowest
from convlog.store.columns.line_rows import LineRows
from convlog.store.engine.database import check_deadline
from convlog.store.engine.sql import Condition, between, plan_for, total, unindexed
from convlog.store.schema.facts import ShortFact
from convlog.store.schema.identity import CONTENT_ID_BYTES
from convlog.store.schema.tables import SHORT_COLUMNS, conversions, days
from convlog.store.schema.times import DAY

ROWS_PER_FETCH = 5_000
BUSY_DAY = 20_000  # With more facts, the new ones are found sooner by their batch than by the day.
NO_DURATION = -1

Block = dict[str, Array]  # some facts in the order of their times, by column
Dictionaries = dict[str, Dictionary]  # by column

_c = conversions.c
_DIGESTS = ("details_id", "failure_details_id", "graph_id", "source_graph_id")
_EMPTY = cast(literal_column("''"), LargeBinary)
_SELECTED = {
    **SHORT_COLUMNS,
    **{name: func.coalesce(_c[name], _EMPTY) for name in _DIGESTS},
    "duration": func.coalesce(_c.duration, NO_DURATION),
}
COLUMNS = frozenset(_SELECTED)
# Any other is a number, or an id that is encoded.
_TYPES = {"id": "S16", "ts": "int64", "decisive": "bool", "has_content_hash": "bool"}


class _Version(NamedTuple):
    """A day's rows of `days`, over all projects."""

    n: int
    stamp: int
    written: int


class _Day(NamedTuple):
    version: _Version
    last_batch: int
    block: Block


class ColumnIndex:
    def __init__(self) -> None:
        self.dictionaries: Dictionaries = {
            name: Dictionary(f"S{CONTENT_ID_BYTES}", b"")
            if name in _DIGESTS
            else Dictionary(np.int64)
            for name in ShortFact._fields
            if name.endswith("_id")
        }
        self.dictionaries["branch"] = Dictionary(object, "")
        self.lines = LineRows(self.dictionaries)
        self.empty = self._block([])
        self._days: dict[int, _Day] = {}
        self._lock = threading.RLock()

    def by_day(self, connection: Connection, as_of: int | None) -> dict[int, Block]:
        """Every fact in the connection's snapshot, or those up to a batch. Oldest first."""
        versions = total(days.c.n), total(days.c.stamp), func.max(days.c.written)
        query = select(days.c.day, *versions).group_by(days.c.day)
        plan_for(connection, query)
        stored = sorted(map(tuple, connection.execute(query)))
        with self._lock:
            found = {day: self._current(connection, day, _Version(*its)) for day, *its in stored}
            for day in self._days.keys() - found.keys():
                del self._days[day]
        return {
            day: its.block
            if as_of is None or its.last_batch <= as_of
            else self.read(connection, *_on(day), unindexed(_c.batch) <= as_of)
            for day, its in found.items()
        }

    def catch_up(self, connection: Connection) -> int:
        """Unless a query is doing so already. Returns about how many facts it has."""
        if self._lock.acquire(blocking=False):
            try:
                self.by_day(connection, None)
            finally:
                self._lock.release()
        return sum(day.version.n for day in list(self._days.values()))

    def read(self, connection: Connection, *conditions: Condition) -> Block:
        """Straight from the database. An index of its own should serve the conditions."""
        return self._read(connection, *conditions)[0]

    def _current(self, connection: Connection, day: int, version: _Version) -> _Day:
        known = self._days.get(day)
        if known and known.version.stamp == version.stamp and known.version.n < version.n:
            # Facts have only been added.
            ts = unindexed(_c.ts) if known.version.n > BUSY_DAY else _c.ts
            added, batch = self._read(connection, *_on(day, ts), _c.batch > known.last_batch)
            known = _day(version, _merged([known.block, added]), max(batch, known.last_batch))
        # The count also tells if a writer committed after one with a later batch.
        if not known or known.version != version:
            known = _day(version, *self._read(connection, *_on(day)))
        self._days[day] = known
        return known

    def _read(self, connection: Connection, *conditions: Condition) -> tuple[Block, int]:
        """With the last batch among them."""
        query = select(*_SELECTED.values(), _c.batch).where(*conditions)
        plan_for(connection, query)
        blocks, batch = [self.empty], 0
        for rows in _pages(connection, query):
            *columns, batches = zip(*rows, strict=True)
            blocks.append(self._block(columns))
            batch = max(batch, *batches)
        return _merged(blocks), batch

    def _block(self, columns: Sequence[Sequence[Any]]) -> Block:
        def array(name: str, values: Sequence[Any]) -> Array:
            if name in self.dictionaries:
                return self.dictionaries[name].encode(values)
            found = np.array(values, _TYPES.get(name, "int64"))
            return found if name in _TYPES else narrowest(found)

        named = zip(_SELECTED, columns or [()] * len(_SELECTED), strict=True)
        return {name: array(name, values) for name, values in named}


def _pages(connection: Connection, query: Any) -> Iterator[Sequence[Any]]:
    with connection.execute(query.execution_options(yield_per=ROWS_PER_FETCH)) as result:
        for rows in result.partitions():
            check_deadline(connection)
            yield rows


def _on(day: int, ts: ColumnElement[int] = _c.ts) -> list[Condition]:
    return between(ts, day * DAY, (day + 1) * DAY)


def _day(version: _Version, block: Block, last_batch: int) -> _Day:
    """With the count that was really read."""
    return _Day(version._replace(n=len(block["ts"])), last_batch, block)


def _merged(blocks: list[Block]) -> Block:
    order = np.concatenate([block["ts"] for block in blocks]).argsort(kind="stable")
    return {name: np.concatenate([block[name] for block in blocks])[order] for name in COLUMNS}


_by_url = WeakValueDictionary[URL, ColumnIndex]()
# So that one lasts as long as any of its engines.
_in_use = WeakKeyDictionary[Engine, ColumnIndex]()
_lock = threading.Lock()


def index_of(connection: Connection) -> ColumnIndex:
    """One for each database that this process has open."""
    engine = connection.engine
    with _lock:
        if engine not in _in_use:
            _in_use[engine] = _by_url.setdefault(engine.url, ColumnIndex())
        return _in_use[engine]
