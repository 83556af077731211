"""Graphs and failures for the workload, grown from the demo's real converter outputs."""

import random
from collections import Counter
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files

from convlog.failures.explain import explain
from convlog.formats.api import read_graph
from convlog.ops.graph import OpSignature, TensorSpec
from convlog.ops.names import BUILTINS, counted_name
from convlog.ops.signature import format_signature
from convlog.wire.messages import Conversion, Failure, TocoConversionLog

OP_NAMES = 200
OP_TYPES_A_GRAPH = 19
MIN_OPS, MAX_OPS = 70, 600
SIZE_SKEW = 1.9  # gives a mean of 28 KB a log
SIDES = (224, 112, 56, 28, 14)  # of the images in a graph's stages
WIDTHS = range(1, 13)

IN_EVERY_GRAPH = "CONV_2D"

_DEMO = files("convlog.demo") / "files"
_COMMON = (IN_EVERY_GRAPH, "DEPTHWISE_CONV_2D", "ADD", "RESHAPE", "FULLY_CONNECTED", "MUL")
_GOLDEN_RATIO = 0.6180339887


@dataclass(frozen=True)
class Shape:
    """One graph, serialized ahead of the records that hold it."""

    log: bytes  # a TocoConversionLog without the fields that each run sets
    source: bytes  # a Conversion with the source graph alone
    size_bytes: int  # of its file
    counts: Counter[tuple[str, str]]  # by op and kind


def graph(seed: int, number: int) -> Shape:
    chance = random.Random(f"graph {seed} {number}")
    pool = op_pool()
    names = list(pool)
    chosen = dict.fromkeys([IN_EVERY_GRAPH])
    while len(chosen) < OP_TYPES_A_GRAPH:
        chosen[chance.choices(names, zipf(len(names)))[0]] = None
    variants = [(name, chance.randrange(len(pool[name]))) for name in chosen]
    # Sizes are spread evenly rather than drawn, since a few graphs make up most of the records.
    size = MIN_OPS + int((MAX_OPS - MIN_OPS) * ((number + 1) * _GOLDEN_RATIO % 1) ** SIZE_SKEW)
    used = variants + chance.choices(variants, zipf(len(variants)), k=size - len(variants))
    width = chance.choice(WIDTHS)
    log = TocoConversionLog(
        op_list=[name for name, _ in used],
        op_signatures=[
            _signature(name, variant, place * len(SIDES) // size, width)
            for place, (name, variant) in enumerate(used)
        ],
        input_tensor_types=["float"],
        output_tensor_types=["float"],
        model_size=size,
    )
    source = TocoConversionLog(model_size=size)
    maps = {"builtin": log.built_in_ops, "custom": log.custom_ops, "select": log.select_ops}
    counts: Counter[tuple[str, str]] = Counter()
    for name, count in Counter(log.op_list).items():
        kind = pool[name][0].kind
        counts[counted_name(name, kind), kind] = maps[kind][counted_name(name, kind)] = count
        source.built_in_ops[_tensorflow_name(name)] += count
    return Shape(
        log.SerializeToString(deterministic=True),
        Conversion(source_log=source).SerializeToString(deterministic=True),
        size * width * 4099,
        counts,
    )


def reshaped(log: bytes, number: int) -> bytes:
    """The same ops on images of sizes that no other number gets. No length changes."""
    for side in SIDES:
        least = 10 ** (len(str(side)) - 1)
        rest, height = divmod(number, 9 * least)
        batch, width = divmod(rest, 9 * least)
        sizes = (2 + batch % 8, least + height, least + width)
        log = log.replace(b"[1,%d,%d," % (side, side), b"[%d,%d,%d," % sizes)
    return log


def failure(number: int) -> Failure:
    """A real error, about another op for each number."""
    text, op = (("tf221_flex_erf.txt", "Erf"), ("tf221_custom_eig.txt", "Eig"))[number % 2]
    other = _tensorflow_name(BUILTINS[number // 2])
    return explain((_DEMO / text).read_text().replace(op, other)).to_message()


@cache
def zipf(count: int) -> list[float]:
    return [1 / rank for rank in range(1, count + 1)]


@cache
def op_pool() -> dict[str, list[OpSignature]]:
    """Real ops by name, commonest first. Builtins that the demo lacks borrow ADD's operands."""
    pool: dict[str, list[OpSignature]] = {name: [] for name in _COMMON}
    for path in sorted(_DEMO.iterdir(), key=lambda path: path.name):
        if path.name.endswith(".tflite"):
            for op in read_graph(path.read_bytes()).ops:
                pool.setdefault(op.name, []).append(op)
    pool = dict(sorted(pool.items(), key=lambda item: _rarity(item[1][0])))
    for name in BUILTINS:
        if len(pool) < OP_NAMES and name not in pool and name != "CUSTOM":
            pool[name] = [replace(pool["ADD"][0], name=name, version=1)]
    return pool


def _rarity(op: OpSignature) -> tuple[bool, bool]:
    return op.name not in _COMMON, op.kind != "builtin"


@cache
def _signature(name: str, variant: int, stage: int, width: int) -> str:
    def grown(spec: TensorSpec) -> TensorSpec:
        if not spec.dims:
            return spec
        channels = spec.dims[-1] * width << stage
        if len(spec.dims) == 4 and not spec.is_const:
            return replace(spec, dims=(1, SIDES[stage], SIDES[stage], channels))
        return replace(spec, dims=(*spec.dims[:-1], channels))

    op = op_pool()[name][variant]
    inputs, outputs = tuple(map(grown, op.inputs)), tuple(map(grown, op.outputs))
    return format_signature(replace(op, inputs=inputs, outputs=outputs))


def _tensorflow_name(name: str) -> str:
    return name.title().replace("_", "")
