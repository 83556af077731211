"""onnx2tf, which writes several files in one call."""

import re
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from convlog.client.guard import guard
from convlog.client.hooks import options
from convlog.client.hooks.points import Call, Point
from convlog.client.hooks.sources import onnx
from convlog.client.recording import file_names, recorder

OPTIONS = (
    "tflite_backend",
    "batch_size",
    "disable_group_convolution",
    "enable_batchmatmul_unfold",
    "enable_rnn_unroll",
    "flatbuffer_direct_allow_custom_ops",
    "flatbuffer_direct_custom_op_allowlist",
    "not_use_onnxsim",
    "optimization_for_gpu_delegate",
    "output_dynamic_range_quantized_tflite",
    "output_integer_quantized_tflite",
    "output_nms_with_argmax",
    "quant_type",
    "input_quant_dtype",
    "output_quant_dtype",
    "replace_to_pseudo_operators",
)
# These hold paths or tensor names, so only their use is recorded.
OPTIONS_WITHOUT_VALUE = ("overwrite_input_shape", "param_replacement_file")

# What follows the input's stem in an output's name. A number is a part of a split model.
_SUFFIX = rf"_({file_names.ONNX2TF_SUFFIX}|(?:part_\d{{4}}_)?\d{{4}})"

_printed_errors: ContextVar[list[str] | None] = ContextVar("printed_errors", default=None)


def _convert(call: Call) -> Any:
    with call.conversion() as recording:
        if not recording.active:
            return call.run()
        before = None
        with guard("reading onnx2tf's input"):
            before = _outputs(call)
            _note_input(recording, call)
        printed: list[str] = []
        token = _printed_errors.set(printed)
        try:
            return call.run()
        except (Exception, SystemExit) as error:
            with guard("reading onnx2tf's errors"):
                recording.note(errors=_structured_errors(error), text="\n".join(printed))
            raise
        finally:
            _printed_errors.reset(token)
            # The folder tells what was written whichever backend wrote it, and however far it got.
            with guard("reading onnx2tf's outputs"):
                if before is not None:
                    for variant, path, _ in sorted(_outputs(call) - before):
                        recording.add(path, variant=variant, quantization_asked="quant" in variant)


def _see_error(call: Call) -> Any:
    """onnx2tf prints why it cannot go on, then exits with no message."""
    if (printed := _printed_errors.get()) is not None:
        with guard("reading onnx2tf's errors"):
            printed.append("ERROR: " + " ".join(map(str, call.args)))
    return call.run()


def _note_input(recording: recorder.Recording, call: Call) -> None:
    from convlog.ops.variants import variant_of
    from convlog.wire.messages import Conversion

    given = call.arguments
    chosen = options.changed(OPTIONS, given, call.defaults)
    chosen |= options.used(OPTIONS_WITHOUT_VALUE, given)
    recording.note(
        options=chosen, variant=variant_of(Conversion(converter="onnx2tf", options=chosen))
    )
    path = given.get("input_onnx_file_path")
    graph = getattr(given.get("onnx_graph"), "graph", None) or onnx.read(path)
    recording.note(
        model=onnx.name(graph, given.get("input_tflite_file_path") or path),
        source_ops=onnx.count_ops(graph) if graph else None,
        source_hash=onnx.hash_of(given.get("input_tflite_file_path") or path),
    )


def _outputs(call: Call) -> set[tuple[str, Path, int]]:
    """The variant, path and time of each file in the output folder that is named for this input."""
    given = call.defaults | call.arguments
    source = given.get("input_tflite_file_path") or given.get("input_onnx_file_path") or "model"
    output_name = re.compile(re.escape(Path(source).stem) + _SUFFIX)
    folder = Path(given.get("output_folder_path") or ".")
    return {
        (match[1], path, path.stat().st_mtime_ns)
        for path in (*folder.glob("*.tflite"), *folder.glob("part_*/*.tflite"))
        if (match := output_name.fullmatch(path.stem))
    }


def _structured_errors(error: BaseException) -> list[Any]:
    from convlog.failures.explain import StructuredError

    cause: Any = error
    while cause is not None and not hasattr(cause, "reason_code"):
        cause = cause.__cause__
    return [StructuredError(code=cause.reason_code, op=cause.node_op)] if cause else []


POINTS = (
    Point("onnx2tf.onnx2tf", "convert", _convert, "main"),
    # Modules copy `error` as they load, so the main one may hold it already.
    Point("onnx2tf.utils.logging", "error", _see_error),
    Point("onnx2tf.onnx2tf", "error", _see_error),
)
