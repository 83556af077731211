"""Which ops are used, how often, and by how many models."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple, get_args

import numpy as np
from pydantic import BeforeValidator, Field

from convlog.errors import ConvlogError
from convlog.ops.names import BUILTIN_CODES
from convlog.ops.toco_names import canonical
from convlog.ops.variants import DEFAULT_FORMAT
from convlog.store.columns.dictionary import Array
from convlog.store.columns.frame import Frame, count_rows
from convlog.store.history.lines import History
from convlog.store.history.uses import counted, on_side
from convlog.store.questions.declare import question
from convlog.store.reading.mixes import ops_of
from convlog.store.reading.selection import Selection
from convlog.store.reading.values import AnyCase
from convlog.store.schema import identity
from convlog.store.schema.names import name
from convlog.store.writing.graphs import OpKind

Measure = Annotated[Literal["models", "conversions", "occurrences"], AnyCase]
Kind = Annotated[
    # Select ops are better known as Flex ops.
    Annotated[OpKind, BeforeValidator(lambda kind: "select" if kind == "flex" else kind), AnyCase]
    | None,
    Field(description="builtin, select or custom; or source, for the ops of source graphs."),
]
Latest = Annotated[bool, Field(description="Count only each variant's latest output.")]


@dataclass(frozen=True)
class Op:
    op: str
    kind: OpKind


@dataclass(frozen=True)
class Counts:
    occurrences: int
    conversions: int
    models: int


@dataclass(frozen=True)
class OpUsage(Counts, Op):
    model_format: str
    """ONNX's Add is not TFLite's ADD. The ops of source graphs have none."""


class OpName(NamedTuple):
    op: str
    kind: OpKind
    model_format: str


@question(
    "/ops", "ops", "ops", page_size=1_000, search="op", order="op occurrences conversions models"
)
def list_ops(
    selection: Selection,
    kind: Kind = None,
    sort: Measure = "occurrences",
    latest: Latest = False,
    history: History = "matching",
) -> list[OpUsage]:
    """Ops, ranked by occurrences, conversions or models."""
    names = selection.op_names
    counts = _count_ops(selection, counted(selection, kind, latest, history), on_side(kind))
    found = (
        OpUsage(*names[op][:2], total, n, models, names[op][2]) for op, total, n, models in counts
    )
    return sorted(
        (usage for usage in found if kind in (None, usage.kind)),
        key=lambda usage: (
            -getattr(usage, sort),
            -usage.occurrences,
            usage.op,
            usage.kind,
            usage.model_format,
        ),
    )


def _count_ops(
    selection: Selection, records: Frame, side: str
) -> Iterator[tuple[int, int, int, int]]:
    """Each op's id, occurrences, conversions and models."""
    models, mix, n, mix_ids = uses_of_mixes(records, side)
    owner, op, totals, op_ids = ops_of(selection, mix_ids)
    having = np.bincount(mix, n)[owner]
    sums = (np.bincount(op, each).astype(int).tolist() for each in (having * totals, having))

    # A row of bits for each mix, so that a model's ops are the OR of its mixes'.
    bits = np.zeros((len(mix_ids), len(op_ids) // 64 + 1), np.int64)
    np.add.at(bits.reshape(-1), owner * bits.shape[1] + (op >> 6), 1 << (op & 63))
    by_model = np.bitwise_or.reduceat(bits[mix], np.flatnonzero(np.diff(models, prepend=-1)))
    flags = np.unpackbits(by_model.astype("<i8").view(np.uint8), 1, len(op_ids), "little")
    return zip(op_ids, *sums, flags.sum(axis=0, dtype=np.int32).tolist(), strict=True)


def uses_of_mixes(records: Frame, side: str) -> tuple[Array, Array, Array, list[int]]:
    """A model's code, a mix's place in the list of ids, and how many records have both."""
    (models, codes), n = count_rows([records["model_id"], records[side]])
    occurs = np.bincount(codes) > 0
    return models, (occurs.cumsum() - 1)[codes], n, records.decode(side, np.flatnonzero(occurs))


def find_op(selection: Selection, text: str, kind: OpKind | None = None) -> OpName:
    """The op that a user means, in any letter case, in TOCO's spelling or with Flex in front."""
    kinds = [kind] if kind else [k for k in get_args(OpKind) if k != "source"]
    known = [OpName(*op) for op in selection.op_names.values() if op[1] in kinds]
    formats = selection.filters.get("model_format", [DEFAULT_FORMAT])
    known.sort(key=lambda op: (kinds.index(op.kind), op.model_format not in formats, op))
    text = name(text)
    builtin = OpName(canonical(text.strip()), "builtin", DEFAULT_FORMAT)
    folded = text.strip().casefold()
    meanings = [
        *(op for op in known if op.op == text),
        *(op for op in known if op == builtin),
        *(op for op in known if op.op.casefold() == folded),
        *(op for op in known if op.kind == "select" and f"flex{op.op.casefold()}" == folded),
        *([builtin] if builtin.op in BUILTIN_CODES and "builtin" in kinds else []),
    ]
    if "model_format" in selection.filters:
        meanings.sort(key=lambda op: op.model_format not in formats)
    if not meanings:
        raise ConvlogError(f"op: no {kind + ' ' if kind else ''}op named {text!r} is on record")
    return meanings[0]


def op_id(op: OpName) -> int:
    return identity.op_id(*op)
