"""Where each failure has occurred, and where it is still open.

Counts cover the records that match the filters. State comes from each line's whole history.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Select, case, func, select, true

from convlog.store.columns.dictionary import Array
from convlog.store.columns.frame import Frame
from convlog.store.columns.timelines import NEVER
from convlog.store.engine.sql import one_of
from convlog.store.history.lines import History, Lines, read_lines
from convlog.store.reading.matching import matching
from convlog.store.reading.projects import on_branches, with_state
from convlog.store.reading.selection import Selection
from convlog.store.schema.facts import STATUS_NUMBERS
from convlog.store.schema.tables import first_failures

FIRST_LOOK = 10


class Failed(NamedTuple):
    """A record that has a failure. They sort from oldest to newest."""

    ts: int
    id: bytes
    failure_id: int
    failure_details_id: bytes | None
    model_id: int
    line: int = -1  # by its number, for one that is part of that line's state
    is_inactive: bool = False


@dataclass(slots=True)
class Occurrences:
    failure_id: int
    conversions: int = 0
    model_ids: set[int] = field(default_factory=set)
    first: int = NEVER  # on any branch that the counts cover
    first_on_branch: int = NEVER  # on one that the state is of
    is_open: bool = False
    is_back: bool = False
    open: list[Failed] = field(default_factory=list)  # in those models
    last_counted: list[Failed] = field(default_factory=list)
    uncounted: list[Failed] = field(
        default_factory=list
    )  # listed, though maybe outside the filters

    @property
    def latest(self) -> Failed:
        return max(self.last_counted + self.uncounted)

    def stopping(self) -> list[Failed]:
        """The records that keep the listed models from converting, newest first."""
        return sorted((each for each in self.open if not each.is_inactive), reverse=True)


def failed(selection: Selection) -> Frame:
    """The matching records that have a failure."""

    def read() -> Frame:
        records = matching(selection)
        return records.where(records["failure_id"] != 0).gathered()

    return selection.once(("failed", selection.key), read)


def whole_lines(selection: Selection) -> Lines:
    return read_lines(selection.without("failure_id", "status"), "all")


def read_occurrences(selection: Selection, history: History) -> dict[int, Occurrences]:
    """By failure: those that the chosen branches, or else the default branch, have had.

    With `history` all, a model that a failure still stops is listed whatever the period.
    """
    return selection.once(
        ("occurrences", selection.key, history), lambda: _read(selection, history)
    )


def count_elsewhere(selection: Selection) -> int:
    """How many of the matching records' failures were never on a branch that gives the state."""
    return len(set(failed(selection).distinct("failure_id")) - seen_on_branch(selection))


def seen_on_branch(selection: Selection) -> set[int]:
    """The failures that a branch which gives the state has ever had."""
    return {id_ for id_, (_, on_branch) in _first_seen(selection).items() if on_branch < NEVER}


def _read(selection: Selection, history: History) -> dict[int, Occurrences]:
    found, shown = _counted(failed(selection)), whole_lines(selection)
    state, wanted = shown.state, selection.ids.get("failure_id")
    rows = shown.is_shown[state.line] & (
        state.records.is_in("failure_id", wanted) if wanted else True
    )
    # What a branch took over from the default one, it has either fixed or still has.
    listed = rows & (state.inherited | (state.open_failures & (history == "all")))
    if statuses := selection.filters.get("status"):
        listed &= state.records.is_in("status", (STATUS_NUMBERS[each] for each in statuses))
    for record in _of_state(shown, listed):
        if not (each := found.get(record.failure_id)):
            each = found[record.failure_id] = Occurrences(record.failure_id)
        each.model_ids.add(record.model_id)
        each.first = each.first_on_branch = min(each.first, record.ts)
        each.uncounted.append(record)
    for id_, (first, on_branch) in _first_seen(selection).items() if found else ():
        if seen := found.get(id_):
            seen.first = min(seen.first, first)
            seen.first_on_branch = min(seen.first_on_branch, on_branch)
    open_lines: dict[int, list[int]] = defaultdict(list)
    for record in _of_state(shown, rows & state.open_failures):
        if each := found.get(record.failure_id):
            each.is_open = True
            open_lines[record.failure_id].append(record.line)
            if record.model_id in each.model_ids:
                each.open.append(record)
    # One line settles it, and a common failure is mostly back on one of its newest.
    back = _back(selection, shown, {id_: its[-FIRST_LOOK:] for id_, its in open_lines.items()})
    rest = {id_: its[:-FIRST_LOOK] for id_, its in open_lines.items() if id_ not in back}
    for id_ in back | _back(selection, shown, rest):
        found[id_].is_back = True
    return {id_: each for id_, each in found.items() if each.first_on_branch < NEVER}


def _counted(records: Frame) -> dict[int, Occurrences]:
    found = {id_: Occurrences(id_, n) for id_, n in records.counts("failure_id")}
    for id_, models in records.distinct_by("model_id", by="failure_id"):
        found[id_].model_ids = set(models)
    for record in map(Failed, *map(records.newest(by="failure_id").values, Failed._fields[:-2])):
        found[record.failure_id].last_counted.append(record)
    return found


def _of_state(lines: Lines, rows: Array) -> Iterator[Failed]:
    records, line = lines.state.records.where(rows), lines.state.line[rows]
    columns = map(records.values, Failed._fields[:-2])
    return map(Failed, *columns, line.tolist(), lines.is_inactive[line].tolist())


def _back(selection: Selection, shown: Lines, open_lines: dict[int, list[int]]) -> set[int]:
    """The failures that one of their lines has had before, and has converted since."""
    c, state, lines = first_failures.c, shown.state, shown.numbering
    pairs = [(id_, n) for id_, its in open_lines.items() for n in its if state.last_success[n]]
    if not pairs:
        return set()
    numbers = np.array([n for _, n in pairs])
    line_ids = lines.ids(np.concatenate([numbers, state.parent[numbers]]))
    owners, ids_of = dict(zip(line_ids, lines.of_ids(line_ids), strict=True)), defaultdict(list)
    for line_id, owner in owners.items():
        ids_of[owner].append(line_id)
    # A pair's difference stands for it, so that a line's many other failures are not fetched.
    wanted = {it - id_ for id_, n in pairs for it in ids_of[n] + ids_of[int(state.parent[n])]}
    query = _sightings(selection, *c["line_id", "failure_id", "first"]).order_by(c.first.desc())
    query = query.where(one_of(c.line_id, line_ids), one_of(c.line_id - c.failure_id, wanted))
    firsts = {(owners[line_id], id_): first for line_id, id_, first in selection.rows(query)}

    def is_back(id_: int, n: int) -> bool:
        own, inherited = (firsts.get((int(it), id_), NEVER) for it in (n, state.parent[n]))
        return bool(
            min(own, inherited if inherited < state.start[n] else NEVER) < state.last_success[n]
        )

    return {id_ for id_, n in pairs if is_back(id_, n)}


def _first_seen(selection: Selection) -> dict[int, tuple[int, int]]:
    """By failure: on any branch that the counts cover, and on one that the state is of."""
    c, branches = first_failures.c, selection.filters.get("branch")
    has_state = with_state(selection, branches, first_failures)
    is_covered = has_state | on_branches(selection, None, first_failures) if branches else true()
    times = (func.min(case((it, c.first), else_=NEVER)) for it in (is_covered, has_state))
    query = _sightings(selection, c.failure_id, *times).group_by(c.failure_id)
    key = "first seen", selection.where(since=None).key
    return selection.once(key, lambda: {row[0]: row[1:] for row in selection.rows(query)})


def _sightings(selection: Selection, *columns: Any) -> Select[*tuple[Any, ...]]:
    query = select(*columns).where(*selection.without("line_id").conditions(first_failures))
    return query.where(first_failures.c.first < (selection.until or NEVER))
