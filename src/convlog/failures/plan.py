"""The order in which to implement ops, so as to free the most models soonest.

The true optimum is NP-hard, so each round takes the ops that free the most models an op. It weighs
whole sets, since no single op may free anything: two ops that free ten models together come before
one that frees two.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from typing import TypeVar

Op = TypeVar("Op", bound=Hashable)
Ops = frozenset[int]  # numbered in the order of their names, which breaks the last tie


def plan(blocked: Iterable[frozenset[Op]]) -> Iterator[tuple[Op, int]]:
    """Each op in turn, and how many models it frees. It takes the ops that block each model."""
    models = Counter(blocked)
    ops = sorted({op for its in models for op in its}, key=str)
    numbers = {op: number for number, op in enumerate(ops)}
    waiting = _Waiting({frozenset(numbers[op] for op in its): n for its, n in models.items()})
    while best := waiting.best():
        for number in best:
            yield ops[number], waiting.implement(number)


class _Waiting:
    """The sets of ops that models wait for. A step rescores only the sets that it changes."""

    def __init__(self, models: dict[Ops, int]) -> None:
        self._models = Counter(models)  # that wait for just this set
        self._freed = Counter[Ops]()  # that wait for it or for part of it
        self._with_op: dict[int, set[Ops]] = defaultdict(set)
        self._reach = Counter[int]()  # models that an op blocks, which no other op's step changes
        self._heap: list[tuple[float, int, int, list[int], int]] = []
        for ops, count in models.items():
            for op in ops:
                self._with_op[op].add(ops)
                self._reach[op] += count
        self._push(self._credit(models))

    def best(self) -> list[int]:
        """The next ops, those first that free most on their own."""
        while self._heap:
            *_, ops, freed = heapq.heappop(self._heap)
            if self._freed[frozenset(ops)] == freed:  # or else the entry is out of date
                return sorted(
                    ops, key=lambda op: (-self._models[frozenset([op])], -self._reach[op])
                )
        return []

    def implement(self, op: int) -> int:
        """Returns how many models it frees."""
        now = self._models[frozenset([op])]
        moved, freed = dict[Ops, int](), dict[Ops, int]()
        for ops in self._with_op.pop(op):
            count, before = self._models.pop(ops), self._freed.pop(ops)
            if rest := ops - {op}:
                moved[rest], freed[rest] = count, before - now
            for other in rest:
                self._with_op[other].remove(ops)
        # A set that had the op has counted the moved models already, so it goes back in afterwards.
        changed = self._credit(moved)
        self._models.update(moved)
        for ops, count in freed.items():
            self._freed[ops] = count
            for other in ops:
                self._with_op[other].add(ops)
        self._push(changed.union(moved))
        return now

    def _credit(self, models: dict[Ops, int]) -> set[Ops]:
        """Counts them as freed by each set that has all their ops, and returns those sets."""
        changed: set[Ops] = set()
        for ops, count in models.items():
            supersets = set.intersection(*sorted((self._with_op[op] for op in ops), key=len))
            for superset in supersets:
                self._freed[superset] += count
            changed |= supersets
        return changed

    def _push(self, sets: Iterable[Ops]) -> None:
        for ops in sets:
            freed, reach = self._freed[ops], sum(self._reach[op] for op in ops)
            heapq.heappush(self._heap, (-freed / len(ops), len(ops), -reach, sorted(ops), freed))
