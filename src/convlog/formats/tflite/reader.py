"""A TFLite file as a Graph, or as the Listing that its log needs."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

from convlog.formats.flatbuffer import damaged
from convlog.formats.logs.build import Listing
from convlog.formats.tflite import metadata, slots
from convlog.formats.tflite.features import external_files, file_features
from convlog.formats.tflite.model import Model, read_model, tensor_specs, tensor_types
from convlog.formats.tflite.operators import read_operators, subgraph_of_each, tensor_finders
from convlog.formats.tflite.options import OptionReader
from convlog.ops.ext_options import Operand, ext_options
from convlog.ops.graph import MAX_RANK, Graph, OpSignature, Port, TensorSpec
from convlog.ops.quantization import NONE, quantization_of
from convlog.ops.signature import format_operand, join_signature

_SpecOf = Callable[[int], TensorSpec]  # by a tensor's index


def detect(view: memoryview) -> bool:
    return bytes(view[4:8]) == b"TFL3"


def read_listing(view: memoryview) -> Listing:
    """It makes no object for an op or its tensors, which is most of what a Graph costs."""
    with read_model(view) as model:
        operators, types = read_operators(model), tensor_types(model)
        texts = list(map(format_operand, types, model.shapes))
        text_of = tensor_finders(model, texts, format_operand(None, None))
        signatures = [
            join_signature(code.name, code.version, map(text_of[at], ins), map(text_of[at], outs))
            for at, code, ins, outs in zip(subgraph_of_each(model), *operators, strict=True)
        ]
        inputs, outputs = _interface(model, lambda at: TensorSpec(types[at], model.shapes[at]))
        conversion = metadata.conversion_metadata(model, metadata.metadata_buffers(model))
        return Listing(
            ops=[(code.name, code.kind) for code in operators.codes],
            signatures=signatures,
            inputs=inputs,
            outputs=outputs,
            converter_version=conversion.get("tensorflow_version", ""),
            external_files=external_files(model),
        )


def read_graph(view: memoryview) -> Graph:
    with read_model(view) as model:
        return graph_of(model, tensor_specs(model))


def graph_of(model: Model, specs: Sequence[TensorSpec]) -> Graph:
    ops = tuple(_ops(model, specs))
    buffers = metadata.metadata_buffers(model)
    conversion = metadata.conversion_metadata(model, buffers)
    version = conversion.get("tensorflow_version", "")
    inputs, outputs = _interface(model, specs.__getitem__)
    quantization = quantization_of(ops)
    npu = metadata.compiled_for(model, buffers, ops)
    return Graph(
        format="tflite",
        ops=ops,
        inputs=inputs,
        outputs=outputs,
        tensor_count=len(specs),
        # A compiled part hides its weights, so a float interface says nothing of them.
        quantization="" if npu and quantization == NONE else quantization,
        converter="tensorflow" if version else metadata.likely_converter(model, buffers),
        converter_version=version,
        operator_codes=model.codes,
        min_runtime_version=metadata.min_runtime_version(model, buffers),
        conversion_metadata=conversion,
        features=file_features(model, ops),
        external_files=external_files(model),
        compiled_for=npu,
    )


def operands(model: Model, specs: Sequence[TensorSpec]) -> list[Operand]:
    quantization = model.tensors.child(slots.Tensor.QUANTIZATION)
    scales = quantization.spans(slots.Quantization.SCALE, 4)
    return list(
        map(
            Operand,
            specs,
            [count for _, count in scales],
            quantization.firsts(slots.Quantization.SCALE, "f"),
            quantization.numbers(slots.Quantization.QUANTIZED_DIMENSION, "i"),
            model.tensors.present(slots.Tensor.SPARSITY),
        )
    )


def _ops(model: Model, specs: Sequence[TensorSpec]) -> Iterator[OpSignature]:
    options = OptionReader(model.ops)
    operand_of = tensor_finders(model, operands(model, specs), Operand())
    for subgraph, code, inputs, outputs, builtin, custom in zip(
        subgraph_of_each(model),
        *read_operators(model),
        options.builtin_options(),
        options.custom_options(),
        strict=True,
    ):
        ins, outs = (
            list(map(operand_of[subgraph], inputs)),
            list(map(operand_of[subgraph], outputs)),
        )
        yield OpSignature(
            code.name,
            code.kind,
            code.version,
            inputs=tuple([operand.spec for operand in ins]),
            outputs=tuple([operand.spec for operand in outs]),
            subgraph=subgraph,
            code=code.code,
            custom_name=code.custom_name,
            builtin_options=builtin,
            custom_options=custom,
            ext_options=ext_options(code.name, ins, outs) if code.kind == "builtin" else {},
            input_tensors=inputs,
            output_tensors=outputs,
        )


def _interface(model: Model, spec_of: _SpecOf) -> tuple[tuple[Port, ...], tuple[Port, ...]]:
    """The first subgraph's inputs and outputs."""
    main = [signature for signature in metadata.signature_defs(model) if signature.subgraph == 0]
    return (
        _ports(model, spec_of, slots.Subgraph.INPUTS, [each.inputs for each in main]),
        _ports(model, spec_of, slots.Subgraph.OUTPUTS, [each.outputs for each in main]),
    )


def _ports(
    model: Model, spec_of: _SpecOf, slot: int, signatures: list[Mapping[str, int]]
) -> tuple[Port, ...]:
    if not model.subgraphs:
        return ()
    [indices] = model.subgraphs.select([0]).vectors(slot)
    if not all(0 <= i < model.tensor_counts[0] for i in indices):
        raise damaged("an input or output of the model is not among its tensors")
    aliases = defaultdict(list)
    for signature in signatures:
        for alias, index in signature.items():
            aliases[index].append(alias)
    tensors = model.tensors.select(indices)
    quantization = tensors.child(slots.Tensor.QUANTIZATION)
    return tuple(
        map(
            Port,
            tensors.texts(slots.Tensor.NAME),
            map(spec_of, indices),
            [tuple(aliases.pop(index, ())) for index in indices],
            [dims[:MAX_RANK] for dims in tensors.vectors(slots.Tensor.SHAPE_SIGNATURE)],
            quantization.firsts(slots.Quantization.SCALE, "f"),
            quantization.firsts(slots.Quantization.ZERO_POINT, "q"),
        )
    )
