"""A log's three count maps."""

from collections import Counter
from typing import Any

from convlog.ops.graph import Kind
from convlog.wire.messages import RawOpCounts, TocoConversionLog
from convlog.wire.text import clean

COUNT_FIELDS: dict[Kind, str] = {
    "builtin": "built_in_ops",
    "select": "select_ops",
    "custom": "custom_ops",
}


def without_ops(log: TocoConversionLog) -> TocoConversionLog:
    """A copy with no op list, signatures or counts, to be filled under other names."""
    copy = TocoConversionLog()
    copy.CopyFrom(log)
    for field in ("op_list", "op_signatures", *COUNT_FIELDS.values()):
        copy.ClearField(field)
    return copy


def read_counts(log: TocoConversionLog) -> dict[Kind, Counter[str]]:
    """Each kind's positive counts, under names that are clean text."""
    entries: dict[Kind, list[tuple[Any, int]]]
    try:
        entries = {kind: list(getattr(log, field).items()) for kind, field in COUNT_FIELDS.items()}
    except ValueError:  # protobuf cannot look up a key that is not UTF-8
        raw = RawOpCounts.FromString(log.SerializeToString())
        entries = {
            kind: [(entry.name, entry.count) for entry in getattr(raw, field)]
            for kind, field in COUNT_FIELDS.items()
        }
    counts: dict[Kind, Counter[str]] = {kind: Counter() for kind in COUNT_FIELDS}
    for kind, pairs in entries.items():
        for name, count in pairs:
            if count > 0:
                counts[kind][clean(name)] += count
    return counts
