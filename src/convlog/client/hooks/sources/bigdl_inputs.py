"""The files that BigDL's loaders take. Each function is given a loader's arguments.

A file that is remote, missing or damaged gives a name at most. The loader says what is wrong.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from convlog.client.hooks import naming
from convlog.client.hooks.sources import graph_def, onnx
from convlog.errors import FormatError

_PROTOTXT_TOKEN = re.compile(r"""#.*|([{}])|(\w+)\s*:\s*("[^"\n]*"|'[^'\n]*'|[\w.+-]+)""")
_CAFFE_SIZES = ("num_output", "kernel_size", "stride")
_KERAS_SIZES = ("output_dim", "nb_filter", "nb_row", "nb_col", "activation")
_KERAS_BOOKKEEPING = ("InputLayer", "Model", "Sequential")
_GRAPH_NODE_FIELD, _NODE_OP_FIELD = 1, 2


class Input(NamedTuple):
    name: str
    ops: Counter[str]


def local_file(given: object) -> Path | None:
    """BigDL takes Hadoop's addresses as well as paths."""
    if not isinstance(given, str):
        return None
    path = Path(re.sub(r"^file:(//)?", "", given))
    return path if path.is_file() else None


def caffe(given: dict[str, Any]) -> Input:
    own_name, depth, ops, sizes = "", 0, Counter[str](), []
    text = _content(given.get("defPath") or given.get("def_path")).decode(errors="replace")
    for brace, key, quoted in _PROTOTXT_TOKEN.findall(text):
        depth += {"{": 1, "}": -1}.get(brace, 0)
        value = quoted.strip("\"'")
        if (depth, key) == (0, "name"):
            own_name = value
        elif (depth, key) == (1, "type") and value != "Input":
            ops[value] += 1
        elif key in _CAFFE_SIZES:
            sizes.append(value)
    file_names = _file_names(given, "modelPath", "model_path", "defPath", "def_path")
    return _input(ops, sizes, own_name, *file_names)


def keras(given: dict[str, Any]) -> Input:
    layers = []
    with suppress(ValueError):
        layers = list(_keras_layers(json.loads(_content(given.get("json_path")))))
    ops = Counter(str(layer["class_name"]) for layer in layers)
    sizes = [[layer["config"].get(key) for key in _KERAS_SIZES] for layer in layers]
    return _input(ops, sizes, *_file_names(given, "json_path", "hdf5_path"))


def tensorflow(given: dict[str, Any]) -> Input:
    """Read field by field, since BigDL needs no TensorFlow to be installed."""
    from convlog.formats.protowire import fields

    ops = Counter[str]()
    with suppress(FormatError):
        ops = Counter(
            bytes(field.value).decode(errors="replace")
            for node in fields(memoryview(_content(given.get("path"))))
            if node.number == _GRAPH_NODE_FIELD
            for field in fields(node.value)
            if field.number == _NODE_OP_FIELD
        )
    ops = Counter({op: count for op, count in ops.items() if op not in graph_def.BOOKKEEPING})
    return _input(ops, given.get("outputs"), *_file_names(given, "path"))


def onnx_model(given: dict[str, Any]) -> Input:
    path = given.get("file_path")
    graph = onnx.read(path) if path else given.get("graph_proto")
    return Input(onnx.name(graph, path), onnx.count_ops(graph) if graph else Counter())


def _input(ops: Counter[str], details: object, *names: str) -> Input:
    if not ops and all(map(naming.is_generic, names)):
        return Input("", ops)
    return Input(naming.choose(*names, outline=lambda: [sorted(ops.items()), details]), ops)


def _file_names(given: dict[str, Any], *arguments: str) -> list[str]:
    return [naming.of_path(given.get(argument)) for argument in arguments]


def _content(given: object) -> bytes:
    with suppress(OSError):
        if path := local_file(given):
            return path.read_bytes()
    return b""


def _keras_layers(config: object) -> Iterator[dict[str, Any]]:
    if isinstance(config, dict):
        kind = config.get("class_name")
        if kind and kind not in _KERAS_BOOKKEEPING and isinstance(config.get("config"), dict):
            yield config
        config = list(config.values())
    if isinstance(config, list):
        for part in config:
            yield from _keras_layers(part)
