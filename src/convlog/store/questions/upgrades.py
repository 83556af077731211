"""What changed from one converter version to another, for each variant that both built."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from convlog.errors import ConvlogError
from convlog.store.history.lines import leading, newest, of_variants
from convlog.store.history.numbering import UNKNOWN_VARIANT, numbering
from convlog.store.questions.declare import question
from convlog.store.questions.fixes import changes_between
from convlog.store.questions.ops import Op
from convlog.store.reading.contents import Contents
from convlog.store.reading.filters import FILTERS
from convlog.store.reading.mixes import Mix, read_mixes
from convlog.store.reading.projects import read_projects
from convlog.store.reading.selection import Selection
from convlog.store.reading.values import AnyCase
from convlog.store.reading.versions import version_key
from convlog.store.schema.facts import FINISHED, STATUS_NAMES, SUCCEEDED, ShortFact, Status
from convlog.store.schema.names import name

Outcome = Literal["newly_failing", "newly_passing", "still_failing", "still_passing"]
# By whether the model converted under the base version, and under the target.
_OUTCOMES: dict[tuple[bool, bool], Outcome] = {
    (True, False): "newly_failing",
    (False, True): "newly_passing",
    (False, False): "still_failing",
    (True, True): "still_passing",
}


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
    """Also if it had a lowest runtime, and now loads on none that is known."""
    ops_changed: list[str]
    variant: str
    branch: str
    new_flex_or_custom_ops: list[str]
    options_changed: list[str]
    """As in "optimizations: none -> DEFAULT". These may be the cause, and not the version."""
    worse: bool
    """It newly fails, needs a newer runtime, or has a new Flex or custom op."""
    ops_compared: bool
    """Not so if either version gave no output with ops."""


@dataclass(frozen=True)
class OpChange(Op):
    change: Literal["added", "removed", "version", "count"]
    base_versions: list[int]
    target_versions: list[int]
    models: int
    model_format: str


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
    """Summed over the variants that have a size under both versions."""
    target_size_bytes: int
    variants: int
    worse: list[ModelChange]
    with_other_options: list[ModelChange]
    variants_with_ops: int
    """Those that both versions converted, which are all that `ops` covers."""
    variants_left_out: int
    """Those that only one of the versions built."""


_OpChangeKey = tuple[int, Any, tuple[int, ...], tuple[int, ...]]


Base = Annotated[str, Field(description="The converter version to compare from.")]
Target = Annotated[str, Field(description="The converter version to compare to.")]
Change = Annotated[
    Literal["newly_failing", "newly_passing", "min_runtime_raised", "worse"], AnyCase
]
WorstFirst = Annotated[bool, Field(description="Not by name, but by how much each matters.")]
_ANY_STATUS = {
    "filters": frozenset(FILTERS) - {"status", "converter_version"},
    "ignored": frozenset(["status", "converter_version"]),
}


@question(
    "/converters/compare",
    "converters",
    "compare_converters",
    sections={
        "newly_failing": "project model variant cause target_id",
        "newly_passing": "project model variant cause target_id",
        "min_runtime_raised": "project model variant base_min_runtime target_min_runtime",
        "worse": "project model variant outcome min_runtime_raised new_flex_or_custom_ops",
        "with_other_options": "project model variant options_changed",
        "ops": "op change base_versions target_versions models",
    },
    **_ANY_STATUS,
)
def compare_versions(selection: Selection, base: Base, target: Target) -> Comparison:
    """What changed between two versions, for each variant that both built."""
    return compare(selection, base, target)[0]


@question("/converters/compare/ops", "converters", "compare_ops", **_ANY_STATUS)
def compare_ops(selection: Selection, base: Base, target: Target) -> list[OpChange]:
    """The ops that changed between two versions."""
    return compare(selection, base, target)[0].ops


@question("/converters/compare/models", "converters", "compare_models", **_ANY_STATUS)
def compare_models(
    selection: Selection,
    base: Base,
    target: Target,
    change: Change | None = None,
    worst_first: WorstFirst = False,
) -> list[ModelChange]:
    """The comparison of two versions, a variant a row."""
    return chosen_changes(*compare(selection, base, target), change, worst_first)


def chosen_changes(
    comparison: Comparison, every: list[ModelChange], change: Change | None, worst_first: bool
) -> list[ModelChange]:
    def urgency(row: ModelChange) -> tuple[bool, ...]:
        first = row.outcome == "newly_failing", row.worse, row.outcome == "newly_passing"
        return *first, row.outcome == "still_failing", bool(row.ops_changed)

    rows: list[ModelChange] = getattr(comparison, change) if change else every
    return sorted(rows, key=urgency, reverse=True) if worst_first else rows


def compare(selection: Selection, base: str, target: str) -> tuple[Comparison, list[ModelChange]]:
    """Takes each variant's latest conversion under each version. Also gives every variant's row."""
    base, target = name(base.strip()), name(target.strip())
    converter = _converter(selection, base, target)
    built = list(_pairs(selection.where(converter=[converter]), base, target))
    pairs = [(*line, leading(old), leading(new)) for line, old, new in built if old and new]
    contents = Contents(selection, (fact for pair in pairs for fact in pair[2:]))
    pairs.sort(key=lambda pair: (contents.model(pair[2]), *pair[:2]))
    mixes = read_mixes(selection, (fact.mix_id for pair in pairs for fact in pair[2:]))
    changes, op_changes = [], defaultdict(set)
    for variant, branch, old, new in pairs:
        ops = []
        if _have_ops(old, new) and old.mix_id != new.mix_id:
            ops = _op_changes(mixes[old.mix_id], mixes[new.mix_id])
        for op in ops:
            op_changes[op].add(new.model_id)
        named = [(*selection.op_names[op[0]][:2], op[1]) for op in ops]
        changes.append(_model_change(contents, variant, branch, old, new, named))
    ranked = []
    for (op_id, change, before, after), models in op_changes.items():
        op_name, kind, model_format = selection.op_names[op_id]
        ranked.append(
            OpChange(op_name, kind, change, [*before], [*after], len(models), model_format)
        )
    ranked.sort(
        key=lambda c: (-c.models, c.op, c.kind, c.change, c.base_versions, c.target_versions)
    )

    sized = [c for c in changes if c.base_size_bytes and c.target_size_bytes]
    comparison = Comparison(
        converter,
        base,
        target,
        models=len({(c.project, c.model) for c in changes}),
        newly_failing=[c for c in changes if c.outcome == "newly_failing"],
        newly_passing=[c for c in changes if c.outcome == "newly_passing"],
        min_runtime_raised=[c for c in changes if c.min_runtime_raised],
        ops=ranked,
        base_size_bytes=sum(c.base_size_bytes or 0 for c in sized),
        target_size_bytes=sum(c.target_size_bytes or 0 for c in sized),
        variants=len(changes),
        worse=[c for c in changes if c.worse],
        with_other_options=[c for c in changes if c.options_changed],
        variants_with_ops=sum(c.ops_compared for c in changes),
        variants_left_out=len(built) - len(pairs),
    )
    return comparison, changes


def _converter(selection: Selection, base: str, target: str) -> str:
    wanted = {each.strip().casefold() for each in selection.filters.get("converter", ())}
    known = [
        c for c in selection.converter_names.values() if not wanted or c[0].casefold() in wanted
    ]
    having = []
    for parameter, version in (("base", base), ("target", target)):
        having.append({each for each, its in known if its.strip() == version})
        if not having[-1]:
            raise ConvlogError(f"{parameter}: no conversion is on record for version {version!r}")
    both = sorted(having[0] & having[1])
    if len(both) != 1:
        problem = f"name one of {', '.join(both)}" if both else "none has both of these versions"
        raise ConvlogError(f"converter: {problem}")
    return both[0]


def _pairs(
    selection: Selection, base: str, target: str
) -> Iterator[tuple[tuple[str, str], list[ShortFact], list[ShortFact]]]:
    """A variant and a branch, and its latest records under each version.

    An upgrade is often tried on a branch, so a side that the branch lacks is the default's.
    """
    lines, projects = numbering(selection), read_projects(selection)
    records = selection.without("line_id", "variant_id").where(status=FINISHED)
    timelines = [lines.timelines(records.where(converter_version=[v])) for v in (base, target)]
    last = [each.last(np.arange(len(lines))) for each in timelines]
    built = np.flatnonzero(last[0] | last[1])
    sides = [
        dict(zip(built.tolist(), each.at(built, times[built]), strict=True))
        for each, times in zip(timelines, last, strict=True)
    ]
    builds = lines.builds(built)

    def latest(side: int, variant: str, its: dict[str, int]) -> list[ShortFact]:
        """A record of no known variant stands for any that has none, or is older than a failure."""
        facts = sides[side].get(its.get(variant, -1), [])
        unknown = sides[side].get(its.get(UNKNOWN_VARIANT, -1))
        return (
            newest(facts + [f for f in unknown if f.failure_id or not facts]) if unknown else facts
        )

    shown = built[(lines.is_chosen & of_variants(selection))[built]]
    for project_id, model_id, variant, branch in lines.describe(shown):
        its = builds[model_id, branch]
        if variant != UNKNOWN_VARIANT or len(its) == 1:
            default = builds[model_id, projects[project_id].default_branch]
            old, new = (latest(i, variant, its) or latest(i, variant, default) for i in (0, 1))
            yield (variant, branch), old, new


def _have_ops(*facts: ShortFact) -> bool:
    return all(fact.mix_id and fact.status == SUCCEEDED for fact in facts)


def _op_changes(old: Mix, new: Mix) -> list[_OpChangeKey]:
    unmatched = dict(new)
    changes: list[_OpChangeKey] = []
    for op, was in old.items():
        now = unmatched.pop(op, None)
        if now is None:
            changes.append((op, "removed", was.versions, ()))
        elif was.versions and now.versions and was.versions != now.versions:
            changes.append((op, "version", was.versions, now.versions))
        elif was.total != now.total:
            changes.append((op, "count", was.versions, now.versions))
    return changes + [(now.op_id, "added", (), now.versions) for now in unmatched.values()]


def _model_change(
    contents: Contents,
    variant: str,
    branch: str,
    old: ShortFact,
    new: ShortFact,
    ops: Sequence[tuple[str, str, str]],
) -> ModelChange:
    """`ops` has the name, kind and change of each op that changed."""
    outcome = _OUTCOMES[old.status == SUCCEEDED, new.status == SUCCEEDED]
    was, now = contents.mix(old).min_runtime, contents.mix(new).min_runtime
    # With no lowest runtime, a new builtin or version is one that no listed release has.
    newer = any(kind == "builtin" and change in ("added", "version") for _, kind, change in ops)
    if was and not now:
        raised = newer or bool(set(contents.features(new)) - set(contents.features(old)))
    else:
        raised = bool(was) and version_key(now) > version_key(was)
    outside = sorted({op for op, kind, change in ops if kind != "builtin" and change == "added"})
    return ModelChange(
        *contents.model(new),
        outcome=outcome,
        base_id=old.id_text,
        target_id=new.id_text,
        base_status=STATUS_NAMES[old.status],
        target_status=STATUS_NAMES[new.status],
        cause=contents.failure(new).cause or contents.failure(old).cause,
        base_size_bytes=old.size_bytes or None,
        target_size_bytes=new.size_bytes or None,
        base_min_runtime=was,
        target_min_runtime=now,
        min_runtime_raised=raised,
        ops_changed=sorted({op for op, _, _ in ops}),
        variant=variant,
        branch=branch,
        new_flex_or_custom_ops=outside,
        options_changed=[
            f"{option}: {before or 'unset'} -> {after or 'unset'}"
            for kind, option, before, after in changes_between(contents, old, new)
            if kind == "option"
        ],
        worse=outcome == "newly_failing" or raised or bool(outside),
        ops_compared=_have_ops(old, new),
    )
