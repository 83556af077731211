"""Some rows of the column index, to narrow further, count or read."""

from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from math import prod
from typing import Any

import numpy as np

from convlog.store.columns.blocks import Block
from convlog.store.columns.dictionary import Array, whole_bytes
from convlog.store.columns.index import ColumnIndex
from convlog.store.schema.facts import ShortFact
from convlog.store.schema.times import DAY

# Up to here it is quicker to keep a counter for each combination than to sort the rows.
MAX_COUNTERS = 2**18

Part = tuple[Block, Array | None]  # the rows of it that are meant; None for all


class Frame:
    """Its rows are in the order of their times. An id column holds codes, of which 0 is none."""

    def __init__(self, index: ColumnIndex, parts: Iterable[Part]) -> None:
        self.index, self._parts = index, list(parts) or [(index.empty, None)]
        sizes = (len(block["ts"] if rows is None else rows) for block, rows in self._parts)
        self._starts = [0, *accumulate(sizes)]

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, column: str) -> Array:
        """It may be read-only. `day` is a column too: the number of the UTC day."""
        if column == "day":
            return np.concatenate([(ts // DAY).astype(np.int32) for ts in self._pieces("ts")])
        pieces = list(self._pieces(column))
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)

    def at(self, positions: Array) -> "Frame":
        """These rows of it, which must be in order."""
        cuts = pairwise(np.searchsorted(positions, self._starts).tolist())
        parts = []
        for (block, rows), start, (first, end) in zip(
            self._parts, self._starts, cuts, strict=False
        ):
            if first < end:
                parts.append(_narrowed(block, rows, positions[first:end] - start))
        return Frame(self.index, parts)

    def gathered(self) -> "Frame":
        """The same in one piece, for a frame of scattered rows that is read many times."""
        return Frame(self.index, [(_Gathered(self), None)])

    def taken(self, positions: Array) -> "Frame":
        """These rows of it in this order, which need not be that of their times."""
        return Frame(self.index, [(_Gathered(self, positions), None)])

    def where(self, mask: Array) -> "Frame":
        return self if mask.all() else self.at(np.flatnonzero(mask))

    def having(self, **values: Iterable[Any]) -> "Frame":
        """The rows that have one of the values in each of these columns."""
        for column, its in values.items():
            self = self.choose(column, self._wanted(column, its))
        return self

    def choose(self, column: str, wanted: Array) -> "Frame":
        """Takes a mask by code, with one entry more for the ids that have none."""
        parts, only = [], int(wanted.argmax()) if np.count_nonzero(wanted[:-1]) == 1 else None
        for (block, rows), codes in zip(self._parts, self._pieces(column), strict=True):
            # For one code, comparing is quicker than looking up.
            [own] = (wanted.take(codes, mode="clip") if only is None else codes == only).nonzero()
            if len(own) == len(codes):
                parts.append((block, rows))
            elif len(own):
                parts.append(_narrowed(block, rows, own))
        return Frame(self.index, parts)

    def newest_first(self, rows: int) -> Iterator["Frame"]:
        """In pieces of whole blocks, each of at least so many rows but for the last."""
        end = len(self._parts)
        while end:
            start = max(0, bisect(self._starts, self._starts[end] - rows, hi=end) - 1)
            yield Frame(self.index, self._parts[start:end])
            end = start

    def __add__(self, later: "Frame") -> "Frame":
        return Frame(self.index, self._parts + later._parts)

    def is_in(self, column: str, values: Iterable[Any]) -> Array:
        return self.look_up(column, self._wanted(column, values))

    def look_up(self, column: str, table: Array) -> Array:
        """For each row, the table's entry for its code. The last stands for any past its end."""
        return np.concatenate([table.take(codes, mode="clip") for codes in self._pieces(column)])

    def decode(self, column: str, codes: Array) -> list[Any]:
        """As the database has them."""
        if column in self.index.dictionaries:
            return self.index.dictionaries[column].decode(codes)
        return list((whole_bytes(codes) if column == "id" else codes).tolist())

    def values(self, column: str) -> list[Any]:
        return self.decode(column, self[column])

    def facts(self) -> list[ShortFact]:
        return list(map(ShortFact._make, zip(*map(self.values, ShortFact._fields), strict=True)))

    def facts_at(self, positions: Array) -> list[ShortFact]:
        """In any order."""
        distinct, places = np.unique(positions, return_inverse=True)
        return list(map(self.at(distinct).facts().__getitem__, places.tolist()))

    def factorize(self, column: str) -> tuple[list[Any], Array]:
        """The values that occur, and which of them each row has."""
        codes, which = np.unique(self[column], return_inverse=True)
        return self.decode(column, codes), which

    def counts(self, *columns: str) -> Iterator[tuple[Any, ...]]:
        """Each combination of values that occurs, followed by its number of rows."""
        codes, n = count_rows([self[column] for column in columns])
        return zip(*map(self.decode, columns, codes), n.tolist(), strict=True)

    def distinct(self, column: str) -> list[Any]:
        return self.decode(column, self.distinct_codes(column))

    def distinct_codes(self, column: str) -> Array:
        occurs = np.zeros(len(self.index.dictionaries[column]), bool)
        for codes in self._pieces(column):
            occurs[codes.astype(np.intp)] = True
        return np.flatnonzero(occurs)

    def distinct_by(self, column: str, by: str) -> Iterator[tuple[Any, list[Any]]]:
        """For each value of `by`, the other column's distinct values in the rows that have it."""
        (groups, others), _ = count_rows([self[by], self[column]])
        [codes], n = count_rows([groups])
        values, cuts = self.decode(column, others), pairwise([0, *n.cumsum().tolist()])
        return zip(self.decode(by, codes), (values[a:b] for a, b in cuts), strict=True)

    def newest(self, by: str) -> "Frame":
        """For each value of a column, the rows of its last moment."""
        last = np.zeros(len(self.index.dictionaries[by]), np.int64)
        pieces = list(zip(self._pieces(by), self._pieces("ts"), strict=True))
        for groups, ts in pieces:  # Whole columns would take 25 bytes a row.
            np.maximum.at(last, groups, ts)
        return self.where(np.concatenate([ts == last.take(groups) for groups, ts in pieces]))

    def split(self, column: str, by: str) -> Iterator[tuple[Any, Array]]:
        """For each value of `by`, the other column in the rows that have it."""
        groups = self[by]
        [codes], n = count_rows([groups])
        pieces = np.split(self[column][groups.argsort(kind="stable")], n.cumsum())
        return zip(self.decode(by, codes), pieces, strict=False)

    def _pieces(self, column: str) -> Iterator[Array]:
        return (b[column] if rows is None else b[column].take(rows) for b, rows in self._parts)

    def _wanted(self, column: str, values: Iterable[Any]) -> Array:
        """A mask by code. A column with no dictionary must hold small numbers, as `status` does."""
        if dictionary := self.index.dictionaries.get(column):
            return dictionary.table(dict.fromkeys(values, 1)).view(bool)
        numbers = list(values)
        return np.isin(np.arange(max(numbers, default=0) + 2), numbers)


class _Gathered(Block):
    """Each column is copied when it is first read."""

    def __init__(self, frame: Frame, rows: Array | slice = slice(None)) -> None:
        self._frame, self._rows = frame, rows

    def __missing__(self, column: str) -> Array:
        return self.setdefault(column, self._frame[column][self._rows])


def _narrowed(block: Block, rows: Array | None, own: Array) -> Part:
    """Takes some places in `rows`. A frame may hold a million, so they get the smallest type."""
    return block, own.astype(np.min_scalar_type(own.max())) if rows is None else rows.take(own)


def count_rows(columns: Sequence[Array]) -> tuple[tuple[Array, ...], Array]:
    """The distinct rows of these columns of small numbers, in order, and how often each occurs."""
    keys, sizes = _keys(columns)
    if prod(sizes) <= MAX_COUNTERS:
        counters = np.bincount(keys)
        found = np.flatnonzero(counters)
        return np.unravel_index(found, sizes), counters[found]
    found, n = np.unique(keys, return_counts=True)
    return np.unravel_index(found, sizes), n


def distinct_rows(columns: Sequence[Array]) -> tuple[Array, Array]:
    """A row that has each distinct combination of these columns, and which of them each row has."""
    distinct, which = np.unique(_keys(columns)[0], return_inverse=True)
    examples = np.zeros(len(distinct), np.intp)
    examples[which] = np.arange(len(which))
    return examples, which


def _keys(columns: Sequence[Array]) -> tuple[Array, list[int]]:
    """One number for each row, and the sizes by which `unravel_index` takes it apart."""
    sizes = [int(column.max(initial=0)) + 1 for column in columns]
    keys: Array = columns[0].astype(np.int32 if prod(sizes) < 2**31 else np.int64)
    for column, size in zip(columns[1:], sizes[1:], strict=True):
        keys *= size
        keys += column
    return keys, sizes
