"""What changed from one converter version to another, for the models that both converted."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, Literal

from convlog.errors import ConvlogError
from convlog.store.graphs import OpKind
from convlog.store.queries.filters import Status
from convlog.store.queries.mixes import VersionedMix, mixes_of
from convlog.store.queries.models import leading
from convlog.store.queries.ops import Op
from convlog.store.queries.records import Record, records_with_facts
from convlog.store.queries.scope import FINISHED, Scope
from convlog.store.queries.versions import version_key

Outcome = Literal["newly_failing", "newly_passing", "still_failing", "still_passing"]


@dataclass(frozen=True)
class ModelChange:
    project: str
    model: str
    outcome: Outcome
    base_id: str
    target_id: str
    base_status: Status
    target_status: Status
    cause: str
    """Of the failure under the target version, or else under the base."""
    base_size_bytes: int | None
    target_size_bytes: int | None
    base_min_runtime: str
    target_min_runtime: str
    min_runtime_raised: bool
    ops_changed: list[str]


@dataclass(frozen=True)
class OpChange(Op):
    change: Literal["added", "removed", "version", "count"]
    base_versions: list[int]
    target_versions: list[int]
    models: int


@dataclass(frozen=True)
class Comparison:
    converter: str
    base: str
    target: str
    models: int
    newly_failing: list[ModelChange]
    newly_passing: list[ModelChange]
    min_runtime_raised: list[ModelChange]
    ops: list[OpChange]
    base_size_bytes: int
    """Summed over the models that have a size under both versions."""
    target_size_bytes: int


_OpChangeKey = tuple[str, OpKind, Any, tuple[int, ...], tuple[int, ...]]


def compare(scope: Scope, base: str, target: str) -> tuple[Comparison, list[ModelChange]]:
    """Takes each model's latest conversion under each version. Also gives every model's row."""
    converter = _converter(scope, base, target)
    (old_runs, old_mixes), (new_runs, new_mixes) = (
        _latest(scope.but(converters=(converter,), converter_versions=(version,), statuses=()))
        for version in (base, target)
    )
    changes = []
    op_changes: dict[_OpChangeKey, int] = defaultdict(int)
    for model in sorted(old_runs.keys() & new_runs.keys()):
        old, new = _comparable(old_runs[model], new_runs[model])
        ops = []
        if old.status == new.status == "succeeded":
            ops = _op_changes(old_mixes[model, old.id], new_mixes[model, new.id])
        for key in ops:
            op_changes[key] += 1
        changes.append(_model_change(old, new, sorted({key[0] for key in ops})))

    sized = [c for c in changes if c.base_size_bytes and c.target_size_bytes]
    comparison = Comparison(
        converter,
        base,
        target,
        models=len(changes),
        newly_failing=[c for c in changes if c.outcome == "newly_failing"],
        newly_passing=[c for c in changes if c.outcome == "newly_passing"],
        min_runtime_raised=[c for c in changes if c.min_runtime_raised],
        ops=[
            OpChange(op, kind, change, list(before), list(after), models)
            for (op, kind, change, before, after), models in sorted(
                op_changes.items(), key=lambda item: (-item[1], item[0])
            )
        ],
        base_size_bytes=sum(c.base_size_bytes or 0 for c in sized),
        target_size_bytes=sum(c.target_size_bytes or 0 for c in sized),
    )
    return comparison, changes


def _converter(scope: Scope, base: str, target: str) -> str:
    wanted = {name.casefold() for name in scope.filter.converters}
    known = [c for c in scope.converter_names.values() if not wanted or c[0].casefold() in wanted]
    having = []
    for parameter, version in (("base", base), ("target", target)):
        having.append({name for name, its_version in known if its_version == version})
        if not having[-1]:
            raise ConvlogError(f"{parameter}: no conversion is on record for version {version!r}")
    both = sorted(having[0] & having[1])
    if len(both) != 1:
        problem = f"name one of {', '.join(both)}" if both else "none has both of these versions"
        raise ConvlogError(f"converter: {problem}")
    return both[0]


def _latest(scope: Scope) -> tuple[dict[Any, list[Record]], dict[Any, VersionedMix]]:
    latest = scope.latest(FINISHED)
    mixes = mixes_of(scope, latest)
    runs, record_mixes = defaultdict(list), {}
    for record, fact in records_with_facts(scope, latest):
        model = record.project, record.model
        runs[model].append(record)
        record_mixes[model, record.id] = mixes.get(fact.mix_id, {})
    return runs, record_mixes


def _comparable(old: list[Record], new: list[Record]) -> tuple[Record, Record]:
    """Like with like, where both runs wrote several files."""
    shared = {r.variant for r in old} & {r.variant for r in new}
    if shared and all(record.status == "succeeded" for record in old + new):
        old, new = ([r for r in records if r.variant in shared] for records in (old, new))
    return leading(old), leading(new)


def _op_changes(old: VersionedMix, new: VersionedMix) -> list[_OpChangeKey]:
    changes: list[_OpChangeKey] = []
    for op in old.keys() | new.keys():
        was, now = old.get(op, {}), new.get(op, {})
        if was == now:
            continue
        before, after = (tuple(sorted(filter(None, versions))) for versions in (was, now))
        if not (was and now):
            changes.append((*op, "removed" if was else "added", before, after))
        elif before and after and before != after:
            changes.append((*op, "version", before, after))
        elif sum(was.values()) != sum(now.values()):
            changes.append((*op, "count", before, after))
    return changes


def _model_change(old: Record, new: Record, ops_changed: list[str]) -> ModelChange:
    passed, passes = old.status == "succeeded", new.status == "succeeded"
    outcomes: dict[tuple[bool, bool], Outcome] = {
        (True, False): "newly_failing",
        (False, True): "newly_passing",
        (False, False): "still_failing",
        (True, True): "still_passing",
    }
    known = bool(old.min_runtime and new.min_runtime)
    return ModelChange(
        project=new.project,
        model=new.model,
        outcome=outcomes[passed, passes],
        base_id=old.id,
        target_id=new.id,
        base_status=old.status,
        target_status=new.status,
        cause=new.cause or old.cause,
        base_size_bytes=old.size_bytes,
        target_size_bytes=new.size_bytes,
        base_min_runtime=old.min_runtime,
        target_min_runtime=new.min_runtime,
        min_runtime_raised=known and version_key(new.min_runtime) > version_key(old.min_runtime),
        ops_changed=ops_changed,
    )
