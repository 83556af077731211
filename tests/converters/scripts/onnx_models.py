"""Small ONNX models. Run, it writes two of them."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper, save


def model_of(nodes, weights, channels):
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 3, 8, 8])
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, [1, channels, 8, 8])
    tensors = [numpy_helper.from_array(np.ones(s, np.float32), n) for n, s in weights.items()]
    graph = helper.make_graph(nodes, "main_graph", [x], [y], tensors)
    opsets = [helper.make_opsetid("", 13), helper.make_opsetid("example", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8)


def convolution(channels=4):
    norm = ["scale", "bias", "mean", "variance"]
    nodes = [
        helper.make_node("Conv", ["x", "kernel"], ["a"], kernel_shape=[1, 1]),
        helper.make_node("BatchNormalization", ["a", *norm], ["b"]),
        helper.make_node("Relu", ["b"], ["y"]),
    ]
    weights = {"kernel": [channels, 3, 1, 1], **{name: [channels] for name in norm}}
    return model_of(nodes, weights, channels)


def unknown_op():
    return model_of([helper.make_node("Warp", ["x"], ["y"], domain="example")], {}, 3)


if __name__ == "__main__":
    save(convolution(), "edges.onnx")
    save(unknown_op(), "warper.onnx")
