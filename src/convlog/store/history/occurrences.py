"""Where each failure has occurred, and where it is still open.

Counts cover the records that match the filters. State comes from each line's whole history.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sqlalchemy import Select, case, func, select, true

from convlog.store.columns.frame import Frame
from convlog.store.columns.timelines import NEVER
from convlog.store.engine.sql import one_of
from convlog.store.history.lines import History, Line, Lines, read_lines
from convlog.store.reading.matching import matching
from convlog.store.reading.projects import on_branches, with_state
from convlog.store.reading.selection import Selection
from convlog.store.schema.facts import STATUS_NAMES, ShortFact
from convlog.store.schema.tables import first_failures


@dataclass(slots=True)
class Occurrences:
    failure_id: int
    conversions: int = 0
    model_ids: set[int] = field(default_factory=set)
    first: int = NEVER  # on any branch that the counts cover
    first_on_branch: int = NEVER  # on one that the state is of
    is_open: bool = False
    is_back: bool = False
    open_lines: list[Line] = field(default_factory=list)  # of those models
    last_counted: list[ShortFact] = field(default_factory=list)
    # Listed, though they may be outside the filters.
    uncounted: list[tuple[Line, ShortFact]] = field(default_factory=list)

    @property
    def latest(self) -> ShortFact:
        return max([*self.last_counted, *(fact for _, fact in self.uncounted)], key=_recency)

    def stopping(self) -> list[ShortFact]:
        """The records that keep the listed models from converting, newest first."""
        facts = (f for line in self.open_lines if not line.is_inactive for f in line.open_failures)
        return sorted((f for f in facts if f.failure_id == self.failure_id), key=_recency)[::-1]


def failed(selection: Selection) -> Frame:
    """The matching records that have a failure."""

    def read() -> Frame:
        records = matching(selection)
        return records.where(records["failure_id"] != 0)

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
    wanted, statuses = selection.ids.get("failure_id"), selection.filters.get("status")
    rows = shown.state.records.is_in("failure_id", wanted) if wanted else True
    failing = shown.has("open_failures", rows)
    lines = list(shown.where(failing | shown.has("inherited", rows)))
    for line in lines:
        # What a branch took over from the default one, it has either fixed or still has.
        for fact in line.inherited + (line.open_failures if history == "all" else []):
            if (not wanted or fact.failure_id in wanted) and (
                not statuses or STATUS_NAMES[fact.status] in statuses
            ):
                each = found.setdefault(fact.failure_id, Occurrences(fact.failure_id))
                each.model_ids.add(line.model_id)
                each.first = each.first_on_branch = min(each.first, fact.ts)
                each.uncounted.append((line, fact))
    for id_, (first, on_branch) in _first_seen(selection).items() if found else ():
        if seen := found.get(id_):
            seen.first = min(seen.first, first)
            seen.first_on_branch = min(seen.first_on_branch, on_branch)
    is_back = _back(selection, shown.where(failing))
    for line in lines:
        for id_ in {fact.failure_id for fact in line.open_failures} & found.keys():
            each = found[id_]
            each.is_open, each.is_back = True, each.is_back or is_back(line, id_)
            if line.model_id in each.model_ids:
                each.open_lines.append(line)
    return {id_: each for id_, each in found.items() if each.first_on_branch < NEVER}


def _counted(records: Frame) -> dict[int, Occurrences]:
    found = {id_: Occurrences(id_, n) for id_, n in records.counts("failure_id")}
    for id_, models in records.distinct_by("model_id", by="failure_id"):
        found[id_].model_ids = set(models)
    for fact in records.newest(by="failure_id").facts():
        found[fact.failure_id].last_counted.append(fact)
    return found


def _back(selection: Selection, failing: Lines) -> Callable[[Line, int], bool]:
    """Tells whether a line has had a failure before, and converted since."""
    c, state, lines = first_failures.c, failing.state, failing.numbering
    numbers = failing.where(state.last_success > 0).numbers
    ids = lines.ids(np.concatenate([numbers, state.parent[numbers]]))
    query = _sightings(selection, *c["line_id", "failure_id", "first"]).order_by(c.first.desc())
    rows = selection.rows(query.where(one_of(c.line_id, ids))) if ids else []
    owners = lines.of_ids(row[0] for row in rows)
    firsts = {(owner, id_): first for owner, (_, id_, first) in zip(owners, rows, strict=True)}

    def is_back(line: Line, id_: int) -> bool:
        n = line.number
        own, inherited = (firsts.get((int(it), id_), NEVER) for it in (n, state.parent[n]))
        return bool(
            min(own, inherited if inherited < state.start[n] else NEVER) < state.last_success[n]
        )

    return is_back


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


def _recency(fact: ShortFact) -> tuple[int, bytes]:
    return fact.ts, fact.id
