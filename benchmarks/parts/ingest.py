"""Storing records: the CPU, memory and disk that it takes."""

from collections.abc import Iterator

from benchmarks.engines import Engine
from benchmarks.meter import Cost, Meter
from benchmarks.report import Bound, Finding, Row
from benchmarks.run import Run
from benchmarks.workload import Workload
from convlog.wire.messages import Conversion

PARSE_SAMPLE = 5_000
MEMORY = Bound(300, at_most=True, unit=" MB")


def batches(run: Run, engine: Engine) -> Iterator[Finding]:
    load, idle = run.load(engine, run.full), _parsing(run.full)
    whole, early, late = load.whole, load.early, load.late
    yield Row(
        "gRPC ingest: CPU against only parsing",
        whole.against_parsing,
        Bound(15, 5, at_most=True),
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
    stored = engine.size(run.store(engine, run.full))
    raw, count = run.once("raw logs", run.full.log_bytes), run.full.count
    yield Row(
        "Disk: times smaller than the raw logs",
        raw / stored,
        Bound(50, 100),
        f"{stored / 1e6:,.0f} MB, {stored / count:,.0f} B a record; logs {raw / 1e6:,.0f} MB",
    )


def _parsing(workload: Workload) -> Cost:
    numbers = range(0, workload.count, max(1, workload.count // PARSE_SAMPLE))
    records = [workload.record(number) for number in numbers]

    def parse() -> None:
        for record in records:
            Conversion.FromString(record)

    return Meter().typical(parse)._replace(count=len(records))
