import csv
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from convlog.formats.api import build_log
from convlog.ops.bigdl_names import BIGDL_LAYERS, SHARED_NAMES
from convlog.ops.mix import op_mix
from convlog.ops.names import BUILTINS
from convlog.ops.toco_names import TOCO_NAMES, TOCO_ONLY, as_toco, canonical
from convlog.wire.messages import TocoConversionLog as Log
from tests.support.files import MANY_OPS_RUN, SELECT_RUN, convlog_json, log_in
from tests.support.needs import corpus_files

RUNS = [
    SELECT_RUN / "model.tflite",
    MANY_OPS_RUN / "model.tflite",
    *corpus_files("toco-logs/*/model.tflite"),
]


def signature(name, version=1, inputs=("float",), output="float"):
    operands = "".join(f"[1,2]::{each}::" for each in inputs)
    return f"INPUT:{operands}OUTPUT:[]::{output}::NAME:{name}::VERSION:{version}"


def totals(log, **keywords):
    found = Counter()
    for use, count in op_mix(log, **keywords).items():
        found[use.name, use.kind] += count
    return found


@pytest.mark.parametrize("model", RUNS)
def test_a_model_gives_the_log_that_tensorflow_wrote(model):
    real = log_in(model.with_name("toco_log_after.pb"))
    shown = convlog_json("inspect", model, "--names", "toco")
    if "full_int8" in model.parent.name:  # TensorFlow logs the graph before it quantizes
        assert shown["op_signatures"] != list(real.op_signatures)
        return
    assert shown["op_signatures"] == list(real.op_signatures)
    ours = as_toco(build_log(model))
    for field in ("op_list", "built_in_ops", "custom_ops", "select_ops"):
        assert getattr(ours, field) == getattr(real, field)
    assert op_mix(real) == op_mix(build_log(model)) == op_mix(ours)
    assert as_toco(real) == real


@pytest.mark.parametrize("table", corpus_files("toco-logs/toco_op_names.tsv"))
def test_toco_names_match_the_corpus(table):
    rows = csv.DictReader(table.read_text().splitlines(), delimiter="\t")
    assert {row["tflite_builtin"]: row["toco_name"] for row in rows} == TOCO_NAMES


def test_every_spelling_leads_to_its_builtin():
    for name in BUILTINS:
        toco = TOCO_NAMES.get(name, name)
        assert {canonical(each) for each in (name, name.lower(), toco, toco.upper())} == {name}
    assert [canonical(name) for name in ("Erf", "FlexAdd", "")] == ["Erf", "FlexAdd", ""]


def test_shared_names_cover_every_clash_with_bigdl():
    assert BIGDL_LAYERS & {*BUILTINS, *TOCO_NAMES.values(), *TOCO_ONLY} <= SHARED_NAMES


def test_a_source_log_keeps_its_names_and_kinds():
    found = totals(log_in(MANY_OPS_RUN / "toco_log_before.pb"), source=True)
    assert [found["Mul", "builtin"], found["Identity", "custom"], found["Cumsum", "select"]] == [
        4,
        84,
        1,
    ]


@pytest.mark.parametrize(
    ("log", "format", "name"),
    [
        (Log(op_list=["Tanh"], op_signatures=[signature("Tanh")]), "", "TANH"),
        (Log(op_list=["Tanh"], op_signatures=[signature("Tanh", None)]), "", "Tanh"),
        (Log(op_list=["Tanh", "Conv"], op_signatures=[signature("Tanh", None)]), "", "TANH"),
        (Log(built_in_ops={"Tanh": 1}), "", "TANH"),
        (Log(built_in_ops={"Tanh": 1}), "bigdl", "Tanh"),
        (Log(built_in_ops={"Tanh": 1, "Linear": 1}), "", "Tanh"),
        (Log(built_in_ops={"Tanh": 1, "Linear": 1}), "tflite", "TANH"),
    ],
)
def test_whose_tanh(log, format, name):
    assert totals(log, format=format)[name, "builtin"] == 1


def test_a_custom_op_named_like_a_builtin_stays_custom_in_a_log_of_a_file():
    assert totals(Log(custom_ops={"RFFT2D": 1}, model_hash="ab")) == {("RFFT2D", "custom"): 1}
    assert totals(Log(custom_ops={"RFFT2D": 1})) == {("RFFT2D", "builtin"): 1}
    assert totals(Log(custom_ops={"Sin": 1})) == {("Sin", "custom"): 1}


def test_op_list_alone():
    assert totals(Log(op_list=["Conv", "conv_2d", "FlexErf", "ethos-u", "BUILTIN_999"])) == {
        ("CONV_2D", "builtin"): 2,
        ("Erf", "select"): 1,
        ("ethos-u", "custom"): 1,
        ("BUILTIN_999", "builtin"): 1,
    }


def test_signatures_only_split_the_totals():
    log = Log(
        op_list=["SOFTMAX"],
        built_in_ops={"Conv": 2, "CONV_2D": 1, "ADD": 1, "MUL": 0, "SUB": -1},
        select_ops={"Add": 1},
        op_signatures=[
            *(signature("Conv", 3, ["int8"]), "Conv", signature("MUL")),
            *(signature("ADD"), signature("ADD"), signature("FlexAdd", 2**40, ["complex64"])),
        ],
    )
    assert op_mix(log) == {
        ("CONV_2D", "builtin", 3, "int8"): 1,
        ("CONV_2D", "builtin", 0, ""): 2,
        ("ADD", "builtin", 1, "float"): 1,
        ("Add", "select", 0, "complex64"): 1,
    }


@pytest.mark.parametrize(
    ("name", "inputs", "output"),
    [
        ("Split", ["int32", "int8"], "int8"),
        ("SELECT_V2", ["bool", "int8", "int8"], "int8"),
        ("TRANSPOSE_CONV", ["int32", "int8", "int8"], "int8"),
        ("FlexFill", ["int32", "int8"], "int8"),
        ("ASSIGN_VARIABLE", ["resource", "int8"], "None"),
        ("QUANTIZE", ["float"], "int8"),
        ("DEQUANTIZE", ["int8"], "float"),
        ("GREATER", ["int8", "int8"], "bool"),
        ("Source", [], "int8"),
    ],
)
def test_the_data_type_is_the_one_computed_in(name, inputs, output):
    (use,) = op_mix(Log(op_signatures=[signature(name, 1, inputs, output)]))
    assert use.data_type == "int8"


def test_two_spellings_each_keep_their_signatures():
    signatures = [signature("Conv", 1), signature("CONV_2D", 2), signature("CONV_2D", 2)]
    assert op_mix(Log(op_signatures=signatures)) == {
        ("CONV_2D", "builtin", 1, "float"): 1,
        ("CONV_2D", "builtin", 2, "float"): 2,
    }


def test_names_that_are_not_text():
    data = Log(built_in_ops={"ADD": 1}, custom_ops={"a~": 3}, op_signatures=[signature("a~")])
    log = Log.FromString(data.SerializeToString().replace(b"~", b"\xff"))
    assert op_mix(log) == {
        ("ADD", "builtin", 0, ""): 1,
        ("a\ufffd", "custom", 1, "float"): 1,
        ("a\ufffd", "custom", 0, ""): 2,
    }


names = st.sampled_from(["Conv", "CONV_2D", "FlexErf", "Erf", "Tanh", "Linear", "Flex"]) | st.text()
counts = st.dictionaries(names, st.integers(-2, 2**31 - 1), max_size=4)
signatures = st.builds(signature, names, st.none() | st.integers()) | st.text()


@given(st.lists(names), counts, counts, counts, st.lists(signatures), st.booleans())
def test_any_log_adds_up(op_list, builtin, custom, select, op_signatures, source):
    log = Log(
        op_list=op_list,
        built_in_ops=builtin,
        custom_ops=custom,
        select_ops=select,
        op_signatures=op_signatures,
    )
    mix = op_mix(log, source=source)
    stated = [*builtin.values(), *custom.values(), *select.values()]
    if stated or op_list:
        assert sum(mix.values()) == (sum(max(n, 0) for n in stated) if stated else len(op_list))
    assert all(count > 0 and "\0" not in use.name for use, count in mix.items())
