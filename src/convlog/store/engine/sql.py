"""Pieces of SQL that mean the same, and plan well, on SQLite, PostgreSQL and Citus."""

from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import Any, TypeVar

from sqlalchemy import (
    ARRAY,
    JSON,
    BigInteger,
    Boolean,
    ColumnElement,
    Connection,
    FromClause,
    Join,
    Select,
    and_,
    cast,
    func,
    literal,
    literal_column,
    select,
    tuple_,
)
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql import visitors
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

MAX_LISTED_IDS = 100  # more are passed as one parameter
_NUMBERS = JSON().with_variant(ARRAY(BigInteger, dimensions=1), "postgresql")

T = TypeVar("T")
Condition = ColumnElement[bool]
_Query = Select[*tuple[Any, ...]]


class _OrderedJoin(Join):
    inherit_cache = True


@compiles(_OrderedJoin, "sqlite")
def _keep_order(join: Join, compiler: SQLCompiler, **options: Any) -> str:
    # SQLite has no statistics here and guesses badly. It never reorders a CROSS JOIN.
    options.pop("asfrom", None)
    left, right = (compiler.process(s, asfrom=True, **options) for s in (join.left, join.right))
    assert join.onclause is not None
    return f"{left} CROSS JOIN {right} ON {compiler.process(join.onclause, **options)}"


def plan_for(connection: Connection, query: _Query) -> None:
    """Holds PostgreSQL to an index for each look-up.

    It expects one row from a join on an id and its project. So it would scan a whole table for each
    of thousands, or sort a line's records to find the newest.
    """
    if connection.dialect.name == "postgresql":
        joins = (part for part in visitors.iterate(query) if isinstance(part, Join))
        may_scan = not query.get_execution_options().get("by_index") and next(joins, None) is None
        settings = (f"SET LOCAL enable_{step} = {may_scan}" for step in ("seqscan", "bitmapscan"))
        connection.exec_driver_sql("; ".join(settings))


def by_index(query: _Query) -> _Query:
    """Tells `plan_for` of look-ups that are no joins."""
    return query.execution_options(by_index=True)


def same(left: FromClause, right: FromClause, *columns: str) -> ColumnElement[bool]:
    """Rows match within a project only, as Citus demands. "a=b" matches left's a to right's b."""
    pairs = (column.split("=") for column in ("project_id", *columns))
    return and_(*(left.c[pair[0]] == right.c[pair[-1]] for pair in pairs))


def join(outer: FromClause, *steps: tuple[FromClause, ColumnElement[bool]]) -> FromClause:
    """For each row of `outer`, look up the others in this order."""
    for inner, condition in steps:
        outer = _OrderedJoin(outer, inner, condition)
    return outer


def lookup(outer: FromClause, inner: FromClause, *columns: str) -> FromClause:
    return join(outer, (inner, same(outer, inner, *columns)))


def total(counts: ColumnElement[Any]) -> ColumnElement[int]:
    """PostgreSQL would sum to a decimal."""
    return cast(func.sum(counts), BigInteger)


def unindexed(column: ColumnElement[Any]) -> ColumnElement[Any]:
    """Keeps the planner off this column's index, where another is the better one."""
    return column + literal_column("0")


class _InArray(FunctionElement[bool]):
    """A column, and a list of numbers in one parameter."""

    type = Boolean()
    inherit_cache = True
    _is_implicitly_boolean = True


@compiles(_InArray)
def _in_array(element: _InArray, compiler: SQLCompiler, **options: Any) -> str:
    column, numbers = (compiler.process(each, **options) for each in element.clauses)
    if compiler.dialect.name == "sqlite":
        return f"{column} IN (SELECT value FROM json_each({numbers}))"
    return f"{column} = ANY({numbers})"


def one_of(column: ColumnElement[Any], ids: Collection[int]) -> Condition:
    """For any number of ids."""
    if len(ids) > MAX_LISTED_IDS:
        return _InArray(column, literal(sorted(ids), _NUMBERS))
    # Nothing has the id -1. An empty list would fold to false, and Citus then refuses the joins.
    return column.in_([*ids] or [-1])


def among(table: FromClause, other: FromClause, column: str, *conditions: Condition) -> Condition:
    """Whether a row's id is that of a row of `other` that meets the conditions."""
    if table is other:
        return and_(*conditions)
    key = column, "project_id"
    return tuple_(*table.c[key]).in_(select(*other.c[key]).where(*conditions).correlate(None))


def between(column: ColumnElement[Any], start: int | None, stop: int | None) -> list[Condition]:
    return [
        *([] if start is None else [column >= start]),
        *([] if stop is None else [column < stop]),
    ]


def batched(items: Iterable[T], size: int = 1_000) -> Iterator[list[T]]:
    """A statement takes only so many parameters."""
    remaining = iter(items)
    return iter(lambda: list(islice(remaining, size)), [])


def in_byte_order(connection: Connection, text: ColumnElement[str]) -> ColumnElement[str]:
    """As SQLite and Python sort text, whatever PostgreSQL's locale."""
    return text.collate("C") if connection.dialect.name == "postgresql" else text
