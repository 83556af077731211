"""Deletes records, by age, model or project, and with them whatever only they used."""

import threading

from sqlalchemy import ColumnElement, Connection, delete, func, select

from convlog.store.engine import bulk, locks
from convlog.store.engine.database import Database
from convlog.store.engine.sql import batched, by_index, plan_for
from convlog.store.maintenance.attachments import delete_attached, prune_orphans
from convlog.store.maintenance.sweep import exclusively, sweep
from convlog.store.reading.selection import NotFound
from convlog.store.schema import identity
from convlog.store.schema.content import ALERTING, ATTACHED, LASTING
from convlog.store.schema.facts import Fact
from convlog.store.schema.tables import (
    attachment_days,
    conversions,
    events,
    lines,
    models,
    projects,
    runtimes,
)
from convlog.store.writing import days

RECORDS_PER_TRANSACTION = 1_000
LINES_PER_SEARCH = 1_000


def prune(db: Database, before_us: int, stop: threading.Event | None = None) -> int:
    """Delete the records that started before then, and return how many.

    Once `stop` is set it ends at the next transaction. A later call finishes the work.
    """
    stop = stop or threading.Event()
    deleted = _delete_records(db, stop, conversions.c.ts < before_us)
    prune_orphans(db, before_us, stop)
    with db.write() as connection:
        connection.execute(delete(events).where(events.c.ts < before_us))
    sweep(db, stop)
    return deleted


def count_older(db: Database, before_us: int) -> int:
    with db.read(limited=False) as connection:
        return connection.execute(select(func.count()).where(conversions.c.ts < before_us)).one()[0]


def delete_model(db: Database, project: str, model: str) -> int:
    project_id, model_id = identity.project_id(project), identity.model_id(project, model)
    with db.read() as connection:
        if not bulk.existing(connection, models, [(model_id, project_id)]):
            raise NotFound(f"project {project!r} has no model {model!r}")
    deleted = _delete_models(db, project_id, [model_id])
    with db.write() as connection:
        for table in (table for table in (*LASTING, *ALERTING) if "model_id" in table.c):
            its = table.c.project_id == project_id, table.c.model_id == model_id
            connection.execute(delete(table).where(*its))
    sweep(db, threading.Event(), project_id)
    return deleted


def delete_project(db: Database, project: str) -> int:
    """Its settings and runtime profiles go too. Its tokens stay, or the service might be open."""
    project_id, own = identity.project_id(project), (*LASTING, *ATTACHED, *ALERTING, runtimes)
    with db.read(limited=False) as connection:
        rows = (
            select(t.c.project_id).where(t.c.project_id == project_id) for t in (projects, *own)
        )
        if not any(connection.scalar(query.limit(1)) for query in rows):
            raise NotFound(f"there is no project {project!r}")
        ids = connection.scalars(select(models.c.model_id).where(models.c.project_id == project_id))
        groups = list(batched(ids))
    deleted = sum(_delete_models(db, project_id, some) for some in groups)
    with db.write() as connection:
        locks.hold_content(connection)  # or a writer could add attachments that lose their count
        for table in (*own, attachment_days):
            connection.execute(delete(table).where(table.c.project_id == project_id))
    sweep(db, threading.Event(), project_id)
    return deleted


def _delete_models(db: Database, project_id: int, model_ids: list[int]) -> int:
    c = conversions.c
    query = select(lines.c.line_id).where(lines.c.model_id.in_(model_ids))
    with db.read(limited=False) as connection:
        ids = connection.scalars(query.where(lines.c.project_id == project_id)).all()
    conditions = (
        c.line_id.in_(some) & (c.project_id == project_id)
        for some in batched(ids, LINES_PER_SEARCH)
    )
    return sum(_delete_records(db, threading.Event(), each) for each in conditions)


def _delete_records(db: Database, stop: threading.Event, which: ColumnElement[bool]) -> int:
    c = conversions.c
    some = by_index(select(c.id).where(which).limit(RECORDS_PER_TRANSACTION))
    deleted = 0
    while not stop.is_set():
        with db.read(limited=False) as connection:
            plan_for(connection, some)
            ids = connection.scalars(some).all()
        if ids:
            with exclusively(db, stop) as connection:
                deleted += _delete_facts(connection, c.id.in_(ids) & _without_index(which))
        if len(ids) < RECORDS_PER_TRANSACTION:
            break
    return deleted


def _without_index(condition: ColumnElement[bool]) -> ColumnElement[bool]:
    """The same test, in a form that no index serves, so that the ids lead the way."""
    return condition.self_group().is_(True)


def _delete_facts(connection: Connection, which: ColumnElement[bool]) -> int:
    """Only the rows really deleted are counted out: another replica may have been quicker."""
    rows = connection.execute(delete(conversions).where(which).returning(conversions))
    facts = [Fact(*row) for row in rows]
    days.subtract(connection, conversions, facts)
    delete_attached(connection, facts)
    return len(facts)
