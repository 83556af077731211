"""Storing records: the CPU, memory and disk that it takes."""

from collections.abc import Iterator

from benchmarks.engines import Engine, PostgreSQL, SQLite
from benchmarks.meter import Cost, Meter, total
from benchmarks.report import Bound, Finding, Row, check
from benchmarks.run import Run, Stretch
from benchmarks.served import serving
from benchmarks.workload import Replay, Workload
from convlog.store.schema import times
from convlog.store.schema.content import ATTACHED
from convlog.wire.messages import Conversion

PARSE_SAMPLE = 5_000
LIVE_RECORDS = 20_000
AGAINST_PARSING = Bound(12, 5, at_most=True)
DISK = {SQLite.name: Bound(45, 100), PostgreSQL.name: Bound(30, 100)}
MEMORY = Bound(300, at_most=True, unit=" MB")


def batches(run: Run, engine: Engine) -> Iterator[Finding]:
    load, idle = run.load(engine, run.full), _parsing(run.full)
    whole, early, late = load.whole, load.early, load.late
    yield Row(
        "gRPC ingest: CPU against only parsing",
        whole.against_parsing,
        AGAINST_PARSING,
        f"{whole.ingest.as_rate()}; parsing {whole.parsing.rate:,.0f}/CPU-s meanwhile, "
        f"and {idle.rate:,.0f} on the idle machine afterwards",
    )
    change = min(
        late.ingest.rate / early.ingest.rate, late.ingest.wall_rate / early.ingest.wall_rate
    )
    machine = late.parsing.rate / early.parsing.rate
    yield Row(
        "Ingest rate: the last tenth against the second",
        change / machine,
        Bound(2 / 3),
        f"from {early.ingest.as_rate()} to {late.ingest.as_rate()}; parsing {machine:.2f}x",
    )
    yield Row(
        "Service's peak memory during ingest",
        load.peak_bytes / 1e6,
        MEMORY,
        f"{load.early_peak_bytes / 1e6:.0f} MB after {run.small.count:,} records",
    )
    yield Row(
        "Attachments over gRPC: rate against records",
        load.attachments.rate / whole.ingest.rate,
        Bound(None),
        load.attachments.as_rate(),
    )
    queried = load.queried
    yield Row(
        "Top ops during ingest: time against idle",
        queried.median / queried.idle.wall,
        Bound(None),
        f"median {queried.median * 1000:,.0f} ms, slowest {max(queried.seconds) * 1000:,.0f} ms "
        f"of {len(queried.seconds)}; idle {queried.idle.wall * 1000:,.0f} ms; "
        f"ingest meanwhile {queried.ingest.wall_rate:,.0f}/s",
    )


def live(run: Run, engine: Engine) -> Iterator[Finding]:
    """Old records raise no events, so this sends the year's last again, as if made just now."""
    count, sent = run.full.count, min(LIVE_RECORDS, run.small.count)
    replay = Replay(count, seed=run.full.seed, end_us=times.now())
    with run.copy(engine, run.full) as store, serving(engine, store, replay) as served:
        served.ingest(count - 2 * sent, count - sent)  # fills the caches, as a running service has
        served.parsing.clear()
        stretch = Stretch(served.ingest(count - sent, count), total(served.parsing))
        check(bool(served.items("/v1/events?since=1h")), True, "events were raised")
    yield Row(
        "gRPC ingest of new records, with events: CPU against only parsing",
        stretch.against_parsing,
        AGAINST_PARSING,
        f"{stretch.ingest.as_rate()}; parsing {stretch.parsing.rate:,.0f}/CPU-s meanwhile",
    )


def unique(run: Run, engine: Engine) -> Iterator[Finding]:
    repeating, unique = (run.load(engine, workload) for workload in run.twins)
    yield Row(
        "Ingest, every graph unique: rate against repeating graphs",
        repeating.whole.against_parsing / unique.whole.against_parsing,
        Bound(1 / 6, 1 / 3),
        f"{unique.whole.ingest.as_rate()}, peak {unique.peak_bytes / 1e6:.0f} MB; "
        f"repeating {repeating.whole.ingest.as_rate()}",
    )


def disk(run: Run, engine: Engine) -> Iterator[Finding]:
    store = run.store(engine, run.full)
    whole, attached = engine.size(store), engine.size_of(store, [each.name for each in ATTACHED])
    raw, count = run.once("raw logs", run.full.log_bytes), run.full.count
    for title, stored in {"Disk": whole, "Disk without attachments": whole - attached}.items():
        yield Row(
            f"{title}: times smaller than the raw logs",
            raw / stored,
            DISK[engine.name],
            f"{stored / 1e6:,.0f} MB, {stored / count:,.0f} B a record; logs {raw / 1e6:,.0f} MB",
        )


def _parsing(workload: Workload) -> Cost:
    numbers = range(0, workload.count, max(1, workload.count // PARSE_SAMPLE))
    records = [workload.record(number) for number in numbers]

    def parse() -> None:
        for record in records:
            Conversion.FromString(record)

    return Meter().typical(parse)._replace(count=len(records))
