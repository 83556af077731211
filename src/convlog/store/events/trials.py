"""Variants that no longer load on a target, or whose outputs no longer agree with a reference's.

Either the attachment or its conversion may be the one that arrives last.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import LargeBinary, literal_column, select

from convlog.store.engine.sql import batched, by_index
from convlog.store.events.arrival import Arrival
from convlog.store.events.event import Change
from convlog.store.events.lines import Line
from convlog.store.reading.attachments import (
    LINKS,
    Head,
    Kind,
    find_heads,
    read_bodies,
    read_latest,
)
from convlog.store.reading.selection import Selection
from convlog.store.schema import tables
from convlog.store.schema.facts import SUCCEEDED, Fact
from convlog.store.schema.names import name
from convlog.store.schema.tables import attachments, conversions
from convlog.store.writing.attachments import Row, optional
from convlog.wire.messages import Attachment

KINDS: tuple[Kind, ...] = ("trial", "comparison")
# How many of a variant's outputs are searched for its last verdict: a few, and if need be more.
DEPTHS = (4, 200)

_ANY_ATTACHMENT = select(attachments.c.ts).limit(1)

Check = tuple[str, str]  # an attachment's kind and target


class _Verdict(NamedTuple):
    fact: Fact
    head: Head
    message: Attachment


def is_bad(attachment: Attachment) -> bool:
    return _passed(attachment) is False


def changes_by_attachments(arrival: Arrival, rows: Sequence[Row]) -> Iterator[Change]:
    bad = [r for r in rows if arrival.is_recent(r.ts) and is_bad(Attachment.FromString(r.body))]
    checks = {(row.kind, row.target) for row in bad}
    lines = arrival.after.of(_models(arrival.selection, bad))
    new = {(row.id, row.project_id) for row in rows}
    yield from _changes(arrival, [(line, checks) for line in lines], lambda v: v.head.key in new)


def changes_by_conversions(arrival: Arrival) -> Iterator[Change]:
    selection = arrival.selection
    records = [
        each
        for each in arrival.records
        if each.fact.status == SUCCEEDED and arrival.is_recent(each.fact.ts)
    ]
    if not records or not selection.rows(_ANY_ATTACHMENT):
        return
    bad: dict[Fact, set[Check]] = defaultdict(set)
    for fact, latest in read_latest(selection, arrival.on_default_branch(records), KINDS).items():
        for target, trial in latest.trials.items():
            if is_bad(trial.message):
                bad[fact].add(("trial", target))
        if latest.comparison and is_bad(latest.comparison.message):
            bad[fact].add(("comparison", ""))
    checks = {check for its in bad.values() for check in its}
    lines = [(line, checks) for line in arrival.after.of(fact.model_id for fact in bad)]
    yield from _changes(arrival, lines, lambda verdict: verdict.fact.batch == arrival.batch)


def _passed(attachment: Attachment) -> bool | None:
    passed: bool | None = optional(attachment.comparison, "agrees")
    return optional(attachment.trial, "loads") if attachment.HasField("trial") else passed


def _models(selection: Selection, rows: list[Row]) -> Iterator[int]:
    """At least those that the attachments belong to."""
    c = conversions.c
    query = select(c.model_id).distinct().where(*selection.in_projects(conversions))
    for link, column in LINKS.items():
        for some in batched({getattr(row, link) for row in rows} - {None}):
            conditions = [c[column].in_(some)]
            if indexed := tables.HASH_PREFIXES.get(column):
                prefixes = {value[: tables.HASH_PREFIX_BYTES] for value in some}
                conditions.append(literal_column(indexed, LargeBinary).in_(prefixes))
            yield from (id_ for (id_,) in selection.rows(by_index(query.where(*conditions))))


def _changes(
    arrival: Arrival, lines: list[tuple[Line, set[Check]]], is_new: Callable[[_Verdict], bool]
) -> Iterator[Change]:
    """A check has turned bad if its last verdicts are bad and new, and the one before is good."""
    for depth in DEPTHS:
        outputs = [_outputs(arrival.selection, line, depth) for line, _ in lines]
        undecided = []
        for (line, checks), facts, found in zip(
            lines, outputs, _verdicts(arrival.selection, outputs), strict=True
        ):
            further, latest = set(), {fact.id for fact in line.outputs}
            for check in checks & found.keys():
                verdicts, turned = found[check], None
                while verdicts and is_bad(verdicts[-1].message) and is_new(verdicts[-1]):
                    turned = verdicts.pop()
                if turned and not verdicts and len(facts) == depth:
                    further.add(check)
                was_good = verdicts and not is_bad(verdicts[-1].message)
                # A trial of an old file that has since been replaced is no news.
                if (
                    turned
                    and was_good
                    and (arrival.is_recent(turned.fact.ts) or turned.fact.id in latest)
                ):
                    yield _change(turned)
            if further:
                undecided.append((line, further))
        lines = undecided


def _outputs(selection: Selection, line: Line, most: int) -> list[Fact]:
    """Its last ones, oldest first."""
    c = conversions.c
    query = select(conversions).where(c.project_id == line.project_id, c.status == SUCCEEDED)
    query = by_index(query.order_by(c.ts.desc()).limit(most))
    facts = (
        Fact(*row) for id_ in line.ids for row in selection.rows(query.where(c.line_id == id_))
    )
    return sorted(facts, key=lambda fact: (fact.ts, fact.id))[-most:]


def _verdicts(
    selection: Selection, histories: Iterable[list[Fact]]
) -> Iterator[dict[Check, list[_Verdict]]]:
    """For each history, oldest first. One that could not tell is left out."""
    histories = list(histories)
    heads = find_heads(selection, (fact for facts in histories for fact in facts), KINDS)
    bodies = read_bodies(selection, (head for its in heads.values() for head in its))
    for facts in histories:
        found: dict[Check, list[_Verdict]] = defaultdict(list)
        seen = set()
        for fact in facts:
            known = [head for head in heads[fact] if _passed(bodies[head.key].message) is not None]
            newest = {(head.kind, head.target): head for head in known}
            for head in known:
                # A file that is built again brings its last verdict, and not its whole past.
                if head.key not in seen or head is newest[head.kind, head.target]:
                    verdict = _Verdict(fact, head, bodies[head.key].message)
                    found[head.kind, head.target].append(verdict)
                seen.add(head.key)
        yield found


def _change(verdict: _Verdict) -> Change:
    fact, head, message = verdict
    ts = max(fact.ts, head.ts)
    if head.kind == "comparison":
        op = name(message.comparison.first_divergence.op)
        return Change("stopped_agreeing", fact, ts, ops=[op] if op else [])
    error = message.trial.error
    ops = dict.fromkeys(name(blocker.op) for blocker in error.blockers)
    return Change("stopped_loading", fact, ts, name(error.cause), [*ops], head.target)
