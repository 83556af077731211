"""A branch's records at one commit, or its latest, by model and variant."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import func, select

from convlog.store.columns.paging import pages
from convlog.store.columns.timelines import NEVER
from convlog.store.history.numbering import numbering
from convlog.store.reading.matching import matching, whole
from convlog.store.reading.selection import Selection
from convlog.store.schema.facts import FINISHED, INTERRUPTED, SUCCEEDED, Fact, Status
from convlog.store.schema.tables import conversions
from convlog.store.schema.times import to_datetime

# The newest commit is looked for among so many records and commits, and not in all of history.
RECORDS_PER_PAGE, RECENT_PAGES = 200, 100
RECENT_COMMITS = 50

Key = tuple[int, str]  # a model's id, and a variant


class RecentBranch(NamedTuple):
    project: str
    branch: str
    last_built: datetime


def recent_branches(selection: Selection) -> list[RecentBranch]:
    """The named branches that have a matching record, the last built first."""
    newest = matching(selection).newest(by="line_id")
    codes, dictionaries = newest["line_id"][::-1], newest.index.dictionaries
    table = newest.index.lines.columns(selection.connection, codes)
    project, branch = table["project_id"][codes], table["branch"][codes]
    _, first = np.unique(project.astype(np.int64) << 32 | branch, return_index=True)
    first = first[branch[first] != 0]
    found = zip(
        (-newest["ts"][::-1][first]).tolist(),
        map(selection.project_names.__getitem__, dictionaries["project_id"].decode(project[first])),
        dictionaries["branch"].decode(branch[first]),
        strict=True,
    )
    return [RecentBranch(project, name, to_datetime(-ts)) for ts, project, name in sorted(found)]


class Branch:
    """Of one project."""

    def __init__(self, selection: Selection, name: str) -> None:
        self._records = selection.keeping("project", "model")
        self._lines = numbering(self._records.where(branch=[name]))
        numbers = np.flatnonzero(self._lines.is_chosen)
        about = zip(numbers.tolist(), self._lines.describe(numbers), strict=True)
        self._keys = {number: (model_id, variant) for number, (_, model_id, variant, _) in about}

    @property
    def has_records(self) -> bool:
        return bool(self._keys)

    def newest_commit(self) -> str | None:
        """The one that was first built last, so that building an older one again changes nothing.

        None if the newest record has no commit.
        """
        records = self._lines.records(matching(self._records), self._lines.is_chosen)
        recent: dict[str | None, None] = {}
        for some in islice(pages(records, None, RECORDS_PER_PAGE), RECENT_PAGES):
            recent |= dict.fromkeys(fact.commit_id for fact in whole(self._records, some))
            if len(recent) > RECENT_COMMITS or not next(iter(recent), None):
                break
        if not next(iter(recent), None):
            return None
        c = conversions.c
        known = self._records.where(commit=list(filter(None, recent))[:RECENT_COMMITS])
        query = select(func.min(c.ts), c.commit_id, c.line_id).where(*known.conditions())
        rows = self._own(known.rows(query.group_by(c.commit_id, c.line_id)))
        starts = {commit: ts for ts, commit, _ in sorted(map(tuple, rows), reverse=True)}
        return str(max(starts, key=lambda commit: (starts[commit], commit)))

    def records_of(self, commit: str | None) -> list[Fact]:
        """For None, each line's latest if that has no commit."""
        if commit is None:
            return [fact for fact in self.latest().values() if fact.commit_id is None]
        query = select(conversions).where(*self._records.where(commit=[commit]).conditions())
        return [Fact(*row) for row in self._own(self._records.rows(query))]

    def latest(self, before: Callable[[Key], int] = lambda _: NEVER) -> dict[Key, Fact]:
        """The last that finished, or the last before a time."""
        return self._last({key: before(key) for key in self._keys.values()}, *FINISHED)

    def last_outputs(self, before: dict[Key, int]) -> dict[Key, Fact]:
        """For each variant given, the last success before its time."""
        return self._last(before, "succeeded") if before else {}

    def by_variant(self, facts: Iterable[Fact]) -> dict[Key, Fact]:
        """The last of each that finished. Of one run's, a failure, or else the largest file."""

        def rank(fact: Fact) -> tuple[bool, int, bool, int]:
            return fact.status != INTERRUPTED, fact.ts, fact.status != SUCCEEDED, fact.size_bytes

        facts = sorted(facts, key=rank)
        lines = self._lines.of_ids(fact.line_id for fact in facts)
        return {self._keys[line]: fact for line, fact in zip(lines, facts, strict=True)}

    def _last(self, before: dict[Key, int], *statuses: Status) -> dict[Key, Fact]:
        numbers = np.array(list(self._keys), int)
        times = np.array([before.get(key, 0) for key in self._keys.values()], np.int64)
        timelines = self._lines.timelines(self._records.where(status=statuses), numbers[times > 0])
        runs = timelines.at(numbers, timelines.last(numbers, times))
        return self.by_variant(whole(self._records, (fact for run in runs for fact in run)))

    def _own(self, rows: Sequence[Any]) -> list[Any]:
        lines = self._lines.of_ids(row.line_id for row in rows)
        return [row for line, row in zip(lines, rows, strict=True) if line in self._keys]
