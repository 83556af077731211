"""torch.onnx.export: the exporter that is built on torch.export, and the TorchScript one."""

import io
import os
import sys
import traceback
from collections import Counter
from collections.abc import Mapping
from typing import Any

from convlog.checks.export_findings import other_opset
from convlog.client.guard import guard
from convlog.client.hooks import imports, naming, options, unsaved
from convlog.client.hooks.points import Call, Point
from convlog.client.hooks.references.torch import source_of_export
from convlog.client.hooks.sources import torch
from convlog.client.recording import recorder

# Recorded when they are not at these values.
DEFAULTS = {
    "do_constant_folding": True,
    "export_modules_as_functions": False,
    "export_params": True,
    "external_data": True,
    "keep_initializers_as_inputs": False,
    "operator_export_type": "ONNX",
    "opset_version": None,
    "optimize": True,
    "training": "EVAL",
}
OPTIONS_WITHOUT_VALUE = (
    "custom_opsets",
    "custom_translation_table",
    "dynamic_axes",
    "dynamic_shapes",
)

_EXPORTER = "torch.onnx._internal.exporter"
_TORCHSCRIPT = "torch.onnx._internal.torchscript_exporter.utils"
if not imports.exists(_TORCHSCRIPT):  # before PyTorch 2.9
    _TORCHSCRIPT = "torch.onnx.utils"


def _export(call: Call) -> Any:
    """The file is written later, by torch.onnx.export or by whoever gets the program."""
    with call.conversion() as recording:
        if not recording.active:
            return call.run()
        given = _public_arguments(call)
        name, chosen = _note_input(recording, given, dynamo=True)
        program = call.run()
        with guard("reading torch.onnx's output"):
            if isinstance(given.get("f"), io.BytesIO):
                _add(recording, program.model_proto.SerializeToString(), chosen)
            else:
                unsaved.hold(program, unsaved.Unsaved(recording, name, chosen))
                recording.defer()
    return program


def _save(call: Call) -> Any:
    program = call.args[0]
    if (waiting := unsaved.find(program)) is None:
        return call.run()
    with waiting.resume(call) as recording:
        result = call.run()
        with guard("reading torch.onnx's output"):
            _add(recording, call.arguments["destination"], waiting.options)
    unsaved.release(program)
    return result


def _export_torchscript(call: Call) -> Any:
    with call.conversion() as recording:
        if not recording.active:
            return call.run()
        given = _public_arguments(call)
        _, chosen = _note_input(recording, given, dynamo=False)
        result = call.run()
        with guard("reading torch.onnx's output"):
            _add(recording, given["f"], chosen)
    return result


def _public_arguments(call: Call) -> dict[str, Any]:
    """Those of torch.onnx.export, which has no hook: its warnings would name the hook's line."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if (frame.f_globals.get("__name__"), frame.f_code.co_name) == ("torch.onnx", "export"):
            return dict(frame.f_locals)
    return call.arguments


def _note_input(
    recording: recorder.Recording, given: Mapping[str, Any], *, dynamo: bool
) -> tuple[str, dict[str, str]]:
    name, chosen = "", {"dynamo": options.text(dynamo)}
    with guard("reading a PyTorch model"):
        chosen |= options.changed(DEFAULTS, given, DEFAULTS)
        chosen |= options.used(OPTIONS_WITHOUT_VALUE, given)
        if torch.is_model(model := given.get("model")):
            chosen |= torch.quantization_option(model)
            name = torch.name(model, naming.of_converted(given.get("f")))
            if recording.verifies:
                recording.source = source_of_export(model, given.get("args"), given.get("kwargs"))
    recording.note(model=name, options=chosen)
    return name, chosen


def _add(recording: recorder.Recording, file: Any, chosen: Mapping[str, str]) -> None:
    if isinstance(file, io.BytesIO):
        file = file.getvalue()
    elif not isinstance(file, str | bytes | os.PathLike):
        file.flush()
        if not isinstance(file := getattr(file, "name", None), str):
            return  # a stream that cannot be read back
    recording.add(file)
    recording.add_findings(lambda record: other_opset(record, chosen.get("opset_version", "")))


def _see_program(call: Call) -> Any:
    """Before decomposition, which is where an op with no ONNX form may already fail."""
    if (recording := recorder.current(call.converter.name)).active:
        with guard("counting PyTorch's source ops"):
            recording.note(source_ops=torch.count_ops(call.arguments["exported_program"]))
    return call.run()


def _see_trace(call: Call) -> Any:
    if (recording := recorder.current(call.converter.name)).active:
        with guard("counting PyTorch's source ops"):
            recording.note(source_ops=Counter(torch.traced_ops(call.arguments["graph"])))
    return call.run()


POINTS = (
    Point(f"{_EXPORTER}._core", "export", _export, "main"),
    Point(f"{_EXPORTER}._onnx_program", "ONNXProgram.save", _save, "main"),
    Point(f"{_EXPORTER}._core", "_prepare_exported_program_for_export", _see_program),
    Point(_TORCHSCRIPT, "export", _export_torchscript, "main"),
    Point(_TORCHSCRIPT, "_optimize_graph", _see_trace),
)
