"""Top ops over a year, beside the two obvious ways to store the same counts."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks import environments
from benchmarks.engines import Engine
from benchmarks.meter import Cost, Meter, in_turns
from benchmarks.report import Bound, Finding, Row, check
from benchmarks.run import Run, right_answer
from benchmarks.workload import TopOps, over_formats

ROUNDS = 9
LARGE = (
    1_000_000  # records. With fewer, the baselines have less to read, and convlog much the same.
)

# Small numbers stand for ops and models, which keeps the baselines' rows narrow.
_NUMBERING = (
    """CREATE TABLE IF NOT EXISTS op_numbers AS
    SELECT op_id, name, kind, CAST(row_number() OVER () AS integer) AS op
    FROM (SELECT DISTINCT op_id, name, kind FROM ops) AS each_op""",
    """CREATE TABLE IF NOT EXISTS model_numbers AS
    SELECT model_id, CAST(row_number() OVER () AS integer) AS model FROM models""",
)
_FACTS = "SELECT ts, model, mix_id FROM conversions JOIN model_numbers USING (model_id)"
_MIXES = """SELECT DISTINCT mix_id, op, CAST(sum(n) AS integer) AS n
    FROM mix_ops JOIN op_numbers USING (op_id) GROUP BY project_id, mix_id, op"""
_OP_ROWS = (
    # CROSS JOIN fixes SQLite's order, which would otherwise pair every mix with every model.
    f"""CREATE TABLE IF NOT EXISTS op_rows AS SELECT ts, model, op, n
    FROM ({_FACTS}) AS facts CROSS JOIN ({_MIXES}) AS counts WHERE counts.mix_id = facts.mix_id""",
    # It covers the query, and is in the order of its groups.
    "CREATE INDEX IF NOT EXISTS op_rows_by_op ON op_rows (op, model, ts, n)",
)
# Grouping twice is faster than count(DISTINCT model) on both databases.
_TOP_OPS = """SELECT op, sum(n), sum(conversions), count(*) FROM (
    SELECT op, model, sum(n) AS n, count(*) AS conversions FROM op_rows WHERE ts >= {since}
    GROUP BY op, model) AS by_model GROUP BY op"""


def op_rows(run: Run, engine: Engine) -> Iterator[Finding]:
    store, query = run.store(engine, run.full), _TOP_OPS.format(since=run.full.time_of(0))
    with engine.baseline(store) as connection:
        for statement in (*_NUMBERING, *_OP_ROWS):
            connection.execute(statement)
        engine.settle(store)
        answer = connection.execute(query).fetchall()
        check(_named(connection, answer), right_answer(run.full), "the baseline's top ops")
        baseline = Meter(None, engine.pid), lambda: connection.execute(query).fetchall()
        with run.serve_checked(engine, run.full) as served:
            ours, theirs = in_turns(served.asking(served.top_ops_path), baseline)
    rows = sum(row[2] for row in answer)
    yield Row(
        "Top ops over a year: speed against a row for each op",
        theirs.wall / ours.wall,
        Bound(42 if run.full.count >= LARGE else 20, 100),
        f"{ours.as_time()}; {rows:,} rows {theirs.as_time()}",
    )


def duckdb(run: Run, engine: Engine) -> Iterator[Finding]:
    theirs = run.once("duckdb", lambda: _flat_table(run, engine))
    with run.serve_checked(engine, run.full) as served:
        ours = served.time_top_ops()
    yield Row(
        "Top ops over a year: speed against DuckDB's flat table",
        theirs.wall / ours.wall,
        Bound(4.3 if run.full.count >= LARGE else 2, 10),
        f"{ours.as_time()}; DuckDB {theirs.as_time()}",
    )


def unique(run: Run, engine: Engine) -> Iterator[Finding]:
    with ExitStack() as stack:
        both = [stack.enter_context(run.serve_checked(engine, twin)) for twin in run.twins]
        asking = (served.asking(served.top_ops_path) for served in both)
        repeating, unique = in_turns(*asking, rounds=ROUNDS)
    yield Row(
        "Top ops, shapes all unique: time against repeating graphs",
        unique.wall / repeating.wall,
        Bound(2, 1, at_most=True),
        f"{unique.as_time()}; repeating {repeating.as_time()}; {run.unique_count:,} records each",
    )


def _flat_table(run: Run, engine: Engine) -> Cost:
    store = run.store(engine, run.full)
    with engine.baseline(store) as connection, TemporaryDirectory(dir=run.folder) as folder:
        for statement in _NUMBERING:
            connection.execute(statement)
        for name, query in {"facts": _FACTS, "mixes": _MIXES}.items():
            with Path(folder, f"{name}.csv").open("w", newline="") as file:
                csv.writer(file).writerows(connection.execute(query))
        found = environments.ask("bench-libraries", "duckdb_flat", folder, str(run.full.time_of(0)))
        for rows in found["answers"]:
            check(_named(connection, rows), right_answer(run.full), "DuckDB's top ops")
    return Cost(*found["cost"])


def _named(connection: Any, rows: Iterable[Sequence[int]]) -> TopOps:
    names = connection.execute("SELECT op, name, kind FROM op_numbers")
    keys = {op: (name, kind) for op, name, kind in names}
    return over_formats((*keys[op], *counts) for op, *counts in rows)
