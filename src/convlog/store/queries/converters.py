"""How each converter version does."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from sqlalchemy import func, select

from convlog.store import times
from convlog.store.queries.filters import STATUS_NAMES, Status
from convlog.store.queries.scope import Scope
from convlog.store.queries.summary import Outcomes, outcome_fields
from convlog.store.queries.totals import totals
from convlog.store.queries.versions import version_key
from convlog.store.tables import conversions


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


def list_converters(scope: Scope) -> list[ConverterStats]:
    """By converter, and then from its oldest version."""
    outcomes: dict[int, Counter[Status]] = defaultdict(Counter)
    timed = Counter[int]()
    counted = totals(scope, "converter_id", "status", "timed")
    for converter_id, status, has_duration, n in scope.rows(select(counted)):
        outcomes[converter_id][STATUS_NAMES[status]] += n
        timed[converter_id] += n if has_duration else 0
    used = totals(scope, "converter_id", "project_id", "model_id").c.converter_id
    models = dict(scope.rows(select(used, func.count()).group_by(used)))
    stats = (
        ConverterStats(
            converter=scope.converter_names[id_][0],
            converter_version=scope.converter_names[id_][1],
            **outcome_fields(counts),
            models=models[id_],
            p50_seconds=_percentile(scope, id_, timed[id_], 50),
            p90_seconds=_percentile(scope, id_, timed[id_], 90),
            p99_seconds=_percentile(scope, id_, timed[id_], 99),
        )
        for id_, counts in outcomes.items()
    )
    return sorted(stats, key=lambda s: (s.converter, version_key(s.converter_version)))


def _percentile(scope: Scope, converter_id: int, count: int, percent: int) -> float | None:
    if not count:
        return None
    rank = -(-count * percent // 100)
    c = conversions.c
    query = select(c.duration).where(c.converter_id == converter_id, c.duration.is_not(None))
    # From the slow end of the index, which is the nearer one.
    query = query.where(*scope.matching()).order_by(c.duration.desc()).offset(count - rank)
    [(duration,)] = scope.rows(query.limit(1))
    return int(duration) / times.SECOND
