"""Which two records of each variant are compared."""

import pytest

from convlog.store.schema import times
from tests.support.commits import broken, built
from tests.support.records import op, store


@pytest.fixture
def pairs(get):
    def ask(**parameters):
        return {
            (each["model"], each["variant"]): tuple(
                side and side["commit"] for side in (each["base"], each["head"])
            )
            for each in get("/v1/gate", **parameters)["models"]
        }

    return ask


KWS, FLOAT, UNKNOWN = ("kws", "int8"), ("kws", "float32"), ("kws", None)


def test_only_the_newest_commit_counts_even_after_an_older_is_built_again(db, pairs, get):
    store(db, built("main", "m1"), built("main", "m1", variant="float32"))
    store(db, broken("b", "b1"), built("b", "b1", variant="float32"), built("b", "b2"))
    store(db, built("b", "b2", model="new"), broken("b", "b1"), built("other", "o1"))
    assert pairs(branch="b") == {
        KWS: ("m1", "b2"),
        FLOAT: ("m1", None),
        ("new", "int8"): (None, "b2"),
    }
    assert pairs(branch="b", commit="b1") == {KWS: ("m1", "b1"), FLOAT: ("m1", "b1")}
    assert get("/v1/gate", branch="b", commit="b1")["newest_commit"] == "b2"
    assert pairs(branch="b", commit="o1") == pairs(branch="none") == {}


def test_a_commits_last_finished_record_stands(db, get):
    store(db, broken("b", "b1"))
    store(db, again := built("b", "b1"), built("b", "b1", status="STATUS_INTERRUPTED"))
    assert get("/v1/gate", branch="b")["models"][0]["head"]["id"] == again.id


def test_the_base_is_the_merge_base_or_else_the_latest(db, pairs):
    store(db, built("main", "m1"), built("main", "m2"), built("main", "m2", variant="float32"))
    store(db, built("main", "m3", status="STATUS_INTERRUPTED"))
    store(db, built("b", "b1"), built("b", "b1", variant="float32"))
    latest = {KWS: ("m2", "b1"), FLOAT: ("m2", "b1")}
    assert pairs(branch="b") == pairs(branch="b", base_commit="m3") == latest
    assert pairs(branch="b", base_commit="m1") == latest | {KWS: ("m1", "b1")}


def test_a_stacked_branch_takes_what_its_base_lacks_from_the_default(db, pairs):
    store(db, built("", "m1"), built("main", "m1", variant="float32"), built("a", "a1"))
    store(db, built("b", "b1"), built("b", "b1", variant="float32"))
    assert pairs(branch="b", base="a") == {KWS: ("a1", "b1"), FLOAT: ("m1", "b1")}


def test_the_default_branch_is_compared_with_what_came_before(db, pairs):
    store(db, built("main", "m1"), broken("main", "m2"), broken("main", "m2"))
    assert pairs() == pairs(branch="main", base_commit="m2") == {KWS: ("m1", "m2")}
    store(db, built("main", "m3"), broken("main", "m2"))
    assert pairs() == {KWS: ("m2", "m3")}
    assert pairs(commit="m2") == {KWS: ("m1", "m2")}
    assert pairs(commit="m1") == {KWS: (None, "m1")}


def test_records_with_no_commit(db, get):
    store(db, first := built("main", ""), second := built("main", ""), own := built("b", ""))
    for branch, sides in (("main", (first, second)), ("b", (second, own))):
        [pair] = get("/v1/gate", branch=branch)["models"]
        assert [pair["base"]["id"], pair["head"]["id"]] == [each.id for each in sides]


def test_a_failure_of_no_known_variant(db, pairs, get):
    store(db, built("main", "m1"), built("main", "m1", variant="float32"))
    store(db, broken("b", "b1", variant=""), built("b", "b1", variant="float32"))
    # The success is of another variant than the one that is missing.
    assert pairs(branch="b")[UNKNOWN] == ("m1", "b1")
    store(db, built("b", "b1"))
    assert UNKNOWN not in pairs(branch="b")

    store(db, broken("main", "m2", variant=""), broken("b", "b2", variant=""), broken("c", "c1"))
    assert pairs(branch="b")[UNKNOWN] == ("m2", "b2")
    assert pairs(branch="c")[KWS] == ("m2", "c1")
    assert pairs(branch="b", commit="b1")[KWS] == ("m1", "b1")
    # Neither a failure that came after the merge base, nor one that was fixed, excuses it.
    assert pairs(branch="b", base_commit="m1")[UNKNOWN] == ("m1", "b2")
    assert pairs(branch="c", base_commit="m1")[KWS] == ("m1", "c1")
    store(db, built("main", "m3"))
    assert pairs(branch="b")[UNKNOWN] == ("m3", "b2")
    assert pairs(branch="b", base_commit="m2")[UNKNOWN] == ("m2", "b2")


def test_a_failure_that_a_success_follows_on_both_sides_is_the_bases_too(db, pairs):
    store(db, built("main", "m1"))
    for side in (("main", "m2"), ("b", "b1")):
        store(db, broken(*side, variant=""), built(*side, variant="float32"))
    assert pairs(branch="b")[UNKNOWN] == ("m2", "b1")


def test_the_projects_settings_apply(db, pairs, http):
    old, local = built("main", "m0", model="retired"), broken("main", "m2")
    old.start_time_us -= 100 * times.DAY
    local.ci.outside_ci = True
    store(db, old, built("main", "m1"))
    local.start_time_us += 9 * times.SECOND
    store(db, local, built("b", "b1"))
    assert pairs(branch="b") == {KWS: ("m2", "b1"), ("retired", "int8"): ("m0", None)}
    http.patch("/v1/projects/default", json={"inactive_days": 30, "ci_only": True})
    assert pairs(branch="b") == pairs(branch="b", base_commit="m2") == {KWS: ("m1", "b1")}


def test_the_project_is_found_unless_several_built_the_commit(db, get, http):
    store(db, built("b", "b1", project="one"), built("b", "b2", project="two"))
    assert get("/v1/gate", branch="b", commit="b2")["project"] == "two"
    assert "name one of one, two" in http.get("/v1/gate?branch=b").json()["detail"]
    for query in ("branch=*", "branch=a&branch=b", "base=*", "status=failed"):
        assert http.get(f"/v1/gate?project=one&{query}").status_code == 422, query


def test_a_build_has_the_facts_that_the_rules_need(db, get):
    tensor = {"name": "x", "data_type": "int8", "shape": "[1,4]", "scale": 0.5, "zero_point": 3}
    record = built("b", "b1", op("FULLY_CONNECTED", 12), "FlexErf", output={"inputs": [tensor]})
    record.log.output_tensor_types.append("float")
    store(db, broken("main", "m1", "Erf", "Conv2D:float64"), record)
    [pair] = get("/v1/gate", branch="b")["models"]
    assert pair["base"]["error"] == "needs Flex (Erf, Conv2D (float64))"
    head = pair["head"]
    assert (head["size_bytes"], head["min_runtime"]) == (1_000, "2.17.0")
    assert [tuple(each.values()) for each in head["ops"]] == [
        ("Erf", "select", 1),
        ("FULLY_CONNECTED", "builtin", 12),
    ]
    assert head["inputs"] == [tensor]
    assert head["outputs"] == [dict.fromkeys(tensor) | {"data_type": "float"}]


def test_a_base_that_fails_has_its_last_output_before_the_failure(db, get):
    def last_output(**parameters):
        [pair] = get("/v1/gate", branch="b", **parameters)["models"]
        return pair["last_output"] and pair["last_output"]["commit"]

    store(db, broken("main", "m0"), built("main", "m1"), built("main", "m2"), broken("main", "m3"))
    store(db, broken("a", "a1"), built("main", "m4"), built("b", "b1"))
    assert last_output() is last_output(base_commit="m0") is None
    assert last_output(base_commit="m3") == last_output(base="a") == "m2"
