"""The ops of one record, and the difference between two."""

import uuid
from dataclasses import dataclass
from typing import Annotated, Literal

from convlog.ops import diff as diffs
from convlog.ops.steps import Step, steps_of
from convlog.store.questions.declare import question
from convlog.store.questions.ops import Op
from convlog.store.questions.records import find_fact, find_record
from convlog.store.reading.mixes import read_mixes
from convlog.store.reading.selection import Selection
from convlog.store.reading.values import AnyCase

Side = Annotated[Literal["source", "converted"], AnyCase] | None


@dataclass(frozen=True)
class OpInRecord(Op):
    version: int | None
    data_type: str | None
    occurrences: int
    model_format: str


@question("/conversions/{id}/ops", "conversions", "conversion_ops", page_size=1_000)
def conversion_ops(selection: Selection, id: uuid.UUID, side: Side = None) -> list[OpInRecord]:
    """Before and after: the source graph's ops, then the converted model's."""
    fact = find_fact(selection, id)
    mixes = read_mixes(selection, (fact.source_mix_id, fact.mix_id))
    found: list[OpInRecord] = []
    sides = {"source": fact.source_mix_id, "converted": fact.mix_id}
    for mix_id in [sides[side]] if side else sides.values():
        counts = mixes[mix_id].counts
        uses = [(selection.op_names[it.op_id], form) for it in counts for form in it.forms]
        uses.sort(key=lambda use: (-use[1][2], use))
        found += (
            OpInRecord(op, kind, version or None, data_type or None, n, model_format)
            for (op, kind, model_format), (version, data_type, n) in uses
        )
    return found


@question(
    "/conversions/{id}/signatures", "conversions", "conversion_signatures", search="op signature"
)
def conversion_signatures(selection: Selection, id: uuid.UUID) -> list[Step]:
    """The converted model's ops, in graph order."""
    return steps_of(find_record(selection, id)[1].log)


@question(
    "/diff", "conversions", "diff", sections={"options": "", "tensors": "", "ops": "", "note": ""}
)
def diff_conversions(selection: Selection, before: uuid.UUID, after: uuid.UUID) -> diffs.Diff:
    """What changed between any two conversions."""
    return diffs.diff(find_record(selection, before)[1], find_record(selection, after)[1])


@question("/diff/ops", "conversions", "diff_ops")
def diff_ops(selection: Selection, before: uuid.UUID, after: uuid.UUID) -> list[diffs.OpChange]:
    """The ops that changed between two conversions."""
    return list(diff_conversions(selection, before, after).ops)
