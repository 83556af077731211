"""OpSignature.ext_options: what an op's version depends on, besides its types and options."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from convlog.ops.graph import OMITTED, TensorSpec


class Operand(NamedTuple):
    """A tensor, with how it is stored."""

    spec: TensorSpec = OMITTED
    scale_count: int = 0
    first_scale: float = 0.0
    quantized_dimension: int = 0
    is_sparse: bool = False


def ext_options(name: str, inputs: Sequence[Operand], outputs: Sequence[Operand]) -> dict[str, Any]:
    """The members for the builtin op of this name. A missing operand has none of the traits."""
    if name not in _RULES:
        return {}
    first, second, *_ = *inputs[:2], Operand(), Operand()
    return _RULES[name](first, second, outputs[0] if outputs else Operand())


def _dim(operand: Operand, axis: int) -> int | None:
    dims = operand.spec.dims or ()
    return dims[axis] if 0 <= axis < len(dims) else None


def _per_channel(operand: Operand, axis: int, *, least: int = 1) -> dict[str, Any]:
    count = operand.scale_count
    return {"is_per_channel_quantized": count >= least and count == _dim(operand, axis)}


def _conv_2d(image: Operand, filters: Operand, _: Operand) -> dict[str, Any]:
    channels = {_dim(image, 3), _dim(filters, 3)} - {None}
    return _per_channel(filters, 0) | {"is_grouped_convolution": len(channels) == 2}


def _mul(left: Operand, right: Operand, output: Operand) -> dict[str, Any]:
    operands = {"input1_scale": left, "input2_scale": right, "output_scale": output}
    all_scaled = all(operand.scale_count for operand in operands.values())
    return {
        **{key: operand.first_scale if all_scaled else 0.0 for key, operand in operands.items()},
        "input_quantized": left.spec.is_quantized or right.spec.is_quantized,
    }


# Each takes input 0, input 1 and output 0.
_RULES: dict[str, Callable[[Operand, Operand, Operand], dict[str, Any]]] = {
    "ABS": lambda x, _, out: {"input_quantized": x.spec.is_quantized},
    "ADD": lambda x, _, out: {"input_quantized": x.spec.is_quantized},
    "CONV_2D": _conv_2d,
    "DEPTHWISE_CONV_2D": lambda _, filters, out: _per_channel(filters, 3),
    "DEQUANTIZE": lambda x, _, out: _per_channel(x, x.quantized_dimension, least=2),
    "EMBEDDING_LOOKUP": lambda _, table, out: _per_channel(table, 0, least=2),
    "FULLY_CONNECTED": lambda _, w, out: {"sparse_weight": w.is_sparse} | _per_channel(w, 0),
    "MUL": _mul,
    "QUANTIZE": lambda x, _, out: _per_channel(out, out.quantized_dimension, least=2),
    "STRIDED_SLICE": lambda x, _, out: {"num_dims": len(x.spec.dims or ())},
}
