"""TensorFlow graphs."""

import re
from collections import Counter
from collections.abc import Iterator
from importlib import import_module
from typing import Any

_CALLS = frozenset({"PartitionedCall", "StatefulPartitionedCall"})
_CONTROL_FLOW = frozenset({"Case", "If", "While", "StatelessCase", "StatelessIf", "StatelessWhile"})
_HOLDS_TENSOR = frozenset({"Placeholder", "PlaceholderWithDefault", "VarHandleOp", "VariableV2"})
BOOKKEEPING = frozenset(
    {
        *_CALLS,
        *_HOLDS_TENSOR,
        *("Assign", "AssignVariableOp", "ReadVariableOp", "VarIsInitializedOp"),
        *("Const", "Identity", "IdentityN", "NoOp"),
    }
)
# A SavedModel's checkpoint code: functions in TensorFlow 2, name scopes in 1.
_CHECKPOINT_FUNCTIONS = ("__inference__traced_save_", "__inference__traced_restore_")
_CHECKPOINT_SCOPE = re.compile(r"save(_\d+)?/")


def count_ops(graph: Any) -> Counter[str]:
    """The ops that compute something. A function counts once, however often it is called."""
    return Counter(node.op for node in _nodes(graph) if node.op not in BOOKKEEPING)


def outline(graph: Any) -> list[object]:
    shapes = []
    for node in _nodes(graph):
        if node.op == "Const":
            shapes.append(_dims(node.attr["value"].tensor.tensor_shape))
        elif node.op in _HOLDS_TENSOR and "shape" in node.attr:
            dims = _dims(node.attr["shape"].shape)
            # A model is the same model at any batch size.
            shapes.append(dims[1:] if node.op == "Placeholder" else dims)
    return [sorted(count_ops(graph).items()), sorted(filter(None, shapes))]


def function_outline(function: Any) -> list[object]:
    weights = sorted(list(variable.shape) for variable in function.variables)
    return [outline(function.graph.as_graph_def()), weights]


def saved_model_outline(folder: str) -> list[object]:
    loader = import_module("tensorflow.python.saved_model.loader_impl")
    return [outline(meta.graph_def) for meta in loader.parse_saved_model(folder).meta_graphs]


def _dims(shape: Any) -> list[int]:
    return [dim.size for dim in shape.dim]


def _nodes(graph: Any) -> Iterator[Any]:
    """The nodes of the graph and of the functions that it reaches, without checkpoint code."""
    functions = {function.signature.name: function for function in graph.library.function}
    seen = {name for name in functions if name.startswith(_CHECKPOINT_FUNCTIONS)}
    bodies = [[node for node in graph.node if not _is_checkpoint_node(node.name)]]
    while bodies:
        for node in bodies.pop():
            op = node.op
            if op in functions:
                called = [op]
            else:
                yield node
                called = _called_by(node) if op in _CALLS or op in _CONTROL_FLOW else []
            for name in called:
                if name in functions and name not in seen:
                    seen.add(name)
                    bodies.append(functions[name].node_def)


def _is_checkpoint_node(name: str) -> bool:
    return "/Initializer/" in name or bool(_CHECKPOINT_SCOPE.match(name))


def _called_by(node: Any) -> list[str]:
    return [f.name for value in node.attr.values() for f in (value.func, *value.list.func)]
