"""Converts a model of 2,000 ops, and reads it with TensorFlow's C++ Analyzer."""

import io
import json
import re
import sys
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.lite.python.schema_py_generated import Model

from benchmarks.peers.reading import build_log, race

BLOCKS = 400  # of five ops
WIDTHS = range(8, 72, 8)


def convert():
    chance = np.random.default_rng(0)

    def weights(*shape):
        return tf.constant(chance.standard_normal(shape, np.float32))

    @tf.function(input_signature=[tf.TensorSpec([1, 32, 32, 3])], autograph=False)
    def network(x):
        for width in chance.choice(WIDTHS, BLOCKS):
            x = tf.nn.conv2d(x, weights(1, 1, x.shape[-1], width), 1, "SAME") + weights(width)
            y = tf.nn.depthwise_conv2d(x, weights(3, 3, width, 1), [1] * 4, "SAME") + weights(width)
            x = x + y * tf.sigmoid(x)
        return x

    function = network.get_concrete_function()
    return tf.lite.TFLiteConverter.from_concrete_functions([function], network).convert()


def with_unique_shapes(content):
    """The worst case for a reader that remembers shapes. No converter writes it, nor can it run."""
    changed = bytearray(content)
    graph = Model.GetRootAs(changed).Subgraphs(0)
    for index in range(graph.TensorsLength()):
        graph.Tensors(index).ShapeAsNumpy()[0] = index + 1
    return changed


def analyze(content):
    with redirect_stdout(io.StringIO()) as text:
        tf.lite.experimental.Analyzer.analyze(model_content=content)
    return text.getvalue()


def measure(content):
    if re.findall(r"Op#\d+ (\w+)\(", analyze(content)) != list(build_log(content).op_list):
        sys.exit("the two readers disagree")
    return race(content, analyze)


def main(repeating, unique):
    if not repeating.exists():
        repeating.write_bytes(convert())
    unique.write_bytes(with_unique_shapes(repeating.read_bytes()))
    print(json.dumps([measure(model.read_bytes()) for model in (repeating, unique)]))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
