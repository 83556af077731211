"""A branch's records at one commit, or its latest, by model and variant."""

from collections.abc import Callable, Iterable
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import func, select

from convlog.store.engine.sql import same
from convlog.store.reading.lines import Line, each_line, find_lines
from convlog.store.reading.lookups import NEVER, nearest
from convlog.store.reading.selection import Selection
from convlog.store.schema.facts import INTERRUPTED, SUCCEEDED, Fact
from convlog.store.schema.tables import conversions, lines
from convlog.store.schema.times import to_datetime

# The newest commit is looked for among so many records and commits, and not in all of history.
RECENT_RECORDS = 20_000
RECENT_COMMITS = 50

Key = tuple[int, str]  # a model's id, and a variant


class RecentBranch(NamedTuple):
    project: str
    branch: str
    last_built: datetime


def recent_branches(selection: Selection) -> list[RecentBranch]:
    """The named branches that have a matching record, the last built first."""
    c = conversions.c
    records = selection.without("project_id", "line_id").conditions()
    last = select(c.ts).where(same(conversions, lines, "line_id"), *records)
    query = select(
        lines.c.project_id, lines.c.branch, last.order_by(c.ts.desc()).limit(1).scalar_subquery()
    )
    times: dict[tuple[str, str], int] = {}
    for project_id, branch, ts in selection.rows(
        query.where(lines.c.branch != "", *selection.conditions(lines))
    ):
        if ts is not None:
            key = selection.project_names[project_id], branch
            times[key] = max(ts, times.get(key, ts))
    found = (RecentBranch(*key, to_datetime(ts)) for key, ts in sorted(times.items()))
    return sorted(found, key=lambda each: each.last_built, reverse=True)


class Branch:
    """Of one project."""

    def __init__(self, selection: Selection, name: str) -> None:
        self._records = selection.keeping("project")
        self._on_branch = selection.keeping("project", "model").where(branch=[name])
        found = each_line(find_lines(self._on_branch, [name]))
        self._lines: dict[int, Line] = {id_: line for line in found for id_ in line.ids}

    @property
    def has_records(self) -> bool:
        return bool(self._lines)

    def newest_commit(self) -> str | None:
        """The one that was first built last, so that building an older one again changes nothing.

        None if the newest record has no commit.
        """
        c = conversions.c
        query = select(c.commit_id, c.line_id).where(*self._on_branch.conditions())
        rows = self._on_branch.rows(query.order_by(c.ts.desc()).limit(RECENT_RECORDS))
        recent = list(dict.fromkeys(commit for commit, line in rows if line in self._lines))
        if not recent or recent[0] is None:
            return None
        known = self._on_branch.where(commit=list(filter(None, recent))[:RECENT_COMMITS])
        starts = select(func.min(c.ts), c.commit_id).where(*known.conditions())
        return str(max(map(tuple, known.rows(starts.group_by(c.commit_id))))[1])

    def records_of(self, commit: str | None) -> list[Fact]:
        """For None, each line's latest if that has no commit."""
        if commit is None:
            return [fact for fact in self.latest().values() if fact.commit_id is None]
        query = select(conversions).where(*self._on_branch.where(commit=[commit]).conditions())
        return [Fact(*row) for row in self._records.rows(query) if row.line_id in self._lines]

    def latest(self, before: Callable[[Key], int] = lambda _: NEVER) -> dict[Key, Fact]:
        """The last that finished, or the last before a time."""
        bounds = ((id_, before(self._key(id_))) for id_ in self._lines)
        finished = self._records.where(status=("succeeded", "failed", "crashed"))
        return self.by_variant(f for facts in nearest(finished, bounds).values() for f in facts)

    def last_outputs(self, before: dict[Key, int]) -> dict[Key, Fact]:
        """For each variant given, the last success before its time."""
        bounds = ((id_, before[key]) for id_ in self._lines if (key := self._key(id_)) in before)
        outputs = nearest(self._records.where(status=("succeeded",)), bounds)
        return self.by_variant(fact for facts in outputs.values() for fact in facts)

    def by_variant(self, facts: Iterable[Fact]) -> dict[Key, Fact]:
        """The last of each that finished. Of one run's, a failure, or else the largest file."""

        def rank(fact: Fact) -> tuple[bool, int, bool, int]:
            return fact.status != INTERRUPTED, fact.ts, fact.status != SUCCEEDED, fact.size_bytes

        return {self._key(fact.line_id): fact for fact in sorted(facts, key=rank)}

    def _key(self, line_id: int) -> Key:
        line = self._lines[line_id]
        return line.model_id, line.variant
