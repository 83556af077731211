"""The version that an op needs, from its types and options.

The figures are those by which TensorFlow's converter stamps a file. For each op, the first
version whose condition holds is the answer, and 1 if none does.
"""

from collections.abc import Callable

from convlog.ops.graph import OMITTED, OpSignature, TensorSpec

Condition = Callable[[OpSignature], bool]


def needed_version(op: OpSignature) -> int:
    rules = _RULES.get(op.name, {}) if op.kind == "builtin" else {}
    return next((version for version, holds in rules.items() if holds(op)), 1)


def _at(specs: tuple[TensorSpec, ...], index: int) -> TensorSpec:
    return specs[index] if index < len(specs) else OMITTED


def _rank(op: OpSignature, index: int = 0) -> int:
    return len(_at(op.inputs, index).dims or ())


def _takes(*types: str, at: int = 0) -> Condition:
    return lambda op: _at(op.inputs, at).type in types


def _gives(*types: str, at: int = 0) -> Condition:
    return lambda op: _at(op.outputs, at).type in types


def _has(option: str) -> Condition:
    """The builtin option or ext_options member is set to other than its zero."""
    zeros = (None, 0, "NONE", "FLOAT32", "DEFAULT")
    return lambda op: op.builtin_options.get(option, op.ext_options.get(option)) not in zeros


def _rank_over(rank: int) -> Condition:
    return lambda op: _rank(op) > rank


def _all(*conditions: Condition) -> Condition:
    return lambda op: all(holds(op) for holds in conditions)


def _any(*conditions: Condition) -> Condition:
    return lambda op: any(holds(op) for holds in conditions)


def _not(condition: Condition) -> Condition:
    return lambda op: not condition(op)


def _either_end(*types: str) -> Condition:
    return _any(_takes(*types), _gives(*types))


def _weighted(activations: str, weights: str, at: int = 1) -> Condition:
    return _all(_takes(activations), _takes(weights, at=at), _gives(activations))


def _broadcasts_5d(op: OpSignature) -> bool:
    differ = len(op.inputs) > 1 and op.inputs[0].dims != op.inputs[1].dims
    return differ and any(len(spec.dims or ()) > 4 for spec in op.inputs)


def _is_dilated(op: OpSignature) -> bool:
    return any(op.builtin_options.get(f"dilation_{side}_factor", 1) != 1 for side in "wh")


def _scales_up(op: OpSignature) -> bool:
    left, right, out = (op.ext_options.get(f"{x}_scale", 0) for x in ("input1", "input2", "output"))
    return bool(out) and left * right / out >= 1


def _is_basic_lstm(op: OpSignature) -> bool:
    return op.builtin_options.get("kernel_type") == "BASIC"


_FLOAT8_TYPES = ("float8_e4m3fn", "float8_e5m2")
_FLOAT8, _FLOAT16 = _takes(*_FLOAT8_TYPES), _takes("float16")
_BOOL, _STRING, _UINT32 = _takes("bool"), _takes("string"), _takes("uint32")
_INT4, _INT8, _INT16, _INT32, _INT64 = (_takes(f"int{bits}") for bits in (4, 8, 16, 32, 64))
_BYTE, _INT8_OR_16 = _takes("int8", "uint8"), _takes("int8", "int16")
_ALL_INT16 = _all(_INT16, _gives("int16"))
_HYBRID, _HYBRID_LSTM = _weighted("float", "int8"), _weighted("float", "int8", at=2)
_HYBRID_RNN = _all(_takes("int8", at=1), _gives("float"))
_PER_CHANNEL, _ASYMMETRIC = _has("is_per_channel_quantized"), _has("asymmetric_quantize_inputs")
_BIAS_TYPE = _all(_weighted("int16", "int8"), _has("quantized_bias_type"))
_ANY_SCALE_INT16 = _all(_ALL_INT16, lambda op: op.builtin_options.get("pot_scale_int16") is False)
_PLAIN_INT16 = _all(_INT16, _not(_has("input_quantized")))

# Ops that share their rules share a key.
_GROUPS: dict[str, dict[int, Condition]] = {
    "ABS": {5: _INT32, 4: _PLAIN_INT16, 3: _INT16, 2: _BYTE},
    "ADD": {6: _FLOAT16, 5: _PLAIN_INT16, 4: _INT64, 3: _ANY_SCALE_INT16, 2: _INT8},
    "ARG_MAX ARG_MIN": {3: _BOOL, 2: _INT8},
    "AVERAGE_POOL_2D LOGISTIC MAX_POOL_2D TANH": {3: _ALL_INT16, 2: _INT8},
    "BATCH_MATMUL": {4: _all(_HYBRID, _ASYMMETRIC), 3: _INT16, 2: _INT8},
    "BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND": {4: _INT16, 3: lambda op: _rank(op) != 4, 2: _INT8},
    "BIDIRECTIONAL_SEQUENCE_LSTM BIDIRECTIONAL_SEQUENCE_RNN RNN UNIDIRECTIONAL_SEQUENCE_RNN": {
        3: _all(_HYBRID_RNN, _ASYMMETRIC),
        2: _HYBRID_RNN,
    },
    "BROADCAST_TO": {4: _FLOAT8, 3: _INT8_OR_16, 2: lambda op: True},
    "CAST": {
        9: _either_end(*_FLOAT8_TYPES),
        8: _either_end("int2", "uint4"),
        7: _either_end("bfloat16"),
        6: _all(_INT4, _gives("float")),
        5: _either_end("float64", "float16"),
        4: _either_end("uint16"),
        3: _either_end("int8"),
        2: _either_end("uint32"),
    },
    "CONCATENATION": {7: _FLOAT8, 6: _FLOAT16, 5: _INT4, 4: _UINT32, 3: _INT16, 2: _INT8},
    "CONV_2D": {
        8: _BIAS_TYPE,
        6: _has("is_grouped_convolution"),
        7: _weighted("int8", "int4"),
        5: _all(_HYBRID, _PER_CHANNEL),
        4: _weighted("int16", "int16"),
        3: _weighted("int8", "int8"),
        2: _HYBRID,
    },
    "COS SIN": {2: _FLOAT16},
    "DEPTHWISE_CONV_2D": {
        7: _weighted("int8", "int4"),
        6: _all(_HYBRID, _PER_CHANNEL),
        5: _weighted("int16", "int16"),
        4: _HYBRID,
        3: _weighted("int8", "int8"),
        2: _is_dilated,
    },
    "DEPTH_TO_SPACE GREATER LESS_EQUAL LOG_SOFTMAX SPACE_TO_DEPTH SQUARED_DIFFERENCE SUM": {
        2: _INT8
    },
    "DEQUANTIZE": {
        9: _FLOAT8,
        8: _takes("uint4"),
        7: _takes("int2"),
        6: _INT4,
        5: _all(_INT8, _PER_CHANNEL),
        3: _takes("int16", "float16"),
        2: _INT8,
    },
    "DIV": {2: _broadcasts_5d},
    "DYNAMIC_UPDATE_SLICE": {
        6: _takes("bfloat16"),
        5: _INT4,
        4: _INT16,
        3: _FLOAT16,
        2: _takes("int64", at=2),
    },
    "EMBEDDING_LOOKUP": {4: _any(_takes("int4", at=1), _PER_CHANNEL), 5: _takes("int2", at=1)},
    "EQUAL": {5: _INT16, 3: _STRING, 2: _INT8},
    "EXP LOG REDUCE_PROD SQRT": {2: _INT8_OR_16},
    "FAKE_QUANT": {2: _has("narrow_range")},
    "FILL": {
        5: _takes(*_FLOAT8_TYPES, at=1),
        4: _takes("float16", at=1),
        3: _takes("int8", "int16", at=1),
        2: _takes("bool", "string", at=1),
    },
    "FLOOR_DIV": {3: _INT8_OR_16, 2: _takes("float")},
    "FLOOR_MOD": {2: _INT8_OR_16},
    "FULLY_CONNECTED": {
        14: _takes("int2", at=1),
        13: _weighted("int16", "int4"),
        12: _all(_HYBRID, _PER_CHANNEL),
        11: _BIAS_TYPE,
        8: _has("sparse_weight"),
        7: _weighted("int16", "int16"),
        6: lambda op: len(op.inputs) == 2,
        5: _has("keep_num_dims"),
        10: _weighted("int8", "int4"),
        9: _all(_HYBRID, _ASYMMETRIC),
        4: _weighted("int8", "int8"),
        3: _HYBRID,
        2: _has("weights_format"),
    },
    "GATHER": {
        8: _FLOAT8,
        7: _INT4,
        6: _takes("int16", at=1),
        5: _has("batch_dims"),
        4: _INT16,
        3: _BOOL,
        2: _INT8,
    },
    "GATHER_ND": {6: _FLOAT8, 5: _BOOL, 4: _takes("int16", at=1), 3: _INT16, 2: _STRING},
    "GELU": {3: _FLOAT16, 2: _BYTE},
    "GREATER_EQUAL LESS MEAN MIRROR_PAD REDUCE_MAX REDUCE_MIN RELU6 RSQRT": {3: _INT16, 2: _INT8},
    "L2_NORMALIZATION": {2: _gives("int8")},
    "LEAKY_RELU": {2: _INT16},
    "LSTM": {
        2: _is_basic_lstm,
        5: _weighted("int16", "int8", at=2),
        4: _all(_HYBRID_LSTM, _ASYMMETRIC),
        3: _HYBRID_LSTM,
    },
    "MAXIMUM MINIMUM": {4: _ALL_INT16, 3: _broadcasts_5d, 2: _INT8},
    "MUL": {
        8: _FLOAT16,
        7: _any(_PLAIN_INT16, _UINT32),
        6: _takes("complex64"),
        5: _INT64,
        4: _INT16,
        3: _scales_up,
        2: _INT8,
    },
    "NOT_EQUAL": {4: _INT16, 3: _STRING, 2: _INT8},
    "PACK": {5: _FLOAT8, 4: _UINT32, 3: _ALL_INT16, 2: _INT8},
    "PAD PADV2": {6: _FLOAT8, 5: _BOOL, 4: _rank_over(4), 3: _INT16, 2: _INT8},
    "QUANTIZE": {
        5: _either_end("uint4"),
        4: _either_end("int4"),
        3: _PER_CHANNEL,
        2: _gives("int16"),
    },
    "RANGE": {2: _INT64},
    "RELU": {3: _INT16, 2: _BYTE},
    "RESIZE_BILINEAR": {4: _INT16, 3: _has("half_pixel_centers"), 2: _INT8},
    "RESIZE_NEAREST_NEIGHBOR": {
        4: _INT16,
        3: _any(_has("half_pixel_centers"), _has("align_corners")),
        2: _INT8,
    },
    "REVERSE_V2": {4: _FLOAT8, 3: _INT8, 2: _BOOL},
    "SELECT": {4: _UINT32, 3: lambda op: any(_rank(op, at) == 5 for at in range(3)), 2: _INT8},
    "SELECT_V2": {2: _UINT32},
    "SIGN": {2: _INT32},
    "SLICE": {8: _FLOAT16, 7: _INT4, 6: _UINT32, 5: _rank_over(4), 4: _INT16, 3: _STRING, 2: _INT8},
    "SOFTMAX": {4: _FLOAT16, 3: _INT16, 2: _INT8},
    "SPARSE_TO_DENSE": {3: _takes("int8", "uint8", at=2), 2: _takes("int64", at=2)},
    "SPLIT": {
        5: _takes(*_FLOAT8_TYPES, at=1),
        4: _takes("int16", at=1),
        3: _takes("int32", at=1),
        2: _takes("int8", at=1),
    },
    "SPLIT_V": {3: _FLOAT8, 2: _INT8},
    "SQUEEZE": {2: _STRING},
    "STRIDED_SLICE": {
        8: _has("offset"),
        7: _UINT32,
        6: _any(_has("ellipsis_mask"), _has("new_axis_mask")),
        5: _STRING,
        4: _rank_over(4),
        3: _BOOL,
        2: _INT8,
    },
    "SUB": {5: _ANY_SCALE_INT16, 4: _INT64, 3: _broadcasts_5d, 2: _INT8},
    "SVDF": {4: _all(_HYBRID, _ASYMMETRIC), 3: _INT8, 2: _HYBRID},
    "TILE": {3: _INT8, 2: _STRING},
    "TOPK_V2": {3: _any(_INT16, _takes("int16", at=1), _gives("int16", at=1)), 2: _INT8},
    "TRANSPOSE": {
        9: _FLOAT16,
        8: _any(_rank_over(6), _takes("bfloat16")),
        7: _INT4,
        6: _rank_over(5),
        5: _INT16,
        4: _rank_over(4),
        3: _BOOL,
        2: _INT8,
    },
    "TRANSPOSE_CONV": {
        5: _BIAS_TYPE,
        4: _has("fused_activation_function"),
        3: lambda op: _at(op.inputs, 3).type is not None,
        2: _takes("int8", at=1),
    },
    "UNIDIRECTIONAL_SEQUENCE_LSTM": {
        5: _weighted("int16", "int8", at=2),
        4: _has("diagonal_recurrent_tensors"),
        3: _all(_HYBRID_LSTM, _ASYMMETRIC),
        2: _HYBRID_LSTM,
    },
    "UNPACK": {6: _FLOAT8, 5: _takes("float16", "bfloat16"), 4: _ALL_INT16, 3: _BOOL, 2: _BYTE},
    "WHERE": {2: _not(_BOOL)},
}
_RULES = {name: rules for group, rules in _GROUPS.items() for name in group.split()}
