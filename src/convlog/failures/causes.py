"""Every cause, and what usually helps. The names are stored, so they never change."""

from collections.abc import Sized

_FLEX = "add tf.lite.OpsSet.SELECT_TF_OPS to target_spec.supported_ops and ship the Flex delegate"
_CUSTOM = "set allow_custom_ops and register a kernel for each in the runtime"

HINTS = {
    "needs_flex": f"Rewrite these ops with built-in ones, or {_FLEX}.",
    "needs_custom": (
        f"Rewrite these ops with built-in ones, or {_CUSTOM}. A newer converter may support them."
    ),
    "needs_flex_and_custom": (
        f"Rewrite these ops with built-in ones. Or, for the Select ops, {_FLEX}; "
        f"for the others, {_CUSTOM}."
    ),
    "unsupported_data_type": (
        "The op exists, but not for this data type. Export in float32 or int32, without a "
        "mixed-precision policy, and leave smaller types to the converter's quantization."
    ),
    "tensorlist_dynamic_shape": (
        "Give the model a fixed batch size and sequence length, or unroll its recurrent layers. "
        f"Otherwise set _experimental_lower_tensor_list_ops = False, {_FLEX}."
    ),
    "gpu_incompatible": (
        "Replace these ops, or drop GPU from experimental_supported_backends to run on the CPU."
    ),
    "control_flow_v1": "Call tf.compat.v1.enable_control_flow_v2(), then build the graph again.",
    "no_lowering": "Rewrite the op with supported ones, or register a decomposition or lowering.",
    "data_dependent_control_flow": (
        "Python code branches on a tensor's value. Use torch.where or torch.cond."
    ),
    "dynamic_boolean_index": (
        "Indexing by a mask gives a shape that depends on the data. Use torch.where."
    ),
    "lowering_failed": "The op is supported, but not as used here. Try static shapes and float32.",
    "legalization_failed": (
        "The converter has no TFLite form for this use of the op. Rewrite it, or upgrade."
    ),
    "mlir_verification": (
        "The op's shapes or attributes break one of its rules. Try static shapes, or rewrite it."
    ),
    "onnx_unsupported_op": "Replace the op in the ONNX graph, or try a newer converter.",
    "onnx_custom_op_not_allowed": (
        "Rewrite the op, or add it to the custom op allow-list and register a kernel for it."
    ),
    "onnx_unsupported_shape": "onnx2tf converts this op for some shapes only. Change its shape.",
    "onnx_unsupported_use": (
        "onnx2tf converts this op, but not with these inputs or attributes. Simplify the graph so "
        "that its parameters are constant, or rewrite it."
    ),
    "onnx_op_failed": (
        "Often a wrong guess at the layout. Fix the input shapes (-b, -ois), or correct the op "
        "with a parameter replacement file (-prf)."
    ),
    "unsupported_layer": "Replace the layer in the source model, or give BigDL a converter for it.",
    "unsupported_layer_option": "Remove the layer or option that BigDL's loader does not handle.",
    "quantization_unsupported_op": (
        "Add tf.lite.OpsSet.TFLITE_BUILTINS to target_spec.supported_ops to keep them in float."
    ),
    "missing_representative_dataset": (
        "Set converter.representative_dataset to a function that yields typical inputs."
    ),
    "missing_calibration": "Calibrate on sample inputs that reach every tensor, then quantize.",
    "missing_recipe": "Load a quantization recipe before calling quantize().",
    "calibration_dtype_mismatch": (
        "Cast the samples to the input's data type. NumPy makes float64 unless told otherwise."
    ),
    "calibration_shape_mismatch": "Give each sample the input's shape, batch dimension included.",
    "calibration_input_count": "Yield a list with one array for each of the model's inputs.",
    "bad_inference_io_type": (
        "Integer inputs and outputs need full integer quantization: set optimizations and "
        "representative_dataset, and use a type that fits the quantization."
    ),
    "runtime_missing_op": (
        "The runtime lacks this op or its version. Upgrade it, add the op to its resolver, or "
        "convert with an older converter. `convlog check --runtime` tells in advance."
    ),
    "runtime_needs_flex": "Link the Flex delegate into the app, or convert without Select TF ops.",
    "runtime_needs_custom": "Register a kernel for the op with the interpreter, or rewrite the op.",
    "op_failed_to_run": (
        "The op refused its inputs. In calibration, compare the samples' shapes with the model's."
    ),
    "unregistered_op": "Import the library that defines the op before loading the model.",
    "missing_graph_node": "Check the input and output names against the graph's nodes.",
    "no_signature": "Save the model with a signature, and ask for one that it has.",
    "dynamic_input_shape": "Give each input a fixed shape.",
    "shape_mismatch": "Check the input shapes and layout (NCHW or NHWC) against the model's.",
    "variables_not_frozen": "Set converter.experimental_enable_resource_variables = True.",
    "model_too_large": "Convert from a SavedModel with a recent converter, or split the model.",
    "out_of_memory": "Convert on a machine with more memory, or use smaller inputs.",
    "environment": "Install the missing package, or versions that the converter supports.",
    "input_not_found": "Check the path, and that the step which writes it has run.",
    "invalid_model": "The file is damaged or in another format. Export or download it again.",
    "invalid_flatbuffer": "The file is not a whole .tflite model. Write and read it as bytes.",
    "native_crash": (
        "The converter's process died. SIGKILL usually means that memory ran out. For other "
        "signals, try another converter version, or convert without quantization to narrow it down."
    ),
    "unknown": "Look for a conversion of this model that succeeded, and compare the two.",
}

# Without blockers, these cover unrelated failures, which the message's wording tells apart.
_BROAD = frozenset(
    {
        "unknown",
        "environment",
        "input_not_found",
        "invalid_model",
        "shape_mismatch",
        "runtime_missing_op",
        "unsupported_data_type",
        "unsupported_layer_option",
        "native_crash",
    }
)


def is_vague(cause: str, blockers: Sized) -> bool:
    """Whether the cause and blockers say too little to group by."""
    return not len(blockers) and (cause in _BROAD or cause not in HINTS)


def hint(cause: str) -> str:
    """What usually helps, or "" for a cause that this version does not know."""
    return HINTS.get(cause, "")
