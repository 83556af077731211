"""Each line's latest record under one converter version, beside its latest under another."""

from typing import NamedTuple

import numpy as np

from convlog.store.columns.dictionary import Array
from convlog.store.columns.frame import Frame
from convlog.store.history.lines import leading_rows, of_variants
from convlog.store.history.numbering import Numbering, numbering
from convlog.store.reading.matching import matching
from convlog.store.reading.selection import Selection
from convlog.store.schema.facts import FINISHED


class Pairs(NamedTuple):
    """In the order of their lines' names."""

    lines: Array
    old: Frame
    new: Frame
    left_out: int  # the lines that only one of the versions built


def read_pairs(selection: Selection, base: str, target: str) -> Pairs:
    """An upgrade is often tried on a branch, so a side that the branch lacks is the default's."""
    lines, records = numbering(selection), selection.without("line_id", "variant_id")
    versions = (records.where(status=FINISHED, converter_version=[v]) for v in (base, target))
    sides = [_Side(lines, matching(each)) for each in versions]
    built = sides[0].has_line | sides[1].has_line
    # A record of no known variant is listed only if it can stand for no other.
    unknown = np.flatnonzero(built & (lines.variant == 0))
    which, related = lines.related(unknown)
    built[unknown] = np.bincount(which, built[related], len(unknown)) == 1
    shown = np.flatnonzero(built & lines.is_chosen & of_variants(selection))
    old, new = (side.rows(shown) for side in sides)
    both = np.flatnonzero((old >= 0) & (new >= 0))
    both = both[lines.name_keys(selection, shown[both]).argsort()]
    frames = sides[0].records.taken(old[both]), sides[1].records.taken(new[both])
    return Pairs(shown[both], *frames, len(shown) - len(both))


class _Side:
    def __init__(self, lines: Numbering, records: Frame) -> None:
        records = lines.records(records, np.ones(len(lines), bool))
        line, ts, last = lines.of(records), records["ts"], np.zeros(len(lines), np.int64)
        np.maximum.at(last, line, ts)
        self._lines, self.has_line = lines, last > 0
        runs = records.where(ts == last[line]).gathered()
        # The newest first, and of one run the record that speaks for it.
        order = leading_rows(runs, np.arange(len(runs)))
        self.records = runs.taken(order[np.argsort(-runs["ts"][order], kind="stable")])
        self._first = np.full(len(lines) + 1, len(runs))  # The last is for no line.
        np.minimum.at(self._first, lines.of(self.records), np.arange(len(runs)))

    def rows(self, shown: Array) -> Array:
        """Of each line's record, or -1."""
        lines = self._lines
        own, default = (self._on(shown, each[shown]) for each in (lines.branch, lines.default))
        return np.where(own >= 0, own, default)

    def _on(self, shown: Array, branch: Array) -> Array:
        """A record of no known variant stands for any that has none, or is older than a failure."""
        lines, none = self._lines, len(self.records)
        own, unknown = (
            self._first[lines.find(shown, branch, v)] for v in (lines.variant[shown], 0)
        )
        is_failure = np.append(self.records["failure_id"] != 0, False)
        rows = np.where(is_failure[unknown] | (own == none), np.minimum(own, unknown), own)
        return np.where(rows == none, -1, rows)
