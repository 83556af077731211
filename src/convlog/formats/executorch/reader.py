"""An ExecuTorch program as a Graph. Each method is a subgraph."""

from collections.abc import Iterator, Sequence

from convlog.errors import FormatError
from convlog.formats.executorch import slots, xnnpack
from convlog.formats.executorch.program import Call, Method, Program, read_program
from convlog.formats.flatbuffer import damaged
from convlog.ops.executorch_names import DELEGATE_PREFIX, kind_of
from convlog.ops.graph import MAX_OPERANDS, OMITTED, Graph, OpSignature, Port
from convlog.ops.quantization import DYNAMIC_RANGE, FLOAT16, INT16X8, NONE, WEIGHT_ONLY

# Strongest first. "" is a backend whose data is not read, and which may hide any of them.
_QUANTIZATIONS = (INT16X8, "int8", "uint8", DYNAMIC_RANGE, WEIGHT_ONLY, "", FLOAT16, NONE)
_QUANTIZED = "quantized_decomposed::"


def detect(view: memoryview) -> bool:
    identifier = bytes(view[4:8])
    # The root's offset comes first, and is far smaller than four characters of text would be.
    return identifier[:2] == b"ET" and identifier[2:].isdigit() and view[3] == 0


def read_graph(view: memoryview) -> Graph:
    with read_program(view) as program:
        return graph_of(program)


def graph_of(program: Program) -> Graph:
    methods = program.methods
    ops, operands = [], 0
    for op in (op for index, method in enumerate(methods) for op in _ops(index, method)):
        ops.append(op)
        operands += sum([1 + len(spec.dims or ()) for spec in op.inputs + op.outputs])
        _check_size(operands)
    backends = _backend_contents(program)
    named_data, _ = program.root.children(slots.Program.NAMED_DATA, "named data")
    keys = set(named_data.texts(slots.NamedData.KEY))
    is_split = any(method.has_external_weights for method in methods) or any(
        each.data_keys - keys for each in backends
    )
    found = {*map(_quantization, ops), *(kind for each in backends for kind in each.quantizations)}
    main = next((method for method in methods if method.name == "forward"), methods[0])
    return Graph(
        format="executorch",
        ops=tuple(ops),
        inputs=_ports(main, "input", main.inputs),
        outputs=_ports(main, "output", main.outputs),
        tensor_count=sum(len(method.tensors) for method in methods),
        quantization=min(found, key=_QUANTIZATIONS.index, default=NONE),
        converter="executorch",
        external_files={"": 0} if is_split else {},  # the program does not name its .ptd files
    )


def _ops(subgraph: int, method: Method) -> Iterator[OpSignature]:
    tensors = method.tensors
    known = {*method.inputs, *(index for index, spec in tensors.items() if spec.is_const)}
    for call in method.calls:
        inputs, outputs = _operands(call, method, known)
        known.update(inputs, outputs)
        name = DELEGATE_PREFIX + call.name if call.is_delegate else call.name
        kind = kind_of(name)
        yield OpSignature(
            name,
            kind,
            None,
            tuple([tensors.get(index, OMITTED) for index in inputs]),
            tuple([tensors.get(index, OMITTED) for index in outputs]),
            subgraph,
            custom_name=name if kind == "custom" else None,
            input_tensors=tuple(inputs),
            output_tensors=tuple(outputs),
        )


def _operands(call: Call, method: Method, known: set[int]) -> tuple[list[int], list[int]]:
    """The tensors that go in and come out. A call has just one list of arguments."""
    if call.is_delegate:  # Its outputs come last, and nothing has written them yet.
        tensors = _tensors(call.args, method)
        split = len(tensors)
        while split and tensors[split - 1] not in known:
            split -= 1
        return tensors[:split], tensors[split:]
    # The last argument is what a kernel returns, which repeats its `out` arguments.
    inputs, outputs = _tensors(call.args[:-1], method), _tensors(call.args[-1:], method)
    if outputs and inputs[-len(outputs) :] == outputs:
        del inputs[-len(outputs) :]
    return inputs, outputs


def _tensors(args: Sequence[int], method: Method) -> list[int]:
    found: list[int] = []
    for arg in args:
        found += (arg,) if arg in method.tensors else method.tensor_lists.get(arg, ())
        _check_size(len(found))
    return found


def _check_size(operands: int) -> None:
    if operands > MAX_OPERANDS:
        raise FormatError(f"the model is over the limit of {MAX_OPERANDS:,} operands and sizes")


def _backend_contents(program: Program) -> list[xnnpack.Contents]:
    view = program.root.view
    delegates = {delegate for method in program.methods for delegate in method.delegates}
    if sum(size for _, size in {delegate.data for delegate in delegates}) > len(view):
        raise damaged("its delegates' data overlaps")
    return [
        xnnpack.contents_of(view[start : start + size])
        if backend == xnnpack.BACKEND
        else xnnpack.Contents({""}, set())
        for backend, (start, size) in delegates
    ]


def _quantization(op: OpSignature) -> str:
    """What one op shows. A scale that is a tensor is computed as the model runs."""
    if not op.name.startswith(_QUANTIZED):
        return FLOAT16 if any(s.is_const and s.type == FLOAT16 for s in op.inputs) else NONE
    name = op.name.removeprefix(_QUANTIZED)
    if name.startswith(("choose_qparams", "quantize_per_tensor.Tensor", "quantize_per_token")):
        return DYNAMIC_RANGE
    if name.startswith("quantize") and op.inputs and op.outputs and not op.inputs[0].is_const:
        return {"uint8": "uint8", "int16": INT16X8}.get(str(op.outputs[0].type), "int8")
    return WEIGHT_ONLY


def _ports(method: Method, role: str, indices: Sequence[int]) -> tuple[Port, ...]:
    """They have no names in the file."""
    specs = method.scalars | method.tensors
    return tuple(Port(f"{role}_{n}", specs.get(index, OMITTED)) for n, index in enumerate(indices))
