"""MLflow over REST: a run a conversion, with its op counts as metrics and no signatures.

It gets one client. On SQLite, 32 only wait for each other's locks, until some calls time out.
"""

import json
import sys
from contextlib import closing

from benchmarks import callers
from benchmarks.meter import Meter
from benchmarks.peers import tracker

DEFAULT_EXPERIMENT = "0"
WARM_UP_RUNS = 20


def post(connection, action, **fields):
    body, headers = json.dumps(fields).encode(), {"Content-Type": "application/json"}
    return json.loads(callers.call(connection, f"/api/2.0/mlflow/runs/{action}", body, headers))


def store(connection, record):
    """The fewest calls that give a finished run."""
    start, end = record["start_us"] // 1000, record["end_us"] // 1000
    created = post(
        connection,
        "create",
        experiment_id=DEFAULT_EXPERIMENT,
        run_name=record["model"],
        start_time=start,
        tags=[{"key": key, "value": value} for key, value in record["facts"].items() if value],
    )
    run_id = created["run"]["info"]["run_id"]
    metrics = [{"key": op, "value": n, "timestamp": end} for op, n in record["ops"].items()]
    if metrics:
        post(connection, "log-batch", run_id=run_id, metrics=metrics)
    status = "FAILED" if record["failed"] else "FINISHED"
    post(connection, "update", run_id=run_id, status=status, end_time=end)


def main(folder):
    records = json.load(sys.stdin)
    first, rest = records[:WARM_UP_RUNS], records[WARM_UP_RUNS:]
    arguments = [
        *("-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(tracker.PORT)),
        *("--workers", "1", "--backend-store-uri", f"sqlite:///{folder}/mlflow.db"),
    ]
    settings = {
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_MODEL_CATALOG_URI": "",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # its idle workers would count as CPU
    }
    with (
        tracker.server(arguments, settings, folder, "/health") as pid,
        closing(callers.connect(tracker.PORT)) as connection,
    ):
        for record in first:
            store(connection, record)
        cost = Meter(pid).cost(lambda: [store(connection, record) for record in rest], len(rest))
        everything = {"experiment_ids": [DEFAULT_EXPERIMENT], "max_results": len(records)}
        runs = post(connection, "search", **everything)["runs"]
    stored = tracker.top_ops(
        (
            run["info"]["run_name"],
            {m["key"]: int(m["value"]) for m in run["data"].get("metrics", [])},
        )
        for run in runs
    )
    print(json.dumps({"cost": cost, "top_ops": stored}))


if __name__ == "__main__":
    main(*sys.argv[1:])
