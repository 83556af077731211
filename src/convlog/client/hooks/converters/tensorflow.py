"""tf.lite.TFLiteConverter, by every route: its constructors, tflite_convert and Keras's export."""

from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any
from weakref import WeakKeyDictionary

from convlog.client.guard import guard
from convlog.client.hooks import naming, options
from convlog.client.hooks.points import Call, Point, unrecorded
from convlog.client.hooks.sources import graph_def, keras, tflite
from convlog.client.recording import recorder

_LITE = "tensorflow.lite.python.lite"
_CONVERT = "tensorflow.lite.python.convert"
_CALIBRATOR = "tensorflow.lite.python.optimize.calibrator"
_DEBUGGER = "tensorflow.lite.tools.optimize.debugging.python.debugger"

# Attributes of the converter, recorded when they are not at these values.
DEFAULTS = {
    "allow_custom_ops": False,
    "inference_type": "float32",
    "inference_input_type": "float32",
    "inference_output_type": "float32",
    "unfold_batchmatmul": False,
    "experimental_enable_resource_variables": True,
    "experimental_new_converter": True,
    "experimental_new_quantizer": True,
    "_experimental_disable_per_channel": False,
    "_experimental_disable_per_channel_quantization_for_dense_layers": False,
    "_experimental_lower_tensor_list_ops": True,
    "_experimental_default_to_single_batch_in_tensor_list_ops": False,
}
_ALWAYS_READ = ("optimizations", "representative_dataset")
# mlir_quantize's. Some hold tensor names, so only their use is recorded.
OPTIONS_WITHOUT_VALUE = ("fully_quantize", "denylisted_ops", "denylisted_nodes")

# A converter overwrites what it knows of its source as it works, and can be used again.
_names: WeakKeyDictionary[Any, str] = WeakKeyDictionary()
_files: WeakKeyDictionary[Any, str] = WeakKeyDictionary()
# The name and options of each calibrated model, by its bytes' hash, for when it is quantized.
_calibrated: dict[int, tuple[str, dict[str, str]]] = {}
_in_debugger: ContextVar[bool] = ContextVar("in_debugger", default=False)


def _convert(call: Call) -> Any:
    """Every route passes here once. The public `convert` methods call each other."""
    recording = call.conversion()
    converter, name, chosen = call.args[0], "", {}
    # Noted before the recording is entered, after which each note rewrites the marker.
    if recording.active:
        with guard("reading TensorFlow's options"):
            values = {key: getattr(converter, key, None) for key in (*DEFAULTS, *_ALWAYS_READ)}
            recording.note(options=(chosen := options_of(values | vars(converter.target_spec))))
        with guard("naming a TensorFlow model"):
            recording.note(model=(name := _name(converter)))
    if recording.verifies:
        with guard("keeping a TensorFlow model"):
            from convlog.client.hooks.references.tensorflow import source_of

            recording.source = source_of(converter)
    with recording:
        result = run_noting_errors(recording, call)
        # These two are steps on the way to mlir_quantize, and only their failure is news.
        if getattr(converter, "_experimental_calibrate_only", False):
            with guard("keeping a calibrated model's name"):
                _calibrated[hash(bytes(result))] = name, chosen
            recording.discard()
        elif _in_debugger.get():
            recording.discard()
        recording.add(result, quantization_asked=asks_for_quantization(chosen))
    return result


def _quantize(call: Call) -> Any:
    """mlir_quantize, where it is called on a calibrated model and not by a converter."""
    given = call.arguments
    if given.get("enable_numeric_verify") or given.get("enable_whole_model_verify"):
        return call.run()  # for the debugger to measure with, and not to ship
    with call.conversion() as recording:
        if recording.active:
            with guard("reading mlir_quantize's input"):
                source = given.get("input_data_str")
                tflite.note(recording, source, None)
                if recording.verifies:
                    from convlog.client.trying.source import SourceModel

                    recording.source = SourceModel.of_file(source)
                key = hash(bytes(source)) if isinstance(source, bytes | bytearray) else 0
                name, chosen = _calibrated.get(key, ("", {}))
                used = options.used(OPTIONS_WITHOUT_VALUE, given)
                recording.note(model=name, options=chosen | used)
        result = run_noting_errors(recording, call)
        recording.add(result, quantization_asked=True)
    return result


def _debug(call: Call) -> Any:
    token = _in_debugger.set(True)
    try:
        return call.run()
    finally:
        _in_debugger.reset(token)


def _convert_graph_def(call: Call) -> Any:
    """toco_convert comes here without a converter. Inside a converter's call this does nothing."""
    with call.conversion() as recording:
        chosen = {}
        if recording.active:
            with guard("reading toco_convert's input"):
                recording.note(options=(chosen := options_of(_from_toco(call.kwargs))))
                if hasattr(graph := call.arguments.get("input_data"), "node"):
                    name = naming.choose(outline=lambda: graph_def.outline(graph))
                    recording.note(model=name, source_ops=graph_def.count_ops(graph))
        result = run_noting_errors(recording, call)
        recording.add(result, quantization_asked=asks_for_quantization(chosen))
    return result


def run_noting_errors(recording: recorder.Recording, call: Call) -> Any:
    try:
        return call.run()
    except Exception as error:
        with guard("reading TensorFlow's errors"):
            recording.note(errors=_structured_errors(error))
        raise


def _construct(call: Call) -> Any:
    """A constructor loads the model, so it can fail before there is anything to convert."""
    file_name = ""
    with call.conversion() as recording:
        with guard("naming a TensorFlow model"):
            paths = ("saved_model_dir", "graph_def_file", "model_file")
            file_name = naming.of_path(next(filter(None, map(call.arguments.get, paths)), None))
            if not naming.is_generic(file_name):
                recording.note(model=file_name)
        converter = call.run()
        recording.discard()
    with guard("naming a TensorFlow model"):
        _files[converter] = file_name
    return converter


def _see_graph(call: Call) -> Any:
    if (recording := recorder.current(call.converter.name)).active:
        with guard("counting TensorFlow's source ops"):
            if (graph := call.arguments.get("graph_def")) is not None:
                recording.note(source_ops=graph_def.count_ops(graph))
    return call.run()


def _see_flags(call: Call) -> Any:
    if (recording := recorder.current(call.converter.name)).active:
        with guard("reading TensorFlow's ModelFlags"):
            recording.note(flags=call.arguments["model_flags"].SerializeToString())
    return call.run()


def _see_samples(call: Call) -> Any:
    source = recorder.current(call.converter.name).source
    if source and callable(dataset := call.arguments.get("dataset_gen")):
        copied = {"dataset_gen": lambda: source.samples.copying(dataset())}
        return call.function(**(call.arguments | copied))
    return call.run()


def options_of(values: Mapping[str, Any]) -> dict[str, str]:
    """From the attributes of a converter and of its target_spec, by name."""
    listed = {key: values[key] for key in DEFAULTS if values.get(key) is not None}
    listed["supported_types"] = values.get("supported_types")
    listed["representative_dataset"] = values.get("representative_dataset") is not None
    return {
        "optimizations": options.text(values.get("optimizations") or None),
        "supported_ops": options.text(values.get("supported_ops", "TFLITE_BUILTINS")),
        **options.changed(listed, listed, DEFAULTS),
    }


def _from_toco(given: Mapping[str, Any]) -> dict[str, Any]:
    """toco_convert's keywords, under the names that a converter has for them."""
    return {
        **given,
        "optimizations": "DEFAULT" if given.get("post_training_quantize") else None,
        "supported_types": "float16" if given.get("quantize_to_float16") else None,
        "supported_ops": given.get("target_ops") or "TFLITE_BUILTINS",
    }


def asks_for_quantization(chosen: dict[str, str]) -> bool:
    return (
        chosen.get("optimizations", "none") not in ("none", "EXPERIMENTAL_SPARSITY")
        or "INT8" in chosen.get("supported_ops", "")
        or "inference_type" in chosen
    )


def _name(converter: Any) -> str:
    if converter not in _names:
        _names[converter] = keras.being_exported() or _find_name(converter)
    return _names[converter]


def _find_name(converter: Any) -> str:
    file_name = _files.get(converter) or naming.of_path(converter.saved_model_dir)
    owner = getattr(converter, "_trackable_obj", None)
    models = (getattr(converter, "_keras_model", None), owner)
    if (model := next(filter(keras.is_model, models), None)) is not None:
        return keras.name(model, file_name)
    if functions := getattr(converter, "_funcs", None):
        return naming.choose(
            file_name,
            # Only a tf.Module has a name that its author chose.
            getattr(owner, "name", None) if hasattr(owner, "submodules") else None,
            functions[0].graph.name,
            outline=lambda: [graph_def.function_outline(function) for function in functions],
        )
    if (graph := getattr(converter, "_graph_def", None)) is not None:
        return naming.choose(file_name, outline=lambda: graph_def.outline(graph))
    if folder := converter.saved_model_dir:
        return naming.choose(file_name, outline=lambda: graph_def.saved_model_outline(folder))
    return ""


def _structured_errors(error: Exception) -> list[Any]:
    from convlog.failures.explain import StructuredError

    return [
        StructuredError(
            code=entry.ErrorCode.Name(entry.error_code),
            op=entry.operator.name,
            component=entry.subcomponent,
            message=entry.error_message,
        )
        for entry in (error.errors if type(error).__name__ == "ConverterError" else ())  # type: ignore[attr-defined]
    ]


POINTS = (
    Point(_LITE, "TFLiteConverterBase._convert_and_export_metrics", _convert, "main"),
    Point(_LITE, "TFLiteConverterBase._save_conversion_params_metric", _see_graph),
    Point(_CONVERT, "convert", _see_flags),
    Point(_CONVERT, "convert_graphdef", _convert_graph_def),
    Point(_CONVERT, "mlir_quantize", _quantize),
    Point(_LITE, "TFLiteConverterV2.from_concrete_functions", _construct),
    Point(_LITE, "TFLiteConverterV2.from_keras_model", _construct),
    Point(_LITE, "TFLiteConverterV2.from_saved_model", _construct),
    Point(_LITE, "TFLiteConverter.from_frozen_graph", _construct),
    Point(_LITE, "TFLiteConverter.from_keras_model_file", _construct),
    Point(_LITE, "TFLiteConverter.from_saved_model", _construct),
    Point(_LITE, "TFLiteConverter.from_session", _construct),
    Point(_CALIBRATOR, "Calibrator._feed_tensors", _see_samples, "optional"),
    Point(_DEBUGGER, "QuantizationDebugger.__init__", _debug),
    Point("tensorflow.lite.python.authoring.authoring", "_Compatible.__call__", unrecorded),
)
