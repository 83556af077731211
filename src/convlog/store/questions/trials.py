"""What real runtimes made of each variant's latest output."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from itertools import compress
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field
from sqlalchemy import select, text

from convlog.ops.variants import DEFAULT_FORMAT
from convlog.store.engine.sql import batched
from convlog.store.history.lines import History, Inactive, active_lines
from convlog.store.questions.declare import question
from convlog.store.reading.attachments import Stored, read_latest, with_attachments
from convlog.store.reading.contents import Blocker
from convlog.store.reading.matching import whole
from convlog.store.reading.selection import Selection
from convlog.store.reading.values import AnyCase
from convlog.store.schema import tables, times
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
    rows = outputs.trials(outputs.chosen(result, op) if result or op else outputs.rows)
    return (trial for row in rows for trial in row.values() if is_chosen(trial, result, op))


class Outputs:
    """Each variant's latest output, as rows of the state's records in the order of their names."""

    def __init__(
        self, selection: Selection, target: str | None, history: History, inactive: bool
    ) -> None:
        asked = sorted({target_name(each) for each in (target or "").split(",")} - {""})
        self._selection, self._targets = selection, asked or targets_used(selection)
        self._lines = lines = active_lines(selection, history, inactive)
        self.rows: list[int] = lines.by_name(lines.rows("outputs")).tolist()
        records = lines.state.records
        variants = selection.find(tables.variants, records.distinct("variant_id"), "model_format")
        # By target, which of the state's records are in a format that it takes.
        self._taken = {
            name: records.is_in(
                "variant_id", (k for k, (it,) in variants.items() if takes(name, it))
            )
            for name in self._targets
        }

    @cached_property
    def tried(self) -> dict[int, dict[str, Trial]]:
        """By row and target, for the outputs that have had any trial."""
        records, rows = self._lines.state.records, self.rows if self._targets else []
        ids = records.decode("id", records["id"][rows])
        having = with_attachments(self._selection, ids, ["trial"])
        rows = [row for row, id_ in zip(rows, ids, strict=True) if id_ in having]
        return dict(zip(rows, self.trials(rows), strict=True))

    @property
    def results(self) -> dict[str, Counter[str]]:
        """By target, how many outputs have each result."""
        found: dict[str, Counter[str]] = defaultdict(Counter)
        for trial in (trial for row in self.tried.values() for trial in row.values()):
            found[trial.target][trial.result] += 1
        untried = [row for row in self.rows if row not in self.tried]
        for name, is_taken in self._taken.items():
            found[name] += Counter(not_tried=int(is_taken[untried].sum()))
        return {name: counts for name, counts in sorted(found.items()) if counts}

    def chosen(self, result: Result | None = None, op: str | None = None) -> list[int]:
        """The outputs with such a trial, or with a place for one."""
        mask = np.zeros(len(self._lines.state.records), bool)
        if not op and result in (None, "not_tried"):
            mask |= np.any(list(self._taken.values()), axis=0)
        for row, trials in self.tried.items():
            mask[row] = any(is_chosen(trial, result, op) for trial in trials.values())
        return list(compress(self.rows, mask[self.rows]))

    def count_models(self, rows: list[int]) -> int:
        return len(np.unique(self._lines.state.records["model_id"][rows]))

    def count_left_out(self) -> int:
        """The variants that have no output, or none that any of the targets takes."""
        return len(self._lines.current) - len(np.unique(self._lines.state.line[self.chosen()]))

    def trials(self, rows: Sequence[int]) -> Iterator[dict[str, Trial]]:
        """For each output, by target."""
        for some in batched(rows if self._targets else (), ROWS_AT_A_TIME):
            entries = self._lines.entries(some)
            facts = whole(self._selection, (each.fact for each in entries))
            latest = {f[:2]: it for f, it in read_latest(self._selection, facts, ["trial"]).items()}
            names = self._selection.model_names_of(fact.model_id for fact in facts)
            for row, (fact, variant, branch) in zip(some, entries, strict=True):
                subject = *names[fact.model_id], variant, branch, fact.id_text
                tried = latest[fact[:2]].trials
                yield {
                    name: Trial(*subject, **vars(outcome(name, tried.get(name))))
                    for name in self._targets
                    if name in tried or self._taken[name][row]
                }


def is_chosen(trial: Trial, result: Result | None, op: str | None) -> bool:
    has_op = not op or op.strip().casefold() in map(str.casefold, trial.kept_off_by)
    return has_op and result in (None, trial.result)


def takes(target: str, model_format: str) -> bool:
    return TARGET_FORMATS.get(target, DEFAULT_FORMAT) == model_format


def targets_used(selection: Selection) -> list[str]:
    """Those on which anything of the chosen projects has been tried, on any branch."""
    table = tables.attachments
    query = select(table.c.target).where(text(tables.IS_TRIAL), *selection.in_projects(table))
    if selection.until is not None:
        query = query.where(table.c.ts < selection.until)
    # From each to the next in the index, since DISTINCT would read every trial.
    found, query = list[str](), query.order_by(table.c.target).limit(1)
    while rows := selection.rows(query.where(table.c.target > found[-1]) if found else query):
        found.append(rows[0].target)
    return sorted(found)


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
