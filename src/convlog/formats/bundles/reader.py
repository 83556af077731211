"""A bundle's TFLite models: apart, and as one Graph."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import count

from convlog.errors import FormatError
from convlog.formats.bundles import limits, litertlm, task
from convlog.formats.registry import Part
from convlog.formats.tflite import reader as tflite
from convlog.ops.features import within_limits
from convlog.ops.graph import MAX_OPS, Graph, OpSignature
from convlog.ops.quantization import quantization_of
from convlog.wire.text import clean


def detect(view: memoryview) -> bool:
    return view[:8] == litertlm.MAGIC or task.detect(view)


def parts(view: memoryview) -> list[Part]:
    """Each has a name of its own, in lower case."""
    found = (litertlm if view[:8] == litertlm.MAGIC else task).models_in(view)
    if not found:
        raise FormatError("the bundle holds no TFLite model")
    if len(found) > limits.MAX_MODELS:
        raise FormatError(f"the bundle is over the limit of {limits.MAX_MODELS} models")
    named: dict[str, Part] = {}
    for part in found:
        stem = clean(part.name).strip().lower()[: limits.MAX_NAME_CHARS] or "model"
        name = next(n for i in count(1) if (n := f"{stem}-{i}" if i > 1 else stem) not in named)
        named[name] = part._replace(name=name)
    return list(named.values())


def read_parts(view: memoryview) -> list[tuple[Part, Graph]]:
    found, op_count = [], 0
    for part in parts(view):
        with _naming(part):
            if not tflite.detect(part.view):
                raise FormatError("this is not a TFLite model")
            graph = tflite.read_graph(part.view)
        found.append((part, graph))
        if (op_count := op_count + len(graph.ops)) > MAX_OPS:
            raise FormatError(f"the bundle is over the limit of {MAX_OPS:,} ops")
    return found


def read_graph(view: memoryview) -> Graph:
    return joined(read_parts(view))


def joined(found: Sequence[tuple[Part, Graph]]) -> Graph:
    """The models end to end, as if they were the subgraphs of one."""
    graphs = [graph for _, graph in found]
    ops: list[OpSignature] = []
    for graph in graphs:
        first = ops[-1].subgraph + 1 if ops else 0
        ops += (replace(op, subgraph=first + op.subgraph) for op in graph.ops)
    converters = {(graph.converter, graph.converter_version) for graph in graphs}
    converter, version = converters.pop() if len(converters) == 1 else ("", "")
    is_whole = all(part.weights is not None or not graph.external_files for part, graph in found)
    return Graph(
        format="tflite",
        ops=tuple(ops),
        inputs=tuple(port for graph in graphs for port in graph.inputs),
        outputs=tuple(port for graph in graphs for port in graph.outputs),
        tensor_count=sum(graph.tensor_count for graph in graphs),
        quantization=quantization_of(ops) if all(each.quantization for each in graphs) else "",
        converter=converter,
        converter_version=version,
        features=within_limits(feature for graph in graphs for feature in graph.features),
        external_files={} if is_whole else {"": 0},
        compiled_for=" and ".join(sorted({graph.compiled_for for graph in graphs} - {""})),
    )


@contextmanager
def _naming(part: Part) -> Iterator[None]:
    try:
        yield
    except FormatError as error:
        raise FormatError(f"in {part.name}: {error}") from error
