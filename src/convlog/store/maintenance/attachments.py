"""Deletes attachments: with the last conversion they belong to, or by age if there is none."""

import threading
from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import Connection, delete, select, tuple_

from convlog.store.engine.bulk import Key
from convlog.store.engine.database import Database
from convlog.store.engine.sql import batched
from convlog.store.maintenance.sweep import exclusively
from convlog.store.reading.attachments import LINKS, find_heads, with_conversions
from convlog.store.reading.selection import Selection
from convlog.store.schema.content import ATTACHED
from convlog.store.schema.facts import Fact
from convlog.store.schema.tables import attachments
from convlog.store.writing import days

ATTACHMENTS_PER_TRANSACTION = 1_000


def delete_attached(connection: Connection, deleted: list[Fact]) -> None:
    """Call it in the transaction that has just deleted these facts."""
    selection = Selection(connection)
    links: dict[str, dict[Key, Key]] = {link: {} for link in LINKS}
    for fact, heads in find_heads(selection, deleted).items():
        for head in heads:
            links[head.link][head.key] = getattr(fact, LINKS[head.link]), fact.project_id
    for link, subjects in links.items():
        kept = with_conversions(selection, LINKS[link], subjects.values())
        _delete(connection, (key for key, subject in subjects.items() if subject not in kept))


def prune_orphans(db: Database, before_us: int, stop: threading.Event) -> None:
    """Those from before then whose conversion never came."""
    c = attachments.c
    key = c.id, c.project_id
    query = select(*key, *c[tuple(LINKS)]).where(c.ts < before_us).order_by(*key)
    page = query = query.limit(ATTACHMENTS_PER_TRANSACTION)
    while not stop.is_set():
        with db.read(limited=False) as connection:
            rows = connection.execute(page).all()
            orphans = _orphans(connection, rows)
        if orphans:
            with exclusively(db, stop) as connection:
                # A conversion may have come meanwhile.
                _delete(connection, (row[:2] for row in _orphans(connection, orphans)))
        if len(rows) < ATTACHMENTS_PER_TRANSACTION:
            break
        page = query.where(tuple_(*key) > rows[-1][:2])


def _orphans(connection: Connection, rows: Sequence[Any]) -> Sequence[Any]:
    for link, column in LINKS.items():
        subjects = [(getattr(row, link), row.project_id) for row in rows]
        found = with_conversions(Selection(connection), column, subjects)
        rows = [row for row, subject in zip(rows, subjects, strict=True) if subject not in found]
    return rows


def _delete(connection: Connection, keys: Iterable[Key]) -> None:
    by_project: dict[int, list[bytes]] = {}
    for id_, project_id in keys:
        by_project.setdefault(project_id, []).append(id_)
    for project_id, ids in by_project.items():
        for some in batched(ids):
            for table in ATTACHED:
                query = delete(table).where(table.c.id.in_(some), table.c.project_id == project_id)
                if table is attachments:
                    rows = connection.execute(query.returning(*table.c["ts", "project_id"]))
                    days.subtract(connection, table, rows.all())
                else:
                    connection.execute(query)
