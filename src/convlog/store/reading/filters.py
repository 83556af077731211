"""Every filter. Its REST parameter, `report` option and dashboard menu all follow from here.

After a change, run `make generate`. A record must match one value of each filter, and every tag.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator
from sqlalchemy import (
    ColumnElement,
    FromClause,
    Table,
    and_,
    func,
    literal_column,
    or_,
    select,
    true,
)

from convlog.store.engine.sql import Condition, among, one_of
from convlog.store.reading.projects import EVERY_BRANCH, on_branches
from convlog.store.reading.values import AnyCase, parse_tag, parse_time
from convlog.store.reading.versions import version_key
from convlog.store.schema import tables
from convlog.store.schema.facts import STATUS_NUMBERS, Status
from convlog.store.schema.names import name
from convlog.store.writing.lines import branch_name

if TYPE_CHECKING:
    from convlog.store.reading.selection import Selection

MakeCondition = Callable[["Selection", FromClause, Any], Condition]
Choices = Callable[["Selection", int | None], Sequence[str]]  # given how many at most

_ABBREVIATED = re.compile(r"[0-9a-f]{7,63}")


@dataclass(frozen=True)
class Filter:
    name: str
    column: str  # of the facts: see matching.py
    description: str
    condition: MakeCondition
    metavar: str = "NAME"
    type: Any = list[str]
    parse: Callable[[str, int], Any] = lambda text, now: name(text)
    choices: Choices | None = None
    menu: str = ""  # its label in the filter bar. One with none appears there only while it is set.

    @property
    def repeats(self) -> bool:
        return bool(self.type != str | None)


FILTERS: dict[str, Filter] = {}


def _declare(column: str, **more: Any) -> Callable[[MakeCondition], MakeCondition]:
    """The function gives the filter its name, its description and its SQL."""

    def declare(function: MakeCondition) -> MakeCondition:
        description = " ".join(str(function.__doc__).split())
        FILTERS[function.__name__] = Filter(
            function.__name__, column, description, function, **more
        )
        return function

    return declare


def _stored(table: Table, column: str, newest_first: bool = False) -> Choices:
    def choices(selection: "Selection", most: int | None) -> list[str]:
        query = select(table.c[column]).where(table.c[column] != "", *selection.in_projects(table))
        found = [value for (value,) in selection.rows(query.distinct().limit(most))]
        return sorted(found, key=version_key, reverse=True) if newest_first else sorted(found)

    return choices


def _tags(selection: "Selection", most: int | None) -> list[str]:
    query = select(*tables.tags.c["name", "value"]).where(*selection.in_projects(tables.tags))
    rows = selection.rows(query.distinct().limit(most))
    return sorted(f"{key}={value}" if value else key for key, value in rows)


@_declare("project_id", menu="Project", choices=_stored(tables.projects, "name"))
def project(selection: "Selection", table: FromClause, _: Sequence[str]) -> Condition:
    """A project. Repeat any filter to match one of several values."""
    return and_(*selection.in_projects(table))


@_declare("model_id", choices=_stored(tables.models, "name"))
def model(selection: "Selection", table: FromClause, names: Sequence[str]) -> Condition:
    """A model's exact name."""
    return one_of(table.c.model_id, selection.names(tables.models, named=names))


@_declare(
    "line_id",
    parse=lambda text, _: branch_name(text),
    menu="Branch",
    choices=_stored(tables.lines, "branch"),
)
def branch(selection: "Selection", table: FromClause, names: list[str]) -> Condition:
    """A branch, or `*` for each. With none, counts cover all and state is the default one's."""
    if EVERY_BRANCH in names:
        return true()
    models = selection.keeping("project", "model").conditions(tables.lines)
    return among(table, tables.lines, "line_id", on_branches(selection, names), *models)


@_declare("variant_id", menu="Variant", choices=_stored(tables.variants, "name"))
def variant(_: "Selection", table: FromClause, names: Sequence[str]) -> Condition:
    """Which build of a model, such as `int8`."""
    return among(table, tables.variants, "variant_id", tables.variants.c.name.in_(names))


@_declare(
    "variant_id",
    metavar="FORMAT",
    parse=lambda text, _: name(text.strip().lower()),
    menu="Format",
    choices=_stored(tables.variants, "model_format"),
)
def model_format(_: "Selection", table: FromClause, formats: Sequence[str]) -> Condition:
    """`tflite`, `bigdl`, `onnx` or `executorch`."""
    return among(table, tables.variants, "variant_id", tables.variants.c.model_format.in_(formats))


@_declare("commit_id", metavar="SHA", parse=lambda text, _: name(text.strip().lower()))
def commit(_: "Selection", table: FromClause, commits: Sequence[str]) -> Condition:
    """A commit, or its first 7 or more digits."""

    def start(length: int) -> ColumnElement[str]:
        # Not parameters, or the index would not be used.
        return func.substr(table.c.commit_id, literal_column("1"), literal_column(str(length)))

    whole = table.c.commit_id.concat("")  # SQLite would fold a plain equality, and miss the index.
    indexed = tables.COMMIT_PREFIX_CHARS
    return start(indexed).in_([each[:indexed] for each in commits]) & or_(
        *((start(len(each)) if _ABBREVIATED.fullmatch(each) else whole) == each for each in commits)
    )


@_declare("ts", metavar="TIME", type=str | None, parse=parse_time)
def since(_: "Selection", table: FromClause, time: int) -> Condition:
    """A date, an RFC 3339 time, or an age such as 30d."""
    return table.c.ts >= time


@_declare("ts", metavar="TIME", type=str | None, parse=lambda *given: parse_time(*given, end=True))
def until(_: "Selection", table: FromClause, time: int) -> Condition:
    """The same. A time is left out, and a date is taken in whole."""
    return table.c.ts < time


@_declare("converter_id", menu="Converter", choices=_stored(tables.converters, "name"))
def converter(selection: "Selection", table: FromClause, names: Sequence[str]) -> Condition:
    """A converter's name, in any letter case."""
    wanted = {each.strip().casefold() for each in names}
    known = selection.converter_names.items()
    ids = [id_ for id_, (its_name, _) in known if its_name.strip().casefold() in wanted]
    return one_of(table.c.converter_id, ids)


@_declare(
    "converter_id",
    metavar="VERSION",
    menu="Version",
    choices=_stored(tables.converters, "version", newest_first=True),
)
def converter_version(selection: "Selection", table: FromClause, given: Sequence[str]) -> Condition:
    """A converter's exact version."""
    wanted, known = set(map(str.strip, given)), selection.converter_names.items()
    return one_of(table.c.converter_id, [id_ for id_, (_, its) in known if its.strip() in wanted])


@_declare(
    "status",
    type=Annotated[
        list[Annotated[Status, AnyCase]],
        BeforeValidator(lambda values: ",".join(values).split(",") if values else []),
    ],
    menu="Status",
    choices=lambda *_: list(STATUS_NUMBERS),
)
def status(_: "Selection", table: FromClause, statuses: Sequence[Status]) -> Condition:
    """How it ended: succeeded, failed, crashed or interrupted."""
    return table.c.status.in_([STATUS_NUMBERS[each] for each in statuses])


@_declare(
    "details_id",
    metavar="NAME[=VALUE]",
    parse=lambda text, _: parse_tag(text),
    menu="Tag",
    choices=_tags,
)
def tag(_: "Selection", table: FromClause, tags: Sequence[tuple[str, str | None]]) -> Condition:
    """`name=value` or `name`. If repeated, all must match."""
    return and_(
        *(among(table, tables.tags, "details_id", *is_tag(tables.tags, *each)) for each in tags)
    )


def is_tag(table: Table, key: str, value: str | None) -> list[Condition]:
    """Spaces around either part may have been stored, or only typed."""
    parts = {"name": key} if value is None else {"name": key, "value": value}
    return [table.c[column].in_({text, text.strip()}) for column, text in parts.items()]
