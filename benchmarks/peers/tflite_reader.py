"""The facts of a log, read with the `tflite` package."""

import json
import sys
from collections import Counter
from functools import cache
from pathlib import Path

import tflite

from benchmarks.peers.reading import build_log, race

TYPES = {
    number: "float" if name == "FLOAT32" else name.lower()
    for name, number in vars(tflite.TensorType).items()
    if name.isupper()
}


def read(content):
    """Each operator code and tensor is read once, and its shape through NumPy."""
    model = tflite.Model.GetRootAs(content)
    codes = map(model.OperatorCodes, range(model.OperatorCodesLength()))
    codes = [(tflite.opcode2name(code.BuiltinCode()), code.Version()) for code in codes]
    graph = model.Subgraphs(0)

    @cache
    def operand(index):
        if index < 0:
            return "None::None::"
        tensor = graph.Tensors(index)
        dims = tensor.ShapeAsNumpy().tolist() if not tensor.ShapeIsNone() else []
        return f"[{','.join(map(str, dims))}]::{TYPES[tensor.Type()]}::"

    names, signatures = [], []
    for op in map(graph.Operators, range(graph.OperatorsLength())):
        name, version = codes[op.OpcodeIndex()]
        inputs = "".join(map(operand, op.InputsAsNumpy().tolist()))
        outputs = "".join(map(operand, op.OutputsAsNumpy().tolist()))
        names.append(name)
        signatures.append(f"INPUT:{inputs}OUTPUT:{outputs}NAME:{name}::VERSION:{version}")
    ports = [
        [TYPES[graph.Tensors(index).Type()] for index in indices.tolist()]
        for indices in (graph.InputsAsNumpy(), graph.OutputsAsNumpy())
    ]
    return names, signatures, dict(Counter(names)), *ports


def measure(path):
    content = Path(path).read_bytes()
    log = build_log(content)
    ours = (
        *(list(log.op_list), list(log.op_signatures), dict(log.built_in_ops)),
        *(list(log.input_tensor_types), list(log.output_tensor_types)),
    )
    if read(content) != ours:
        sys.exit("the two readers disagree")
    return race(content, read)


if __name__ == "__main__":
    print(json.dumps(list(map(measure, sys.argv[1:]))))
