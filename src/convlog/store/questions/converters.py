"""How each converter version does."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from convlog.store.columns.frame import Frame
from convlog.store.columns.index import NO_DURATION
from convlog.store.questions.declare import question
from convlog.store.questions.summary import Outcomes, outcome_fields
from convlog.store.reading.matching import matching
from convlog.store.reading.selection import Selection
from convlog.store.reading.versions import version_key
from convlog.store.schema import times
from convlog.store.schema.facts import STATUS_NAMES, Status

PERCENTS = (50, 90, 99)


@dataclass(frozen=True)
class ConverterVersion:
    converter: str
    converter_version: str


@dataclass(frozen=True)
class ConverterStats(Outcomes, ConverterVersion):
    models: int
    p50_seconds: float | None
    """Nearest-rank percentiles, over the conversions that have a duration."""
    p90_seconds: float | None
    p99_seconds: float | None


@question(
    "/converters",
    "converters",
    "converters",
    columns="converter converter_version conversions models success_rate"
    " p50_seconds p90_seconds p99_seconds",
    order="converter converter_version conversions models success_rate p50_seconds",
)
def list_converters(selection: Selection) -> list[ConverterStats]:
    """Success rate and duration by converter version."""
    records = matching(selection)
    outcomes: dict[int, Counter[Status]] = defaultdict(Counter)
    for converter_id, status, n in records.counts("converter_id", "status"):
        outcomes[converter_id][STATUS_NAMES[status]] += n
    models = dict(records.distinct_by("model_id", by="converter_id"))
    seconds = _percentiles(records)
    stats = (
        ConverterStats(
            converter=selection.converter_names[id_][0],
            converter_version=selection.converter_names[id_][1],
            **outcome_fields(counts),
            models=len(models[id_]),
            p50_seconds=seconds.get((id_, 50)),
            p90_seconds=seconds.get((id_, 90)),
            p99_seconds=seconds.get((id_, 99)),
        )
        for id_, counts in outcomes.items()
    )
    return sorted(stats, key=lambda s: (s.converter, version_key(s.converter_version)))


def _percentiles(records: Frame) -> dict[tuple[int, int], float]:
    """Seconds, by converter and percent."""
    found = {}
    for id_, durations in records.split("duration", by="converter_id"):
        if len(known := durations[durations != NO_DURATION]):
            known.sort()
            for percent in PERCENTS:
                found[id_, percent] = int(known[(len(known) * percent - 1) // 100]) / times.SECOND
    return found
