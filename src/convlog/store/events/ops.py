"""Variants whose output needs Flex or a custom op, where the one before did not."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import compress

from convlog.store.events.arrival import Arrival
from convlog.store.events.event import Change, EventType
from convlog.store.reading.cache import ContentCache
from convlog.store.reading.mixes import read_mixes
from convlog.store.reading.selection import Selection
from convlog.store.schema import tables
from convlog.store.schema.facts import SUCCEEDED, AnyFact, Fact

CACHED_MIXES = 50_000
TYPES: dict[str, EventType] = {"select": "first_flex_op", "custom": "first_custom_op"}

_kinds_by_mix = ContentCache[int, frozenset[str]](CACHED_MIXES, lambda _: 1)


def op_changes(arrival: Arrival) -> Iterator[Change]:
    selection = arrival.selection
    records = [each for each in arrival.records if each.fact.status == SUCCEEDED]
    kinds = _kinds(selection, (each.fact for each in records))
    models = {
        each.fact.model_id
        for each in records
        if kinds.get(each.fact.mix_id) and arrival.is_recent(each.fact.ts)
    }
    if not (models := arrival.changing(models)):
        return
    facts = arrival.on_default_branch(each for each in records if each.fact.model_id in models)
    before = arrival.before.by_id(facts)
    kinds |= _kinds(selection, (fact for line in before.values() for fact in line.outputs))

    # Each variant's last outputs before the batch, and those that follow them.
    histories: dict[tuple[int, str], list[AnyFact]] = {}
    variants = {each.fact.variant_id: each.details.build.variant for each in records}
    for fact in facts:
        earlier = before[fact.line_id].outputs if fact.line_id in before else []
        history = histories.setdefault((fact.model_id, variants[fact.variant_id]), [*earlier])
        if not earlier or fact.ts > earlier[0].ts:
            history.append(fact)
    for history in histories.values():
        for kind in TYPES:
            if (first := _first_with(kind, history, kinds)) and arrival.is_recent(first.ts):
                mix = read_mixes(selection, [first.mix_id])[first.mix_id]
                ops = selection.find(tables.ops, (it.op_id for it in mix.counts), "name", "kind")
                names = sorted(op for op, its_kind in ops.values() if its_kind == kind)
                yield Change(TYPES[kind], first, first.ts, ops=names)


def _first_with(kind: str, history: list[AnyFact], kinds: dict[int, frozenset[str]]) -> Fact | None:
    """The output from which on every run has had such an op, if one before it had none."""
    needing = [fact for fact in history if kind in kinds.get(fact.mix_id, ())]
    # The files of one run share a start time. One whose ops are not known tells nothing.
    without = {fact.ts for fact in history if fact.mix_id} - {fact.ts for fact in needing}
    # Only the batch's own facts are whole, and no other can come after one without.
    since = [f for f in needing if without and f.ts > max(without) and isinstance(f, Fact)]
    return min(since, key=lambda fact: (fact.ts, fact.id), default=None)


def _kinds(selection: Selection, facts: Iterable[AnyFact]) -> dict[int, frozenset[str]]:
    """By mix: which of the two kinds of op it has."""
    mix_ids = {fact.mix_id for fact in facts} - {0}
    return dict(_kinds_by_mix.items(mix_ids, partial(_read_kinds, selection)))


def _read_kinds(selection: Selection, mix_ids: list[int]) -> dict[int, frozenset[str]]:
    rows = selection.find(tables.mixes, mix_ids, "needs_flex", "needs_custom")
    return {id_: frozenset(compress(TYPES, needs)) for id_, needs in rows.items()}
