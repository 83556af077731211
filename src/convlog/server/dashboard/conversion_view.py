"""What the page of one conversion shows, in the dashboard and in a file of its own."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from google.protobuf import text_format

from convlog.failures.causes import hint
from convlog.ops.mix import OpUse, min_runtime_of, op_mix
from convlog.ops.steps import Step, steps_of
from convlog.ops.tensors import spelled, tensors_of
from convlog.wire.messages import Conversion, TocoConversionLog
from convlog.wire.readable import readable


@dataclass(frozen=True)
class OpCount:
    op: str
    kind: str
    count: int
    versions: list[int]
    data_types: list[str]


@dataclass(frozen=True)
class ConversionView:
    message: Conversion
    log: TocoConversionLog
    source_ops: list[OpCount]
    ops: list[OpCount]
    steps: list[Step]
    min_runtime: str
    flags: str
    hint: str
    inputs: list[str]
    outputs: list[str]


def view_of(message: Conversion, *, keep_names: bool = False) -> ConversionView:
    """Ops appear as they are counted, under TFLite's names, unless `keep_names`."""
    log = readable(message.log)
    mix = op_mix(message.log, format=message.output.format)
    return ConversionView(
        message,
        log,
        source_ops=op_counts(op_mix(message.source_log, source=True)),
        ops=op_counts(op_mix(message.log, source=True) if keep_names else mix, apart=True),
        steps=steps_of(log),
        min_runtime=min_runtime_of(message.log, message.output),
        flags=text_format.MessageToString(message.model_flags),
        hint=hint(message.failure.cause, message.failure.message),
        inputs=list(map(spelled, tensors_of(message, "inputs"))),
        outputs=list(map(spelled, tensors_of(message, "outputs"))),
    )


def op_counts(mix: Mapping[OpUse, int], *, apart: bool = False) -> list[OpCount]:
    """The commonest first. With `apart`, each version and data type of an op has its own row."""
    rows: dict[object, list[OpUse]] = defaultdict(list)
    for use in sorted(mix):
        rows[use if apart else (use.name, use.kind)].append(use)
    counts = (
        OpCount(
            uses[0].name,
            uses[0].kind,
            count=sum(mix[use] for use in uses),
            versions=sorted({use.version for use in uses} - {0}),
            data_types=sorted({use.data_type for use in uses} - {""}),
        )
        for uses in rows.values()
    )
    return sorted(counts, key=lambda op: -op.count)
