"""What looking for events adds to the CPU time of preparing and storing a record.

    python -m benchmarks.events [EMPTY_DATABASE_URL]

Batches take turns with and without it, in one database. PostgreSQL's own processes count too.
"""

import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from itertools import count, cycle, islice

import psutil

from benchmarks.team import MODELS
from benchmarks.workload import BATCH, Workload
from convlog.store.engine.database import Database
from convlog.store.engine.sql import batched
from convlog.store.events.raising import ingest_conversions
from convlog.store.maintenance.migrate import upgrade
from convlog.store.schema import times
from convlog.store.writing.prepare import prepare
from convlog.store.writing.writer import write
from convlog.wire.messages import Conversion

WORKLOAD = Workload(100_000)
BATCHES = {BATCH: 24, 1: 600}  # by size


def now(numbers: Iterator[int]) -> Iterator[bytes]:
    for number in numbers:
        again = Conversion(id=str(uuid.uuid4()), start_time_us=times.now())
        yield WORKLOAD.record(number) + again.SerializeToString()


def clock(db: Database) -> Callable[[], float]:
    if db.is_sqlite:
        return time.process_time
    with db.write() as connection:
        backend = psutil.Process(connection.exec_driver_sql("SELECT pg_backend_pid()").scalar())
    return lambda: time.process_time() + sum(backend.cpu_times()[:2])


def measure(db: Database, records: Iterator[bytes], size: int) -> str:
    spent, cpu = {write: 0.0, ingest_conversions: 0.0}, clock(db)
    # The turns shift, so that each way meets every part of a night's models.
    for turn, batch in enumerate(islice(batched(records, size), BATCHES[size])):
        store, started = [*spent][(turn + turn // 4) % 2], cpu()
        store(db, [prepare(data, times.now()) for data in batch])
        spent[store] += cpu() - started
    without, whole = (seconds * 2e6 / (size * BATCHES[size]) for seconds in spent.values())
    return f"{without:,.0f} µs a record without, {whole:,.0f} with: {whole / without:.2f}x"


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        Database(sys.argv[1] if sys.argv[1:] else f"{folder}/convlog.db") as db,
    ):
        upgrade(db)
        night = list(
            {WORKLOAD.draw(number).build.model: number for number in range(10 * MODELS)}.values()
        )
        for batch in batched(now(iter(night * 2)), BATCH):
            write(db, [prepare(data, times.now()) for data in batch])
        streams = {
            "Each model as last night": now(cycle(night)),
            "Every outcome drawn at random": now(count()),
            "Old records": map(WORKLOAD.record, count()),
        }
        for title, records in streams.items():
            for size in BATCHES:
                print(f"{title}, batches of {size}: {measure(db, records, size)}", flush=True)


if __name__ == "__main__":
    main()
