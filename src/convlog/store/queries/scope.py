"""The records that a filter selects, as building blocks for queries."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    FromClause,
    Select,
    Subquery,
    Table,
    func,
    select,
    tuple_,
)

from convlog.errors import ConvlogError
from convlog.store import identity, tables
from convlog.store.database import Database, check_deadline
from convlog.store.graphs import OpKind
from convlog.store.queries.filters import STATUS_NUMBERS, Filter, Status
from convlog.store.sql import lookup, plan_for, planned, same, scanned, unindexed
from convlog.store.tables import conversions

Condition = ColumnElement[bool]

# Ctrl-C says nothing about whether a model converts.
FINISHED: tuple[Status, ...] = ("succeeded", "failed", "crashed")
# Nothing has this id. An empty list would fold to false, and Citus then refuses the joins.
NO_IDS = (0,)
TAG_SAMPLE = 1_000
RARE_IN_SAMPLE = 50


class NotFound(ConvlogError):
    """Also what a caller gets for something in a project that it may not read."""


@contextmanager
def reading(db: Database, filter: Filter) -> Iterator["Scope"]:
    """Every answer asked of the scope comes from one snapshot."""
    with db.read() as connection:
        yield Scope(connection, filter)


@dataclass(frozen=True)
class Scope:
    connection: Connection
    filter: Filter

    def but(self, **changes: Any) -> "Scope":
        """The same snapshot, with some fields of the filter changed."""
        return Scope(self.connection, replace(self.filter, **changes))

    def rows(self, query: Select[*tuple[Any, ...]]) -> Sequence[Any]:
        check_deadline(self.connection)
        plan_for(self.connection, query)
        return self.connection.execute(query).all()

    def visible(self, table: FromClause) -> list[Condition]:
        """Keeps any table to the filter's projects."""
        ids = [identity.project_id(project) for project in self.filter.projects]
        return [table.c.project_id.in_(ids)] if ids else []

    def matching(self, facts: FromClause = conversions) -> list[Condition]:
        """The whole filter, over `conversions` or an alias of it."""
        by = self.filter
        pinned = [] if by.as_of is None else [unindexed(facts.c.batch) <= by.as_of]
        window = between(facts.c.ts, by.since, by.until)
        return [*self.who(facts), *window, *self.tagged(facts), *pinned]

    def who(self, table: FromClause) -> list[Condition]:
        """Its projects, models, converters and statuses, over the facts or a rollup."""
        conditions = self.visible(table)
        if self.filter.models:
            conditions.append(table.c.model_id.in_(self._model_ids or NO_IDS))
        if self.filter.converters or self.filter.converter_versions:
            conditions.append(table.c.converter_id.in_(self._converter_ids or NO_IDS))
        if self.filter.statuses:
            conditions.append(table.c.status.in_([STATUS_NUMBERS[s] for s in self.filter.statuses]))
        return conditions

    def tagged(self, facts: FromClause = conversions) -> Iterator[Condition]:
        for sets in self._with_each_tag(tables.tags, "details_id"):
            yield tuple_(facts.c.details_id, facts.c.project_id).in_(sets)

    def latest(self, statuses: tuple[Status, ...] = ()) -> Subquery:
        """Each model's newest facts: several, if one run wrote several files.

        They are the newest of those with these statuses, unless the filter names its own.
        """
        return self.but(statuses=self.filter.statuses or statuses)._newest(tables.models)

    def outputs(self) -> Subquery:
        """The newest success of each variant of each model."""
        scope = self.but(statuses=self.filter.statuses or ("succeeded",))
        return scope._newest(tables.variants, "variant_id")

    def count_models(self) -> int:
        moments = self._last_moments(tables.models, "model_id")
        return int(self.rows(planned(select(func.count(moments.c.ts)), "lookups"))[0][0])

    def last_batch(self) -> int:
        """What to pin `as_of` to, for later pages to show what this snapshot does."""
        query = select(conversions.c.batch).where(*self.visible(conversions))
        rows = self.rows(query.order_by(conversions.c.batch.desc()).limit(1))
        return int(rows[0].batch) if rows else 0

    @cached_property
    def history(self) -> tuple[int, int]:
        """The least window that holds every record in the database, whatever the filter."""
        ts = conversions.c.ts
        first, last = (self.rows(select(ts).order_by(end).limit(1)) for end in (ts, ts.desc()))
        return (first[0].ts, last[0].ts + 1) if first and last else (0, 0)

    @cached_property
    def project_names(self) -> dict[int, str]:
        return {id_: name for id_, (name,) in self.names(tables.projects, "name").items()}

    @cached_property
    def model_names(self) -> dict[int, tuple[str, str]]:
        """Each model's project and name."""
        found = self.names(tables.models, "project_id", "name")
        return {id_: (self.project_names[project], name) for id_, (project, name) in found.items()}

    @cached_property
    def converter_names(self) -> dict[int, tuple[str, str]]:
        """Each converter's name and version."""
        return self.names(tables.converters, "name", "version")

    @cached_property
    def op_names(self) -> dict[int, tuple[str, OpKind]]:
        return self.names(tables.ops, "name", "kind")

    def names(self, table: Table, *columns: str) -> dict[int, Any]:
        """These columns of a table, by the id that leads its key."""
        query = select(table.c[0], *table.c[columns]).where(*self.visible(table)).distinct()
        return {row[0]: row[1:] for row in self.rows(query)}

    def _newest(self, each: Table, *more_keys: str) -> Subquery:
        keys = ("model_id", *more_keys)
        facts = lookup(self._last_moments(each, *keys), conversions, *keys, "ts")
        # Given the window again, SQLite would scan it rather than go straight to that moment.
        same_moment = self.but(since=None, until=None).matching()
        return select(conversions).select_from(facts).where(*same_moment).subquery()

    def _last_moments(self, each: Table, *keys: str) -> Subquery:
        """When each row of this table last had a record."""
        if self.filter.tags and self._tags_are_rare:
            # Looking back from each model would read most records, and in no order.
            groups = (conversions.c.project_id, *(scanned(conversions.c[key]) for key in keys))
            last = select(*groups, func.max(conversions.c.ts).label("ts")).group_by(*groups)
            return last.where(*self.matching()).subquery()
        earlier = conversions.alias()
        newest = (
            select(earlier.c.ts)
            .where(same(earlier, each, *keys), *self.matching(earlier))
            .order_by(earlier.c.ts.desc())
            .limit(1)
            .scalar_subquery()
        )
        ends = select(each.c.project_id, *each.c[keys], newest.label("ts"))
        ends = ends.where(*self.visible(each))
        if self.filter.models:
            ends = ends.where(each.c.model_id.in_(self._model_ids or NO_IDS))
        for users in self._with_each_tag(tables.tag_totals, "model_id"):
            ends = ends.where(tuple_(each.c.model_id, each.c.project_id).in_(users))
        # OFFSET keeps the look-up from being folded into the join and run again there.
        return ends.offset(0).subquery()

    def _with_each_tag(self, table: Table, column: str) -> Iterator[Select[*tuple[Any, ...]]]:
        for tag in self.filter.tags:
            yield select(*table.c[column, "project_id"]).where(*is_tag(table, *tag))

    @cached_property
    def _tags_are_rare(self) -> bool:
        """Judged by the window's newest records."""
        c = conversions.c
        window = between(c.ts, self.filter.since, self.filter.until)
        newest = select(c.details_id, c.project_id).where(*self.visible(conversions), *window)
        sample = newest.order_by(c.ts.desc()).limit(TAG_SAMPLE).subquery()
        [(tagged,)] = self.rows(select(func.count(sample.c.project_id)).where(*self.tagged(sample)))
        return bool(tagged < RARE_IN_SAMPLE)

    @cached_property
    def _model_ids(self) -> list[int]:
        models = tables.models
        query = select(models.c.model_id).where(models.c.name.in_(self.filter.models))
        return [row.model_id for row in self.rows(query.where(*self.visible(models)))]

    @cached_property
    def _converter_ids(self) -> list[int]:
        names = {name.casefold() for name in self.filter.converters}
        versions = self.filter.converter_versions
        return [
            id_
            for id_, (name, version) in self.converter_names.items()
            if (not names or name.casefold() in names) and (not versions or version in versions)
        ]


def is_tag(table: Table, name: str, value: str | None) -> list[Condition]:
    return [table.c.name == name, *([] if value is None else [table.c.value == value])]


def between(column: ColumnElement[Any], start: int | None, stop: int | None) -> list[Condition]:
    return [
        *([] if start is None else [column >= start]),
        *([] if stop is None else [column < stop]),
    ]
