"""ONNX Runtime's quantizers."""

from functools import partial
from typing import Any

from convlog.client.guard import guard
from convlog.client.hooks import options, unsaved
from convlog.client.hooks.points import Call, Point
from convlog.client.hooks.sources import onnx

OPTIONS = (
    "activation_type",
    "calibrate_method",
    "op_types_to_quantize",
    "per_channel",
    "quant_format",
    "reduce_range",
    "use_external_data_format",
    "weight_type",
)
# These hold the names of nodes, so only their use is recorded.
OPTIONS_WITHOUT_VALUE = ("extra_options", "nodes_to_exclude", "nodes_to_quantize")
# Attributes of a quantizer of weights, or of its algo_config.
WEIGHT_OPTIONS = ("algorithm", "bits", "block_size", "is_symmetric", "quant_format", "quant_type")


def _quantize(quantizer: str, call: Call) -> Any:
    with call.conversion() as recording:
        if not recording.active:
            return call.run()
        given = call.arguments
        with guard("reading the quantizer's input"):
            chosen = options.changed(OPTIONS, given, call.defaults)
            chosen |= options.used(OPTIONS_WITHOUT_VALUE, given)
            recording.note(options={"quantizer": quantizer, **chosen})
            onnx.note(recording, given.get("model_input"), given.get("model_output"))
        result = call.run()
        with guard("reading the quantizer's output"):
            recording.add(given["model_output"], quantization_asked=True)
    return result


def _process(kind: str, call: Call) -> Any:
    """A quantizer of weights changes its model in memory, and the caller saves that."""
    with call.conversion() as recording:
        if not recording.active:
            return call.run()
        quantizer, name, chosen = call.args[0], "", {"quantizer": kind}
        with guard("reading the quantizer's input"):
            values = vars(quantizer) | getattr(vars(quantizer).get("algo_config"), "__dict__", {})
            chosen |= options.changed(WEIGHT_OPTIONS, values, {})
            recording.note(options=chosen)
            name = onnx.note(recording, values.get("model_path") or quantizer.model.model)
        result = call.run()
        with guard("keeping a quantized model"):
            unsaved.hold(quantizer.model, unsaved.Unsaved(recording, name, chosen))
            recording.defer()
    return result


def _save(call: Call) -> Any:
    model = call.args[0]
    if (waiting := unsaved.find(model)) is None:
        return call.run()
    with waiting.resume(call) as recording:
        result = call.run()
        with guard("reading the quantizer's output"):
            recording.add(call.arguments["output_path"], quantization_asked=True)
    unsaved.release(model)
    return result


POINTS = (
    Point(".quantize", "quantize_static", partial(_quantize, "static"), "main", copied=True),
    Point(".quantize", "quantize_dynamic", partial(_quantize, "dynamic"), "main", copied=True),
    *(
        Point(f".matmul_{kind}_quantizer", f"{name}.process", partial(_process, kind), "optional")
        for kind, name in (("nbits", "MatMulNBitsQuantizer"), ("bnb4", "MatMulBnb4Quantizer"))
    ),
    Point(".onnx_model", "ONNXModel.save_model_to_file", _save),
)
