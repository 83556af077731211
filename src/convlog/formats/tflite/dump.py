"""What `convlog dump` shows of a TFLite model, besides its ops."""

from collections.abc import Sequence
from typing import Any

from convlog.formats.flatbuffer import Tables
from convlog.formats.tflite import metadata, slots
from convlog.formats.tflite.model import Model, read_model, tensor_specs
from convlog.formats.tflite.reader import graph_of, operands
from convlog.ops import names
from convlog.ops.graph import Graph, TensorSpec
from convlog.ops.versions import min_runtime

INVALID = "(invalid)"
MAX_GROUP_CHARS = 512

Rows = list[dict[str, Any]]


def dump(view: memoryview) -> tuple[Graph, dict[str, Any]]:
    with read_model(view) as model:
        specs = tensor_specs(model)
        graph = graph_of(model, specs)
        buffers = metadata.metadata_buffers(model)
        return graph, {
            "schema_version": model.root.numbers(slots.Model.VERSION, "I")[0],
            "description": model.root.texts(slots.Model.DESCRIPTION)[0],
            "quantization": graph.quantization,
            "min_runtime": min_runtime(((op.name, op.version) for op in graph.ops), graph.features),
            "features": graph.features,
            "compiled_for": graph.compiled_for,
            "embedded_min_runtime": graph.min_runtime_version,
            "conversion_metadata": graph.conversion_metadata,
            "operator_codes": _operator_codes(model),
            "subgraphs": _subgraphs(model),
            "signatures": [each._asdict() for each in metadata.signature_defs(model)],
            "tensors": _tensors(model, specs),
            "buffers": [
                {"index": index, "offset": start if size else None, "size_bytes": size}
                for index, (start, size) in enumerate(model.buffers)
            ],
            "external_buffers": _external_buffers(model.root),
            "metadata": [{"name": name, "size_bytes": size} for name, (_, size) in buffers.items()],
        }


def _rows(**columns: Sequence[Any]) -> Rows:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _operator_codes(model: Model) -> Rows:
    return [
        {
            "index": index,
            "name": code.name if 0 <= code.code < len(names.BUILTINS) else INVALID,
            "code": code.code,
            "version": code.version,
        }
        for index, code in enumerate(model.codes)
    ]


def _subgraphs(model: Model) -> Rows:
    return _rows(
        index=range(len(model.subgraphs)),
        name=model.subgraphs.texts(slots.Subgraph.NAME),
        inputs=model.subgraphs.vectors(slots.Subgraph.INPUTS),
        outputs=model.subgraphs.vectors(slots.Subgraph.OUTPUTS),
        tensors=model.tensor_counts,
        ops=model.op_counts,
    )


def _tensors(model: Model, specs: Sequence[TensorSpec]) -> Rows:
    tensors, slot, stored = model.tensors, slots.Tensor, operands(model, specs)
    zero_points = tensors.child(slot.QUANTIZATION).firsts(slots.Quantization.ZERO_POINT, "q")
    return _rows(
        subgraph=[index for index, count in enumerate(model.tensor_counts) for _ in range(count)],
        index=[index for count in model.tensor_counts for index in range(count)],
        type=[spec.type for spec in specs],
        dims=[spec.dims for spec in specs],
        shape_signature=[dims or None for dims in tensors.vectors(slot.SHAPE_SIGNATURE)],
        buffer=tensors.numbers(slot.BUFFER, "I"),
        external_buffer=[id_ or None for id_ in tensors.numbers(slot.EXTERNAL_BUFFER, "I")],
        is_const=[spec.is_const for spec in specs],
        is_variable=tensors.numbers(slot.IS_VARIABLE, "?", False),
        is_sparse=[tensor.is_sparse for tensor in stored],
        scales=[tensor.scale_count for tensor in stored],
        scale=[tensor.first_scale if tensor.scale_count == 1 else None for tensor in stored],
        zero_point=[
            zero_point if tensor.scale_count == 1 else None
            for tensor, zero_point in zip(stored, zero_points, strict=True)
        ],
        name=tensors.texts(slot.NAME),
    )


def _external_buffers(root: Tables) -> Rows:
    groups, _ = root.children(slots.Model.EXTERNAL_BUFFER_GROUPS, "external buffer groups")
    buffers, _ = root.children(slots.Model.EXTERNAL_BUFFERS, "external buffers")
    files = dict(enumerate(groups.texts(slots.ExternalBufferGroup.NAME)))
    slot = slots.ExternalBuffer
    return _rows(
        id=buffers.numbers(slot.ID, "I"),
        offset=buffers.numbers(slot.OFFSET, "Q"),
        size_bytes=buffers.numbers(slot.LENGTH, "Q"),
        # Any number of buffers may share a group, so its name is cut to a path's length.
        group=[
            files.get(index, INVALID)[:MAX_GROUP_CHARS]
            for index in buffers.numbers(slot.GROUP, "I")
        ],
    )
