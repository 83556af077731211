"""The smallest models that make a runtime look an op up."""

from collections.abc import Sequence
from typing import NamedTuple

import flatbuffers

from convlog.formats.tflite import slots

_SCHEMA_VERSION = 3
_LAST_ONE_BYTE_CODE = 127
_FIELDS = 8  # enough for any table here


class StubOp(NamedTuple):
    code: int
    version: int = 1
    custom_code: str = ""
    custom_options: bytes = b""
    options_type: int = 0  # of an empty table of builtin options


def stub_model(ops: Sequence[StubOp], *, used: bool) -> bytes:
    """A model with these operator codes and, if `used`, a chain of one op for each."""
    builder = flatbuffers.Builder(256)

    def table(offsets: dict[int, int], numbers: dict[int, int] | None = None) -> int:
        builder.StartObject(_FIELDS)
        for slot, offset in offsets.items():
            builder.PrependUOffsetTRelativeSlot(slot, offset, 0)
        for slot, number in (numbers or {}).items():
            # Little-endian, so a field that the schema makes one byte reads the same.
            builder.PrependInt32Slot(slot, number, None)
        return int(builder.EndObject())

    def vector(items: Sequence[int], *, of_tables: bool = False) -> int:
        builder.StartVector(4, len(items), 4)
        for item in reversed(items):
            (builder.PrependUOffsetTRelative if of_tables else builder.PrependInt32)(item)
        return int(builder.EndVector())

    def operator_code(op: StubOp) -> int:
        name = {slots.Code.CUSTOM_CODE: builder.CreateString(op.custom_code)}
        numbers = {
            slots.Code.DEPRECATED_BUILTIN_CODE: min(op.code, _LAST_ONE_BYTE_CODE),
            slots.Code.BUILTIN_CODE: op.code,
            slots.Code.VERSION: op.version,
        }
        return table(name if op.custom_code else {}, numbers)

    def operator(index: int, op: StubOp) -> int:
        fields = {
            slots.Operator.INPUTS: vector([index]),
            slots.Operator.OUTPUTS: vector([index + 1]),
        }
        if op.custom_options:
            fields[slots.Operator.CUSTOM_OPTIONS] = builder.CreateByteVector(op.custom_options)
        if op.options_type:
            fields[slots.Operator.OPTIONS] = table({})
        numbers = {slots.Operator.OPCODE_INDEX: index, slots.Operator.OPTIONS_TYPE: op.options_type}
        return table(fields, numbers)

    operators = [operator(index, op) for index, op in enumerate(ops if used else ())]
    tensors = [table({slots.Tensor.SHAPE: vector([1])}) for _ in range(len(operators) + 1)]
    subgraph = {
        slots.Subgraph.TENSORS: vector(tensors, of_tables=True),
        slots.Subgraph.INPUTS: vector([0]),
        slots.Subgraph.OUTPUTS: vector([len(operators)]),
        slots.Subgraph.OPERATORS: vector(operators, of_tables=True),
    }
    model = {
        slots.Model.OPERATOR_CODES: vector(list(map(operator_code, ops)), of_tables=True),
        slots.Model.SUBGRAPHS: vector([table(subgraph)], of_tables=True),
        slots.Model.BUFFERS: vector([table({})], of_tables=True),
    }
    builder.Finish(table(model, {slots.Model.VERSION: _SCHEMA_VERSION}), b"TFL3")
    return bytes(builder.Output())
