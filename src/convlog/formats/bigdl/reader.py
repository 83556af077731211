"""A BigDL model as a Graph."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from convlog.errors import FormatError
from convlog.formats.bigdl.layers import (
    BIGDL_PACKAGE,
    OPS_WITH_LAYERS,
    is_input,
    layers,
    modules_in,
    node_name,
    op_name,
    strings_in,
)
from convlog.formats.bigdl.structure import read_structure
from convlog.formats.protowire import head_fields
from convlog.formats.sniff import HEAD_BYTES, known_by_magic
from convlog.ops.graph import MAX_OPS, MAX_RANK, Graph, OpSignature, Port, TensorSpec
from convlog.wire.bigdl import QUANT, AttrValue, BigDLModule, BigDLTensor, DataType, Shape

_CLASS_NAME = re.compile(rb"([a-z_][\w$]*\.)+[A-Z][\w$]*")
_PACKAGE_IN_FIELD_7 = re.compile(rb":.com\.intel\.analytics\.", re.DOTALL)
# By a module's numeric type or a tensor's DataType, in lower case.
_TYPES = {
    **{name: name for name in ("float", "int32", "int64", "string", "bool")},
    "double": "float64",
    "int": "int32",
    "long": "int64",
    "short": "int16",
    "boolean": "bool",
    "char": "uint16",
    "bytes": "string",
}
_TENSOR_TYPES = {number: _TYPES.get(name.lower()) for name, number in DataType.items()}
_SCALARS = {"int32Value", "int64Value", "floatValue", "doubleValue", "stringValue", "boolValue"}
_SCALAR_ARRAYS = ("i32", "i64", "flt", "dbl", "str", "boolean")
_BOOKKEEPING = {"module_tags", "module_numerics", "is_keras_module", "is_cell_module"}
_QUANTIZED_WEIGHTS = ("weight", "weights")
# Copies of the parameters, and training state.
_NOT_WEIGHTS = ("init", "grad", "save", "global_storage", *_QUANTIZED_WEIGHTS)


def detect(view: memoryview) -> bool:
    """protobuf parses nearly anything as a module, so look for a class name in its moduleType."""
    head, (found, _) = bytes(view[:HEAD_BYTES]), head_fields(view)
    names = (field.value[:HEAD_BYTES] for field in found if field.number == 7)
    is_named = _PACKAGE_IN_FIELD_7.search(head) or any(map(_CLASS_NAME.fullmatch, names))
    return bool(is_named) and not known_by_magic(head)  # an archive may have a model inside


def read_graph(view: memoryview) -> Graph:
    return graph_of(read_structure(view))


def graph_of(root: BigDLModule) -> Graph:
    found: list[BigDLModule] = []
    for layer in layers(root):
        if len(found) == MAX_OPS:
            raise FormatError(f"the BigDL model has more than {MAX_OPS:,} layers")
        found.append(layer)
    op_layers = [layer for layer in found if not is_input(layer)]
    ops = tuple(map(_op, op_layers))
    inputs = _ports(root, "inputNames", root.inputShape, found[:1])
    # Layers that share weights share their storage.
    weights = {
        tensor.storage.id or (index, place)
        for index, layer in enumerate(op_layers)
        for place, tensor in enumerate(_weights(layer))
    }
    return Graph(
        format="bigdl",
        ops=ops,
        inputs=inputs,
        outputs=_ports(root, "outputNames", root.outputShape, found[-1:]),
        tensor_count=len(inputs) + len(weights) + sum(len(op.outputs) for op in ops),
        quantization=_quantization(ops),
        converter="bigdl",
        converter_version=root.version,
    )


def _op(layer: BigDLModule) -> OpSignature:
    weights = (
        TensorSpec(
            "int8" if tensor.tensorType == QUANT else _TENSOR_TYPES.get(tensor.datatype),
            _checked(tensor.size),
            is_const=True,
            is_quantized=tensor.tensorType == QUANT,
        )
        for tensor in _weights(layer)
    )
    is_bigdls = layer.moduleType.startswith(BIGDL_PACKAGE)
    return OpSignature(
        name=op_name(layer.moduleType),
        kind="builtin" if is_bigdls else "custom",
        version=None,
        inputs=(*_activations(layer, layer.inputShape, len(layer.preModules) or 1), *weights),
        outputs=_activations(layer, layer.outputShape, 1),
        custom_name=None if is_bigdls else layer.moduleType,
        builtin_options={
            name: value
            for name in sorted(set(layer.attr) - _BOOKKEEPING)
            if (value := _plain(layer.attr[name])) is not None
        },
        ext_options={
            name: [_plain(scale) for scale in scales]
            for name, scales in (
                ("input_scales", layer.inputScales),
                ("output_scales", layer.outputScales),
                ("weight_scales", layer.weightScales),
            )
            if scales
        },
    )


def _activations(module: BigDLModule, shape: Shape, otherwise: int) -> tuple[TensorSpec, ...]:
    """Only Keras-style modules state their shapes. Others get `otherwise` tensors without one."""
    numerics = strings_in(module, "module_numerics")
    data_type = _TYPES.get(numerics[0].lower()) if numerics else None
    stated = tuple(
        TensorSpec(data_type, dims, is_shape_dynamic=-1 in dims) for dims in _dims(shape)
    )
    return stated or (TensorSpec(data_type, None),) * otherwise


def _dims(shape: Shape) -> Iterator[tuple[int, ...]]:
    if shape.shapeValue:
        yield _checked(shape.shapeValue)
    for part in shape.shape:
        yield from _dims(part)


def _checked(dims: Sequence[int]) -> tuple[int, ...]:
    if len(dims) > MAX_RANK:
        raise FormatError(f"a tensor of the BigDL model has more than {MAX_RANK} dimensions")
    return tuple(dims)


def _weights(layer: BigDLModule) -> list[BigDLTensor]:
    def in_attributes(names: Sequence[str]) -> Iterator[BigDLTensor]:
        for value in (layer.attr[name] for name in names if name in layer.attr):
            yield value.tensorValue
            yield from value.arrayValue.tensor

    if op_name(layer.moduleType) in OPS_WITH_LAYERS:
        return []  # it repeats those of its layers
    # A recurrent cell keeps its input projection apart.
    projection = modules_in(layer, "preTopology")
    tensors = [
        *(tensor for module in projection for tensor in module.parameters),
        *in_attributes(_QUANTIZED_WEIGHTS),
        *(layer.parameters or (layer.weight, layer.bias)),
        *in_attributes(sorted(name for name in layer.attr if not name.startswith(_NOT_WEIGHTS))),
    ]
    return [tensor for tensor in tensors if tensor.size or tensor.isScalar]


def _plain(value: AttrValue) -> Any:
    """A number, string or list of them. None for anything else."""
    member = value.WhichOneof("value")
    if member in _SCALARS:
        return getattr(value, member)
    arrays = (getattr(value.arrayValue, name) for name in _SCALAR_ARRAYS)
    return next((list(array) for array in arrays if array), None)


def _ports(
    root: BigDLModule, attribute: str, shape: Shape, end: Sequence[BigDLModule]
) -> tuple[Port, ...]:
    """A graph lists its ends. Any other model has one: its first or last layer."""
    is_keras_model = op_name(root.moduleType) == "keras.Model" and root.subModules
    graph = root.subModules[0] if is_keras_model else root
    names = list(strings_in(graph, attribute)) or [node_name(layer) for layer in end]
    specs = _activations(root, shape, len(names))
    names += [""] * (len(specs) - len(names))
    return tuple(map(Port, names, specs))


def _quantization(ops: Sequence[OpSignature]) -> str:
    if any(op.name.startswith("quantized.") for op in ops):
        return "int8"
    return "calibrated" if any(op.ext_options for op in ops) else "none"
