"""`convlog db` commands on the full store, against a tenth of the records."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import NamedTuple

import psutil

from benchmarks.engines import Engine
from benchmarks.meter import Meter
from benchmarks.parts.ingest import MEMORY
from benchmarks.report import Bound, Finding, Row, check
from benchmarks.run import GROWTH, Run
from benchmarks.workload import Workload

PRUNED_SHARE = 0.1  # of the year
POLL_SECONDS = 0.05


class Usage(NamedTuple):
    cpu: float  # with the database's
    wall: float
    peak_bytes: int


def export(run: Run, engine: Engine) -> Iterator[Finding]:
    return _export(run, engine, "Export", "export.convlog")


def parquet(run: Run, engine: Engine) -> Iterator[Finding]:
    return _export(run, engine, "Export to Parquet", "export.parquet")


def prune(run: Run, engine: Engine) -> Iterator[Finding]:
    before = run.full.date_of(int(run.full.count * PRUNED_SHARE))
    return _against_a_tenth(run, engine, "Prune", "prune", "--older-than", before, writes=True)


def rebuild(run: Run, engine: Engine) -> Iterator[Finding]:
    return _against_a_tenth(run, engine, "`db rebuild`", "rebuild", writes=True)


def _export(run: Run, engine: Engine, title: str, name: str) -> Iterator[Finding]:
    with TemporaryDirectory(dir=run.folder) as folder:
        yield from _against_a_tenth(run, engine, title, "export", str(Path(folder, name)))


def _against_a_tenth(
    run: Run, engine: Engine, title: str, *arguments: str, writes: bool = False
) -> Iterator[Finding]:
    def usage(workload: Workload) -> Usage:
        if not writes:
            return _usage(engine, run.store(engine, workload), *arguments)
        with run.copy(engine, workload) as store:
            return _usage(engine, store, *arguments)

    # Starting Python would be much of the small store's time, and flatter the ratio.
    start = _usage(engine, run.store(engine, run.small), "prune", "--older-than=9y", "--dry-run")
    # The small store comes before and after, since the machine's speed drifts.
    before, full, after = map(usage, (run.small, run.full, run.small))
    small = (before.cpu + after.cpu) / 2
    yield Row(
        f"{title}: CPU against a tenth of the records",
        (full.cpu - start.cpu) / max(small - start.cpu, 0.01),  # the kernel counts in ticks
        Bound(1.2 * GROWTH, at_most=True),
        f"{full.cpu:.1f} s ({full.wall:.1f} s by the clock); a tenth {small:.1f} s; "
        f"starting {start.cpu:.1f} s of each",
    )
    figures = f"{before.peak_bytes / 1e6:.0f} MB for a tenth"
    yield Row(f"{title}: peak memory", full.peak_bytes / 1e6, MEMORY, figures)


def _usage(engine: Engine, store: str, *arguments: str) -> Usage:
    command = [sys.executable, "-m", "convlog", "db", *arguments, "--db", engine.url(store)]
    peaks, before = [0], _children_cpu()
    with TemporaryFile("w+") as log:

        def watch() -> None:
            with subprocess.Popen(command, stdout=log, stderr=log) as process:
                # Not the rusage of the child, whose peak starts at this process's.
                while process.poll() is None:
                    with suppress(psutil.NoSuchProcess, OSError, IndexError):
                        peaks.append(Meter(process.pid).peak_bytes())
                    time.sleep(POLL_SECONDS)
            log.seek(0)
            check(process.returncode, 0, f"db {arguments[0]} said {log.read()!r}, with exit code")

        cost = Meter(None, engine.pid).cost(watch)
    return Usage(_children_cpu() - before + cost.database, cost.wall, max(peaks))


def _children_cpu() -> float:
    times = psutil.Process().cpu_times()
    return times.children_user + times.children_system
