"""Each op's code and operands, checked against the rest of the model."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple, TypeVar

from convlog.formats.flatbuffer import damaged, split
from convlog.formats.tflite import slots
from convlog.formats.tflite.model import Model
from convlog.formats.tflite.options import composite_names
from convlog.ops.graph import MAX_OP_NAME_CHARS, OperatorCode
from convlog.ops.names import COMPOSITE, COMPOSITE_PREFIX

# An op names a tensor in 4 bytes, and its signature repeats every dimension of it.
MAX_LOG_GROWTH = 32
_LOG_ALLOWANCE = 1 << 20
_OPERAND_COST = 12
_DIM_COST = 3

T = TypeVar("T")


class Operators(NamedTuple):
    """Each list has an item for each op. An operand is a place among its subgraph's tensors."""

    codes: list[OperatorCode]
    inputs: list[tuple[int, ...]]
    outputs: list[tuple[int, ...]]


def read_operators(model: Model) -> Operators:
    inputs, outputs = map(model.ops.vectors, (slots.Operator.INPUTS, slots.Operator.OUTPUTS))
    operators = Operators(_codes(model), inputs, outputs)
    if _log_size(model, operators) > MAX_LOG_GROWTH * len(model.root.view) + _LOG_ALLOWANCE:
        raise damaged(f"its log would be more than {MAX_LOG_GROWTH} times the file's size")
    return operators


def tensor_finders(model: Model, facts: Sequence[T], omitted: T) -> list[Callable[[int], T]]:
    """For each subgraph, a function from an operand to its item of `facts`, one for each tensor.

    An operand that is not among the tensors, such as -1 for an optional input, gets `omitted`.
    """
    parts = split(facts, model.tensor_counts)
    return [defaultdict(lambda: omitted, enumerate(part)).__getitem__ for part in parts]


def subgraph_of_each(model: Model) -> Iterator[int]:
    return chain.from_iterable([index] * count for index, count in enumerate(model.op_counts))


def _codes(model: Model) -> list[OperatorCode]:
    indices = model.ops.numbers(slots.Operator.OPCODE_INDEX, "I")
    if max(indices, default=-1) >= len(model.codes):
        raise damaged(f"an op has operator code {max(indices)}, of {len(model.codes)} in the table")
    codes = [model.codes[index] for index in indices]
    if any(code.name == COMPOSITE for code in model.codes):
        # Delegates choose a kernel by a composite's name, which is in its options.
        places = [at for at, code in enumerate(codes) if code[:2] == (COMPOSITE, "builtin")]
        for at, name in zip(places, composite_names(model.ops.select(places)), strict=True):
            if name:
                codes[at] = codes[at]._replace(name=COMPOSITE_PREFIX + name[:MAX_OP_NAME_CHARS])
    return codes


def _log_size(model: Model, operators: Operators) -> int:
    costs = [_OPERAND_COST + _DIM_COST * len(shape) for shape in model.shapes]
    size = sum([len(code.name) for code in operators.codes])
    for cost_of, inputs, outputs in zip(
        tensor_finders(model, costs, _OPERAND_COST),
        split(operators.inputs, model.op_counts),
        split(operators.outputs, model.op_counts),
        strict=True,
    ):
        size += sum(map(cost_of, chain(*inputs, *outputs)))
    return size
