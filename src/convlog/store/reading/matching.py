"""The records that a selection matches, as rows of the column index."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from sqlalchemy import select, true

from convlog.store.columns.frame import Frame, Part
from convlog.store.columns.index import index_of
from convlog.store.columns.timelines import NEVER
from convlog.store.engine.database import check_deadline
from convlog.store.engine.sql import Condition, batched, by_index
from convlog.store.reading.filters import FILTERS
from convlog.store.reading.selection import Selection
from convlog.store.schema import tables
from convlog.store.schema.facts import STATUS_NUMBERS, Fact, ShortFact
from convlog.store.schema.tables import conversions

# A filter on one of these columns runs its SQL on this small table, and the ids found choose rows.
DIMENSIONS = {
    "model_id": tables.models,
    "project_id": tables.projects,
    "converter_id": tables.converters,
    "line_id": tables.lines,
    "details_id": tables.summaries,
    "variant_id": tables.variants,
}
_PLAIN = ("since", "until", "status")


def matching(selection: Selection, *conditions: Condition) -> Frame:
    """Further conditions, like a filter on a column with no dimension, need an index in SQL."""
    check_deadline(selection.connection)
    if conditions:
        return _filtered(selection, *conditions).having(**selection.ids)

    def read() -> Frame:
        if selection.ids:
            return matching(replace(selection, ids={})).having(**selection.ids)
        return _filtered(selection)

    return selection.once(("matching", selection.key), read)


def whole(selection: Selection, facts: Iterable[ShortFact]) -> list[Fact]:
    """The same facts with all their columns, in the same order."""
    keys = [(fact.id, fact.project_id) for fact in facts]
    query = by_index(select(conversions).where(*selection.in_projects(conversions)))
    found = {
        row[:2]: Fact(*row)
        for some in batched({id_ for id_, _ in keys})
        for row in selection.rows(query.where(conversions.c.id.in_(some)))
    }
    # Citus has no snapshot across its workers, so one may have been deleted just now.
    return [found[key] for key in keys if key in found]


def _filtered(selection: Selection, *conditions: Condition) -> Frame:
    names = [name for name in selection.filters if name not in _PLAIN]
    others = [name for name in names if FILTERS[name].column not in DIMENSIONS]
    if others or conditions:
        frame = _from_database(selection.keeping("project", "since", "until", *others), *conditions)
    else:
        frame = _window(selection)
    for column in DIMENSIONS:
        found = (_ids(selection, name) for name in names if FILTERS[name].column == column)
        if allowed := [set(ids) for ids in found if ids is not None]:
            frame = frame.having(**{column: set.intersection(*allowed)})
    if statuses := selection.filters.get("status"):
        frame = frame.having(status=[STATUS_NUMBERS[each] for each in statuses])
    return frame


def _window(selection: Selection) -> Frame:
    connection, index = selection.connection, index_of(selection.connection)
    blocks = selection.once("facts", lambda: index.facts.blocks(connection, selection.as_of))
    limits = selection.since or 0, NEVER if selection.until is None else selection.until
    parts: list[Part] = []
    for block in blocks:
        start, end = block["ts"].searchsorted(limits).tolist()
        if start < end:
            parts.append(({name: column[start:end] for name, column in block.items()}, None))
    return Frame(index, parts)


def _ids(selection: Selection, name: str) -> list[Any] | None:
    """Those of its column that a filter lets through, or None for all."""
    filter, value = FILTERS[name], selection.filters[name]
    table = DIMENSIONS[filter.column]

    def read() -> list[Any] | None:
        if (condition := filter.condition(selection, table, value)) is true():
            return None
        query = select(table.c[0]).where(condition, *selection.in_projects(table))
        return [id_ for (id_,) in selection.rows(query)]

    within = selection.keeping("project", "model", name)
    return selection.once(("ids", name, within.key), read)


def _from_database(selection: Selection, *conditions: Condition) -> Frame:
    index = index_of(selection.connection)
    own = replace(selection, ids={}).conditions()
    block = index.facts.read(selection.connection, *own, *conditions)
    return Frame(index, [(block, None)])
