"""The trials, comparisons and measurements of some conversions.

An attachment belongs to the conversion whose id it names. Failing that, it belongs to every one in
its project that wrote its file; or, if none did, to every one with the same graph and weights.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, NamedTuple, get_args

from sqlalchemy import LargeBinary, Text, literal_column, select

from convlog.store.engine.bulk import Key
from convlog.store.engine.sql import batched, by_index
from convlog.store.reading.selection import Selection
from convlog.store.schema import tables
from convlog.store.schema.facts import Fact, id_text
from convlog.store.schema.tables import attachments, conversions
from convlog.store.writing.attachments import message_of
from convlog.wire.messages import Attachment

Kind = Literal["trial", "comparison", "measurements"]
KINDS: tuple[Kind, ...] = get_args(Kind)
CALLER = "caller"  # of a comparison's inputs
# The columns of `attachments` that name a conversion, and those of `conversions` that they match.
LINKS = {"conversion_id": "id", "file_hash": "file_hash", "content_hash": "content_hash"}


class Head(NamedTuple):
    """An attachment without its body. They sort from oldest to newest."""

    ts: int
    received: int
    id: bytes
    project_id: int
    kind: Kind
    target: str
    file_hash: bytes | None
    link: str  # the column by which it was found

    @property
    def key(self) -> Key:
        return self.id, self.project_id


class Stored(NamedTuple):
    id: str
    ts: int
    message: Attachment


class Measured(NamedTuple):
    value: float
    ts: int
    id: str


@dataclass
class Latest:
    """What is known of one conversion. A target that is missing was never tried."""

    trials: dict[str, Stored] = field(default_factory=dict)  # by target
    comparison: Stored | None = None
    measurements: dict[tuple[str, str], Measured] = field(default_factory=dict)  # by name, target


def read_latest(
    selection: Selection, facts: Iterable[Fact], kinds: Sequence[Kind] = KINDS
) -> dict[Fact, Latest]:
    """For every one of the facts. Of the filters, only `until` applies to attachments."""
    heads = find_heads(selection, facts, kinds)
    stored = read_bodies(selection, (head for its in heads.values() for head in its))
    others = {
        commit
        for fact, its in heads.items()
        for head in its
        if (commit := stored[head.key].message.commit) not in ("", fact.commit_id)
    }
    built = _files_built(selection, others)

    def rank(fact: Fact, head: Head) -> tuple[bool, bool]:
        """Else a branch that builds the same bytes would overwrite its base's results, and
        generated inputs would clear a failure on real ones."""
        message = stored[head.key].message
        is_anothers = (message.commit, fact.file_hash, fact.project_id) in built
        is_own = message.commit == fact.commit_id or not is_anothers
        return is_own, message.comparison.input_source == CALLER

    found = {}
    for fact, its in heads.items():
        latest = found[fact] = Latest()
        for head in sorted(its, key=partial(rank, fact)):
            each = stored[head.key]
            if head.kind == "trial":
                latest.trials[head.target] = each
            elif head.kind == "comparison":
                latest.comparison = each
            for name, value in each.message.measurements.values.items():
                latest.measurements[name, head.target] = Measured(value, each.ts, each.id)
    return found


def _files_built(selection: Selection, commits: set[str]) -> set[tuple[str, bytes | None, int]]:
    c = conversions.c
    query = select(c.commit_id, c.file_hash, c.project_id).distinct()
    query = by_index(query.where(*selection.in_projects(conversions)))
    start = literal_column(tables.COMMIT_PREFIX, Text)  # as in the `commit` filter
    return {
        (commit, file_hash, project_id)
        for some in batched(commits)
        for commit, file_hash, project_id in selection.rows(
            query.where(
                start.in_({each[: tables.COMMIT_PREFIX_CHARS] for each in some}),
                c.commit_id.concat("").in_(some),
            )
        )
    }


def find_heads(
    selection: Selection, facts: Iterable[Fact], kinds: Sequence[Kind] = KINDS
) -> dict[Fact, list[Head]]:
    """For every one of the facts, oldest first."""
    found: dict[Fact, list[Head]] = {fact: [] for fact in facts}
    for link, column in LINKS.items():
        values = {getattr(fact, column) for fact in found} - {None}
        heads = _heads_by(selection, link, values, kinds)
        if link == "content_hash":
            named = {(h.file_hash, h.project_id) for some in heads.values() for h in some}
            written = {(f.file_hash, f.project_id) for f in found if f.file_hash}
            written |= with_conversions(selection, "file_hash", named - written)
            for some in heads.values():
                some[:] = [h for h in some if (h.file_hash, h.project_id) not in written]
        for fact, its in found.items():
            its += heads.get((getattr(fact, column), fact.project_id), ())
    return {fact: sorted(heads) for fact, heads in found.items()}


def _heads_by(
    selection: Selection, link: str, values: Iterable[bytes], kinds: Sequence[Kind]
) -> dict[Key, list[Head]]:
    c = attachments.c
    query = select(c[link].label("value"), *c[Head._fields[:-1]]).where(c.kind.in_(kinds))
    query = by_index(query.where(*selection.in_projects(attachments)))
    if selection.until is not None:
        query = query.where(c.ts < selection.until)
    heads = defaultdict(list)
    for some in batched(values):
        for value, *columns in selection.rows(query.where(c[link].in_(some))):
            head = Head._make([*columns, link])
            heads[value, head.project_id].append(head)
    return heads


def with_conversions(selection: Selection, column: str, keys: Iterable[Key]) -> set[Key]:
    """Those pairs of a value and a project that some conversion has in this column."""
    keys, c = set(keys), conversions.c
    query = by_index(select(c[column], c.project_id).distinct())
    found: set[Key] = set()
    for some in batched({value for value, _ in keys if value}):
        conditions = [c[column].in_(some)]
        if indexed := tables.HASH_PREFIXES.get(column):
            prefixes = {value[: tables.HASH_PREFIX_BYTES] for value in some}
            conditions.append(literal_column(indexed, LargeBinary).in_(prefixes))
        found.update(map(tuple, selection.rows(query.where(*conditions))))
    return found & keys


def read_bodies(selection: Selection, heads: Iterable[Head]) -> dict[Key, Stored]:
    c = attachments.c
    query = select(*c["id", "project_id", "ts", "file_hash", "content_hash", "body"])
    query = query.where(*selection.in_projects(attachments))
    return {
        row[:2]: Stored(id_text(row.id), row.ts, message_of(row))
        for some in batched({head.id for head in heads})
        for row in selection.rows(query.where(c.id.in_(some)))
    }
