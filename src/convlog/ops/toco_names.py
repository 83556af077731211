"""The names in the logs that TensorFlow writes, which are those of TOCO, its first converter."""

from contextlib import suppress
from copy import deepcopy

from convlog.errors import FormatError
from convlog.ops.bigdl_names import is_bigdl_log
from convlog.ops.counts import read_counts, without_ops
from convlog.ops.names import BUILTINS, FLEX_PREFIX
from convlog.ops.signature import renamed
from convlog.wire.messages import TocoConversionLog
from convlog.wire.text import clean

# The builtins that TOCO knows. It spells these in camel case: LOG_SOFTMAX is LogSoftmax.
_REGULAR = """
    ABS ADD ADD_N ARG_MAX ARG_MIN BIDIRECTIONAL_SEQUENCE_LSTM BIDIRECTIONAL_SEQUENCE_RNN CAST CEIL
    CONCATENATION COS DEPTH_TO_SPACE DEQUANTIZE DIV ELU EQUAL EXP EXPAND_DIMS FAKE_QUANT FILL FLOOR
    FLOOR_DIV FLOOR_MOD FULLY_CONNECTED GATHER GATHER_ND GREATER GREATER_EQUAL HARD_SWISH
    L2_NORMALIZATION LEAKY_RELU LESS LESS_EQUAL LOCAL_RESPONSE_NORMALIZATION LOG LOGICAL_AND
    LOGICAL_NOT LOGICAL_OR LOGISTIC LOG_SOFTMAX MATRIX_DIAG MATRIX_SET_DIAG MAXIMUM MEAN MINIMUM
    MIRROR_PAD MUL NEG NOT_EQUAL ONE_HOT PACK PAD POW RANGE RANK REDUCE_MAX REDUCE_MIN REDUCE_PROD
    RELU RELU6 RESHAPE RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR REVERSE_SEQUENCE REVERSE_V2 ROUND
    RSQRT SCATTER_ND SEGMENT_SUM SELECT SHAPE SIN SLICE SOFTMAX SPACE_TO_DEPTH SPARSE_TO_DENSE SPLIT
    SPLIT_V SQRT SQUARE SQUARED_DIFFERENCE SQUEEZE STRIDED_SLICE SUB SUM SVDF TANH TILE TRANSPOSE
    TRANSPOSE_CONV UNIDIRECTIONAL_SEQUENCE_LSTM UNIDIRECTIONAL_SEQUENCE_RNN UNIQUE UNPACK WHERE
    ZEROS_LIKE
"""
TOCO_NAMES = {
    **{name: name.title().replace("_", "") for name in _REGULAR.split()},
    "AVERAGE_POOL_2D": "AveragePool",
    "BATCH_TO_SPACE_ND": "BatchToSpaceND",
    "CONV_2D": "Conv",
    "DEPTHWISE_CONV_2D": "DepthwiseConv",
    "L2_POOL_2D": "L2Pool",
    "LSTM": "LstmCell",
    "MAX_POOL_2D": "MaxPool",
    "PADV2": "PadV2",
    "PRELU": "PRelu",
    "REDUCE_ANY": "Any",
    "RELU_N1_TO_1": "Relu1",
    "SPACE_TO_BATCH_ND": "SpaceToBatchND",
    "TOPK_V2": "TopK_V2",
}

# TOCO's op types that no builtin stands for. A ModelCheck may ask that none is left.
TOCO_ONLY = (
    *("All", "Assert", "BatchNormalization", "Concat", "ConcatV2", "CTCBeamSearchDecoder"),
    *("DynamicPartition", "DynamicStitch", "Identity", "MatMul", "Merge", "ReorderAxes", "Switch"),
)


def _folded(name: str) -> str:
    return name.replace("_", "").lower()


_BY_SPELLING = {
    **{_folded(toco): name for name, toco in TOCO_NAMES.items()},
    **{_folded(name): name for name in BUILTINS},
}


def canonical(name: str) -> str:
    """The TFLite name for a builtin in any letter case or in TOCO's spelling. Else the name."""
    return _BY_SPELLING.get(_folded(name), name)


def toco_name(name: str) -> str:
    return TOCO_NAMES.get(name, name)


def as_toco(log: TocoConversionLog) -> TocoConversionLog:
    """A copy as TensorFlow would write it: Flex ops and newer builtins count as custom ops."""
    counts = read_counts(log)
    if is_bigdl_log(counts["builtin"], log):
        return deepcopy(log)
    copy = without_ops(log)

    def spelled(name: str) -> str:
        return name if name in counts["custom"] else toco_name(name)

    copy.op_list.extend(spelled(clean(name)) for name in log.op_list)
    for signature in map(clean, log.op_signatures):
        name = signature.rpartition("::VERSION:")[0].partition("NAME:")[2]
        with suppress(FormatError):  # a log that was built by hand may hold anything
            signature = renamed(signature, spelled(name))
        copy.op_signatures.append(signature)

    for name, count in counts["builtin"].items():
        is_known = canonical(name) in TOCO_NAMES
        (copy.built_in_ops if is_known else copy.custom_ops)[toco_name(name)] += count
    listed = set(copy.op_list)
    for name, count in counts["select"].items():
        if FLEX_PREFIX + name in listed:
            copy.custom_ops[FLEX_PREFIX + name] += count
        else:  # a source graph's
            copy.select_ops[name] = count
    for name, count in counts["custom"].items():
        copy.custom_ops[name] += count
    return copy
