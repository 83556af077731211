"""Citus's rules, held to on every run. The last tests need a real cluster."""

import io
import re
from urllib.parse import urlsplit

import psycopg
import pytest
from sqlalchemy import (
    Engine,
    Join,
    ScalarSelect,
    Select,
    Subquery,
    Update,
    event,
    inspect,
    select,
    text,
)
from sqlalchemy.sql import operators, visitors
from sqlalchemy.sql.elements import BinaryExpression, BooleanClauseList, ColumnClause

from convlog.cli.admin.database import open_database
from convlog.server.jobs.alerts.messages import compose
from convlog.store.engine.sql import same
from convlog.store.events import outbox
from convlog.store.maintenance import citus, rebuild, retention, transfer, verify
from convlog.store.maintenance.parquet import export_parquet
from convlog.store.managed import alerts, tokens
from convlog.store.managed.triage import set_triage
from convlog.store.schema import tables, times
from convlog.store.schema.tables import conversions, models
from tests.server.auth.test_isolation import history, read_everything
from tests.store.events.test_raising import attach, tried
from tests.support.databases import CITUS_URL
from tests.support.fleet import START, answers, contents, fill, run, serving
from tests.support.records import converted, failed, ingest, store

PAGE = select(conversions).limit(1).subquery()


def conjuncts(condition):
    if isinstance(condition, BooleanClauseList) and condition.operator is operators.and_:
        return [part for clause in condition.clauses for part in conjuncts(clause)]
    return [] if condition is None else [condition]


def matched(condition):
    """The pairs of columns, of two different tables, that a condition compares."""
    return [
        (part.left, part.right)
        for part in conjuncts(condition)
        if isinstance(part, BinaryExpression)
        and isinstance(part.left, ColumnClause)
        and isinstance(part.right, ColumnClause)
        and part.left.table is not part.right.table
        and None not in (part.left.table, part.right.table)
    ]


def by_project(condition):
    return any(a.name == b.name == "project_id" for a, b in matched(condition))


def gathered(condition):
    """Whether the project comes from a subquery that Citus would gather on the coordinator."""
    sides = [side for pair in matched(condition) for side in pair if side.name == "project_id"]
    return any(
        isinstance(side.table, Subquery) and side.table.element._has_row_limiting_clause
        for side in sides
    )


def broken_rules(statement):
    for node in visitors.iterate(statement):
        if isinstance(node, Join) and node.isouter and gathered(node.onclause):
            yield "an outer join on the project of a subquery with LIMIT or OFFSET"
        if isinstance(node, Select) and gathered(node.whereclause):
            yield "a correlation with a subquery with LIMIT or OFFSET"
        if isinstance(node, Join) and not by_project(node.onclause):
            yield "a join without project_id"
        if isinstance(node, Select) and matched(node.whereclause):
            if not by_project(node.whereclause):
                yield "a correlation without project_id"
        elif isinstance(node, BinaryExpression) and isinstance(node.right, ScalarSelect):
            if node.operator is operators.in_op and "project_id" not in str(node.left):
                yield "an IN without project_id"
        elif isinstance(node, Update) and "project_id" in str(node).partition("WHERE")[0]:
            yield "project_id is updated"


def broken_rules_in_text(sql):
    if re.search(r"\b(ROLLUP|CUBE|GROUPING SETS)\b", sql, re.IGNORECASE):
        yield "grouping sets"
    if " JOIN " in sql and "1 != 1" in sql:
        yield "a join under an empty IN"
    if re.search(r"DO UPDATE SET .*(project_id|\(|current_)", sql, re.IGNORECASE):
        yield "DO UPDATE sets project_id or calls a function"


@pytest.mark.parametrize(
    "statement",
    [
        select(conversions.join(models, conversions.c.model_id == models.c.model_id)),
        select(conversions.join(models, same(conversions, models) | (models.c.name == ""))),
        select(select(models).where(conversions.c.model_id == models.c.model_id).subquery()),
        select(models).where(models.c.model_id.in_(select(conversions.c.model_id))),
        select(PAGE.outerjoin(models, same(PAGE, models))),
        select(PAGE).where(select(models).where(same(PAGE, models)).exists()),
        models.update().values(project_id=1),
        text("SELECT 1 FROM a JOIN b ON true WHERE a.id IN (NULL) AND (1 != 1)"),
        text("SELECT 1 FROM usage GROUP BY ROLLUP (period)"),
        text("INSERT INTO t VALUES (1) ON CONFLICT (a) DO UPDATE SET at = now()"),
    ],
    ids=range(10),
)
def test_the_rules_catch_what_citus_refuses(statement):
    assert [*broken_rules(statement), *broken_rules_in_text(str(statement))]


def test_the_schema_keeps_the_rules(postgres):
    with postgres.database() as url, open_database(url) as db, db.read() as connection:
        schema = inspect(connection)
        assert set(schema.get_table_names()) == {*tables.metadata.tables, "alembic_version"}
        for table in tables.metadata.tables:
            keys = [schema.get_pk_constraint(table), *schema.get_foreign_keys(table)]
            assert all("project_id" in key["constrained_columns"] for key in keys), table
            unique = [index for index in schema.get_indexes(table) if index["unique"]]
            assert all("project_id" in index["column_names"] for index in unique), table
        assert connection.scalar(text("SELECT count(*) FROM pg_trigger")) == 0
        joins = [
            line
            for view in schema.get_view_names()
            for line in schema.get_view_definition(view).splitlines()
            if " JOIN " in line
        ]
        assert joins
        assert all(re.search(r"\w+\.project_id = \w+\.project_id", line) for line in joins)


@pytest.fixture
def executed():
    """The statements that any engine runs, by their SQL. Those given as text map to None."""
    statements = {}

    def note(connection, cursor, sql, parameters, context, many):
        statements[sql] = context.compiled and context.compiled.statement

    event.listen(Engine, "before_cursor_execute", note)
    yield statements
    event.remove(Engine, "before_cursor_execute", note)


def raise_events(db):
    """And triage them, and make a message of them. Nothing is sent."""
    alert = alerts.add_alert(db, None, alerts.new_receiver("http://127.0.0.1/", ""), [], "")
    for op, loads in (("ADD", True), ("FlexErf", False)):
        ingest(db, record := converted("live", times.now(), op, ci={"commit": "abc"}))
        attach(db, tried(record, loads))
        ingest(db, failed("live", times.now(), "Erf"))
        set_triage(db, "v1-Erf", [], "resolved", "", "ana")
    [due] = outbox.due_alerts(db, 0)
    lease_end = outbox.claim(db, alert.id, due.due, times.DAY)
    assert outbox.next_message(db, alert.id, lease_end, compose)
    outbox.finish(db, alert.id, lease_end, "down")
    alerts.remove_alert(db, alert.id, None)


def test_every_statement_that_is_really_run_keeps_the_rules(postgres, executed):
    with postgres.database() as url, open_database(url) as db:
        fill(db)
        store(db, *history("mine", "mine"))
        store(db, failed("mine", START, project="mine", ci={"branch": "wip"}))
        admin = tokens.create(db, "admin")
        with serving(url, admin) as http:
            http.put("/v1/runtimes/mine", json={"name": "mine", "ops": {}}).raise_for_status()
            read_everything(http, admin, ["mine"])
            http.get("/v1/models?model=nobody&converter=nothing").raise_for_status()
            http.patch("/v1/projects/mine", json={"inactive_days": 1}).raise_for_status()
            for by in (
                "tag=team",
                "branch=*",
                "branch=wip&history=all&variant=int8&commit=abcdef0",
            ):
                for path in ("summary", "failures", "models", "failures/mine"):
                    assert http.get(f"/v1/{path}?{by}").status_code in (200, 404)
            window = {"since": "2025-11-02T01:00Z", "until": "2027-06-02T01:00Z", "limit": 1}
            for path in ("/v1/ops", "/v1/conversions", "/v1/failures"):
                cursor = http.get(path, params=window).json()["next_cursor"]
                http.get(path, params=window | {"cursor": cursor}).raise_for_status()
        raise_events(db)
        file = io.BytesIO()
        transfer.export(db, file)
        transfer.import_(db, io.BytesIO(file.getvalue()))
        export_parquet(db, io.BytesIO())
        rebuild.rebuild(db)
        verify.verify(db)
        retention.prune(db, START + 1)
        retention.delete_project(db, "vision")
        tokens.revoke(db, admin)

    ours = {sql: statement for sql, statement in executed.items() if "pg_catalog" not in sql}
    assert all(any(table in sql for sql in ours) for table in tables.metadata.tables)
    assert sum(" JOIN " in sql for sql in ours) > 15
    for sql, statement in ours.items():
        assert list(broken_rules_in_text(sql)) == [], sql
        if statement is None:
            assert " JOIN " not in sql or sql.startswith(
                ("CREATE VIEW", "CREATE OR REPLACE VIEW")
            ), sql
        else:
            assert list(broken_rules(statement)) == [], sql


@pytest.fixture
def new_cluster_database():
    """Another database on the coordinator and on each worker, with the workers not yet added."""
    if not CITUS_URL:
        pytest.skip("CONVLOG_TEST_CITUS_URL is not set")
    parts = urlsplit(CITUS_URL)
    with psycopg.connect(CITUS_URL) as connection:
        workers = connection.execute("SELECT * FROM citus_get_active_worker_nodes()").fetchall()
    nodes = [{}, *({"host": host, "port": port} for host, port in workers)]

    def everywhere(statement, **where):
        for node in nodes:
            with psycopg.connect(CITUS_URL, autocommit=True, **node, **where) as connection:
                connection.execute(statement)

    everywhere("CREATE DATABASE convlog_test_distribute")
    try:
        everywhere("CREATE EXTENSION citus", dbname="convlog_test_distribute")
        yield parts._replace(path="/convlog_test_distribute").geturl(), workers
    finally:
        everywhere("DROP DATABASE convlog_test_distribute WITH (FORCE)")


def test_distributing_a_database_in_use_changes_no_answer(new_cluster_database):
    url, workers = new_cluster_database
    with open_database(url) as db:
        fill(db)
        admin = tokens.create(db, "admin")

        def everything():
            with db.read() as connection:
                views = [
                    sorted(map(str, connection.execute(text(f"SELECT * FROM {view}"))))
                    for view in sorted(inspect(connection).get_view_names())
                    if not view.startswith("citus_")
                ]
            return answers(url, admin), contents(db), views

        before = everything()
        assert "no workers" in run("distribute", "--db", url, exits=2).stderr
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute("SELECT citus_set_coordinator_host(%s)", [urlsplit(url).hostname])
            for worker in workers:
                connection.execute("SELECT citus_add_node(%s, %s)", worker)

        assert run("distribute", "--db", url).stdout == f"Distributed {len(citus.SHARDED)} tables\n"
        assert run("distribute", "--db", url).stdout == "Already distributed\n"
        assert everything() == before
        run("verify", "--db", url)
        with db.read() as connection:
            spread = "SELECT count(DISTINCT colocation_id), count(DISTINCT (nodename, nodeport))"
            assert connection.execute(text(f"{spread} FROM citus_shards")).one() == (
                1,
                len(workers),
            )
