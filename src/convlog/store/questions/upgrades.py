"""What changed from one converter version to another, for each variant that both built."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from convlog.errors import ConvlogError
from convlog.store.columns.dictionary import Array
from convlog.store.columns.frame import Frame, count_rows, distinct_rows
from convlog.store.engine.sql import batched
from convlog.store.history.numbering import numbering
from convlog.store.history.upgrades import read_pairs
from convlog.store.questions.declare import question
from convlog.store.questions.fixes import changes_between
from convlog.store.questions.ops import Op
from convlog.store.reading.contents import Contents, describe_mixes, read_failures
from convlog.store.reading.filters import FILTERS
from convlog.store.reading.mix_changes import ChangeOfOp, MixChange, mix_changes
from convlog.store.reading.selection import Selection
from convlog.store.reading.values import AnyCase
from convlog.store.schema.facts import STATUS_NAMES, SUCCEEDED, Status, id_text
from convlog.store.schema.names import name

ROWS_AT_A_TIME = 1_000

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


class _Side(NamedTuple):
    id: bytes
    status: int
    size_bytes: int
    mix_id: int
    failure_details_id: bytes | None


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
    return Upgrade(selection, base, target).summary()


@question("/converters/compare/ops", "converters", "compare_ops", **_ANY_STATUS)
def compare_ops(selection: Selection, base: Base, target: Target) -> list[OpChange]:
    """The ops that changed between two versions."""
    return Upgrade(selection, base, target).ops()


@question("/converters/compare/models", "converters", "compare_models", **_ANY_STATUS)
def compare_models(
    selection: Selection,
    base: Base,
    target: Target,
    change: Change | None = None,
    worst_first: WorstFirst = False,
) -> Iterator[ModelChange]:
    """The comparison of two versions, a variant a row."""
    upgrade = Upgrade(selection, base, target)
    return upgrade.rows(upgrade.chosen(change, worst_first))


class Upgrade:
    """Each variant's latest conversion under each version. Its arrays have a place for each."""

    def __init__(self, selection: Selection, base: str, target: str) -> None:
        self._versions = name(base.strip()), name(target.strip())
        self._converter = _converter(selection, *self._versions)
        self._selection = selection = selection.where(converter=[self._converter])
        self._pairs = _, old, new, _ = read_pairs(selection, *self._versions)
        self._passed = was, now = old["status"] == SUCCEEDED, new["status"] == SUCCEEDED
        has_ops = (old["mix_id"] != 0) & (new["mix_id"] != 0)
        self._compared = has_ops & was & now
        # Many variants share their change of ops, and most have none.
        differ = np.flatnonzero(has_ops & (old["mix_id"] != new["mix_id"]))
        keys = old["mix_id"][differ], new["mix_id"][differ], self._compared[differ]
        first, which = distinct_rows(keys)
        sides = (side.taken(differ[first]).values("mix_id") for side in (old, new))
        changed = zip(*sides, keys[2][first].tolist(), strict=True)
        self._mixes = [*mix_changes(selection, list(changed)), MixChange([], False, [])]
        self._mix = np.full(len(old), len(self._mixes) - 1)
        self._mix[differ] = which

    def summary(self) -> Comparison:
        _, old, new, left_out = self._pairs
        places = np.flatnonzero(np.any(list(self._lists.values()), axis=0))
        rows = np.fromiter(self.rows(places.tolist()), object, len(places))
        sized = (old["size_bytes"] > 0) & (new["size_bytes"] > 0)
        return Comparison(
            self._converter,
            *self._versions,
            models=len(new.distinct_codes("model_id")),
            ops=self.ops(),
            base_size_bytes=sum(old["size_bytes"][sized].tolist()),
            target_size_bytes=sum(new["size_bytes"][sized].tolist()),
            variants=len(new),
            variants_with_ops=int(self._compared.sum()),
            variants_left_out=left_out,
            **{key: rows[mask[places]].tolist() for key, mask in self._lists.items()},
        )

    def ops(self) -> list[OpChange]:
        models: dict[ChangeOfOp, set[int]] = defaultdict(set)
        (changes, codes), _ = count_rows([self._mix, self._pairs.new["model_id"]])
        for mix, model in zip(changes.tolist(), codes.tolist(), strict=True):
            for change in self._mixes[mix].ops:
                models[change].add(model)
        names = self._selection.op_names
        found = (
            OpChange(*names[op][:2], change, [*before], [*after], len(its), names[op][2])
            for (op, change, before, after), its in models.items()
        )
        return sorted(
            found,
            key=lambda c: (-c.models, c.op, c.kind, c.change, c.base_versions, c.target_versions),
        )

    def chosen(self, change: Change | None, worst_first: bool) -> list[int]:
        places = np.flatnonzero(self._lists[change] if change else np.ones(len(self._mix)))
        if worst_first:
            first = (self._lists[key] for key in ("newly_failing", "worse", "newly_passing"))
            keys = *first, ~np.any(self._passed, axis=0), self._of_mix("ops")
            places = places[np.lexsort([~key[places] for key in reversed(keys)])]
        return list(places.tolist())

    def rows(self, places: Sequence[int]) -> Iterator[ModelChange]:
        for some in batched(places, ROWS_AT_A_TIME):
            yield from self._rows(np.array(some))

    def _rows(self, places: Array) -> Iterator[ModelChange]:
        selection, pairs, (options, option_of) = self._selection, self._pairs, self._options
        olds, news = _sides(pairs.old.taken(places)), _sides(pairs.new.taken(places))
        about = list(numbering(selection).describe(pairs.lines[places]))
        models = selection.model_names(model_id for _, model_id, _, _ in about)
        mixes = describe_mixes(selection, (each.mix_id for each in olds + news))
        failures = read_failures(selection, (each.failure_details_id for each in olds + news))
        for place, line, old, new in zip(places.tolist(), about, olds, news, strict=True):
            (_, model_id, variant, branch), change = line, self._mixes[self._mix[place]]
            was, now = failures[old.failure_details_id], failures[new.failure_details_id]
            yield ModelChange(
                *models[model_id],
                outcome=_OUTCOMES[old.status == SUCCEEDED, new.status == SUCCEEDED],
                base_id=id_text(old.id),
                target_id=id_text(new.id),
                base_status=STATUS_NAMES[old.status],
                target_status=STATUS_NAMES[new.status],
                cause=now.cause or was.cause,
                base_size_bytes=old.size_bytes or None,
                target_size_bytes=new.size_bytes or None,
                base_min_runtime=mixes[old.mix_id].min_runtime,
                target_min_runtime=mixes[new.mix_id].min_runtime,
                min_runtime_raised=change.raises_runtime,
                ops_changed=sorted({selection.op_names[op][0] for op, *_ in change.ops}),
                variant=variant,
                branch=branch,
                new_flex_or_custom_ops=change.new_flex_or_custom_ops,
                options_changed=options[option_of[place]],
                worse=bool(self._lists["worse"][place]),
                ops_compared=bool(self._compared[place]),
            )

    @cached_property
    def _lists(self) -> dict[str, Array]:
        """Masks, by their fields of `Comparison`."""
        (was, now), (options, which) = self._passed, self._options
        raised = self._of_mix("raises_runtime")
        return {
            "newly_failing": was & ~now,
            "newly_passing": now & ~was,
            "min_runtime_raised": raised,
            "worse": (was & ~now) | raised | self._of_mix("new_flex_or_custom_ops"),
            "with_other_options": np.array([bool(each) for each in options], bool)[which],
        }

    @cached_property
    def _options(self) -> tuple[list[list[str]], Array]:
        """The changes of options that occur, and which of them each place has."""
        sides = self._pairs.old, self._pairs.new
        first, which = distinct_rows([side["details_id"] for side in sides])
        olds, news = (side.taken(first).facts() for side in sides)
        contents = Contents(self._selection, olds + news)
        return [
            [
                f"{option}: {before or 'unset'} -> {after or 'unset'}"
                for kind, option, before, after in changes_between(contents, old, new)
                if kind == "option"
            ]
            for old, new in zip(olds, news, strict=True)
        ], which

    def _of_mix(self, field: str) -> Array:
        return np.array([bool(getattr(each, field)) for each in self._mixes]).take(self._mix)


def _sides(records: Frame) -> list[_Side]:
    return list(map(_Side, *map(records.values, _Side._fields)))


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
