import json
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest
from ai_edge_litert import schema_py_generated as fb
from ai_edge_litert.interpreter import Interpreter
from flatbuffers import flexbuffers

import convlog
from convlog.formats.api import describe, read_graph
from convlog.formats.dump import dump_model
from convlog.ops import names
from convlog.ops.graph import OMITTED, Unread
from convlog.ops.names import registered_name
from convlog.ops.signature import format_signature, parse_signature
from tests.support.needs import corpus_files, missing
from tests.support.tflite_models import MODELS, buffer, code, made, model, op, tensor
from tools import generate_schema

every_model = pytest.mark.parametrize(
    "path",
    [
        *(pytest.param(path, id=path.stem) for path in sorted(MODELS.glob("*.tflite"))),
        *corpus_files("tflite/*/*.tflite"),
    ],
)


def expected_of(path):
    """What TensorFlow's own readers found in the file."""
    return json.loads(path.with_suffix(".expected.json").read_text())


def spelled(type_):
    return "float" if type_ == "FLOAT32" else type_.lower()


def facts(operand):
    if operand is None:
        return None, None, False, False
    is_const = operand["is_const"] or operand["is_const_by_offset"]
    dims = tuple(operand["shape"] or ())
    return spelled(operand["type"]), dims, is_const, operand["is_shape_dynamic"]


def has_scales(path, found):
    graph = fb.Model.GetRootAs(path.read_bytes()).Subgraphs(found.subgraph)
    inputs = found.input_tensors[: 2 if found.name == "MUL" else 1]
    tables = [graph.Tensors(index).Quantization() for index in inputs]
    return any(table and table.ScaleLength() for table in tables)


@every_model
def test_the_log_matches_tensorflows_readers(path):
    log, expected = convlog.build_log(path), expected_of(path)
    builtins = Counter(map(registered_name, Counter(dict(log.built_in_ops)).elements()))
    assert builtins == expected["builtin_ops"]
    assert dict(log.custom_ops) == expected["custom_ops"]
    assert dict(log.select_ops) == expected["select_ops"]
    assert log.model_size == expected["total_op_count"]
    assert log.model_hash == expected["sha256"]
    assert log.input_tensor_types == list(map(spelled, expected["input_tensor_types"]))
    assert log.output_tensor_types == list(map(spelled, expected["output_tensor_types"]))
    metadata = expected["conversion_metadata"] or {}
    assert log.tf_lite_version == (metadata.get("tensorflow_version") or "")
    for name, text, want in zip(log.op_list, log.op_signatures, expected["ops"], strict=True):
        found = parse_signature(text)
        assert name == found.name
        assert registered_name(name) == "Flex" * (want["kind"] == "select") + want["name"]
        assert found.version == want["version"]
        for specs, side in ((found.inputs, "inputs"), (found.outputs, "outputs")):
            assert [(s.type, s.dims) for s in specs] == [facts(one)[:2] for one in want[side]]
    by_graph = describe(path).log
    by_graph.log_generation_ts = log.log_generation_ts
    assert by_graph == log


@every_model
def test_metadata_matches_tensorflows_readers(path):
    graph, expected = read_graph(path), expected_of(path)
    assert graph.tensor_count == expected["tensor_count"]
    assert graph.min_runtime_version == (expected["min_runtime_version"] or "")
    for key, value in (expected["conversion_metadata"] or {}).items():
        assert graph.conversion_metadata[key] == value or not value
    for found, want in zip(graph.ops, expected["ops"], strict=True):
        assert (found.subgraph, found.kind) == (want["subgraph"], want["kind"])
        for specs, side in ((found.inputs, "inputs"), (found.outputs, "outputs")):
            got = [(s.type, s.dims, s.is_const, s.is_shape_dynamic) for s in specs]
            assert got == list(map(facts, want[side]))
        if want["ext_options"] != "undefined":
            members = want["ext_options"] or {}
            if members.get("input_quantized"):  # upstream takes an empty table for quantization
                members["input_quantized"] = has_scales(path, found)
            assert found.ext_options == members


@every_model
def test_builtin_options_match_the_generated_classes(path):
    root = fb.ModelT.InitFromPackedBuf(path.read_bytes())
    operators = [one for graph in root.subgraphs or [] for one in graph.operators or []]
    for found, operator in zip(convlog.op_signatures(path), operators, strict=True):
        options = operator.builtinOptions or operator.builtinOptions2
        want = {key.lower(): value for key, value in vars(options).items()} if options else {}
        fields = names.SCHEMA["options"][type(options).__name__[:-1]] if options else []
        assert {key.replace("_", "") for key in found.builtin_options} == want.keys()
        for name, _, type_, _, enum in fields:
            got, value = found.builtin_options[name], want[name.replace("_", "")]
            if enum:
                assert getattr(getattr(fb, enum), got) == value
            elif type_ == "s":
                assert got.encode() == (value or b"")
            elif type_ == "[B":
                assert got == (None if value is None or not len(value) else decoded(value))
            elif type_.startswith("["):
                assert list(got) == ([] if value is None else list(value))
            else:
                assert got == value


def decoded(array):
    return flexbuffers.Loads(bytes(array))


def test_the_name_table_is_what_the_generator_writes():
    table = json.loads(generate_schema.render())
    if table["source"] != names.SCHEMA["source"]:
        missing(names.SCHEMA["source"])
    assert table == names.SCHEMA


def test_every_field_of_the_log_is_filled():
    data = (MODELS / "tf221_flex_ops.tflite").read_bytes()
    before = time.time_ns() // 1000
    log = convlog.build_log(data)
    assert before <= log.log_generation_ts <= time.time_ns() // 1000
    assert ";OSVer=" in log.os_version
    assert log.HasField("toco_err_logs")
    assert Counter(log.op_list) == {"FlexErf": 2, "FlexAvgPool3D": 1, "ADD": 1}
    for same in (bytearray(data), memoryview(data), str(MODELS / "tf221_flex_ops.tflite")):
        assert convlog.build_log(same).op_signatures == log.op_signatures


def test_both_opcode_fields_and_codes_newer_than_the_table():
    old = made("OperatorCode", deprecatedBuiltinCode=3)
    log = convlog.build_log(model([old, code("GELU"), code(9000), code("CUSTOM"), code("Flex")]))
    assert log.op_list == ["CONV_2D", "GELU", "BUILTIN_9000", "(invalid custom)", "Flex"]
    assert dict(log.custom_ops) == {"(invalid custom)": 1, "Flex": 1}


def test_omitted_inputs_and_types_newer_than_the_table():
    tensors = [tensor("FLOAT16", ()), made("Tensor", type=99, shape=[2])]
    [found] = convlog.op_signatures(model([code("ADD")], [op(0, (0, -1, 7), (1,))], tensors))
    assert found.inputs[1:] == (OMITTED, OMITTED)
    assert format_signature(found) == (
        "INPUT:[]::float16::None::None::None::None::OUTPUT:[2]::type_99::NAME:ADD::VERSION:1"
    )


def test_a_name_that_is_not_text_is_cleaned():
    custom = made("OperatorCode", builtinCode=32, customCode=b"a\xff\0b")
    assert convlog.build_log(model([custom])).op_list == ["a\ufffd\ufffdb"]


def test_weights_are_constant_wherever_they_are_stored():
    data = model(
        [code("ADD_N")],
        [op(0, range(6))],
        [*(tensor(buffer=index) for index in (0, 1, 2, 3, 99)), tensor(externalBuffer=7)],
        [made("Buffer"), buffer(b"1234"), made("Buffer", offset=8, size=4)],
        externalBufferGroups=[made("ExternalBufferGroup", name="weights.bin")],
        externalBuffers=[made("ExternalBuffer", id=7, offset=64, length=4)],
    )
    [found] = convlog.op_signatures(data)
    assert [spec.is_const for spec in found.inputs] == [False, False, True, True, False, True]
    assert dump_model(data)["external_buffers"] == [
        {"id": 7, "offset": 64, "size_bytes": 4, "group": "weights.bin"}
    ]


def test_an_empty_quantization_table_is_not_quantization():
    blockwise = made(
        "QuantizationParameters", detailsType=2, details=made("BlockwiseQuantization", blockSize=32)
    )
    tensors = [tensor("INT16", scales=[]), tensor("INT16", scales=[0.5])]
    tensors.append(tensor("INT4", quantization=blockwise))
    ops = convlog.op_signatures(model([code("ABS")], [op(0, [n]) for n in range(3)], tensors))
    assert [one.ext_options["input_quantized"] for one in ops] == [False, True, True]


@pytest.mark.parametrize(
    ("description", "entry", "converter"),
    [
        ("onnx2tf flatbuffer_direct", "reduced_precision_support", "onnx2tf"),
        ("MLIR Converted.", "keep_stablehlo_constant", "litert-torch"),
        ("TOCO Converted.", "min_runtime_version", "tensorflow"),
        ("Vela 3.11.0 Optimised", "vela_version", ""),
    ],
)
def test_the_converter_is_told_by_its_marks(description, entry, converter):
    data = model([code("ADD")], description=description, metadata=[made("Metadata", name=entry)])
    assert read_graph(data).converter == converter


def test_ports_carry_their_signature_names():
    graph = read_graph(MODELS / "tf221_float_cnn.tflite")
    assert [(port.name, port.aliases) for port in graph.inputs] == [("serving_default_x:0", ("x",))]


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        (flexbuffers.Dumps({"a": [1, "x", 2.5], "b": {"c": True}, "d": b"\xff"}), None),
        (flexbuffers.Dumps(["Erf", "text"]), None),
        (b"\x01\x04\x01", b"\x01\x04\x01"),
        (b"x", b"x"),
    ],
)
def test_custom_options_are_decoded_where_they_are_a_flexbuffer(stored, expected):
    [found] = convlog.op_signatures(model([code("Mine")], [op(customOptions=bytes(stored))]))
    assert found.custom_options == (expected or flexbuffers.Loads(stored))
    assert (found.custom_name, found.code) == ("Mine", 32)


def test_option_values_stay_out_of_the_record():
    options = bytes(flexbuffers.Dumps({"vocabulary": "hunter2"}))
    _, log, output = describe(model([code("Mine")], [op(customOptions=options)]))
    assert b"hunter2" not in log.SerializeToString() + output.SerializeToString()


def test_damaged_conversion_metadata_does_not_spoil_the_model():
    entry = made("Metadata", name="CONVERSION_METADATA", buffer=1)
    graph = read_graph(model([code("ADD")], buffers=[buffer(b"\xff" * 9)], metadata=[entry]))
    assert (len(graph.ops), graph.conversion_metadata) == (1, {})


def test_a_model_over_2_gb_is_read_without_being_loaded(tmp_path):
    if not Path("/proc/self/status").exists():
        missing("Linux")
    size, path = 2**31 + 4096, tmp_path / "large.tflite"
    compiled = op(largeCustomOptionsOffset=4096, largeCustomOptionsSize=2**31)
    weights = made("Buffer", offset=4096, size=2**31)
    with path.open("wb") as file:
        file.write(model([code("Compiled")], [compiled], [tensor(buffer=1)], [weights]))
        file.truncate(size)
    [found] = convlog.op_signatures(path)
    assert found.inputs[0].is_const
    assert found.custom_options == Unread(2**31)
    script = (
        "import sys; from convlog.formats.api import describe;"
        "print(describe(sys.argv[1]).output.size_bytes,"
        " open('/proc/self/status').read().partition('VmHWM:')[2].split()[0])"
    )
    read, peak_kb = map(int, subprocess.check_output([sys.executable, "-c", script, path]).split())
    assert read == size
    assert peak_kb < 150_000


@pytest.mark.parametrize("name", ["tf221_int8_per_channel", "tf221_flex_ops", "tf221_custom_ops"])
def test_a_live_interpreter_shows_what_the_file_does(name):
    path = MODELS / f"{name}.tflite"
    live = convlog.op_signatures(Interpreter(model_path=str(path)))

    def shown(ops):
        return [(o.name, o.kind, o.code, o.inputs, o.outputs, o.ext_options) for o in ops]

    assert shown(live) == shown(convlog.op_signatures(path))
    assert {node.version for node in live} == {None}


def test_a_live_interpreter_shows_its_delegate_nodes():
    interpreter = Interpreter(model_path=str(MODELS / "tf221_float_cnn.tflite"))
    interpreter.allocate_tensors()
    *ops, delegate = convlog.op_signatures(interpreter)
    assert ops[0].name == "CONV_2D"
    assert delegate.name == "DELEGATE"
    assert delegate.outputs == ops[-1].outputs
