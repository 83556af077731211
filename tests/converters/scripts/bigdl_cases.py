"""Loads Caffe, TensorFlow, Keras and ONNX models into BigDL, in the working folder."""

import collections.abc
from pathlib import Path

from cases import case

# Keras 1.2.2, the only one that BigDL reads, looks for this where Python 3.9 had it.
collections.Iterable = collections.abc.Iterable

import keras  # noqa: E402
import numpy as np  # noqa: E402
from bigdl.dllib.contrib.onnx import onnx_loader  # noqa: E402
from bigdl.dllib.net import Net  # noqa: E402
from bigdl.dllib.nn.layer import Linear, Model  # noqa: E402
from bigdl.dllib.utils.common import create_spark_conf, get_spark_context, init_engine  # noqa: E402
from onnx import TensorProto, helper, save  # noqa: E402

settings = [("spark.ui.enabled", "false"), ("spark.driver.host", "127.0.0.1")]
get_spark_context(create_spark_conf().setMaster("local[1]").setAll(settings))
init_engine()


def caffe(name, layer_type, load=None):
    Path(f"{name}.prototxt").write_text(f"""
        name: "{name}" input: "data" input_dim: 1 input_dim: 3 input_dim: 4 input_dim: 4
        layer {{ name: "first" type: "ReLU" bottom: "data" top: "first" }}
        layer {{ name: "second" type: "{layer_type}" bottom: "first" top: "second" }}
    """)
    Path(f"{name}.caffemodel").touch()
    return (load or Model.load_caffe_model)(f"{name}.prototxt", f"{name}.caffemodel")


def tensorflow(name, op):
    def field(number, value):
        return bytes([number << 3 | 2, len(value)]) + value

    def node(name, op, type_attribute, *inputs):
        is_float = field(5, field(1, type_attribute) + field(2, b"\x30\x01"))
        edges = b"".join(field(3, source) for source in inputs)
        return field(1, field(1, name) + field(2, op) + edges + is_float)

    graph = node(b"x", b"Placeholder", b"dtype") + node(b"y", op.encode(), b"T", b"x")
    Path(f"{name}.pb").write_bytes(graph)
    return Model.load_tensorflow(f"{name}.pb", ["x"], ["y"])


def keras_1(name, **arguments):
    model = keras.models.Sequential([keras.layers.Dense(2, input_dim=4, **arguments)])
    Path(f"{name}.json").write_text(model.to_json())
    return Model.load_keras(json_path=f"{name}.json")


def onnx(name, op):
    x, y = (helper.make_tensor_value_info(n, TensorProto.FLOAT, [1, 4]) for n in "xy")
    return helper.make_model(
        helper.make_graph([helper.make_node(op, ["x"], ["y"])], name, [x], [y])
    )


with case("caffe"):
    model = caffe("lenet", "Sigmoid")
    model.saveModel("caffe.bigdl")
    model.saveModel("caffe-again.bigdl")
with case("net"):
    caffe("lenet", "Sigmoid", Net.load_caffe).saveModel("net.bigdl")
with case("caffe-fails"):
    caffe("odd", "Dummy")
with case("tensorflow"):
    tensorflow("squash", "Tanh").saveModel("tensorflow.bigdl", "tensorflow.weights")
with case("tensorflow-fails"):
    tensorflow("catenary", "Cosh")
with case("keras"):
    model = keras_1("scorer")
    assert model.forward(np.ones((1, 4))).shape == (1, 2)
    model.saveModel("keras.bigdl")
with case("quantized"):
    keras_1("scorer").quantize().saveModel("quantized.bigdl")
with case("keras-fails"):
    keras_1("regular", activity_regularizer=keras.regularizers.activity_l2())
with case("onnx"):
    save(onnx("main_graph", "Relu"), "rectifier.onnx")
    onnx_loader.load("rectifier.onnx").saveModel("onnx.bigdl")
with case("onnx-fails"):
    onnx_loader.load_model_proto(onnx("gauss", "Erf"))
with case("save-fails"):
    caffe("lenet", "Sigmoid").saveModel("caffe.bigdl")
with case("never-saved"):
    caffe("lenet", "Sigmoid")
with case("not-converted"):
    Linear(2, 2).saveModel("native.bigdl")
with case("alive-at-exit"):
    kept = caffe("lenet", "Sigmoid")
