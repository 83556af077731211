"""The text form of an op in a log's op_signatures, in TensorFlow's grammar.

signature = "INPUT:" operand* "OUTPUT:" operand* "NAME:" name "::VERSION:" (integer | "None")
operand   = ("None" | "[" integers "]") "::" type "::"
"""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import NamedTuple

from convlog.errors import FormatError
from convlog.ops.graph import MAX_RANK, OpSignature, TensorSpec

MAX_SIGNATURE_CHARS = 1 << 20

_INTEGER = r"-?[0-9]{1,19}"
_OPERAND = rf"(?:None|\[(?:{_INTEGER}(?:,{_INTEGER}){{0,{MAX_RANK - 1}}})?\])::\w{{1,32}}::"
_SIGNATURE = rf"INPUT:((?:{_OPERAND})*)OUTPUT:((?:{_OPERAND})*)NAME:(.*)::VERSION:({_INTEGER}|None)"


class Signature(NamedTuple):
    """What the text holds of an op."""

    name: str
    version: int | None
    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...]


def format_signature(op: OpSignature | Signature) -> str:
    inputs = [format_operand(spec.type, spec.dims) for spec in op.inputs]
    outputs = [format_operand(spec.type, spec.dims) for spec in op.outputs]
    return join_signature(op.name, op.version, inputs, outputs)


@lru_cache(maxsize=4096)
def format_operand(type_: str | None, dims: tuple[int, ...] | None) -> str:
    shape = "None" if dims is None else f"[{','.join(map(str, dims))}]"
    return f"{shape}::{type_}::"


def join_signature(
    name: str, version: int | None, inputs: Iterable[str], outputs: Iterable[str]
) -> str:
    """From operands that are formatted already."""
    return f"INPUT:{''.join(inputs)}OUTPUT:{''.join(outputs)}NAME:{name}::VERSION:{version}"


def parse_signature(text: str) -> Signature:
    inputs, outputs, name, version = _match(text).groups()
    return Signature(
        name,
        None if version == "None" else int(version),
        tuple(map(_parse_operand, _compiled(_OPERAND).findall(inputs))),
        tuple(map(_parse_operand, _compiled(_OPERAND).findall(outputs))),
    )


def renamed(text: str, name: str) -> str:
    """The same signature for an op of another name."""
    start, end = _match(text).span(3)
    return text[:start] + name + text[end:]


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """On first use, since a process that converts writes signatures and reads none."""
    return re.compile(pattern, re.ASCII | re.DOTALL)


def _match(text: str) -> re.Match[str]:
    if len(text) > MAX_SIGNATURE_CHARS:
        raise FormatError(
            f"an op signature is over the limit of {MAX_SIGNATURE_CHARS:,} characters"
        )
    found = _compiled(_SIGNATURE).fullmatch(text)
    if not found:
        raise FormatError(f"not an op signature: {text[:80]!r}")
    return found


@lru_cache(maxsize=4096)
def _parse_operand(text: str) -> TensorSpec:
    shape, type_, _ = text.split("::")
    dims = None if shape == "None" else tuple(int(dim) for dim in shape[1:-1].split(",") if dim)
    return TensorSpec(None if type_ == "None" else type_, dims)
