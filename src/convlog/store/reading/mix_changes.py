"""What differs between two op mixes, and whether that asks more of a runtime."""

import json
from collections.abc import Iterator
from typing import Literal, NamedTuple

from convlog.store.reading.contents import describe_mixes
from convlog.store.reading.mixes import Mix, read_mixes
from convlog.store.reading.selection import Selection
from convlog.store.reading.versions import version_key

_Versions = tuple[int, ...]
# An op's id, what became of it, and its versions before and after.
ChangeOfOp = tuple[int, Literal["added", "removed", "version", "count"], _Versions, _Versions]


class MixChange(NamedTuple):
    ops: list[ChangeOfOp]
    raises_runtime: bool
    new_flex_or_custom_ops: list[str]


def mix_changes(selection: Selection, pairs: list[tuple[int, int, bool]]) -> Iterator[MixChange]:
    """Each pair has two mixes' ids, and whether to compare their ops."""
    ids = {id_ for pair in pairs for id_ in pair[:2]}
    mixes, about = read_mixes(selection, ids), describe_mixes(selection, ids)
    for old, new, with_ops in pairs:
        ops, was, now = _of_ops(mixes[old], mixes[new]) if with_ops else [], about[old], about[new]
        gained = [
            (*selection.op_names[op][:2], change)
            for op, change, _, _ in ops
            if change in ("added", "version")
        ]
        if was.min_runtime and not now.min_runtime:
            # With no lowest runtime, a new builtin or version is one that no listed release has.
            features = set(json.loads(now.features)) - set(json.loads(was.features))
            raised = bool(features) or any(kind == "builtin" for _, kind, _ in gained)
        else:
            before, after = version_key(was.min_runtime), version_key(now.min_runtime)
            raised = bool(was.min_runtime) and after > before
        outside = {op for op, kind, change in gained if kind != "builtin" and change == "added"}
        yield MixChange(ops, raised, sorted(outside))


def _of_ops(old: Mix, new: Mix) -> list[ChangeOfOp]:
    unmatched = {count.op_id: count for count in new.counts}
    changes: list[ChangeOfOp] = []
    for was in old.counts:
        now = unmatched.pop(op := was.op_id, None)
        if now is None:
            changes.append((op, "removed", was.versions, ()))
        elif was.versions and now.versions and was.versions != now.versions:
            changes.append((op, "version", was.versions, now.versions))
        elif was.total != now.total:
            changes.append((op, "count", was.versions, now.versions))
    return changes + [(now.op_id, "added", (), now.versions) for now in unmatched.values()]
