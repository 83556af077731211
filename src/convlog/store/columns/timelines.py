"""Finds the records of many lines around given times, all at once."""

from copy import copy
from itertools import pairwise

import numpy as np

from convlog.store.columns.dictionary import Array
from convlog.store.columns.frame import Frame
from convlog.store.schema.facts import ShortFact

NEVER = 2**62

Times = Array | int  # one for each line that is asked about, or one for all

_ROW_BITS = 32
_ROW_MASK = 2**_ROW_BITS - 1


class Timelines:
    """A frame's rows, sorted by line and then time. Each method takes an array of lines."""

    def __init__(self, frame: Frame, lines: Array) -> None:
        """Takes the number of each row's line."""
        self._frame, self._ts = frame, frame["ts"]
        # A key holds a line's number and a row's, so one sort does it.
        self._keys = _first_keys(lines)
        self._keys |= np.arange(len(lines), dtype=np.int32)
        self._keys.sort()

    def only(self, wanted: Array) -> "Timelines":
        """Takes a mask of the frame's rows."""
        some = copy(self)
        some._keys = self._keys[wanted[self._keys.astype(np.int32)]]  # The cast keeps the row.
        return some

    def last(self, lines: Array, before: Times = NEVER) -> Array:
        """The time of each line's last record before then, or 0."""
        return self._times(lines, self._places(lines, before) - 1)

    def first(self, lines: Array, after: Times = 0) -> Array:
        return self._times(lines, self._places(lines, after + 1))

    def between(self, lines: Array, start: Times, end: Times) -> tuple[Array, Array]:
        """Pairs of a place in `lines` and a row: each line's rows from `start` up to `end`."""
        which, places = ranges(self._places(lines, start), self._places(lines, end))
        return which, self._keys[places] & _ROW_MASK

    def at(self, lines: Array, times: Array) -> list[list[ShortFact]]:
        """Each line's records of one moment. The files of one run share theirs."""
        which, rows = self.between(lines, times, times + 1)
        facts = self._frame.facts_at(rows)
        cuts = pairwise(which.searchsorted(np.arange(len(lines) + 1)).tolist())
        return [facts[start:end] for start, end in cuts]

    def _places(self, lines: Array, times: Times) -> Array:
        """Where each line's keys from a time on start."""
        # Searching in order stays in the processor's cache, which more than pays for the sort.
        moments, which = np.unique(times, return_inverse=True)
        return self._keys.searchsorted(_first_keys(lines) + self._ts.searchsorted(moments)[which])

    def _times(self, lines: Array, places: Array) -> Array:
        times = np.zeros(len(places), np.int64)
        inside = np.flatnonzero((places >= 0) & (places < len(self._keys)))
        keys = self._keys[places[inside]]
        is_own = keys >> _ROW_BITS == lines[inside]
        times[inside[is_own]] = self._ts[keys[is_own] & _ROW_MASK]
        return times


def ranges(starts: Array, ends: Array) -> tuple[Array, Array]:
    """Pairs of a range's place and a number in it, for every number from its start to its end."""
    sizes = np.maximum(ends - starts, 0)
    which = np.repeat(np.arange(len(sizes)), sizes)
    return which, np.arange(len(which)) + (starts - sizes.cumsum() + sizes)[which]


def _first_keys(lines: Array) -> Array:
    keys: Array = np.left_shift(lines, _ROW_BITS, dtype=np.int64)
    return keys
