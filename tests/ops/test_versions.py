import pytest

import convlog
from convlog.formats.api import read_graph
from convlog.ops.mix import min_runtime_of, op_mix
from convlog.ops.op_versions import needed_version
from convlog.ops.versions import min_runtime, release_key
from convlog.wire.messages import Output, TocoConversionLog
from tests.support.needs import corpus_files
from tests.support.tflite_models import MODELS, code, made, model, op, tensor

# TensorFlow 2.21 leaves an int16x8 model with the versions of its int8 form.
STAMPED_WRONGLY = {
    "tf221_int16x8": {
        ("CONV_2D", 3): 8,
        ("DEPTHWISE_CONV_2D", 3): 1,
        ("FULLY_CONNECTED", 4): 11,
        ("MAX_POOL_2D", 2): 3,
        ("SOFTMAX", 2): 3,
    }
}


@pytest.mark.parametrize(
    "path", [*sorted(MODELS.glob("tf221*.tflite")), *corpus_files("tflite/own/tf221*.tflite")]
)
def test_computed_versions_equal_those_that_tensorflow_declared(path):
    highest = {}
    for one in read_graph(path).ops:
        key = one.name, one.version
        highest[key] = max(highest.get(key, 0), needed_version(one))
    different = {key: needed for key, needed in highest.items() if needed != key[1]}
    assert different == STAMPED_WRONGLY.get(path.stem, {})


F, I8, I16 = tensor(), tensor("INT8", scales=[0.5]), tensor("INT16", scales=[0.5])
FILTERS = tensor("INT8", (2, 1, 1, 2), scales=[1, 1])


@pytest.mark.parametrize(
    ("name", "tensors", "options", "version"),
    [
        ("ABS", [I16, I16], None, 3),
        ("ABS", [tensor("INT16", scales=[]), I16], None, 4),
        ("ADD", [I16, I16, I16], made("AddOptions", potScaleInt16=False), 3),
        ("ADD", [tensor("INT16")] * 3, None, 5),
        ("BROADCAST_TO", [F, F], None, 2),
        ("CONV_2D", [F, FILTERS, F], None, 5),
        ("CONV_2D", [F, tensor("INT8", (2, 1, 1, 2), scales=[1]), F], None, 2),
        ("CONV_2D", [tensor(shape=(1, 1, 1, 4)), FILTERS, F], None, 6),
        ("CONV_2D", [I8, tensor("INT4"), I8], None, 7),
        ("CONV_2D", [F], None, 1),
        ("DEPTHWISE_CONV_2D", [F, FILTERS, F], None, 6),
        ("DEPTHWISE_CONV_2D", [F, F, F], made("DepthwiseConv2DOptions", dilationHFactor=2), 2),
        ("DEQUANTIZE", [FILTERS, F], None, 5),
        ("EMBEDDING_LOOKUP", [F, FILTERS, F], None, 4),
        ("FULLY_CONNECTED", [F, F, F], None, 6),
        ("FULLY_CONNECTED", [F, tensor(sparsity=made("SparsityParameters")), F, F], None, 8),
        ("MUL", [I8, I8, I8], None, 2),
        ("MUL", [I8, I8, tensor("INT8", scales=[0.25])], None, 3),
        ("QUANTIZE", [F, FILTERS], None, 3),
        ("STRIDED_SLICE", [tensor(shape=[1] * 5), F], None, 4),
        ("STRIDED_SLICE", [F, F], made("StridedSliceOptions", newAxisMask=2), 6),
    ],
)
def test_needed_version(name, tensors, options, version):
    *inputs, output = range(len(tensors))
    [found] = convlog.op_signatures(
        model([code(name)], [op(0, inputs, [output], options)], tensors)
    )
    assert needed_version(found) == version


@pytest.mark.parametrize(
    ("ops", "release"),
    [
        ([("CONV_2D", 6), ("FULLY_CONNECTED", 12)], "2.17.0"),
        ([("ADD", 1), ("FlexErf", 1), ("Mine", 3), ("CONV_2D", 0), ("MUL", None)], "1.5.0"),
        ([("ADD", 1), ("STABLEHLO_SORT", 1)], ""),
        ([("ADD", 1), ("BUILTIN_900", 1)], ""),
        ([("ADD", 99)], ""),
        ([], ""),
    ],
)
def test_min_runtime(ops, release):
    assert min_runtime(ops) == release


def test_releases_sort_as_versions():
    assert release_key("2.9") == release_key("2.9.0") < release_key("2.14.0-rc1")


def test_features_raise_the_minimum_or_make_it_unknown():
    assert min_runtime([("ADD", 1)], ["weights_after_flatbuffer"]) == "2.14.0"
    assert min_runtime([("ADD", 1)], ["of_the_future"]) == ""


def test_another_format_keeps_its_names_and_has_no_tflite_runtime():
    signatures = [f"INPUT:OUTPUT:NAME:{name}::VERSION:1" for name in ("Add", "LSTM")]
    log = TocoConversionLog(built_in_ops={"Add": 1, "LSTM": 1}, op_signatures=signatures)
    assert {use.name for use in op_mix(log, format="onnx")} == {"Add", "LSTM"}
    assert {use.name for use in op_mix(log, format="tflite")} == {"ADD", "LSTM"}
    assert min_runtime_of(log, Output(format="onnx")) == ""
    assert min_runtime_of(log, Output(format="tflite")) != ""
