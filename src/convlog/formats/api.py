"""Read a model of any format, from its bytes or its path."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from convlog.checks.findings import findings_of
from convlog.errors import FormatError
from convlog.formats.external_weights import Measured, measure, measure_part
from convlog.formats.logs.build import listing_of, log_of
from convlog.formats.registry import Format, Part, detected
from convlog.formats.source import Source, opened
from convlog.formats.tflite.content_hash import content_hash
from convlog.ops.graph import Graph, OpSignature
from convlog.ops.tensors import recorded
from convlog.wire.messages import Output, TocoConversionLog


class Interpreter(Protocol):
    """LiteRT's, tf.lite's or tflite-runtime's."""

    def get_tensor_details(self) -> Any: ...


class Described(NamedTuple):
    graph: Graph
    log: TocoConversionLog
    output: Output


def build_log(model: Source) -> TocoConversionLog:
    """The TocoConversionLog of a model, given as bytes or a path. A bundle's covers its models."""
    with opened(model) as view:
        listing = model_format(view).read_listing(view)
        return log_of(listing, model_hash=measure(model, view, listing.external_files).sha256)


def file_hash(model: Source) -> str:
    """The SHA-256 that its record has, which covers any external weights."""
    return build_log(model).model_hash


def op_signatures(model: Source | Interpreter) -> list[OpSignature]:
    """Each op of a model, in order, over all subgraphs; or each node of a live Interpreter."""
    if hasattr(model, "get_tensor_details"):
        from convlog.formats.tflite.interpreter import interpreter_ops

        return interpreter_ops(model)
    return list(read_graph(model).ops)


def read_graph(model: Source) -> Graph:
    with opened(model) as view:
        return model_format(view).read(view)


def describe(model: Source, *, quantization_asked: bool = False) -> Described:
    """All that a record holds about an output file. A bundle is taken as one model."""
    with opened(model) as view:
        return describe_view(view, model, quantization_asked=quantization_asked)


def describe_view(
    view: memoryview, model: Source, *, part: str = "", quantization_asked: bool = False
) -> Described:
    """The same for a file that is open, or one part of it. `model` leads to external weights."""
    if part:
        [described] = describe_parts(view, model, part=part)
        return described
    graph = model_format(view).read(view)
    return _described(view, graph, measure(model, view, graph.external_files), quantization_asked)


def describe_each(
    model: Source, *, part: str = "", quantization_asked: bool = False
) -> list[Described]:
    """One for each model of a bundle, whose name is its output's variant. Else just one."""
    with opened(model) as view:
        return describe_parts(view, model, part=part, quantization_asked=quantization_asked)


def describe_parts(
    view: memoryview, model: Source, *, part: str = "", quantization_asked: bool = False
) -> list[Described]:
    """The same for a file that is open."""
    format_ = model_format(view)
    if not format_.is_bundle and not part:
        return [describe_view(view, model, quantization_asked=quantization_asked)]
    return [
        _described(
            each.view,
            graph,
            measure_part(each, graph.external_files),
            quantization_asked,
            each.name,
        )
        for each, graph in chosen_parts(format_, view, part)
    ]


def chosen_parts(format_: Format, view: memoryview, name: str) -> Sequence[tuple[Part, Graph]]:
    """A bundle's models, or the one of this name."""
    if not format_.is_bundle:
        raise FormatError(f"this is one {format_.title} model, and only a bundle has parts")
    parts = format_.read_parts(view)
    if chosen := [each for each in parts if name.strip().lower() in ("", each[0].name)]:
        return chosen
    names = ", ".join(each.name for each, _ in parts)
    raise FormatError(f"the bundle has no part {name!r}, only {names}")


def model_format(view: memoryview) -> Format:
    if format_ := detected(view):
        return format_
    from convlog.formats.sniff import sniff  # slow to load, and needed only to say what is wrong

    sniff(view)
    raise FormatError("this is a conversion log, which holds no model")


def _described(
    view: memoryview, graph: Graph, measured: Measured, quantization_asked: bool, variant: str = ""
) -> Described:
    findings = findings_of(graph, quantization_asked=quantization_asked, is_whole=measured.is_whole)
    output = Output(
        variant=variant,
        format=graph.format,
        size_bytes=measured.size_bytes,
        quantization=graph.quantization,
        findings=findings,
        features=graph.features,
        content_hash=content_hash(view) if graph.format == "tflite" else "",
        inputs=recorded(graph.inputs),
        outputs=recorded(graph.outputs),
    )
    return Described(graph, log_of(listing_of(graph), model_hash=measured.sha256), output)
