"""`python -m benchmarks`."""

import os
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks import results
from benchmarks.engines import Engine, KeptCluster, PostgreSQL, SQLite
from benchmarks.parts import (
    answers,
    client,
    fairness,
    growth,
    ingest,
    maintenance,
    plan,
    top_ops,
    trackers,
)
from benchmarks.report import Detail, Failed, Finding
from benchmarks.results import Result
from benchmarks.run import Run
from benchmarks.workload import Workload

SIZES = (200_000, 1_000_000)
MIN_RECORDS = 4_000
RECORDS_A_UNIQUE_ONE = 25

DATABASES = {"sqlite": SQLite.name, "postgresql": PostgreSQL.name}
# Ingest comes first, since it loads what the others read.
AT_EACH_SIZE = {
    "ingest": ingest.batches,
    "live-ingest": ingest.live,
    "disk": ingest.disk,
    "answers": answers.answers,
    "first-answer": answers.first_answer,
    "gate": answers.gate,
    "export": maintenance.export,
    "parquet": maintenance.parquet,
    "prune": maintenance.prune,
    "rebuild": maintenance.rebuild,
    "duckdb": top_ops.duckdb,
    "op-rows": top_ops.op_rows,
}
ONCE = {
    "phoenix": trackers.phoenix,
    "mlflow": trackers.mlflow,
    "unique-ingest": ingest.unique,
    "unique-ops": top_ops.unique,
    "plan": plan.unblock,
    "fairness": fairness.error_logs,
    "long-texts": growth.long_texts,
    "many-models": growth.many_models,
}
CLIENT_PARTS = {
    "reader": client.reader,
    "formats": client.formats,
    "hook": client.hook,
    "import": client.start,
}
PARTS = AT_EACH_SIZE | ONCE | CLIENT_PARTS


@click.command(context_settings={"show_default": True})
@click.option(
    "--records", type=click.IntRange(MIN_RECORDS), multiple=True, default=SIZES, help="Repeatable."
)
@click.option(
    "--unique-records",
    type=click.IntRange(MIN_RECORDS // 10),
    help=f"For the case in which every graph is unique. By default, 1 in {RECORDS_A_UNIQUE_ONE}.",
)
@click.option("--only", type=click.Choice(list(PARTS)), multiple=True, help="Repeatable.")
@click.option("--database", type=click.Choice(list(DATABASES)), help="By default, both.")
@click.option(
    "--keep",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    help="Keep the loaded databases and the results in this folder, and use those that it has.",
)
@click.option(
    "--match",
    metavar="TEXT",
    multiple=True,
    help="For answers: only the requests that have this text. If repeated, they must have all.",
)
@click.option("--tenth/--no-tenth", default=True, help="For answers: also ask a tenth as many.")
@click.option("--seed", type=click.IntRange(0), default=0)
def main(
    records: tuple[int, ...],
    unique_records: int | None,
    only: tuple[str, ...],
    database: str | None,
    keep: Path | None,
    match: tuple[str, ...],
    tenth: bool,
    seed: int,
) -> None:
    """Measure convlog beside its peers, and print Markdown. Exits 1 if a part could not run."""
    for name in [name for name in os.environ if name.startswith("CONVLOG_")]:
        del os.environ[name]
    started, load = time.monotonic(), os.getloadavg()[0]
    saved = keep / "results" if keep else Path("bench-results", time.strftime("%Y%m%d-%H%M%S"))
    if match:
        saved /= "matched"  # apart from the figures of every request
    saved.mkdir(parents=True, exist_ok=True)
    done: list[Result] = []
    with ExitStack() as stack:
        folder = keep or _temporary_folder(stack)
        unique = unique_records or max(max(records) // RECORDS_A_UNIQUE_ONE, MIN_RECORDS // 10)
        runs = [
            Run(folder, saved, _workload(folder, count, seed), unique, match, tenth)
            for count in sorted(set(records))
        ]

        @cache
        def engine(name: str) -> Engine:
            if name == "sqlite":
                return SQLite(folder)
            return PostgreSQL(stack.enter_context(KeptCluster(folder / name)))

        for part, run, name in _pieces(runs, only, [database] if database else list(DATABASES)):
            result = _measure(part, run, name, engine)
            results.save(saved, f"{result.section}-{part}-{name}", result)
            done.append(result)

    minutes = (time.monotonic() - started) / 60
    click.echo(f"Seed {seed}, {minutes:.1f} minutes, from a load average of {load:.1f}.")
    click.echo(results.markdown(done))
    click.echo(f"All results so far are in {saved / results.REPORT}", err=True)
    raise SystemExit(any(isinstance(each, Failed) for result in done for each in result.findings))


def _pieces(
    runs: list[Run], only: tuple[str, ...], databases: list[str]
) -> Iterator[tuple[str, Run, str]]:
    """Each part, with its size and its database."""
    groups = [(AT_EACH_SIZE, run, databases) for run in runs]
    for parts, run, names in [*groups, (ONCE, runs[-1], databases), (CLIENT_PARTS, runs[-1], [""])]:
        for part in parts:
            if part in only or not only:
                yield from ((part, run, name) for name in names)


def _measure(part: str, run: Run, database: str, engine: Callable[[str], Engine]) -> Result:
    """A part that fails keeps the rows that it had found, and the run goes on."""
    if part in AT_EACH_SIZE:
        rank, section = (0, run.full.count), f"At {run.full.count:,} records"
    else:
        rank, section = ((1,), "At their own sizes") if database else ((2,), "The client")
    column = DATABASES.get(database, "Result")
    click.echo(f"{time.strftime('%X')} {section}: {part} {database}", err=True)
    found: list[Finding] = []
    try:
        for finding in PARTS[part](run, engine(database)) if database else PARTS[part](run):
            found.append(finding)
            if not isinstance(finding, Detail):
                click.echo("  " + " | ".join(finding.cells()), err=True)
    except Exception as error:
        traceback.print_exc()
        found.append(Failed(part, f"{type(error).__name__}: {error}"))
    place = list(PARTS).index(part), [*DATABASES, ""].index(database)
    return Result((*rank, *place), section, column, found)


def _temporary_folder(stack: ExitStack) -> Path:
    # Not in /tmp, which is often memory, where a commit costs nothing.
    folder = Path(stack.enter_context(TemporaryDirectory(prefix="convlog-bench-", dir="/var/tmp")))
    folder.chmod(0o755)  # under root, PostgreSQL runs as another user
    return folder


def _workload(folder: Path, records: int, seed: int) -> Workload:
    """Its year ends when that of the kept databases does."""
    workload, end = Workload(records, seed=seed), folder / "end"
    if not end.exists():
        end.write_text(str(workload.end_us))
    return replace(workload, end_us=int(end.read_text()))


if __name__ == "__main__":
    main()
