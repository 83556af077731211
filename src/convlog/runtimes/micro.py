"""The types and ranks that TFLite Micro's reference kernels refuse.

The limits are those in tensorflow/lite/micro/kernels. The rules read only what a log's
op_signatures hold, so a stored record gets the same verdict as its file. An op that has no rule,
and an operand whose type or shape is not known, are not refused.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from convlog.errors import FormatError
from convlog.ops.graph import OMITTED, OpSignature, TensorSpec
from convlog.ops.signature import Signature, parse_signature

if TYPE_CHECKING:
    from convlog.wire.messages import TocoConversionLog


class Refusal(NamedTuple):
    op: str
    data_type: str  # empty unless a type is at fault
    reason: str


def _by_op(table: dict[str, str]) -> dict[str, tuple[str, ...]]:
    return {op: tuple(types.split()) for types, ops in table.items() for op in ops.split()}


# The types that each kernel takes as its data.
DATA_TYPES = _by_op(
    {
        "float": "CEIL COS EXP FLOOR FLOOR_DIV FLOOR_MOD L2_POOL_2D LOG NEG ROUND SIN SQRT SQUARE",
        "float int8": """
            ADD_N ARG_MAX ARG_MIN BATCH_TO_SPACE_ND CUMSUM DEPTH_TO_SPACE ELU EMBEDDING_LOOKUP
            GATHER GATHER_ND HARD_SWISH L2_NORMALIZATION LOG_SOFTMAX MIRROR_PAD REDUCE_MAX
            REDUCE_MIN RESIZE_BILINEAR SPACE_TO_BATCH_ND SPACE_TO_DEPTH SVDF""",
        "float int8 int16": """
            ABS AVERAGE_POOL_2D BATCH_MATMUL CONV_2D DEPTHWISE_CONV_2D EXPAND_DIMS FULLY_CONNECTED
            LEAKY_RELU LOGISTIC MAX_POOL_2D MEAN PRELU RELU RELU6 RESIZE_NEAREST_NEIGHBOR RSQRT
            SELECT_V2 SOFTMAX SUM TANH TRANSPOSE TRANSPOSE_CONV UNIDIRECTIONAL_SEQUENCE_LSTM""",
        "float int8 int32": "DIV",
        "float int8 int16 int32": "ADD MUL PAD PADV2 SPLIT SPLIT_V SQUARED_DIFFERENCE SUB UNPACK",
        "float int8 int16 int32 int64": "GREATER MAXIMUM MINIMUM PACK",
        "float int8 int16 int32 bool": "SLICE STRIDED_SLICE",
        "float int8 int16 int32 int64 bool": "CONCATENATION",
        "float int8 int16 int32 uint32 bool": "CAST",
        "float int8 int32 int64": "GREATER_EQUAL LESS LESS_EQUAL ZEROS_LIKE",
        "float int8 int32 int64 bool": "EQUAL NOT_EQUAL",
        "float int8 uint8 int16 int32": "QUANTIZE",
        "int8 uint8 int16": "DEQUANTIZE",
    }
)
# Which input is the data, where it is not the first.
_DATA_INPUT = {"EMBEDDING_LOOKUP": 1, "SELECT_V2": 1, "SPLIT": 1, "TRANSPOSE_CONV": 2}

# The types of the second input that go with each type of data. Other pairs are "hybrid".
_CONVOLUTION = {"float": ("float",), "int8": ("int8", "int4"), "int16": ("int8",)}
_WEIGHT_TYPES: dict[str, Mapping[str, tuple[str, ...]]] = {
    **dict.fromkeys(("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"), _CONVOLUTION),
    "TRANSPOSE_CONV": {**_CONVOLUTION, "int8": ("int8",)},
    "BATCH_MATMUL": {name: (name,) for name in DATA_TYPES["BATCH_MATMUL"]},
}
_INT32_INDICES = ("GATHER", "GATHER_ND")  # their second input
_OUTPUT_TYPES = _by_op(
    {"int32": "ARG_MAX ARG_MIN SHAPE", "float int8 int16 int32 uint32 bool": "CAST"}
)
MAX_RANKS = {
    **dict.fromkeys(("BATCH_TO_SPACE_ND", "L2_NORMALIZATION", "SPACE_TO_BATCH_ND"), 4),
    **dict.fromkeys(("BATCH_MATMUL", "BROADCAST_TO", "PAD", "PADV2", "SLICE", "TRANSPOSE"), 5),
    "STRIDED_SLICE": 4,
}
MAX_CONCATENATED = 10


def refused_in_log(log: "TocoConversionLog") -> list[Refusal]:
    """A signature that cannot be read is passed over, as it is in counting ops."""
    signatures = []
    for text in dict.fromkeys(log.op_signatures):
        with suppress(FormatError):
            if isinstance(text, str):  # protobuf gives bytes for what is not UTF-8
                signatures.append(parse_signature(text))
    return refused(signatures)


def refused(ops: Iterable[OpSignature | Signature]) -> list[Refusal]:
    """Each distinct reason once, in the ops' order."""
    return list(dict.fromkeys(refusal for op in ops for refusal in _refusals(op)))


def _refusals(op: OpSignature | Signature) -> Iterator[Refusal]:
    def refusal(what: str, data_type: str = "") -> Refusal:
        return Refusal(op.name, data_type, f"Micro's {op.name} does not take {what}")

    data, second = _operand(op.inputs, _DATA_INPUT.get(op.name, 0)), _operand(op.inputs, 1).type
    output = _operand(op.outputs, 0).type
    weights = _WEIGHT_TYPES.get(op.name, {}).get(data.type or "")
    if any(spec.type == "string" for spec in (*op.inputs, *op.outputs)):
        yield refusal("string tensors", "string")
    elif data.type and data.type not in DATA_TYPES.get(op.name, (data.type,)):
        yield refusal(f"{data.type}, only {', '.join(DATA_TYPES[op.name])}", data.type)
    elif second and weights and second not in weights:
        yield refusal(f"{data.type} data with {second} weights", second)
    elif second and op.name in _INT32_INDICES and second != "int32":
        yield refusal(f"{second} indices, only int32", second)
    elif output and output not in _OUTPUT_TYPES.get(op.name, (output,)):
        yield refusal(f"an output of type {output}", output)
    if data.dims and len(data.dims) > MAX_RANKS.get(op.name, len(data.dims)):
        yield refusal(f"{len(data.dims)} dimensions, only up to {MAX_RANKS[op.name]}")
    if op.name == "CONCATENATION" and len(op.inputs) > MAX_CONCATENATED:
        yield refusal(f"more than {MAX_CONCATENATED} inputs")


def _operand(specs: tuple[TensorSpec, ...], index: int) -> TensorSpec:
    return specs[index] if index < len(specs) else OMITTED
