"""Trials, comparisons and measurements, for the pages of a conversion and of a model."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from convlog.server.dashboard import charts, display
from convlog.store.questions.measurements import Measurement, figures_of, list_measurements
from convlog.store.questions.records import Record, find_fact
from convlog.store.questions.trials import Outcome, outcome, takes
from convlog.store.reading.attached import targets_used
from convlog.store.reading.attachments import read_latest
from convlog.store.reading.selection import Selection
from convlog.store.schema import times
from convlog.wire.messages import Comparison

MAX_CHARTS = 12
# Of the figures that trials and comparisons give, those that are charted, with titles and units.
CHARTED = {
    "arena_bytes": ("Arena", "B"),
    "estimated_latency_ms": ("Estimated time", "ms"),
    "snr_db": ("Lowest SNR", "dB"),
}


@dataclass(frozen=True)
class Attached:
    """The latest of each."""

    trials: list[Outcome]
    comparison: Comparison | None
    measurements: list[Measurement]


@dataclass(frozen=True)
class Trend:
    title: str
    value: str
    newest: Measurement
    chart: charts.Chart


def attached_to(selection: Selection, record: Record) -> Attached:
    """An output also has a row for each of its project's targets that it was not tried on."""
    selection = selection.keeping().where(project=[record.project])
    fact = find_fact(selection, uuid.UUID(record.id))
    latest = read_latest(selection, [fact], ["trial", "comparison"])[fact]
    used = targets_used(selection) if record.status == "succeeded" else []
    used = [name for name in used if takes(name, record.model_format)]
    return Attached(
        [outcome(name, latest.trials.get(name)) for name in sorted({*used, *latest.trials})],
        latest.comparison.message.comparison if latest.comparison else None,
        list(figures_of(selection, [fact], ["measurements"])),
    )


def trends(
    selection: Selection, records: Sequence[Record], link: Callable[[Record], str]
) -> tuple[list[Trend], int]:
    """A chart of each figure of one model's records, newest first; and how many are left out."""
    if not records:
        return [], 0
    by_id = {record.id: record for record in records}
    since = times.from_datetime(records[-1].start_time)
    figures: dict[tuple[bool, str], list[Measurement]] = {}
    for row in list_measurements(selection.where(since=since), source="all"):
        is_own = row.source == "measurements"
        if row.conversion_id in by_id and (is_own or row.name in CHARTED):
            figures.setdefault((is_own, row.name), []).append(row)

    found = []
    for (is_own, name), its in sorted(figures.items())[:MAX_CHARTS]:
        title, unit = (name, "") if is_own else CHARTED[name]
        value = round(its[0].value, 1) if unit == "dB" else its[0].value
        shown = display.size(int(value)) if unit == "B" else f"{display.figure(value)} {unit}"
        chart = charts.figures(its, records, unit, lambda row: link(by_id[row.conversion_id]))
        found.append(Trend(title, shown.strip(), its[0], chart))
    return found, len(figures) - len(found)
