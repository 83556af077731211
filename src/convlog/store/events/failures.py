"""Failure groups that a batch opens.

An event is a change in a group's state, so a failure that stops a thousand models raises one.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import func, or_, select, text

from convlog.store.engine.bulk import Key
from convlog.store.engine.sql import batched, by_index, same, unindexed
from convlog.store.events.arrival import Arrival
from convlog.store.events.event import Change, EventType
from convlog.store.events.lines import Line
from convlog.store.managed.triage import add_triage
from convlog.store.reading.contents import Contents
from convlog.store.reading.projects import with_state
from convlog.store.reading.triage import read_triage
from convlog.store.schema.facts import SUCCEEDED, Fact
from convlog.store.schema.names import name
from convlog.store.schema.tables import FAILED, conversions, first_failures

FIRST_LOOK, LATER_LOOKS = 10, 200  # how many models' state to read at a time
GROUPS_PER_STATEMENT = 200


@dataclass
class _Group:
    failure_id: int
    facts: list[Fact] = field(default_factory=list)  # of the batch, and still open
    opened: list[tuple[Fact, Line]] = field(default_factory=list)  # where it was not open before
    firsts: dict[int, int] = field(default_factory=dict)  # when it was first seen, by line
    suspects: list[int] = field(default_factory=list)  # the models in which it may have been open
    is_known: bool = False  # whether the default branch had it before this batch

    def is_back_on(self, line: Line) -> bool:
        return any(self.firsts[i] < line.last_success for i in line.ids if i in self.firsts)


def failure_changes(arrival: Arrival) -> Iterator[Change]:
    """This also reopens the resolved groups that have recurred."""
    records = [each for each in arrival.records if each.fact.failure_id]
    if not records:
        return
    triage = read_triage(arrival.selection, {each.fact.failure_id for each in records})
    resolved = {key: each.ts for key, each in triage.items() if each.status == "resolved"}
    ignored = {key for key, each in triage.items() if each.status == "ignored"}

    def recurs(fact: Fact) -> bool:
        return fact.ts > resolved.get(_key(fact), fact.ts)

    records = [each for each in records if _key(each.fact) not in ignored]
    changing = arrival.changing({r.fact.model_id for r in records if arrival.is_recent(r.fact.ts)})
    groups = _groups(
        arrival,
        arrival.on_default_branch(
            each
            for each in records
            if recurs(each.fact)
            or (each.fact.model_id in changing and arrival.is_recent(each.fact.ts))
        ),
    )
    if not groups:
        return
    _add_history(arrival, {key: group for key, group in groups.items() if group.opened})
    contents = Contents(arrival.selection, (f for group in groups.values() for f in group.facts))
    for key, group in groups.items():
        found = _transition(arrival, group) if group.opened else None
        if not found and (again := next(filter(recurs, group.facts), None)):
            found = "failure_reopened", again
        if not found:
            continue
        kind, fact = found
        if key in resolved:
            note = f"It recurred in {contents.model(fact)[1]}."
            add_triage(arrival.selection.connection, key, "open", note, "convlog")
        if arrival.is_recent(fact.ts):
            failure = contents.failure(fact)
            yield Change(kind, fact, fact.ts, name(failure.cause), [*map(str, failure.blockers)])


def _key(fact: Fact) -> Key:
    return fact.failure_id, fact.project_id


def _is_open(failure_id: int, line: Line | None, since: int = 0) -> bool:
    facts = line.open_failures if line else []
    return any(fact.failure_id == failure_id and fact.ts >= since for fact in facts)


def _groups(arrival: Arrival, facts: list[Fact]) -> dict[Key, _Group]:
    before = arrival.before.by_id(facts)
    after = arrival.after.by_id(facts)
    still_open = {(f.id, f.project_id) for line in after.values() for f in line.open_failures}
    groups: dict[Key, _Group] = {}
    for fact in sorted(facts, key=lambda fact: (fact.ts, fact.id)):
        if (fact.id, fact.project_id) in still_open:
            line = after[fact.line_id]
            group = groups.setdefault(_key(fact), _Group(fact.failure_id))
            group.facts.append(fact)
            if not _is_open(fact.failure_id, before.get(fact.line_id), line.last_success):
                group.opened.append((fact, line))
    return groups


def _add_history(arrival: Arrival, groups: dict[Key, _Group]) -> None:
    selection, c = arrival.selection, conversions.c
    own = {(*_key(r.fact), r.fact.line_id, r.fact.ts) for r in arrival.records}
    for row in _sightings(arrival, groups):
        group = groups[key := (row.failure_id, row.project_id)]
        group.firsts[row.line_id] = row.first
        group.is_known |= (*key, row.line_id, row.first) not in own
        if row.may_be_open:
            group.suspects.append(row.model_id)
    # One is usually enough, and it is quicker to read a few for every group at once.
    arrival.before.of(id_ for group in groups.values() for id_ in group.suspects[:FIRST_LOOK])
    # A date that this batch set may have replaced a later one.
    query = select(*c["failure_id", "project_id", "line_id"]).distinct()
    query = query.where(text(FAILED), unindexed(c.batch) != arrival.batch)
    for some in batched({key[0] for key, group in groups.items() if not group.is_known}):
        for row in selection.rows(by_index(query.where(c.failure_id.in_(some)))):
            if its := groups.get((row.failure_id, row.project_id)):
                its.is_known |= row.line_id in its.firsts


def _sightings(arrival: Arrival, keys: Iterable[Key]) -> Iterator[Any]:
    """The default branch's rows of `first_failures`, with whether no success has followed there."""
    c, seen = conversions.c, first_failures.c
    last = (
        select(c.ts)
        .where(same(conversions, first_failures, "line_id"))
        .order_by(c.ts.desc())
        .limit(1)
    )
    failure = last.where(text(f"conversions.{FAILED}"), c.failure_id == seen.failure_id)
    success = last.where(c.status == SUCCEEDED, unindexed(c.batch) != arrival.batch)
    is_last = failure.scalar_subquery() >= func.coalesce(success.scalar_subquery(), 0)
    query = select(*seen["failure_id", "project_id", "line_id", "model_id", "first"])
    query = query.add_columns(is_last.label("may_be_open"))
    query = by_index(query.where(with_state(arrival.selection, None, first_failures)))
    for some in batched(keys, GROUPS_PER_STATEMENT):
        pairs = ((seen.failure_id == id_) & (seen.project_id == project) for id_, project in some)
        yield from arrival.selection.rows(query.where(or_(*pairs)))


def _transition(arrival: Arrival, group: _Group) -> tuple[EventType, Fact] | None:
    if back := [fact for fact, line in group.opened if group.is_back_on(line)]:
        was_back = any(map(group.is_back_on, _open_elsewhere(arrival, group)))
        return None if was_back else ("failure_back", back[0])
    fact = group.opened[0][0]
    if not group.is_known:
        is_new = all(map(arrival.is_recent, group.firsts.values()))
        return ("new_failure", fact) if is_new else None
    return None if any(_open_elsewhere(arrival, group)) else ("failure_reopened", fact)


def _open_elsewhere(arrival: Arrival, group: _Group) -> Iterator[Line]:
    """Where it was open before the batch."""
    opened = {id_ for _, line in group.opened for id_ in line.ids}
    for some in (group.suspects[:FIRST_LOOK], *batched(group.suspects[FIRST_LOOK:], LATER_LOOKS)):
        for line in arrival.before.of(some):
            if opened.isdisjoint(line.ids) and _is_open(group.failure_id, line):
                yield line
