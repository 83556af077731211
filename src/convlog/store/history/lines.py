"""The lines of history that a selection shows, each with its state."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from convlog.store.columns.dictionary import Array
from convlog.store.columns.frame import Frame
from convlog.store.history.numbering import Numbering, numbering
from convlog.store.history.state import State, read_state
from convlog.store.reading.filters import FILTERS
from convlog.store.reading.matching import matching
from convlog.store.reading.projects import read_projects
from convlog.store.reading.selection import Selection
from convlog.store.reading.values import AnyCase
from convlog.store.schema import tables
from convlog.store.schema.facts import STATUS_NUMBERS, SUCCEEDED, ShortFact
from convlog.store.schema.times import DAY

History = Annotated[
    Literal["matching", "all"],
    AnyCase,
    Field(
        description="What a variant's state comes from: the records that match the filters, or"
        " `all` of its records, so that the filters only choose which variants are shown."
    ),
]
Inactive = Annotated[bool, Field(description="Count inactive variants too.")]

Which = Literal["latest", "finished", "outputs", "inherited", "open_failures"]  # see `State`
_LISTED: tuple[Which, ...] = "latest", "outputs", "open_failures"


@dataclass(slots=True)
class Line:
    number: int
    project_id: int
    model_id: int
    variant: str
    branch: str
    is_inactive: bool
    latest: list[ShortFact] = field(default_factory=list)
    outputs: list[ShortFact] = field(default_factory=list)
    open_failures: list[ShortFact] = field(default_factory=list)


class Entry(NamedTuple):
    """A record, with the names of its line."""

    fact: ShortFact
    variant: str
    branch: str


@dataclass(frozen=True)
class Lines:
    """There may be too many to make an object of each, so narrow or count them first."""

    selection: Selection
    numbering: Numbering
    state: State
    # Masks, by a line's number.
    is_shown: Array
    is_inactive: Array

    def __len__(self) -> int:
        return int(np.count_nonzero(self.is_shown))

    @property
    def numbers(self) -> Array:
        return np.flatnonzero(self.is_shown)

    @property
    def current(self) -> "Lines":
        """Less those that end in a record of no known variant, if the model has converted since."""
        return self.where(~(self.state.ends_badly & (self.state.last < self.state.last_success)))

    def where(self, mask: Array) -> "Lines":
        return replace(self, is_shown=self.is_shown & mask)

    def has(self, which: Which, rows: Array | bool = True) -> Array:
        """Whether each line has such a record, among a mask of the state's records."""
        return self.numbering.mask(self.state.line[getattr(self.state, which) & rows])[:-1]

    def having(self, which: Which, rows: Array | bool = True) -> "Lines":
        return self.where(self.has(which, rows))

    def records(self, which: Which) -> Frame:
        return self.state.records.at(self.rows(which))

    def leading(self, which: Which) -> Array:
        """By line, the row of the record that speaks for these, as in `leading`; or -1."""
        rows, line = np.flatnonzero(getattr(self.state, which)), self.state.line
        is_shared = np.bincount(line[rows])[line[rows]] > 1  # Only those few need sorting.
        rows = np.append(rows[~is_shared], leading_rows(self.state.records, rows[is_shared]))
        first = np.full(len(self.numbering), len(rows))
        np.minimum.at(first, line[rows], np.arange(len(rows)))
        return np.append(rows, -1).take(first)

    def rows(self, which: Which) -> Array:
        """Of the state's records."""
        return np.flatnonzero(getattr(self.state, which) & self.is_shown[self.state.line])

    def by_name(self, rows: Array) -> Array:
        """In the order of project, model, variant, branch and id."""
        keys = self.numbering.name_keys(self.selection, self.state.line[rows])
        order = keys.argsort()
        if not np.diff(keys[order]).all():  # Only a run that wrote several files needs the ids.
            order = np.lexsort((self.state.records["id"][rows], keys))
        return rows[order]

    def entries(self, rows: Sequence[int]) -> list[Entry]:
        positions = np.array(rows, int)
        about = self.numbering.describe(self.state.line[positions])
        facts = self.state.records.facts_at(positions)
        return [Entry(fact, *names[2:]) for fact, names in zip(facts, about, strict=True)]

    def at(self, numbers: Array) -> list[Line]:
        """In the same order."""
        state, keys = self.state, numbers.tolist()
        about = zip(
            keys, self.numbering.describe(numbers), self.is_inactive[numbers].tolist(), strict=True
        )
        lines = {number: Line(number, *names, inactive) for number, names, inactive in about}
        rows = np.flatnonzero(self.numbering.mask(numbers)[state.line])
        facts, owners = state.records.at(rows).facts(), state.line[rows].tolist()
        for which in _LISTED:
            for place in np.flatnonzero(getattr(state, which)[rows]).tolist():
                getattr(lines[owners[place]], which).append(facts[place])
        return [lines[number] for number in keys]


def newest(facts: Iterable[ShortFact]) -> list[ShortFact]:
    facts = list(facts)
    last = max((fact.ts for fact in facts), default=0)
    return [fact for fact in facts if fact.ts == last]


def leading(run: list[ShortFact]) -> ShortFact:
    """The record that speaks for a run: a failure, if there was any."""
    if len(run) == 1:
        return run[0]
    return min(run, key=lambda fact: (fact.status == SUCCEEDED, not fact.failure_id, fact.id))


def leading_rows(records: Frame, rows: Array) -> Array:
    """Sorted so that each run's first is the one that `leading` would choose."""
    lacks_failure, succeeded = (
        records["failure_id"][rows] == 0,
        records["status"][rows] == SUCCEEDED,
    )
    return rows[np.lexsort((records["id"][rows], lacks_failure, succeeded))]


def active_lines(selection: Selection, history: History, inactive: bool = False) -> Lines:
    lines = read_lines(selection, history)
    return lines if inactive else lines.where(~lines.is_inactive)


def inactive_lines(selection: Selection) -> Lines:
    lines = read_lines(selection, "all")
    return lines.where(lines.is_inactive)


def read_lines(selection: Selection, history: History) -> Lines:
    """Those on the default branch, unless the filters name branches."""
    lines, branches = numbering(selection), selection.filters.get("branch")
    records = selection.without("variant_id", "line_id")
    if history == "all":
        records = records.keeping("project", "model", "until")
    key = "state", records.key, repr(branches)
    state = records.once(key, lambda: read_state(records, lines, branches))
    projects = read_projects(selection).items()
    ages = {id_: each.inactive_days * DAY for id_, each in projects if each.inactive_days}
    age = state.records.index.dictionaries["project_id"].table(ages)[lines.project]
    is_inactive = (age > 0) & (selection.end - state.last > age)
    found = Lines(selection, lines, state, (state.last > 0) & of_variants(selection), is_inactive)
    return found if history == "matching" else _shown(selection, found)


def of_variants(selection: Selection) -> Array:
    """Whether the filters on variants and formats choose each line."""
    lines = numbering(selection)
    if "variant_id" not in selection.columns:
        return np.ones(len(lines), bool)
    names = (name for name, each in FILTERS.items() if each.column == "variant_id")
    return lines.having(matching(selection.keeping("project", "model", *names)))


def _shown(selection: Selection, lines: Lines) -> Lines:
    ever = selection.where(since=None, status=None, branch=None)
    if ever.columns - {"ts", *tables.lines.c.keys()}:
        key = "shown", selection.where(since=None, status=None).key
        lines = lines.where(ever.once(key, lambda: lines.numbering.having(matching(ever))))
    if statuses := selection.filters.get("status"):
        rows = lines.state.records.is_in("status", (STATUS_NUMBERS[each] for each in statuses))
        return lines.where(lines.has("latest", rows) | lines.has("open_failures", rows))
    return lines
