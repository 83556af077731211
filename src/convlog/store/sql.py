"""Pieces of SQL that mean the same, and plan well, on SQLite, PostgreSQL and Citus."""

from typing import Any

from sqlalchemy import BigInteger, ColumnElement, FromClause, Join, and_, cast, func, literal_column
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler


class _OrderedJoin(Join):
    inherit_cache = True


@compiles(_OrderedJoin, "sqlite")
def _keep_order(join: Join, compiler: SQLCompiler, **options: Any) -> str:
    # SQLite has no statistics here and guesses badly. It never reorders a CROSS JOIN.
    options.pop("asfrom", None)
    left, right = (compiler.process(s, asfrom=True, **options) for s in (join.left, join.right))
    assert join.onclause is not None
    return f"{left} CROSS JOIN {right} ON {compiler.process(join.onclause, **options)}"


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
