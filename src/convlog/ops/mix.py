"""Count a log's ops by name, kind, version and data type, whoever wrote the log."""

import re
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from convlog.errors import FormatError
from convlog.ops.counts import read_counts
from convlog.ops.graph import Kind
from convlog.ops.log_formats import format_of_log
from convlog.ops.names import (
    BUILTIN_CODES,
    COMPOSITE_PREFIX,
    FLEX_PREFIX,
    NEWER_PREFIX,
    counted_name,
    custom_kind,
    registered_name,
)
from convlog.ops.signature import parse_signature
from convlog.ops.toco_names import TOCO_NAMES, canonical
from convlog.ops.versions import min_runtime
from convlog.wire.messages import Output, TocoConversionLog
from convlog.wire.text import clean

MAX_VERSION = 2**31 - 1  # as in a model file; a log that claims more has no known version
MAX_MEMOISED_CHARS = 400

_TOCO_SPELLINGS = frozenset(TOCO_NAMES.values())
_SHAPE = re.compile(r"\[[-0-9,]*\]")

# Their first input is an axis, a shape, an index, a condition or a handle.
_TYPED_BY_OUTPUT = {
    *("SPLIT", "SELECT", "SELECT_V2", "STABLEHLO_SELECT", "IF", "STABLEHLO_CASE"),
    *("FILL", "ONE_HOT", "SCATTER_ND", "SPARSE_TO_DENSE", "TRANSPOSE_CONV", "CONV_3D_TRANSPOSE"),
    *("EMBEDDING_LOOKUP", "EMBEDDING_LOOKUP_SPARSE", "HASHTABLE_LOOKUP", "HASHTABLE_FIND"),
    *("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL", "READ_VARIABLE"),
    "QUANTIZE",  # like DEQUANTIZE, known by its quantized side
}
_TYPED_BY_LAST_INPUT = {"ASSIGN_VARIABLE", "HASHTABLE_IMPORT"}


class OpUse(NamedTuple):
    name: str
    kind: Kind
    version: int  # 0 if unknown
    data_type: str  # the type that it computes in, "" if unknown


def op_mix(log: TocoConversionLog, *, source: bool = False, format: str = "") -> dict[OpUse, int]:
    """How often each use occurs, under TFLite's names and the right kinds. Never raises.

    The count maps give the totals, or failing them op_list. Signatures only split a total.
    With `source`, the log is of the graph that went in, and keeps its names and kinds.
    So does the log of any `format` but TFLite: ONNX's Add is not TFLite's ADD.
    """
    by_name = _signature_counts(log)
    totals = read_counts(log)
    has_kinds = bool(log.built_in_ops or log.select_ops or log.custom_ops)
    if not has_kinds:
        totals["builtin"] = Counter(map(clean, log.op_list)) or Counter(
            {name: sum(details.values()) for name, details in by_name.items()}
        )
    keeps_names = source or not is_tflite(log, format)
    # With a hash and TFLite's names, it was read from the file, where a custom op is just that.
    kind_may_be_wrong = not (log.model_hash and _TOCO_SPELLINGS.isdisjoint(totals["builtin"]))

    mix: dict[OpUse, int] = {}
    for logged_kind, counts in totals.items():
        for written, left in sorted(counts.items()):  # a map has no order of its own
            if keeps_names:
                name, kind = written, logged_kind
            elif has_kinds:
                name, kind = _corrected_kind(written, logged_kind, kind_may_be_wrong)
            else:
                name, kind = _guessed_kind(written)
            # A signature has the op's name in op_list, where a select op carries its prefix.
            listed = FLEX_PREFIX + name if kind == "select" else written
            details = by_name.get(listed) or by_name.get(name) or {}
            while left and details:
                detail, count = details.popitem()
                if count > left:
                    details[detail], count = count - left, left
                use = OpUse(name, kind, *detail)
                mix[use] = mix.get(use, 0) + count
                left -= count
            if left:
                use = OpUse(name, kind, 0, "")
                mix[use] = mix.get(use, 0) + left
    return mix


def is_tflite(log: TocoConversionLog, format: str = "") -> bool:
    """Whether a log's ops are TFLite's. `format` is the output's, which a bare log lacks."""
    return (format.lower() or format_of_log(log)) == "tflite"


def min_runtime_of(log: TocoConversionLog, output: Output) -> str:
    """The first TFLite release that runs a record's model. Empty for another format."""
    mix = op_mix(log, format=output.format) if is_tflite(log, output.format) else {}
    builtins = [(use.name, use.version) for use in mix if use.kind == "builtin"]
    return min_runtime(builtins, output.features)


def _corrected_kind(name: str, kind: Kind, kind_may_be_wrong: bool) -> tuple[str, Kind]:
    if kind == "builtin":
        return canonical(name), kind
    if custom_kind(name) == "select":
        return counted_name(name, "select"), "select"
    # TensorFlow logs the builtins that TOCO never knew as custom ops, under their TFLite names.
    is_newer = registered_name(name) in BUILTIN_CODES and name not in TOCO_NAMES
    if kind == "custom" and kind_may_be_wrong and is_newer:
        return name, "builtin"
    return name, kind


def _guessed_kind(name: str) -> tuple[str, Kind]:
    if canonical(name) in BUILTIN_CODES or name.startswith((NEWER_PREFIX, COMPOSITE_PREFIX)):
        return canonical(name), "builtin"
    kind = custom_kind(name)
    return counted_name(name, kind), kind


def _signature_counts(log: TocoConversionLog) -> dict[str, dict[tuple[int, str], int]]:
    """For each name in the signatures, how often it has each version and data type."""
    signatures = log.op_signatures[:]
    try:
        joined = "\n".join(signatures)
    except TypeError:
        joined = "\n".join(map(clean, signatures))
    by_name: dict[str, dict[tuple[int, str], int]] = {}
    # Without their shapes, a model's signatures are few, and the same as other models'.
    for text, count in Counter(_SHAPE.sub("[]", joined).split("\n")).items():
        found = _memoised_use(text) if len(text) <= MAX_MEMOISED_CHARS else _use(text)
        if found:
            name, use = found
            details = by_name.setdefault(name, {})
            details[use] = details.get(use, 0) + count
    return by_name


def _use(text: str) -> tuple[str, tuple[int, str]] | None:
    try:
        signature = parse_signature(clean(text))
    except FormatError:
        return None
    builtin = canonical(signature.name.removeprefix(FLEX_PREFIX))
    if builtin in _TYPED_BY_OUTPUT:
        operands = signature.outputs
    elif builtin in _TYPED_BY_LAST_INPUT:
        operands = signature.inputs[-1:]
    else:
        operands = signature.inputs or signature.outputs
    data_type = operands[0].type if operands else None
    version = signature.version or 0
    return signature.name, (version if 0 < version <= MAX_VERSION else 0, data_type or "")


_memoised_use = lru_cache(maxsize=8192)(_use)
