"""Top ops from one DuckDB table with a row for each op of each conversion."""

import json
import sys

import duckdb

from benchmarks.meter import Meter

REPEAT_SECONDS = 3

FLAT_TABLE = """CREATE TABLE flat AS
    SELECT ts, model::SMALLINT AS model, op::SMALLINT AS op, n::INTEGER AS n
    FROM read_csv(?, header = false, names = ['ts', 'model', 'mix'])
    JOIN read_csv(?, header = false, names = ['mix', 'op', 'n']) USING (mix) ORDER BY ts"""
# The faster of the two counts.
QUERIES = (
    "SELECT op, sum(n), count(*), count(DISTINCT model) FROM flat WHERE ts >= ? GROUP BY op",
    """SELECT op, sum(n), sum(conversions), count(*) FROM (
    SELECT op, model, sum(n) AS n, count(*) AS conversions FROM flat WHERE ts >= ?
    GROUP BY op, model) GROUP BY op""",
)


def main(folder, since):
    database = duckdb.connect(f"{folder}/flat.db", config={"autoinstall_known_extensions": False})
    database.execute("SET enable_progress_bar = false")
    database.execute(FLAT_TABLE, [f"{folder}/facts.csv", f"{folder}/mixes.csv"])
    database.execute("CHECKPOINT; SET threads = 1")

    def answer(query):
        return database.execute(query, [int(since)]).fetchall()

    costs = [
        Meter().typical(lambda query=query: answer(query), REPEAT_SECONDS) for query in QUERIES
    ]
    fastest = min(costs, key=lambda cost: cost.wall)
    print(json.dumps({"cost": fastest, "answers": list(map(answer, QUERIES))}))


if __name__ == "__main__":
    main(*sys.argv[1:])
