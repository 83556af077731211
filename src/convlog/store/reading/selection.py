"""The records that a request's filters select, within one snapshot of the database."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

from sqlalchemy import Connection, FromClause, Select, Table, select

from convlog.errors import ConvlogError
from convlog.store.engine.database import Database, check_deadline
from convlog.store.engine.sql import Condition, one_of, plan_for, unindexed
from convlog.store.reading.cache import ContentCache
from convlog.store.reading.filters import FILTERS
from convlog.store.schema import identity, tables, times
from convlog.store.schema.tables import conversions
from convlog.store.writing.graphs import OpKind

T = TypeVar("T")

MODELS_PER_STATEMENT = 10_000

_model_names = ContentCache[int, tuple[str, str]](4 * 1024 * 1024, lambda it: 250 + len(it[1]))


class NotFound(ConvlogError):
    """Also what a caller gets for something in a project that it may not read."""


@contextmanager
def reading(
    db: Database,
    *,
    now: int | None = None,
    as_of: int | None = None,
    readable: Sequence[str] = (),
    **filters: Any,
) -> Iterator["Selection"]:
    with db.read() as connection:
        yield Selection(connection, now=now or times.now(), as_of=as_of, readable=readable).where(
            **filters
        )


@dataclass(frozen=True)
class Selection:
    connection: Connection
    filters: Mapping[str, Any] = field(default_factory=dict)  # parsed, and only those that are set
    ids: Mapping[str, Sequence[int]] = field(default_factory=dict)  # by column; see `only`
    # A cursor carries these two from page to page, so that all pages show the same records.
    now: int = field(default_factory=times.now)
    as_of: int | None = None  # the last batch to count
    readable: Sequence[str] = ()  # the projects that the caller may read, if not all
    _lookups: dict[object, Any] = field(default_factory=dict)  # shared with derived selections

    def where(self, **filters: Any) -> "Selection":
        """With these filters set, or for None unset."""
        changed = {**self.filters, **filters}.items()
        return replace(self, filters={k: v for k, v in changed if v not in (None, (), [])})

    def keeping(self, *names: str) -> "Selection":
        """With no filters but these."""
        return self.where(**dict.fromkeys(self.filters.keys() - names))

    def without(self, *columns: str) -> "Selection":
        """With no filter on these columns."""
        filters = {k: v for k, v in self.filters.items() if FILTERS[k].column not in columns}
        ids = {column: ids for column, ids in self.ids.items() if column not in columns}
        return replace(self, filters=filters, ids=ids)

    def forgetful(self) -> "Selection":
        """What it works out with `once` goes with it, as for one of many pages."""
        return replace(self, _lookups=dict(self._lookups))

    def only(self, **ids: Sequence[int]) -> "Selection":
        """Narrowed to some ids of a column, such as one failure or one page of models."""
        return replace(self, ids={**self.ids, **ids})

    @property
    def key(self) -> str:
        """Equal for selections of the same records, to use with `once`."""
        return repr((sorted(self.filters.items()), sorted(self.ids.items())))

    @property
    def projects(self) -> Sequence[str]:
        return self.filters.get("project", ())  # type: ignore[no-any-return]

    @property
    def since(self) -> int | None:
        return self.filters.get("since")

    @property
    def until(self) -> int | None:
        return self.filters.get("until")

    @property
    def end(self) -> int:
        """The last moment that the answer covers, or now if that is earlier."""
        return self.now if self.until is None else min(self.now, self.until - 1)

    @property
    def columns(self) -> set[str]:
        """What a table must have, for every filter to apply to it."""
        return {FILTERS[name].column for name in self.filters} | self.ids.keys()

    def conditions(self, table: FromClause = conversions) -> list[Condition]:
        """The filters whose column the table has. The facts have them all."""
        found = [
            FILTERS[name].condition(self, table, value)
            for name, value in self.filters.items()
            if FILTERS[name].column in table.c
        ]
        found += (one_of(table.c[key], ids) for key, ids in self.ids.items() if key in table.c)
        if self.as_of is not None and "batch" in table.c:
            found.append(unindexed(table.c.batch) <= self.as_of)
        return found

    def in_projects(self, table: FromClause) -> list[Condition]:
        ids = [identity.project_id(project) for project in self.projects]
        return [table.c.project_id.in_(ids)] if ids else []

    def rows(
        self, query: Select[*tuple[Any, ...]], parameters: Mapping[str, Any] | None = None
    ) -> Sequence[Any]:
        check_deadline(self.connection)
        plan_for(self.connection, query)
        return self.connection.execute(query, parameters).all()

    def last_batch(self) -> int:
        """What to pin `as_of` to, for later pages to show what this snapshot does."""
        query = select(conversions.c.batch).where(*self.in_projects(conversions))
        rows = self.rows(query.order_by(conversions.c.batch.desc()).limit(1))
        return int(rows[0].batch) if rows else 0

    def once(self, key: object, read: Callable[[], T]) -> T:
        """For what several questions on one page need. The snapshot cannot change."""
        if key not in self._lookups:
            self._lookups[key] = read()
        return self._lookups[key]  # type: ignore[no-any-return]

    def small_table(self, table: Table) -> Sequence[Any]:
        """All its rows in the chosen projects."""
        query = select(table).where(*self.in_projects(table))
        return self.once((table.name, *self.projects), lambda: self.rows(query))

    def find(self, table: Table, ids: Iterable[int], *columns: str) -> dict[int, Any]:
        """These columns of some rows, by the id that leads the table's key."""
        query = select(table.c[0], *table.c[columns]).where(*self.in_projects(table))
        rows = self.rows(query.where(one_of(table.c[0], ids))) if (ids := set(ids)) else []
        return {row[0]: row[1:] for row in rows}

    def names(self, table: Table, *columns: str, named: Sequence[str] = ()) -> dict[int, Any]:
        """The same for all its rows, or for those with these names."""
        query = select(table.c[0], *table.c[columns]).where(*self.in_projects(table))
        query = query.where(table.c.name.in_(named)) if named else query
        if "project_id" not in columns:
            query = query.distinct()  # Each project has its own copy.
        key = table.name, columns, tuple(self.projects), tuple(named)
        return self.once(key, lambda: {row[0]: row[1:] for row in self.rows(query)})

    @cached_property
    def project_names(self) -> dict[int, str]:
        return {id_: name for id_, (name,) in self.names(tables.projects, "name").items()}

    def model_names(self, ids: Iterable[int]) -> dict[int, tuple[str, str]]:
        """Each one's project and name."""

        def read(some: list[int]) -> dict[int, tuple[str, str]]:
            rows = self.find(tables.models, some, "project_id", "name").items()
            return {id_: (self.project_names[project], name) for id_, (project, name) in rows}

        return dict(_model_names.items(ids, read, MODELS_PER_STATEMENT))

    @cached_property
    def converter_names(self) -> dict[int, tuple[str, str]]:
        """Each converter's name and version."""
        return self.names(tables.converters, "name", "version")

    @cached_property
    def op_names(self) -> dict[int, tuple[str, OpKind, str]]:
        """Each op's name, kind and format."""
        return self.names(tables.ops, "name", "kind", "model_format")
