"""tf2onnx, as functions and as `python -m tf2onnx.convert`."""

import sys
import traceback
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from convlog.checks.export_findings import other_opset
from convlog.client.guard import guard
from convlog.client.hooks import naming, options, points
from convlog.client.hooks.points import Call, Point
from convlog.client.hooks.references.tensorflow import source_of_export
from convlog.client.hooks.sources import graph_def, keras, onnx, tflite
from convlog.client.recording import recorder
from convlog.client.trying.source import SourceModel

OPTIONS = ("dequantize", "large_model", "opset", "target")
# These hold the names of tensors, or code, so only their use is recorded.
OPTIONS_WITHOUT_VALUE = (
    *("custom_op_handlers", "custom_ops", "custom_rewriter", "extra_opset"),
    *("inputs_as_nchw", "outputs_as_nchw", "shape_override"),
)

_CONVERT = "tf2onnx.convert"


@dataclass
class _Problems:
    """What tf2onnx only logs. It goes on to write a model that no runtime can load."""

    unsupported: set[str] = field(default_factory=set)
    errors: list[str] = field(default_factory=list)


_problems: ContextVar[_Problems | None] = ContextVar("tf2onnx_problems", default=None)


def _convert(call: Call) -> Any:
    with call.conversion() as recording:
        if not recording.active:
            return call.run()
        given = call.arguments | call.arguments.get("kwargs", {})
        with guard("reading tf2onnx's input"):
            _note_input(recording, given)
            recording.source = _source(given) if recording.verifies else None
        token = _problems.set(problems := _Problems())
        try:
            result = call.run()
        except Exception:
            recording.note(text=_in_words(problems.unsupported, problems.errors))
            raise
        finally:
            _problems.reset(token)
        with guard("reading tf2onnx's output"):
            _add(recording, result[0], given, problems)
    return result


def _note_input(recording: recorder.Recording, given: Mapping[str, Any]) -> None:
    chosen = options.changed(OPTIONS, given, {})
    recording.note(options=chosen | options.used(OPTIONS_WITHOUT_VALUE, given))
    if path := given.get("tflite_path"):
        quantization = tflite.note(recording, path, path)
        if quantization in ("int8", "uint8") and not given.get("dequantize"):
            recording.note(options={"quantization": quantization})
        return
    file_name = naming.of_converted(given.get("output_path"))
    if keras.is_model(given.get("model")):
        recording.note(model=keras.name(given["model"], file_name))
    elif function := given.get("function"):
        names = getattr(function, "__name__", ""), file_name
        code = naming.code_names(getattr(function, "python_function", None))
        shapes = [list(each.shape)[1:] for each in _specs(given.get("input_signature"))]
        recording.note(model=naming.choose(*names, outline=lambda: [code, shapes]))
    elif hasattr(graph := given.get("graph_def") or given.get("frozen_graph"), "library"):
        names = naming.of_path(given.get("name")), file_name  # the command gives a path
        recording.note(model=naming.choose(*names, outline=lambda: graph_def.outline(graph)))


def _source(given: Mapping[str, Any]) -> SourceModel | None:
    if path := given.get("tflite_path"):
        return SourceModel.of_file(path)
    model, function = given.get("model"), given.get("function")
    is_transposed = given.get("inputs_as_nchw") or given.get("outputs_as_nchw")
    if is_transposed or (model is None and function is None):
        return None
    return source_of_export(model, function, given.get("input_signature"))


def _specs(signature: Any) -> Iterator[Any]:
    leaves = sys.modules["tensorflow"].nest.flatten(signature)
    return (each for each in leaves if getattr(getattr(each, "shape", None), "rank", None))


def _add(
    recording: recorder.Recording, model: Any, given: Mapping[str, Any], problems: _Problems
) -> None:
    left = problems.unsupported & onnx.count_ops(model.graph).keys()  # some get folded away
    if text := _in_words(left, problems.errors):
        recording.add_failure(text, "")
        return
    path = None if given.get("large_model") else given.get("output_path")  # that one is a zip
    recording.add(path or model.SerializeToString())
    recording.add_findings(lambda record: other_opset(record, str(given.get("opset"))))


def _in_words(unsupported: set[str], errors: list[str]) -> str:
    """As tf2onnx logs them, without the names of nodes."""
    counter = ", ".join(f"'{op}': 1" for op in sorted(unsupported))
    return f"Unsupported ops: Counter({{{counter}}})" if unsupported else "\n".join(errors)


def _see_graph(call: Call) -> Any:
    graph = call.arguments.get("tf_graph")
    if (recording := recorder.current(call.converter.name)).active and graph is not None:
        with guard("counting TensorFlow's source ops"):
            recording.note(source_ops=graph_def.count_ops(graph.as_graph_def()) or None)
    return call.run()


def _see_mapping(call: Call) -> Any:
    result = call.run()
    # A TFLite graph is mapped to TensorFlow's ops first, and that pass leaves many alone.
    if (problems := _problems.get()) and not call.arguments.get("is_tflite"):
        with guard("reading tf2onnx's errors"):
            _, unsupported, errors = result
            problems.unsupported.update(unsupported)
            problems.errors += map(_failed_op, errors)
    return result


def _failed_op(error: Exception) -> str:
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    nodes = (frame.f_locals.get("node") for frame in frames[1:])  # as the op's handler got it
    op = next(filter(None, (getattr(node, "type", "") for node in nodes)), "")
    return f"tf2onnx failed to convert the op {op}: {type(error).__name__}: {error}"


def _load(call: Call) -> Any:
    """The command reads its input before it converts. Only a failure here is news."""
    with call.conversion() as recording:
        if recording.active:
            name = naming.of_path(call.arguments.get("model_path"))
            recording.note(model="" if naming.is_generic(name) else name)
        result = call.run()
        recording.discard()
    return result


def _start_command(call: Call) -> Any:
    """`python -m` runs the module without importing it. Its main() begins with this call."""
    with guard("hooking tf2onnx's command"):
        main = sys.modules["__main__"]
        if getattr(main.__spec__, "name", "") == _CONVERT:
            points.wrap(call.converter, _COMMON, main)
    return call.run()


_COMMON = Point(_CONVERT, "_convert_common", _convert, "main")

POINTS = (
    _COMMON,
    *(
        Point(_CONVERT, f"from_{source}", _convert, "main", copied=True)
        for source in ("keras", "function", "graph_def", "tflite")
    ),
    *(
        Point("tf2onnx.tf_loader", f"from_{source}", _load)
        for source in ("saved_model", "keras", "graphdef", "checkpoint")
    ),
    Point("tf2onnx.verbose_logging", "basicConfig", _start_command, "main"),
    Point("tf2onnx.tfonnx", "graphs_from_tf", _see_graph),
    Point("tf2onnx.tfonnx", "tensorflow_onnx_mapping", _see_mapping),
)
