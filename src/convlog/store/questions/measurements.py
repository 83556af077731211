"""Figures over a model's history: a team's own, and those of trials and comparisons."""

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import dropwhile
from typing import Annotated, Literal

from pydantic import Field

from convlog.store.columns.frame import Frame
from convlog.store.columns.paging import Position, pages
from convlog.store.history.lines import History, active_lines
from convlog.store.questions.declare import Paging, question
from convlog.store.reading.assemble import own_fields
from convlog.store.reading.attached import with_attachments
from convlog.store.reading.attachments import KINDS, Kind, Latest, read_latest
from convlog.store.reading.contents import Contents
from convlog.store.reading.matching import matching, whole
from convlog.store.reading.selection import Selection
from convlog.store.reading.values import AnyCase
from convlog.store.schema import identity, times
from convlog.store.schema.facts import Fact
from convlog.store.schema.names import name as stored_name
from convlog.store.schema.tables import TRIAL_FIGURES
from convlog.store.writing.attachments import optional
from convlog.store.writing.lines import origin_of

FACTS_AT_A_TIME = 5_000

_Number = Annotated[int, Field(ge=0, lt=2**63)]

Name = Annotated[str | None, Field(description="Only this figure, such as `accuracy`.")]
Target = Annotated[str | None, Field(description="Only what was measured on this.")]
Source = Annotated[
    Literal["measurements", "trial", "comparison", "all"],
    AnyCase,
    Field(
        description="A team's own `measurements`, which is the default; the figures of each"
        " `trial`, such as `arena_bytes`; each `comparison`'s lowest `snr_db`; or `all`."
    ),
]
OnlyLatest = Annotated[bool, Field(description="Only those of each variant's latest output.")]


@dataclass(frozen=True)
class Measurement:
    """The latest value of one figure of one conversion."""

    project: str
    model: str
    variant: str
    branch: str
    commit: str
    conversion_id: str
    start_time: datetime
    source: Kind
    name: str
    target: str
    value: float
    measured_time: datetime
    input_source: str
    """Of a comparison: `caller`, `representative_dataset` or `generated`."""


def key(row: Measurement) -> tuple[int, str, int, str, str, str]:
    start, project_id = times.from_datetime(row.start_time), identity.project_id(row.project)
    return start, row.conversion_id, project_id, row.source, row.name, row.target


@question(
    "/measurements",
    "targets",
    "measurements",
    columns="project model variant start_time name target value commit branch",
    key=key,
)
def list_measurements(
    selection: Selection,
    name: Name = None,
    target: Target = None,
    source: Source = "measurements",
    latest: OnlyLatest = False,
    history: History = "matching",
    paging: Paging = Paging(),
) -> Iterator[Measurement]:
    """Figures over time, such as accuracy or the arena's size. Newest conversions come first."""
    kinds = KINDS if source == "all" else (source,)
    after = paging.key(_Number, uuid.UUID, _Number, str, str, str)
    start = (after[0], after[1].bytes, after[2]) if after else None
    records = active_lines(selection, history).records("outputs") if latest else matching(selection)
    found = _with_attachments(selection, records, kinds, start, paging.size)
    rows = (row for facts in found for row in figures_of(selection, facts, kinds))
    if after:
        last = after[0], str(after[1]), *after[2:]
        rows = dropwhile(lambda row: key(row)[:3] == last[:3] and key(row) <= last, rows)  # type: ignore[assignment]
    for row in rows:
        if _is(name, row.name) and _is(target, row.target):
            yield row


def _is(asked: str | None, stored: str) -> bool:
    return not asked or stored_name(asked.strip()).casefold() == stored.casefold()


def _with_attachments(
    selection: Selection, records: Frame, kinds: Sequence[Kind], start: Position | None, size: int
) -> Iterator[list[Fact]]:
    """Pages of the facts that may have some, from `start` backwards in time."""
    if start:
        records, start = records.where(records["ts"] <= start[0]), (*start[:2], start[2] + 1)
    for some in with_attachments(selection, records.newest_first(FACTS_AT_A_TIME), kinds):
        yield from (whole(selection, facts) for facts in pages(some, start, size))


def figures_of(
    selection: Selection, facts: list[Fact], kinds: Sequence[Kind]
) -> Iterator[Measurement]:
    contents = Contents(selection, facts)
    for fact, latest in read_latest(selection, facts, kinds).items():
        origin = origin_of(own_fields(fact).ci)
        subject = (
            *contents.model(fact),
            contents.variant(fact)[0],
            origin.branch,
            origin.commit or "",
        )
        for kind, name, target, value, ts, inputs in sorted(_figures(latest)):
            when = times.to_datetime(fact.ts)
            yield Measurement(
                *subject,
                fact.id_text,
                when,
                kind,
                name,
                target,
                value,
                times.to_datetime(ts),
                inputs,
            )


def _figures(latest: Latest) -> Iterator[tuple[Kind, str, str, float, int, str]]:
    for (name, target), measured in latest.measurements.items():
        yield "measurements", name, target, measured.value, measured.ts, ""
    for target, stored in latest.trials.items():
        for name in TRIAL_FIGURES.keys() - {"loads", "ops"}:
            if (value := optional(stored.message.trial, name)) is not None:
                yield "trial", name, target, value, stored.ts, ""
    if latest.comparison:
        comparison = latest.comparison.message.comparison
        if known := [each.snr_db for each in comparison.outputs if each.HasField("snr_db")]:
            yield (
                "comparison",
                "snr_db",
                "",
                min(known),
                latest.comparison.ts,
                comparison.input_source,
            )
