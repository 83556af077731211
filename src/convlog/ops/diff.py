"""What changed between two conversions."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Literal, get_args

from convlog.ops.executorch_names import DELEGATE_PREFIX
from convlog.ops.graph import Kind
from convlog.ops.mix import OpUse, min_runtime_of, op_mix
from convlog.ops.tensors import Role, differing, spelled, tensors_of
from convlog.wire.messages import STATUS_SUCCEEDED, Conversion, Status, Tensor
from convlog.wire.text import clean

Compared = Literal["converted", "source", "none"]

# A record may not say these, and then they are no difference.
_IF_BOTH_KNOW = {"format", "size_bytes", "quantization", "op_count", "hash", "commit", "variant"}


@dataclass(frozen=True, slots=True)
class Usage:
    """How often an op occurs at one version (0 if unknown) and data type ("" if unknown)."""

    version: int
    data_type: str
    count: int

    def __str__(self) -> str:
        known = (f"v{self.version}" if self.version else "", self.data_type)
        return " ".join(filter(None, (f"{self.count} x", *known))).removesuffix(" x")


@dataclass(frozen=True, slots=True)
class OpChange:
    op: str
    kind: Literal[Kind, "source"]
    change: Literal["added", "removed", "changed"]
    count_before: int
    count_after: int
    before: tuple[Usage, ...]
    after: tuple[Usage, ...]


@dataclass(frozen=True, slots=True)
class OptionChange:
    """None stands for an option that was not set."""

    name: str
    before: str | None
    after: str | None


@dataclass(frozen=True, slots=True)
class TensorChange:
    """Of an input or output, by its place. None stands for one that a side does not have."""

    role: Role
    index: int
    changed: tuple[str, ...]
    before: str | None
    after: str | None


@dataclass(frozen=True, slots=True)
class Side:
    """One of the two conversions. What its record does not say is empty, or None."""

    status: str
    converter: str
    converter_version: str
    format: str
    size_bytes: int | None
    quantization: str
    min_runtime: str
    op_count: int
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    hash: str
    variant: str
    commit: str
    branch: str
    cause: str
    blockers: tuple[str, ...]
    fingerprint: str


@dataclass(frozen=True, slots=True)
class Diff:
    before: Side
    after: Side
    changed: tuple[str, ...]  # the fields in which the sides differ
    ops: tuple[OpChange, ...]
    options: tuple[OptionChange, ...]
    tensors: tuple[TensorChange, ...]
    compared: Compared  # whose ops `ops` has: the source graphs', if a side has no output
    note: str  # what the lists leave unsaid, in sentences


def diff(before: Conversion, after: Conversion) -> Diff:
    records = before, after
    mixes = [op_mix(each.log, format=each.output.format) for each in records]
    sources = [op_mix(each.source_log, source=True) for each in records]
    converted = all(mixes) and all(each.status in (0, STATUS_SUCCEEDED) for each in records)
    compared: Compared = "none"
    ops: tuple[OpChange, ...] = ()
    if all(sources) and not converted:
        compared, ops = "source", _source_changes(*sources)
    elif all(mixes):
        compared, ops = "converted", op_changes(*mixes)

    has_shapes = all(each.output.inputs or each.output.outputs for each in records)
    old, new = (_side(*each, has_shapes) for each in zip(records, mixes, strict=True))
    tensors = tuple(_tensor_changes(before, after))

    def differs(name: str) -> bool:
        values = getattr(old, name), getattr(new, name)
        if name in get_args(Role):
            return any(each.role == name for each in tensors)
        is_known = all(values) if name in _IF_BOTH_KNOW else name != "min_runtime" or all(mixes)
        return is_known and values[0] != values[1]

    changed = tuple(filter(differs, Side.__dataclass_fields__))
    options = tuple(
        OptionChange(name, before.options.get(name), after.options.get(name))
        for name in sorted({*before.options, *after.options})
        if before.options.get(name) != after.options.get(name)
    )
    notes = [_OF_OPS[compared][not ops]]
    if "format" in changed:
        notes.append("The formats differ, so ops of the same name may not be the same op.")
    if compared == "converted" and not (ops or tensors):
        notes.append(_what_else(before, after))
    if any(each.code == "weights_not_found" for it in records for each in it.output.findings):
        notes.append("A side lacks a file of weights, which its size and hash leave out.")
    note = " ".join(filter(None, notes))
    return Diff(old, new, changed, ops, options, tensors, compared, note)


# If some changed, and if none did.
_OF_OPS = {
    "converted": ("", "The ops are the same in count, version and type."),
    "source": (
        "A side has no output, so these are the ops of the source graphs.",
        "A side has no output. The source graphs have the same ops.",
    ),
    "none": (
        "",
        "The ops cannot be compared: a side has no output, and a source graph is missing.",
    ),
}


def _what_else(before: Conversion, after: Conversion) -> str:
    old, new = before.log, after.log
    if old.model_hash and old.model_hash == new.model_hash:
        return "It is the same file."
    # Only alike logs tell: TOCO's spell names otherwise, and a redacted one has no shapes.
    shaped = all(any("[" in clean(each) for each in log.op_signatures) for log in (old, new))
    if shaped and old.op_list == new.op_list and old.op_signatures != new.op_signatures:
        return "The shapes or types of their operands differ."
    if any(clean(op).startswith(DELEGATE_PREFIX) for op in new.op_list):
        return "The ops inside a delegate are not compared, and may differ, as may the weights."
    if old.model_hash and new.model_hash:
        return (
            "The files differ all the same: in weights, quantization ranges, options or metadata."
        )
    return "A side has no hash, so the weights may differ."


def _tensor_changes(before: Conversion, after: Conversion) -> Iterator[TensorChange]:
    for role in get_args(Role):
        old, new = tensors_of(before, role), tensors_of(after, role)
        for index, pair in enumerate(zip_longest(old, new) if old and new else ()):
            was, now = (None if each is None else spelled(each) for each in pair)
            fields = differing(*pair) if was and now else ["added" if now else "removed"]
            if fields:
                yield TensorChange(role, index, tuple(fields), was, now)


def _source_changes(*mixes: Mapping[OpUse, int]) -> tuple[OpChange, ...]:
    """By name alone, which is all that every converter says of them."""
    by_name = [Counter[OpUse]() for _ in mixes]
    for counts, mix in zip(by_name, mixes, strict=True):
        for use, count in mix.items():
            counts[OpUse(use.name, "builtin", 0, "")] += count
    return tuple(replace(each, kind="source") for each in op_changes(*by_name))


def op_changes(before: Mapping[OpUse, int], after: Mapping[OpUse, int]) -> tuple[OpChange, ...]:
    """The ops that were added or removed, or changed in count, version or data type."""
    old, new = _by_op(before), _by_op(after)
    return tuple(
        OpChange(
            *op,
            change="changed" if old[op] and new[op] else "added" if new[op] else "removed",
            count_before=sum(usage.count for usage in old[op]),
            count_after=sum(usage.count for usage in new[op]),
            before=tuple(old[op]),
            after=tuple(new[op]),
        )
        for op in sorted({*old, *new})
        if old[op] != new[op]
    )


def _by_op(mix: Mapping[OpUse, int]) -> dict[tuple[str, Kind], list[Usage]]:
    usages: dict[tuple[str, Kind], list[Usage]] = defaultdict(list)
    for use, count in sorted(mix.items()):
        usages[use.name, use.kind].append(Usage(use.version, use.data_type, count))
    return usages


def _side(record: Conversion, mix: Mapping[OpUse, int], has_shapes: bool) -> Side:
    log, failure = record.log, record.failure
    blockers = {f"{b.op} ({b.data_type})" if b.data_type else b.op for b in failure.blockers}
    is_stated = record.status and record.status in Status.values()
    return Side(
        status=Status.Name(record.status).removeprefix("STATUS_").lower() if is_stated else "",
        converter=record.converter,
        converter_version=record.converter_version,
        format=record.output.format,
        size_bytes=record.output.size_bytes or None,
        quantization=record.output.quantization,
        min_runtime=min_runtime_of(log, record.output),
        op_count=sum(mix.values()),
        inputs=_typed(tensors_of(record, "inputs"), has_shapes),
        outputs=_typed(tensors_of(record, "outputs"), has_shapes),
        hash=clean(log.model_hash),
        variant=record.output.variant,
        commit=record.ci.commit,
        branch=record.ci.branch,
        cause=failure.cause,
        blockers=tuple(sorted(blockers)),
        fingerprint=failure.fingerprint,
    )


def _typed(tensors: Sequence[Tensor], has_shapes: bool) -> tuple[str, ...]:
    shapes = (each.shape if has_shapes else "" for each in tensors)
    return tuple(
        f"{tensor.data_type}{shape}{' dynamic' if '-1' in shape else ''}"
        for tensor, shape in zip(tensors, shapes, strict=True)
    )
