"""The tables of a TFLite file, with the tensors and ops of all its subgraphs end to end."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from convlog.errors import FormatError
from convlog.formats.flatbuffer import Span, Tables, damaged, root_of
from convlog.formats.tflite import slots
from convlog.ops import names
from convlog.ops.graph import MAX_OP_NAME_CHARS, MAX_OPS, MAX_RANK, OperatorCode, TensorSpec

SCHEMA_VERSION = 3
MAX_SUBGRAPHS = 100_000


class Model(NamedTuple):
    root: Tables
    code_tables: Tables
    codes: tuple[OperatorCode, ...]
    buffer_tables: Tables
    buffers: list[Span]
    subgraphs: Tables
    tensors: Tables
    tensor_counts: list[int]  # by subgraph
    shapes: list[tuple[int, ...]]  # by tensor
    ops: Tables
    op_counts: list[int]


@contextmanager
def read_model(view: memoryview) -> Iterator[Model]:
    with root_of(view) as root:
        subgraphs, _ = root.children(slots.Model.SUBGRAPHS, "subgraphs", MAX_SUBGRAPHS)
        buffers, _ = root.children(slots.Model.BUFFERS, "buffers")
        codes, _ = root.children(slots.Model.OPERATOR_CODES, "operator codes", MAX_OPS)
        tensors, tensor_counts = subgraphs.children(slots.Subgraph.TENSORS, "tensors")
        yield Model(
            root,
            codes,
            _operator_codes(codes),
            buffers,
            payloads(buffers, slots.Buffer.DATA, slots.Buffer.OFFSET, slots.Buffer.SIZE),
            subgraphs,
            tensors,
            tensor_counts,
            _shapes(tensors),
            *subgraphs.children(slots.Subgraph.OPERATORS, "ops", MAX_OPS),
        )


def payloads(tables: Tables, inline_slot: int, offset_slot: int, size_slot: int) -> list[Span]:
    """Where each table's bytes are: in a vector or, in a large model, past the flatbuffer."""
    spans = tables.spans(inline_slot)
    offsets = tables.numbers(offset_slot, "Q")
    if any(offsets):
        for index, span in enumerate(zip(offsets, tables.numbers(size_slot, "Q"), strict=True)):
            if span[0] > 1:  # 1 is the writer's placeholder
                if sum(span) > len(tables.view):
                    raise damaged("data stored after the flatbuffer runs past the end of the file")
                spans[index] = span
    return spans


def tensor_types(model: Model) -> list[str]:
    codes = model.tensors.numbers(slots.Tensor.TYPE, "b")
    types = {code: names.type_name(code) for code in set(codes)}
    return [types[code] for code in codes]


def tensor_specs(model: Model) -> Sequence[TensorSpec]:
    """One spec a tensor, shared by tensors that are alike."""
    facts = list(zip(tensor_types(model), model.shapes, *_flags(model), strict=True))
    specs = {fact: TensorSpec(*fact) for fact in set(facts)}
    return [specs[fact] for fact in facts]


def _shapes(tensors: Tables) -> list[tuple[int, ...]]:
    shapes = tensors.vectors(slots.Tensor.SHAPE)
    if max(map(len, shapes), default=0) > MAX_RANK:
        raise FormatError(f"a tensor is over the limit of {MAX_RANK} dimensions")
    return shapes


def _flags(model: Model) -> tuple[list[bool], list[bool], list[bool]]:
    """Whether each tensor is constant, has a dynamic shape, and is quantized."""
    tensors = model.tensors
    filled = {index for index, (_, size) in enumerate(model.buffers) if index and size}
    buffer_ids = zip(
        tensors.numbers(slots.Tensor.BUFFER, "I"),
        tensors.numbers(slots.Tensor.EXTERNAL_BUFFER, "I"),
        strict=True,
    )
    # A float tensor often has a quantization table, but an empty one. Blockwise scales are details.
    quantization = tensors.child(slots.Tensor.QUANTIZATION)
    scales = zip(
        quantization.spans(slots.Quantization.SCALE, 4),
        quantization.numbers(slots.Quantization.DETAILS_TYPE, "B"),
        strict=True,
    )
    return (
        [buffer in filled or external > 0 for buffer, external in buffer_ids],
        [-1 in signature for signature in tensors.vectors(slots.Tensor.SHAPE_SIGNATURE)],
        [count > 0 or details > 0 for (_, count), details in scales],
    )


def _operator_codes(tables: Tables) -> tuple[OperatorCode, ...]:
    # Old files have only the one-byte field. In new ones it stops at 127.
    codes = map(
        max,
        tables.numbers(slots.Code.DEPRECATED_BUILTIN_CODE, "b"),
        tables.numbers(slots.Code.BUILTIN_CODE, "i"),
    )
    versions = tables.numbers(slots.Code.VERSION, "i", 1)
    return tuple(map(_operator_code, codes, versions, tables.texts(slots.Code.CUSTOM_CODE)))


def _operator_code(code: int, version: int, custom_code: str) -> OperatorCode:
    if code != names.CUSTOM:
        return OperatorCode(names.builtin_name(code), "builtin", code, version)
    if len(custom_code) > MAX_OP_NAME_CHARS:
        raise FormatError(f"an op's name is over the limit of {MAX_OP_NAME_CHARS:,} characters")
    name = custom_code or names.INVALID_CUSTOM
    return OperatorCode(name, names.custom_kind(name), code, version, custom_code or None)
