"""How many conversions there were, and how they ended."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

from convlog.checks.findings import HAS_CUSTOM_OPS
from convlog.store.columns.frame import Frame
from convlog.store.history.lines import History, read_lines
from convlog.store.questions.declare import question
from convlog.store.reading.contents import MixFacts, describe_mixes, findings_of, read_summaries
from convlog.store.reading.matching import matching
from convlog.store.reading.periods import Interval, series
from convlog.store.reading.selection import Selection
from convlog.store.schema.facts import STATUS_NAMES, Status


@dataclass(frozen=True)
class Outcomes:
    conversions: int
    succeeded: int
    failed: int
    crashed: int
    interrupted: int
    success_rate: float | None
    """Succeeded, of those that were not interrupted."""


@dataclass(frozen=True)
class Summary(Outcomes):
    models: int
    models_needing_flex: int
    """Models with a variant whose latest output has a Flex op."""
    models_with_custom_ops: int
    inactive_variants: int
    """The last two figures leave these out."""


@dataclass(frozen=True)
class OutcomesInPeriod(Outcomes):
    start: date


@dataclass(frozen=True)
class _Named:
    project: str
    model: str


@dataclass(frozen=True)
class OutcomesOfModel(Outcomes, _Named):
    pass


def outcome_fields(counts: Mapping[Status, int]) -> dict[str, Any]:
    by_status = {status: counts.get(status, 0) for status in STATUS_NAMES.values()}
    conversions = sum(by_status.values())
    finished = conversions - by_status["interrupted"]
    rate = by_status["succeeded"] / finished if finished else None
    return {"conversions": conversions, **by_status, "success_rate": rate}  # type: ignore[dict-item]


@question("/summary", "summary", "summary")
def summary(selection: Selection, history: History = "matching") -> Summary:
    """How many conversions and models there are, and how the conversions ended."""
    records = matching(selection)
    counts = Counter({STATUS_NAMES[status]: n for status, n in records.counts("status")})
    lines = read_lines(selection, history)
    outputs = lines.where(~lines.is_inactive).records("outputs")
    ids = outputs.distinct("mix_id")
    mixes = describe_mixes(selection, ids)
    flex = outputs.having(mix_id=(id_ for id_ in ids if mixes[id_].needs_flex))
    custom = outputs.having(mix_id=(id_ for id_ in ids if mixes[id_].needs_custom))
    return Summary(
        **outcome_fields(counts),
        models=len(records.distinct("model_id")),
        models_needing_flex=len(flex.distinct("model_id")),
        models_with_custom_ops=_models_with_custom_ops(selection, custom),
        inactive_variants=len(lines.current.where(lines.is_inactive)),
    )


def _models_with_custom_ops(selection: Selection, outputs: Frame) -> int:
    """Takes outputs that have one."""
    summaries, mix = (
        read_summaries(selection, outputs.distinct("details_id")),
        MixFacts(needs_custom=True),
    )
    ids = (id_ for id_, each in summaries.items() if HAS_CUSTOM_OPS in findings_of(each, mix))
    return len(outputs.having(details_id=ids).distinct("model_id"))


@question("/outcomes", "summary", "outcomes", page_size=1_000)
def outcomes(selection: Selection, interval: Interval = "day") -> list[OutcomesInPeriod]:
    """Outcomes by day, week or month."""
    rows = matching(selection).counts("day", "status")
    periods = series(((day, STATUS_NAMES[s], n) for day, s, n in rows), interval, selection)
    return [OutcomesInPeriod(**outcome_fields(n), start=start) for start, n in periods.items()]


@question(
    "/outcomes/models",
    "summary",
    "model_outcomes",
    search="model",
    order="model conversions succeeded failed crashed success_rate",
)
def model_outcomes(selection: Selection) -> list[OutcomesOfModel]:
    """Outcomes by model: the models that `summary` and `converters` count."""
    counts: dict[tuple[str, str], Counter[Status]] = defaultdict(Counter)
    rows = list(matching(selection).counts("model_id", "status"))
    names = selection.model_names(model_id for model_id, _, _ in rows)
    for model_id, status, n in rows:
        counts[names[model_id]][STATUS_NAMES[status]] += n
    return [OutcomesOfModel(*model, **outcome_fields(counts[model])) for model in sorted(counts)]
