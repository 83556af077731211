"""The state of many lines at once: their latest records, and the failures that are still open.

A success fixes all before it, and so does a failure that lists its own blockers. A branch's first
record follows the last before it on the default branch.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from convlog.store.columns.dictionary import Array
from convlog.store.columns.frame import Frame
from convlog.store.columns.timelines import NEVER, Timelines
from convlog.store.history.numbering import Numbering
from convlog.store.reading.matching import matching
from convlog.store.reading.projects import EVERY_BRANCH
from convlog.store.reading.selection import Selection
from convlog.store.schema.facts import INTERRUPTED, SUCCEEDED

ROWS_AT_A_TIME, MAX_PIECES = 20_000, 16


@dataclass(frozen=True)
class State:
    # Enough of the records to tell it. One that several lines took over is there for each.
    # Those come last, so this frame is not in the order of time.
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


class _Tails(NamedTuple):
    """Each line's last outputs, and its records from the last that converted or listed blockers."""

    records: Frame
    output: Array  # by line, when it last converted
    decided: Array  # and when it last did either


class _Forks(NamedTuple):
    """By line, where and when it left the default branch."""

    parent: Array
    start: Array
    last_success: Array  # the parent's, by then
    inherited: Frame  # the failures that were not yet fixed there
    heir: Array  # the line of each of those


def read_state(records: Selection, lines: Numbering, branches: list[str] | None) -> State:
    """From these records, for the chosen lines."""
    own, output, decided = _tails(matching(records), lines)
    line, ts, status = lines.of(own), own["ts"], own["status"]
    last = _latest(line, ts, len(lines))
    ends_badly = lines.mask(line[(ts == last[line]) & (status != SUCCEEDED)])[:-1]
    success, unknown = output.copy(), np.flatnonzero(lines.variant == 0)
    which, related = lines.related(unknown)
    success[unknown] = _latest(which, output[related], len(unknown))

    heirs = (last > 0) & (lines.branch != lines.default)
    if branches and EVERY_BRANCH in branches:
        heirs &= ends_badly  # Among thousands of branches, only those whose state it can change.
    forks = _forks(records, lines, heirs, has_output=output > 0)
    frame, line = (own + forks.inherited).gathered(), np.concatenate([line, forks.heir])
    is_own = np.arange(len(frame)) < len(own)
    ts, status, is_failure = frame["ts"], frame["status"], frame["failure_id"] != 0
    finished = is_own & (status != INTERRUPTED)
    return State(
        frame,
        line,
        latest=is_own & (ts == last[line]),
        finished=finished & (ts == _latest(line, ts * finished, len(lines))[line]),
        outputs=is_own & (status == SUCCEEDED),
        inherited=~is_own,
        open_failures=is_failure & (ts >= np.maximum(success, decided)[line]),
        last=last,
        last_success=np.maximum(success, forks.last_success),
        ends_badly=ends_badly,
        parent=forks.parent,
        start=forks.start,
    )


def _tails(records: Frame, lines: Numbering) -> _Tails:
    """It goes back in time, and looks no further at a line once that has converted."""
    kept, (output, decided) = Frame(records.index, []), np.zeros((2, len(lines)), np.int64)
    for piece in _backwards(records):
        piece = lines.records(piece, lines.is_chosen & (output == 0))
        line, ts = lines.of(piece).astype(np.intp), piece["ts"]
        np.maximum.at(output, line, ts * (piece["status"] == SUCCEEDED))
        np.maximum.at(decided, line, ts * piece["decisive"])
        kept = piece.where((ts == output[line]) | (ts >= decided[line])) + kept
    return _Tails(kept, output, decided)


def _forks(records: Selection, lines: Numbering, heirs: Array, has_output: Array) -> _Forks:
    """Takes masks by line."""
    parent, (start, last_success) = np.full(len(lines), -1), np.zeros((2, len(lines)), np.int64)
    which, frame = np.flatnonzero(heirs), matching(records)
    if not len(which):
        return _Forks(parent, start, last_success, Frame(frame.index, []), which)
    ever = lines.records(matching(records.keeping("project", "model")), heirs)
    start[which] = NEVER
    np.minimum.at(start, lines.of(ever), ever["ts"])
    parent[which] = lines.find(which, lines.default[which], lines.variant[which])
    # The unknown variant's only say what the branch has fixed: its success comes after them.
    others = np.flatnonzero(heirs & has_output & (lines.variant != 0))
    which = which[parent[which] >= 0]
    heir = np.concatenate([which, others])
    source = np.concatenate([parent[which], lines.find(others, lines.default[others], 0)])
    heir, source = heir[source >= 0], source[source >= 0]

    place, related = lines.related(source)
    times = _last_successes(frame, lines, related, start[heir][place])
    success = _latest(place, times, len(heir))
    last_success[which] = success[: len(which)]
    failed = lines.records(frame.where(frame["failure_id"] != 0), lines.mask(source)[:-1])
    failures = Timelines(failed, lines.of(failed))
    blocked = failures.only(failed["decisive"]).last(source, start[heir])
    places, rows = failures.between(source, np.maximum(success, blocked), start[heir])
    order = rows.argsort(kind="stable")
    return _Forks(parent, start, last_success, failed.at(rows[order]), heir[places[order]])


def _last_successes(records: Frame, lines: Numbering, asked: Array, before: Array) -> Array:
    """For each of the lines asked about, the time of its last before its time, or 0."""
    found = np.zeros(len(asked), np.int64)
    for piece in _backwards(records):
        waiting = np.flatnonzero((found == 0) & (before > piece["ts"].min(initial=NEVER)))
        piece = lines.records(piece, lines.mask(asked[waiting])[:-1]).having(status=[SUCCEEDED])
        found[waiting] = Timelines(piece, lines.of(piece)).last(asked[waiting], before[waiting])
    return found


def _backwards(records: Frame) -> Iterator[Frame]:
    return records.newest_first(max(ROWS_AT_A_TIME, len(records) // MAX_PIECES))


def _latest(groups: Array, times: Array, size: int) -> Array:
    found = np.zeros(size, np.int64)
    np.maximum.at(found, groups, times)
    return found
