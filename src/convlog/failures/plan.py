"""The order in which to implement ops, so as to free the most models soonest."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from itertools import combinations
from typing import TypeVar

Op = TypeVar("Op", bound=Hashable)


def plan(blocked: Iterable[frozenset[Op]]) -> Iterator[tuple[Op, int]]:
    """Each op in turn, and how many models it frees. It takes the ops that block each model."""
    waiting = Counter(blocked)
    while waiting:
        for op in _best_next(waiting):
            remaining = Counter[frozenset[Op]]()
            for ops, models in waiting.items():
                remaining[ops - {op} if op in ops else ops] += models
            waiting = remaining
            yield op, waiting.pop(frozenset(), 0)


def _best_next(waiting: Counter[frozenset[Op]]) -> list[Op]:
    """The ops that free the most models an op. The true optimum is NP-hard.

    It weighs whole sets, since no single op may free anything: two ops that free ten models
    together come before one that frees two.
    """
    reach = Counter[Op]()
    for blockers, models in waiting.items():
        for blocker in blockers:
            reach[blocker] += models

    def worth(ops: frozenset[Op]) -> tuple[float, int]:
        freed = sum(waiting.get(subset, 0) for subset in _subsets(ops, waiting))
        return freed / len(ops), -len(ops)

    scores = {ops: worth(ops) for ops in waiting}
    top = max(scores.values())
    best = min(
        (ops for ops, score in scores.items() if score == top),
        key=lambda ops: (-sum(reach[op] for op in ops), sorted(map(str, ops))),
    )
    return sorted(best, key=lambda op: (-waiting.get(frozenset([op]), 0), -reach[op], str(op)))


def _subsets(ops: frozenset[Op], known: Counter[frozenset[Op]]) -> Iterable[frozenset[Op]]:
    """At least those subsets that are known, by whichever way has fewer to look at."""
    if 2 ** len(ops) > len(known):
        return filter(ops.issuperset, known)
    return _all_subsets(ops)


def _all_subsets(ops: frozenset[Op]) -> Iterator[frozenset[Op]]:
    for size in range(1, len(ops) + 1):
        yield from map(frozenset, combinations(ops, size))
