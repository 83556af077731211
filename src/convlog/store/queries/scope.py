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
    union_all,
)

from convlog.errors import ConvlogError
from convlog.store import identity, tables
from convlog.store.database import Database, check_deadline
from convlog.store.queries.filters import STATUS_NUMBERS, Filter, Status
from convlog.store.rollups import Rollup
from convlog.store.sql import lookup, plan_for, same, total, unindexed
from convlog.store.tables import conversions

Condition = ColumnElement[bool]

# Ctrl-C says nothing about whether a model converts.
FINISHED: tuple[Status, ...] = ("succeeded", "failed", "crashed")
# Nothing has this id. An empty list would fold to false, and Citus then refuses the joins.
NO_IDS = (0,)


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
        return [*self._who(facts), *self._when(facts), *self._tagged(facts), *self._pinned(facts)]

    def totals(self, rollup: Rollup, *columns: str) -> Subquery:
        """Records counted, as `n`, by these columns of the rollup's key.

        Whole periods come from the rollup, and the ends of the window from the facts.
        """
        since, until, width = self.filter.since, self.filter.until, rollup.width
        first = None if since is None else -(-since // width)
        end = None if until is None else until // width

        def from_facts(conditions: list[Condition], sign: int = 1) -> Select[*tuple[Any, ...]]:
            keys = [rollup.from_facts(column) for column in columns]
            n = (func.count() * sign).label("n")
            return select(*keys, n).where(*conditions).group_by(*keys)

        if (
            self.filter.tags
            or (self.filter.models and "model_id" not in rollup.table.c)
            or (first is not None and end is not None and first >= end)
        ):
            return from_facts(self.matching()).subquery()

        table = rollup.table
        keys = [table.c[column] for column in columns]
        whole = [*self._who(table), *_between(table.c.period, first, end)]
        parts = [select(*keys, total(table.c.n).label("n")).where(*whole).group_by(*keys)]
        start, stop = (None if edge is None else edge * width for edge in (first, end))
        if since != start:
            parts.append(from_facts(self._window(since, start)))
        if until != stop:
            parts.append(from_facts(self._window(stop, until)))
        if self.filter.as_of is not None:
            late = [conversions.c.batch > self.filter.as_of, *self._who(conversions)]
            parts.append(
                from_facts([*late, *_between(unindexed(conversions.c.ts), start, stop)], -1)
            )
        if len(parts) == 1:
            return parts[0].subquery()
        every = union_all(*parts).subquery()
        merged, n = [every.c[column] for column in columns], total(every.c.n)
        return select(*merged, n.label("n")).group_by(*merged).having(n > 0).subquery()

    def latest(self, statuses: tuple[Status, ...] = ()) -> Subquery:
        """Each model's newest facts: several, if one run wrote several files.

        They are the newest of those with these statuses, unless the filter names its own.
        """
        return self.but(statuses=self.filter.statuses or statuses)._newest(tables.models)

    def outputs(self) -> Subquery:
        """The newest success of each variant of each model."""
        scope = self.but(statuses=self.filter.statuses or ("succeeded",))
        return scope._newest(tables.variants, "variant_id")

    def last_batch(self) -> int:
        """What to pin `as_of` to, for later pages to show what this snapshot does."""
        query = select(conversions.c.batch).where(*self.visible(conversions))
        rows = self.rows(query.order_by(conversions.c.batch.desc()).limit(1))
        return int(rows[0].batch) if rows else 0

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

    def names(self, table: Table, *columns: str) -> dict[int, Any]:
        """These columns of a table, by the id that leads its key."""
        query = select(table.c[0], *table.c[columns]).where(*self.visible(table)).distinct()
        return {row[0]: row[1:] for row in self.rows(query)}

    def _newest(self, each: Table, *more_keys: str) -> Subquery:
        keys, earlier = ("model_id", *more_keys), conversions.alias()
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
        # OFFSET keeps the look-up from being folded into the join and run again there.
        facts = lookup(ends.offset(0).subquery(), conversions, *keys, "ts")
        # Given the window again, SQLite would scan it rather than go straight to that moment.
        same_moment = self.but(since=None, until=None).matching()
        return select(conversions).select_from(facts).where(*same_moment).subquery()

    def _who(self, table: FromClause) -> list[Condition]:
        conditions = self.visible(table)
        if self.filter.models:
            conditions.append(table.c.model_id.in_(self._model_ids or NO_IDS))
        if self.filter.converters or self.filter.converter_versions:
            conditions.append(table.c.converter_id.in_(self._converter_ids or NO_IDS))
        if self.filter.statuses:
            conditions.append(table.c.status.in_([STATUS_NUMBERS[s] for s in self.filter.statuses]))
        return conditions

    def _when(self, facts: FromClause) -> list[Condition]:
        return _between(facts.c.ts, self.filter.since, self.filter.until)

    def _window(self, since: int | None, until: int | None) -> list[Condition]:
        edge = _between(conversions.c.ts, since, until)
        return [*self._who(conversions), *edge, *self._pinned(conversions)]

    def _pinned(self, facts: FromClause) -> list[Condition]:
        return [] if self.filter.as_of is None else [unindexed(facts.c.batch) <= self.filter.as_of]

    def _tagged(self, facts: FromClause) -> Iterator[Condition]:
        tags = tables.tags
        for name, value in self.filter.tags:
            sets = select(tags.c.details_id, tags.c.project_id).where(tags.c.name == name)
            if value is not None:
                sets = sets.where(tags.c.value == value)
            yield tuple_(facts.c.details_id, facts.c.project_id).in_(sets)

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


def _between(column: ColumnElement[Any], start: int | None, stop: int | None) -> list[Condition]:
    return [
        *([] if start is None else [column >= start]),
        *([] if stop is None else [column < stop]),
    ]
