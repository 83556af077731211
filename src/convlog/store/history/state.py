"""The state of many lines at once: their latest records, and the failures that are still open.

A success fixes all before it, and so does a failure that lists its own blockers. A branch's first
record follows the last before it on the default branch.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from convlog.store.columns.dictionary import Array
from convlog.store.columns.frame import Frame
from convlog.store.columns.timelines import NEVER, Timelines, Times
from convlog.store.history.numbering import Numbering
from convlog.store.reading.matching import matching
from convlog.store.reading.projects import EVERY_BRANCH
from convlog.store.reading.selection import Selection
from convlog.store.schema.facts import INTERRUPTED, SUCCEEDED

ROWS_AT_A_TIME, MAX_PIECES = 20_000, 16


@dataclass(frozen=True)
class State:
    # Enough of the records to tell it. One that several lines took over is there for each.
    records: Frame
    line: Array  # of each record
    # Masks of the records. Each of the first three has several of a line if one run wrote them.
    latest: Array
    finished: Array  # the latest that was not interrupted: Ctrl-C says nothing of a model
    outputs: Array
    inherited: Array  # the failures that were open on the default branch when the line left it
    open_failures: Array
    # By line. A time is 0 for none.
    last: Array
    last_success: Array
    ends_badly: Array  # whether its latest run had a record that did not succeed
    parent: Array  # its variant on the default branch, or -1
    start: Array  # when it left that


class _Ends(NamedTuple):
    """For some lines, each as of a time."""

    output: Array  # when it last converted
    success: Array  # or, if its variant is unknown, when any of its model's did
    decided: Array  # when it last converted or listed blockers

    @property
    def open_from(self) -> Array:
        return np.maximum(self.success, self.decided)


class _Forks(NamedTuple):
    """By line, where and when it left the default branch."""

    parent: Array
    start: Array
    last_success: Array  # the parent's, by then
    inherited: list[tuple[Array, Array]]  # lines, and the rows of what was not yet fixed there


class _History:
    def __init__(self, lines: Numbering, records: Frame) -> None:
        self.lines, self.records, self.status = lines, records, records["status"]
        self.every = Timelines(records, lines.of(records))
        self._successes = self.every.only(self.status == SUCCEEDED)
        self._blocked = self.every.only(records["decisive"] & (self.status != SUCCEEDED))

    def ends(self, lines: Array, before: Times = NEVER) -> _Ends:
        which, related = self.lines.related(lines)
        times = self._successes.last(related, before if isinstance(before, int) else before[which])
        success = _latest(which, times, len(lines))
        output = times[related == lines[which]]
        return _Ends(output, success, np.maximum(output, self._blocked.last(lines, before)))


def read_state(records: Selection, lines: Numbering, branches: list[str] | None) -> State:
    """From these records, for the chosen lines."""
    frame, every = matching(records), np.arange(len(lines))
    if (lines.branch == lines.default).all():  # No line has a parent, whose past it might need.
        frame = _since_last_success(frame, lines)
    else:
        frame = lines.records(frame, np.ones(len(lines), bool))
    history = _History(lines, frame)
    ends = history.ends(every)
    last = np.where(lines.is_chosen, history.every.last(every), 0)
    own = np.flatnonzero(last)
    output, decided = ends.output[own], ends.decided[own]
    spans = (output, np.minimum(output + 1, decided)), (decided, NEVER)
    found = [(own[which], rows) for which, rows in (history.every.between(own, *s) for s in spans)]

    which, rows = history.every.between(own, last[own], NEVER)
    ends_badly = lines.mask(own[which[history.status[rows] != SUCCEEDED]])[:-1]
    heirs = (last > 0) & (lines.branch != lines.default)
    if branches and EVERY_BRANCH in branches:
        heirs &= ends_badly  # Among thousands of branches, only those whose state it can change.
    forks = _forks(history, records, heirs, has_output=ends.output > 0)
    own_count = sum(len(rows) for _, rows in found)
    found += forks.inherited

    line, rows = (np.concatenate(side) for side in zip(*found, strict=True))
    order = rows.argsort(kind="stable")
    frame, line = history.records.at(rows[order]).gathered(), line[order]
    is_own = order < own_count
    ts, status, is_failure = frame["ts"], frame["status"], frame["failure_id"] != 0
    finished = is_own & (status != INTERRUPTED)
    return State(
        frame,
        line,
        latest=is_own & (ts == last[line]),
        finished=finished & (ts == _latest(line[finished], ts[finished], len(lines))[line]),
        outputs=is_own & (status == SUCCEEDED),
        inherited=~is_own & is_failure,
        open_failures=is_failure & (ts >= ends.open_from[line]),
        last=last,
        last_success=np.maximum(ends.success, forks.last_success),
        ends_badly=ends_badly,
        parent=forks.parent,
        start=forks.start,
    )


def _forks(history: _History, records: Selection, heirs: Array, has_output: Array) -> _Forks:
    """Takes masks by line."""
    lines, size = history.lines, len(heirs)
    forks = _Forks(np.full(size, -1), np.zeros(size, np.int64), np.zeros(size, np.int64), [])
    if not heirs.any():
        return forks
    which = np.flatnonzero(heirs)
    forks.start[which] = _first_times(matching(records.keeping("project", "model")), lines)[which]
    forks.parent[which] = lines.on_default_branch(which, lines.variant[which])

    def inherit(heirs: Array, parents: Array) -> Array:
        """Returns when each parent had last converted."""
        ends = history.ends(parents, forks.start[heirs])
        places, rows = history.every.between(parents, ends.open_from, forks.start[heirs])
        forks.inherited.append((heirs[places], rows))
        return ends.success

    which = np.flatnonzero(forks.parent >= 0)
    forks.last_success[which] = inherit(which, forks.parent[which])
    # The unknown variant's only say what the branch has fixed: its success comes after them.
    which = np.flatnonzero(heirs & has_output & (lines.variant != 0))
    unknown = lines.on_default_branch(which, 0)
    inherit(which[unknown >= 0], unknown[unknown >= 0])
    return forks


def _since_last_success(records: Frame, lines: Numbering) -> Frame:
    """Leaves out most of the records that come before their line's, since sorting them is slow."""
    kept, waiting = Frame(records.index, []), np.ones(len(lines), bool)
    for piece in records.newest_first(max(ROWS_AT_A_TIME, len(records) // MAX_PIECES)):
        piece = lines.records(piece, waiting)
        waiting[lines.of(piece)[piece["status"] == SUCCEEDED]] = False
        kept = piece + kept
    return kept


def _first_times(records: Frame, lines: Numbering) -> Array:
    found = np.full(len(lines) + 1, NEVER)  # The last takes the records of no line.
    for piece in records.newest_first(ROWS_AT_A_TIME):
        np.minimum.at(found, lines.of(piece), piece["ts"])
    return found


def _latest(groups: Array, times: Array, size: int) -> Array:
    found = np.zeros(size, np.int64)
    np.maximum.at(found, groups, times)
    return found
