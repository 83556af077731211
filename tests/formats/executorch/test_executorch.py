import json
import random
from collections import Counter

import pytest

from convlog import FormatError, build_log, op_signatures
from convlog.formats.api import describe
from convlog.formats.dump import dump_model, json_ready
from convlog.ops.log_formats import format_of_log
from tests.support.files import convlog, convlog_json, mutations
from tests.support.needs import DATA

FILES = DATA / "executorch"
PROGRAMS = sorted(FILES.glob("*.pte"))
PORTABLE, XNNPACK = FILES / "kws_portable.pte", FILES / "kws_xnnpack.pte"


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_counts_equal_those_of_executorchs_reader(path):
    [expected] = json.loads(path.with_suffix(".expected.json").read_text())["methods"].values()
    graph, log, output = describe(path)
    delegates = Counter(f"delegate:{each['id']}" for each in expected["delegates"])
    assert (
        Counter(log.op_list)
        == dict(log.built_in_ops)
        == delegates | Counter(expected["kernel_calls"])
    )
    assert [[p.spec.type.upper(), list(p.spec.dims)] for p in graph.inputs] == expected["inputs"]
    assert output.quantization == ("int8" if "int8" in path.name else "none")
    assert format_of_log(log) == output.format == "executorch"
    assert not output.findings


def test_a_calls_arguments_are_told_into_inputs_and_outputs():
    conv, _, pool, *_ = op_signatures(PORTABLE)
    assert [(spec.dims, spec.is_const) for spec in conv.inputs] == [
        *(((1, 1, 16, 16), False), ((4, 1, 3, 3), True), ((4,), True))
    ]
    assert (len(pool.inputs), [spec.type for spec in pool.outputs]) == (1, ["float", "int64"])
    assert build_log(XNNPACK).op_signatures == [
        "INPUT:[1,1,16,16]::float::OUTPUT:[1,4]::float::NAME:delegate:XnnpackBackend::VERSION:None"
    ]


def test_a_backend_whose_data_is_not_read_leaves_the_quantization_unknown():
    data = XNNPACK.read_bytes().replace(b"XnnpackBackend", b"UnknownBackend")
    output = describe(data, quantization_asked=True).output
    assert (output.quantization, list(output.findings)) == ("", [])


def test_inspect_shows_no_version_for_an_op_that_has_none():
    rows = [line.split() for line in convlog("inspect", PORTABLE).stdout.splitlines()]
    assert ["aten::relu.out", "builtin", "1", "-", "float"] in rows


def test_commands():
    convlog("check", PORTABLE, XNNPACK, "--runtime", "executorch-1.5")
    failed = convlog(
        "check", FILES / "sort_missing_kernel.pte", "--runtime", "executorch-1.5", exits=1
    )
    assert "aten::sort.values is not in executorch-1.5" in failed.stdout
    assert convlog_json("dump", XNNPACK)["delegates"][0]["backend"] == "XnnpackBackend"
    assert "forward" in convlog("dump", PORTABLE).stdout
    assert (
        "quantization" in convlog_json("diff", XNNPACK, FILES / "kws_xnnpack_int8.pte")["changed"]
    )
    listed = convlog("resolver", XNNPACK, FILES / "sort_missing_kernel.pte")
    assert (listed.stdout, listed.stderr) == (
        "aten::sort.values\n",
        "Note: the build must also link XnnpackBackend\n",
    )


@pytest.mark.parametrize("path", [PORTABLE, XNNPACK], ids=lambda path: path.stem)
def test_a_file_cut_anywhere_gets_one_line(path, tmp_path):
    data = path.read_bytes()
    for size in (*range(8, len(data), 251), len(data) - 1):
        (cut := tmp_path / "cut.pte").write_bytes(data[:size])
        (line,) = convlog("inspect", cut, exits=2).stderr.splitlines()
        assert line.startswith(f"Error: {cut}: the model is truncated")


def test_another_schema_is_refused():
    with pytest.raises(FormatError, match="the schema ET13"):
        build_log(PORTABLE.read_bytes().replace(b"ET12", b"ET13"))


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_a_damaged_file_is_read_or_refused(path):
    read = 0
    for data in mutations(path.read_bytes(), random.Random(1), 150):
        try:
            describe(data)
            json.dumps(json_ready(dump_model(data)), allow_nan=False)
        except FormatError:
            continue
        read += 1
    assert 0 < read < 150
