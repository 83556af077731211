"""What real runtimes made of each variant's latest output."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from convlog.ops.variants import DEFAULT_FORMAT
from convlog.store.columns.dictionary import Array
from convlog.store.engine.sql import batched
from convlog.store.history.lines import History, Inactive, active_lines
from convlog.store.questions.declare import question
from convlog.store.reading.attached import Tried, read_tried, targets_used
from convlog.store.reading.attachments import Stored, read_latest
from convlog.store.reading.contents import Blocker
from convlog.store.reading.matching import whole
from convlog.store.reading.selection import Selection
from convlog.store.reading.values import AnyCase
from convlog.store.schema import tables, times
from convlog.store.schema.trials import TrialSummary
from convlog.store.writing.attachments import optional, target_name

ROWS_AT_A_TIME = 250
# The format that each of these targets takes. The others take TFLite.
TARGET_FORMATS = {"executorch": "executorch", "onnxruntime": "onnx"}

Result = Literal["loads", "fails", "unknown", "not_tried"]
RESULTS: dict[bool | None, Result] = {True: "loads", False: "fails", None: "unknown"}

Targets = Annotated[
    str | None,
    Field(description="Such as `gpu`; several with commas. By default all that are in use."),
]
WithResult = Annotated[Annotated[Result, AnyCase] | None, Field(description="Only these results.")]
KeptOffBy = Annotated[str | None, Field(description="Only the outputs that this op keeps off.")]


@dataclass(frozen=True)
class Fallback:
    op: str
    count: int | None
    reason: str

    def __str__(self) -> str:
        return self.op


@dataclass(frozen=True)
class _Subject:
    project: str
    model: str
    variant: str
    branch: str
    conversion_id: str


@dataclass(frozen=True)
class Outcome:
    """Of one trial. What does not apply or is not known is null."""

    target: str
    result: Result = "not_tried"
    basis: Literal["tried", "not_tried"] = "not_tried"
    """/v1/compatibility has what was looked up in a table."""
    loads: bool | None = None
    runtime: str = ""
    runtime_version: str = ""
    trial_time: datetime | None = None
    cause: str = ""
    blockers: list[Blocker] = field(default_factory=list)
    message: str = ""
    ops: int | None = None
    accelerated_ops: int | None = None
    partitions: int | None = None
    fallbacks: list[Fallback] = field(default_factory=list)
    arena_bytes: int | None = None
    host_latency_ms: float | None = None
    host_peak_memory_bytes: int | None = None
    estimated_latency_ms: float | None = None
    estimated_sram_bytes: int | None = None
    estimated_flash_bytes: int | None = None
    software_driver: bool | None = None

    @property
    def kept_off_by(self) -> set[str]:
        return {each.op for each in self.fallbacks} | {each.op for each in self.blockers}


@dataclass(frozen=True)
class Trial(Outcome, _Subject):
    """One variant's latest output on one target."""


@question(
    "/trials",
    "targets",
    "trials",
    columns="project model variant target result basis accelerated_ops ops arena_bytes cause"
    " fallbacks branch",
    search="model",
)
def list_trials(
    selection: Selection,
    target: Targets = None,
    result: WithResult = None,
    op: KeptOffBy = None,
    history: History = "matching",
    inactive: Inactive = False,
) -> Iterator[Trial]:
    """Each variant's latest output on each target: its latest trial, or that it has had none."""
    outputs = Outputs(selection, target, history, inactive)
    rows = outputs.trials(outputs.in_order(outputs.chosen(result, op) if result or op else None))
    return (
        t for row in rows for t in row.values() if is_chosen(t.result, t.kept_off_by, result, op)
    )


class Outputs:
    """Each variant's latest output. Its arrays and masks have a place for each."""

    def __init__(
        self, selection: Selection, target: str | None, history: History, inactive: bool
    ) -> None:
        asked = sorted({target_name(each) for each in (target or "").split(",")} - {""})
        self._selection, self._targets = selection, asked or targets_used(selection)
        self._lines = active_lines(selection, history, inactive)
        self._rows = self._lines.rows("outputs")
        self.records = records = self._lines.state.records.at(self._rows)
        variants = selection.find(tables.variants, records.distinct("variant_id"), "model_format")
        # By target, which are in a format that it takes.
        self._taken = {
            name: records.is_in(
                "variant_id", (k for k, (it,) in variants.items() if takes(name, it))
            )
            for name in self._targets
        }

    @cached_property
    def tried(self) -> Tried:
        """On the targets that were asked for."""
        row, summary, summaries = read_tried(self._selection, self.records)
        is_asked = np.array([each.target in self._taken for each in summaries], bool)[summary]
        return Tried(row[is_asked], summary[is_asked], summaries)

    @property
    def results(self) -> dict[str, Counter[str]]:
        """By target, how many outputs have each result."""
        found = {name: Counter(not_tried=int(it.sum())) for name, it in self._untried.items()}
        for summary, n in zip(self.tried.summaries, np.bincount(self.tried.summary), strict=False):
            if n:
                found[summary.target][RESULTS[summary.loads]] += int(n)
        return {name: +counts for name, counts in found.items() if counts.total()}

    def chosen(self, result: Result | None = None, op: str | None = None) -> Array:
        """The outputs with such a trial, or with a place for one."""
        mask = self._having(lambda it: is_chosen(RESULTS[it.loads], it.kept_off_by, result, op))
        if not op and result in (None, "not_tried"):
            mask = np.any([mask, *self._untried.values()], axis=0)
        return mask

    def in_order(self, mask: Array | None) -> Sequence[int]:
        """The places of some outputs, or of all, in the order of their names."""
        rows = self._lines.by_name(self._rows if mask is None else self._rows[mask])
        return self._rows.searchsorted(rows).data

    def count_models(self, mask: Array) -> int:
        return len(self.records.where(mask).distinct_codes("model_id"))

    def count_left_out(self) -> int:
        """The variants that have no output, or none that any of the targets takes."""
        covered = self._lines.numbering.mask(self._lines.state.line[self._rows[self.chosen()]])
        return len(self._lines.current) - int(covered.sum())

    def trials(self, places: Sequence[int]) -> Iterator[dict[str, Trial]]:
        """For each output, by target."""
        for some in batched(places if self._targets else (), ROWS_AT_A_TIME):
            entries = self._lines.entries(self._rows[some].tolist())
            facts = whole(self._selection, (each.fact for each in entries))
            latest = {f[:2]: it for f, it in read_latest(self._selection, facts, ["trial"]).items()}
            names = self._selection.model_names(fact.model_id for fact in facts)
            for place, (fact, variant, branch) in zip(some, entries, strict=True):
                subject = *names[fact.model_id], variant, branch, fact.id_text
                tried = latest[fact[:2]].trials
                yield {
                    name: Trial(*subject, **vars(outcome(name, tried.get(name))))
                    for name in self._targets
                    if name in tried or self._taken[name][place]
                }

    @cached_property
    def _untried(self) -> dict[str, Array]:
        """By target, of those that it takes."""
        targets = np.array([each.target for each in self.tried.summaries], object)
        return {name: it & ~self._with(targets == name) for name, it in self._taken.items()}

    def _having(self, condition: Callable[[TrialSummary], bool]) -> Array:
        return self._with(np.array([condition(each) for each in self.tried.summaries], bool))

    def _with(self, summaries: Array) -> Array:
        mask = np.zeros(len(self._rows), bool)
        mask[self.tried.row[summaries[self.tried.summary]]] = True
        return mask


def is_chosen(own: Result, ops: Iterable[str], result: Result | None, op: str | None) -> bool:
    """Takes a trial's result, and the ops that keep it off its target."""
    return result in (None, own) and (not op or op.strip().casefold() in map(str.casefold, ops))


def takes(target: str, model_format: str) -> bool:
    return TARGET_FORMATS.get(target, DEFAULT_FORMAT) == model_format


def outcome(target: str, stored: Stored | None) -> Outcome:
    if not stored:
        return Outcome(target)
    trial = stored.message.trial
    figures: dict[str, Any] = {
        name: optional(trial, name) for name in (*tables.TRIAL_FIGURES, "software_driver")
    }
    return Outcome(
        target,
        RESULTS[figures["loads"]],
        "tried",
        runtime=trial.runtime,
        runtime_version=trial.runtime_version,
        trial_time=times.to_datetime(stored.ts),
        cause=trial.error.cause,
        blockers=[Blocker(each.op, each.data_type or None) for each in trial.error.blockers],
        message=trial.error.message,
        fallbacks=[Fallback(f.op, optional(f, "count"), f.reason) for f in trial.fallbacks],
        **figures,
    )
