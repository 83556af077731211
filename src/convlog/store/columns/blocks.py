"""A table's rows as arrays. A day's rows are read again when its counts have changed.

A query first reads the counts in its own snapshot, so it sees what SQL would, whichever process
wrote. writing/days.py keeps them.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Column, ColumnElement, Connection, select

from convlog.store.columns.dictionary import Array
from convlog.store.engine.database import check_deadline
from convlog.store.engine.sql import Condition, between, plan_for, total, unindexed
from convlog.store.schema.tables import DAY_COUNTS
from convlog.store.schema.times import DAY

ROWS_PER_FETCH = 5_000
DAYS_PER_BLOCK = 16  # Each block costs every step of a query a call, and each change a copy.
BUSY_DAY = 20_000  # With more rows, the new ones are found sooner by their batch than by the day.

Block = dict[str, Array]  # some rows in the order of their times, by column
Columns = dict[str, Sequence[Any]]  # as the database gives them


class _Version(NamedTuple):
    """A day's counts, over all projects."""

    n: int
    stamp: int
    written: int  # a checksum of the times


class _Day(NamedTuple):
    version: _Version
    last_batch: int
    block: Block


class _Period(NamedTuple):
    block: Block
    days: dict[int, _Day]  # whose blocks are slices of it


class DailyBlocks:
    def __init__(
        self,
        batch: Column[int],
        selected: dict[str, ColumnElement[Any]],
        encode: Callable[[Columns], Block],
    ) -> None:
        """`batch` is a column of the table that is greater in the rows that were written later."""
        self._batch, self._selected, self._encode = batch, selected, encode
        self._ts, self._counts = batch.table.c.ts, DAY_COUNTS[batch.table]
        self._has_index = any([batch] == [*index.columns] for index in batch.table.indexes)
        self.empty = encode(dict.fromkeys(selected, ()))
        self._days: dict[int, _Day] = {}
        self._last: tuple[tuple[int, ...], list[_Period]] = (), []  # with their versions' sum
        self._lock = threading.RLock()

    def blocks(self, connection: Connection, as_of: int | None = None) -> list[Block]:
        """Every row in the connection's snapshot, or those up to a batch. Oldest first."""
        found = []
        for period in self._periods_in(connection):
            if as_of is None or all(it.last_batch <= as_of for it in period.days.values()):
                found.append(period.block)
                continue
            for day, its in period.days.items():
                early = *_on(day, self._ts), unindexed(self._batch) <= as_of
                found.append(
                    its.block if its.last_batch <= as_of else self.read(connection, *early)
                )
        return found

    def catch_up(self, connection: Connection) -> int:
        """Unless a query is doing so already. Returns about how many rows it has."""
        if self._lock.acquire(blocking=False):
            try:
                self._periods_in(connection)
            finally:
                self._lock.release()
        return sum(day.version.n for day in list(self._days.values()))

    def read(self, connection: Connection, *conditions: Condition) -> Block:
        """Straight from the database. An index of its own should serve the conditions."""
        return self._read(connection, *conditions)[0]

    def _periods_in(self, connection: Connection) -> list[_Period]:
        c = self._counts.c
        query = select(total(c.n), total(c.stamp), total(c.written % DAY))
        plan_for(connection, query)
        version, periods = self._last
        if tuple(connection.execute(query).one()) == version:  # Mostly, nothing has changed.
            return periods
        stored = connection.execute(query.add_columns(c.day).group_by(c.day)).all()
        with self._lock:
            return self._refresh(connection, {day: _Version(*its) for *its, day in stored})

    def _refresh(self, connection: Connection, stored: dict[int, _Version]) -> list[_Period]:
        for day in self._days.keys() - stored.keys():
            del self._days[day]
        known = {next(iter(each.days)): each for each in self._last[1]}
        self._last, periods = ((), []), []  # so that each old block goes as it is replaced
        # A busy day stands alone, since joining it to others would copy it again.
        keys = {day: (day // DAYS_PER_BLOCK, it.n > BUSY_DAY and day) for day, it in stored.items()}
        for _, some in groupby(sorted(stored), keys.get):
            days = {day: self._current(connection, day, stored[day]) for day in some}
            period = known.pop(next(iter(days)), None)
            if not period or _versions(period.days) != _versions(days):
                period = _joined(days)
            self._days |= period.days
            periods.append(period)
        versions = (day.version for day in self._days.values())
        self._last = tuple(map(sum, zip(*versions, strict=True))), periods
        return periods

    def _current(self, connection: Connection, day: int, version: _Version) -> _Day:
        known = self._days.get(day)
        if known and known.version.stamp == version.stamp and known.version.n < version.n:
            # Rows have only been added.
            ts = unindexed(self._ts) if self._has_index and known.version.n > BUSY_DAY else self._ts
            added, batch = self._read(connection, *_on(day, ts), self._batch > known.last_batch)
            known = _day(version, _merged([known.block, added]), max(batch, known.last_batch))
        # The count also tells if a writer committed after one with a later batch.
        if not known or known.version != version:
            known = _day(version, *self._read(connection, *_on(day, self._ts)))
        self._days[day] = known
        return known

    def _read(self, connection: Connection, *conditions: Condition) -> tuple[Block, int]:
        """With the last batch among them."""
        query = select(*self._selected.values(), self._batch).where(*conditions)
        plan_for(connection, query)
        blocks, batch = [self.empty], 0
        for rows in _pages(connection, query):
            *columns, batches = zip(*rows, strict=True)
            blocks.append(self._encode(dict(zip(self._selected, columns, strict=True))))
            batch = max(batch, *batches)
        return _merged(blocks), batch


def _pages(connection: Connection, query: Any) -> Iterator[Sequence[Any]]:
    with connection.execute(query.execution_options(yield_per=ROWS_PER_FETCH)) as result:
        for rows in result.partitions():
            check_deadline(connection)
            yield rows


def _on(day: int, ts: ColumnElement[int]) -> list[Condition]:
    return between(ts, day * DAY, (day + 1) * DAY)


def _day(version: _Version, block: Block, last_batch: int) -> _Day:
    """With the count that was really read."""
    return _Day(version._replace(n=len(block["ts"])), last_batch, block)


def _versions(days: dict[int, _Day]) -> dict[int, _Version]:
    return {day: its.version for day, its in days.items()}


def _joined(days: dict[int, _Day]) -> _Period:
    blocks = [day.block for day in days.values()]
    if len(blocks) == 1:
        return _Period(blocks[0], days)
    whole, slices, start = _concatenated(blocks), {}, 0
    for day, its in days.items():
        rows = slice(start, start := start + its.version.n)
        slices[day] = its._replace(block={name: column[rows] for name, column in whole.items()})
    return _Period(whole, slices)


def _merged(blocks: list[Block]) -> Block:
    order = np.concatenate([block["ts"] for block in blocks]).argsort(kind="stable")
    return _concatenated(blocks, order)


def _concatenated(blocks: list[Block], rows: Array | slice = slice(None)) -> Block:
    whole = {name: np.concatenate([block[name] for block in blocks])[rows] for name in blocks[0]}
    for column in whole.values():
        column.flags.writeable = False  # Every query shares it.
    return whole
