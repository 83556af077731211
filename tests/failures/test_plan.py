"""The plan is that of the plain greedy method, which scores every set afresh in each round."""

from collections import Counter
from random import Random

import pytest

from convlog.failures.plan import plan


def plain_greedy(blocked):
    waiting = list(blocked)
    while waiting:
        for op in best_next(waiting):
            waiting = [ops - {op} for ops in waiting]
            yield op, waiting.count(frozenset())
            waiting = list(filter(None, waiting))


def best_next(waiting):
    reach = Counter(op for ops in waiting for op in ops)

    def rank(ops):
        freed = sum(each <= ops for each in waiting)
        return -freed / len(ops), len(ops), -sum(reach[op] for op in ops), sorted(ops)

    best = min(set(waiting), key=rank)
    return sorted(best, key=lambda op: (-waiting.count({op}), -reach[op], op))


def test_two_ops_that_free_ten_models_come_before_one_that_frees_two():
    blocked = [frozenset("a")] * 2 + [frozenset("bc")] * 10
    assert list(plan(blocked)) == [("b", 0), ("c", 10), ("a", 2)]


def test_no_models_need_no_steps():
    assert list(plan([])) == []


@pytest.mark.parametrize(
    ("models", "ops", "most"), [(6, 4, 3), (40, 8, 6), (60, 40, 4), (15, 30, 25)]
)
@pytest.mark.parametrize("skew", [0, 1.5])
def test_it_equals_the_plain_greedy_method(models, ops, most, skew):
    names, weights = [f"Op{n}" for n in range(ops)], [(n + 1) ** -skew for n in range(ops)]
    for seed in range(40):
        chance = Random(seed)
        sizes = [chance.randint(1, most) for _ in range(models)]
        blocked = [frozenset(chance.choices(names, weights, k=size)) for size in sizes]
        assert list(plan(blocked)) == list(plain_greedy(blocked)), seed
