"""A digest of what a TFLite model computes: its graph and weights, however they are laid out.

A metadata writer packs the whole flatbuffer again, adds a buffer and appends a zip archive. So
values are hashed, never offsets, and names, signatures and metadata are left out.

Services store these digests. A change to what is hashed, or how, parts files from their records.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from convlog.errors import FormatError
from convlog.formats.flatbuffer import MAX_REREADS, Span, Tables, damaged
from convlog.formats.source import sha256
from convlog.formats.tflite import slots
from convlog.formats.tflite.model import Model, payloads, read_model
from convlog.formats.tflite.options import UNIONS
from convlog.ops.names import SCHEMA

# A writer with an older schema drops it, and the bias tensor has the same type.
_LEFT_OUT_OPTIONS = ("quantized_bias_type",)
_INDEX_BYTES = {1: 4, 2: 2, 3: 1}  # by place in the schema's union SparseIndexVector
_LARGE_BYTES = 1 << 20


def content_hash(view: memoryview) -> str:
    """In hex. Empty if the weights are in other files, or cannot be read."""
    try:
        with read_model(view) as model:
            if any(model.tensors.numbers(slots.Tensor.EXTERNAL_BUFFER, "I")):
                return ""
            digests, whole = _Digests(view), hashlib.sha256()
            for column in (*_tensors(model, digests), *_ops(model, digests)):
                whole.update(ascii(column).encode())
            return whole.hexdigest()
    except FormatError:
        return ""


class _Digests(dict[Span, str]):
    """Of stretches of the file, each hashed once."""

    def __init__(self, view: memoryview) -> None:
        self._view, self._bytes_left = view, MAX_REREADS * len(view)

    def __missing__(self, span: Span) -> str:
        start, size = span
        self._bytes_left -= size
        if self._bytes_left < 0:
            raise damaged("its buffers overlap")
        data = self._view[start : start + size]
        # Ours gives a mapped file's pages back, which is worth a system call only for a large one.
        self[span] = sha256(data) if size > _LARGE_BYTES else hashlib.sha256(data).hexdigest()
        return self[span]

    def of_spans(self, spans: Sequence[Span], item_size: int = 1) -> list[str]:
        return [self[start, count * item_size] if count else "" for start, count in spans]

    def of_vectors(self, tables: Tables, slot: int, item_size: int = 1) -> list[str]:
        return self.of_spans(tables.spans(slot, item_size), item_size)


def _tensors(model: Model, digests: _Digests) -> Iterator[object]:
    tensors, slot = model.tensors, slots.Tensor
    yield model.tensor_counts
    yield model.subgraphs.vectors(slots.Subgraph.INPUTS)
    yield model.subgraphs.vectors(slots.Subgraph.OUTPUTS)
    yield tensors.numbers(slot.TYPE, "b")
    yield tensors.numbers(slot.IS_VARIABLE, "B")
    yield model.shapes
    yield tensors.vectors(slot.SHAPE_SIGNATURE)
    buffers = dict(enumerate(model.buffers))
    yield digests.of_spans([buffers.get(at, (0, 0)) for at in tensors.numbers(slot.BUFFER, "I")])
    quantization = tensors.child(slot.QUANTIZATION)
    yield digests.of_vectors(quantization, slots.Quantization.SCALE, 4)
    yield digests.of_vectors(quantization, slots.Quantization.ZERO_POINT, 8)
    yield quantization.numbers(slots.Quantization.QUANTIZED_DIMENSION, "i")
    dimensions, _ = tensors.child(slot.SPARSITY).children(slots.Sparsity.DIMENSIONS, "dimensions")
    for type_slot in (slots.Dimension.SEGMENTS_TYPE, slots.Dimension.INDICES_TYPE):
        for at, type_ in enumerate(dimensions.numbers(type_slot, "B")):
            vector = dimensions.select([at]).child(type_slot + 1)
            yield digests.of_vectors(vector, 0, _INDEX_BYTES.get(type_, 1))


def _ops(model: Model, digests: _Digests) -> Iterator[object]:
    ops, slot = model.ops, slots.Operator
    codes = {at: (code.code, code.custom_name) for at, code in enumerate(model.codes)}
    yield model.op_counts
    yield [codes.get(at) for at in ops.numbers(slot.OPCODE_INDEX, "I")]
    yield ops.vectors(slot.INPUTS)
    yield ops.vectors(slot.OUTPUTS)
    yield digests.of_spans(
        payloads(ops, slot.CUSTOM_OPTIONS, slot.LARGE_OPTIONS_OFFSET, slot.LARGE_OPTIONS_SIZE)
    )
    yield sorted(_options(ops, digests))


def _options(ops: Tables, digests: _Digests) -> Iterator[tuple[int, str, int, Any]]:
    """Those that are not at their defaults, so that a field new to the schema changes nothing."""
    for union, (type_slot, table_slot) in UNIONS.items():
        names, places = dict(enumerate(SCHEMA["enums"][union])), defaultdict(list)
        for at, type_ in enumerate(ops.numbers(type_slot, "B")):
            places[names.get(type_)].append(at)
        for table, indices in places.items():
            tables = ops.select(indices).child(table_slot)
            for name, slot, code, default, _ in SCHEMA["options"].get(table, ()):
                if name in _LEFT_OUT_OPTIONS:
                    continue
                values: list[Any]
                if code in ("s", "[B"):
                    values, default = digests.of_vectors(tables, slot), ""
                elif code.startswith("["):
                    values, default = tables.vectors(slot, code[1:]), ()
                else:
                    values = tables.numbers(slot, code, default)
                for at, value in zip(indices, values, strict=True):
                    if value != default:
                        yield at, union, slot, value
