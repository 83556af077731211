"""The workload is what docs/performance.md says it is."""

from collections import Counter, defaultdict

import pytest

from benchmarks.workload import BRANCH_LIFE, GATE_BRANCH, MAIN, Workload

WORKLOAD = Workload(1_000_000)
LAST = range(980_000, WORKLOAD.count)  # a week


@pytest.fixture(scope="module")
def draws():
    return {number: WORKLOAD.draw(number) for number in LAST}


def grouped(draws, key):
    groups = defaultdict(dict)
    for number, draw in draws.items():
        groups[key(draw)][number] = draw.build
    return groups


def test_a_third_of_the_records_are_on_short_lived_branches(draws):
    branches = grouped(draws, lambda draw: draw.commit.branch)
    assert len(branches.pop(MAIN)) == pytest.approx(len(draws) * 2 / 3, rel=0.05)
    assert len({build.model for build in branches.pop(GATE_BRANCH).values()}) == 50
    for builds in branches.values():
        assert len(builds) <= 60
        assert WORKLOAD.time_of(max(builds)) - WORKLOAD.time_of(min(builds)) <= BRANCH_LIFE
        assert len({build.project for build in builds.values()}) == 1
    assert 10 < sum(map(len, branches.values())) / len(branches) < 20


def test_a_commit_builds_several_models_of_one_project(draws):
    commits = [its.values() for its in grouped(draws, lambda draw: draw.commit.sha).values()]
    assert {len({build.project for build in builds}) for builds in commits} == {1}
    assert sum(len({build.model for build in builds}) for builds in commits) > 3 * len(commits)


def test_models_have_one_to_three_variants_and_a_few_are_onnx(draws):
    builds = [draw.build for draw in draws.values()]
    variants = Counter(model for model, _ in {(each.model, each.variant) for each in builds})
    assert set(variants.values()) == {1, 2, 3}
    assert 0.01 < sum(each.format == "onnx" for each in builds) / len(builds) < 0.15


def test_a_tenth_of_the_outputs_have_attachments_of_every_kind(draws):
    outputs = [draw for draw in draws.values() if draw.failure is None]
    assert sum(draw.attached for draw in outputs) == pytest.approx(len(outputs) / 10, rel=0.1)
    made = [each for number in LAST[-200:] for each in WORKLOAD.attachments(number)]
    assert {each.WhichOneof("content") for each in made} == {"trial", "comparison", "measurements"}
    assert {each.trial.target for each in made if each.trial.fallbacks} == {"gpu", "ethos-u55-128"}
    assert {each.file_hash for each in made} <= {draw.file_hash for draw in outputs}
