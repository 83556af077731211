"""An ONNX file as a Graph."""

import re
from itertools import takewhile

from convlog.errors import FormatError
from convlog.formats.logs.build import Listing, listing_of
from convlog.formats.onnx.nodes import Walk
from convlog.formats.onnx.quantization import quantization_of
from convlog.formats.protowire import DELIMITED, VARINT, Truncated, head_fields
from convlog.formats.weightless import WeightlessParser
from convlog.ops import features
from convlog.ops.graph import Graph, Port
from convlog.ops.onnx_names import STANDARD_DOMAIN, VERSIONED_DOMAINS
from convlog.wire.onnx import ModelProto
from convlog.wire.text import clean

MAX_STRUCTURE_BYTES = 256 * 1024 * 1024
MAX_SCANNED_FIELDS = 5_000_000

_GRAPH_TAG = 7 * 8 + DELIMITED
# The other fields of a ModelProto. Some writers put even the last three before the graph.
_HEADER = {1: VARINT, 5: VARINT} | dict.fromkeys((2, 3, 4, 6, 8, 14, 25), DELIMITED)
# A producer may write anything here, and only a plain name or version is sent.
_PLAIN = re.compile(rb"[\w.+ -]{1,64}")
_CONVERTERS = {"pytorch": "torch.onnx", "onnx.quantize": "onnxruntime"}


def detect(view: memoryview) -> bool:
    """There is no magic number. A model starts with its IR version and producer, then its graph."""
    if len(view) < 3 or view[0] != 8 + VARINT or not 0 < view[1] < 0x80:
        return False
    found, error = head_fields(view, 32)
    header = list(takewhile(lambda field: _HEADER.get(field.number) == field.wire_type, found))
    end = sum(len(field.whole) for field in header)
    is_sound_or_cut = len(header) < len(found) or isinstance(error, Truncated)
    return is_sound_or_cut and view[end] == _GRAPH_TAG


def read_structure(view: memoryview) -> ModelProto:
    model = WeightlessParser(
        "ONNX",
        MAX_STRUCTURE_BYTES,
        MAX_SCANNED_FIELDS,
        weight_messages=["onnx.AttributeProto"],
        weight_lists=[f"onnx.AttributeProto.{name}" for name in ("floats", "ints", "strings")],
    ).parse(view, ModelProto)
    # They come after the graph, so a file that is cut just there parses.
    if not model.opset_import and model.ir_version >= 3:
        raise FormatError("the ONNX model is truncated or damaged: it imports no opset")
    return model


def opsets_of(model: ModelProto) -> dict[str, int]:
    return {clean(each.domain) or STANDARD_DOMAIN: each.version for each in model.opset_import}


def read_graph(view: memoryview) -> Graph:
    return graph_of(read_structure(view))


def read_listing(view: memoryview) -> Listing:
    return listing_of(graph_of(read_structure(view), details=False))


def graph_of(model: ModelProto, *, details: bool = True) -> Graph:
    """Without details, ops hold only what a log shows of them."""
    walk = Walk(model, details=details)
    inputs, outputs = (
        [Port(clean(value.name), walk.values[value.name]) for value in declared]
        for declared in (model.graph.input, model.graph.output)
    )
    producer, version = (
        text.decode() if _PLAIN.fullmatch(text) else ""
        for text in (model.producer_name, model.producer_version)
    )
    opsets = opsets_of(model)
    needs = [
        f"{features.OPSET}{name}:{opsets[name]}" for name in VERSIONED_DOMAINS if name in opsets
    ]
    return Graph(
        format="onnx",
        ops=tuple(walk.ops),
        # Before IR version 4, every weight had to be listed as an input too.
        inputs=tuple(port for port in inputs if not port.spec.is_const),
        outputs=tuple(outputs),
        tensor_count=walk.tensor_count,
        quantization=quantization_of(walk.ops) if details else "",
        converter=_CONVERTERS.get(producer, producer),
        # The quantizer always writes 0.1.0, which is not ONNX Runtime's version.
        converter_version="" if producer == "onnx.quantize" else version,
        features=(f"{features.IR_VERSION}{model.ir_version}", *needs),
        external_files={clean(name): size for name, size in walk.external_files.items()},
    )
