"""Whatever the bytes, the only outcomes are a result or a FormatError."""

import json
import random
import struct

import flatbuffers
import pytest
from ai_edge_litert import schema_py_generated as fb
from flatbuffers import flexbuffers

import convlog
from convlog import FormatError
from convlog.formats.api import describe
from convlog.formats.dump import dump_model, json_ready
from convlog.formats.tflite import flexbuffer
from convlog.ops.graph import MAX_OPS
from convlog.ops.signature import parse_signature
from tests.support.tflite_models import MODELS, code, made, model, op, tensor

SEEDS = sorted(MODELS.glob("*.tflite"))


def read_every_way(data):
    for signature in convlog.build_log(data).op_signatures:
        parse_signature(signature)
    describe(data).output.SerializeToString()
    json.dumps(json_ready(dump_model(data)), allow_nan=False)


@pytest.mark.parametrize("path", SEEDS, ids=lambda path: path.stem)
def test_mutations(path):
    original, chance, refused = path.read_bytes(), random.Random(path.stem), 0
    words = (0, 1, 4, -1, -4, 2**31 - 1, -(2**31), len(original))
    for _ in range(200):
        data = bytearray(original)
        for _ in range(chance.randint(1, 6)):
            at = chance.randrange(len(data) - 4)
            if chance.random() < 0.5:
                data[at] = chance.randrange(256)
            else:
                struct.pack_into("<i", data, at & ~3, chance.choice(words))
        try:
            read_every_way(data)
        except FormatError:
            refused += 1
    assert 0 < refused < 200


@pytest.mark.parametrize("path", SEEDS, ids=lambda path: path.stem)
def test_a_truncated_file_is_named_as_such(path, tmp_path):
    data, cut = path.read_bytes(), tmp_path / "cut.tflite"
    for size in range(8, len(data) - 8, len(data) // 40):
        cut.write_bytes(data[:size])
        with pytest.raises(FormatError, match=r"cut\.tflite: .*truncated"):
            convlog.build_log(cut)


def test_a_table_layout_before_the_start_is_not_read_from_the_end():
    data = struct.pack("<I4si", 8, b"TFL3", 12) + struct.pack("<2H", 4, 4)
    with pytest.raises(FormatError, match="before the start"):
        convlog.build_log(data)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (model([code("ADD")], [op(5)]), "operator code 5"),
        (model([code("ADD")], buffers=[made("Buffer", offset=64, size=10**6)]), "truncated"),
        (model([code("ADD")], tensors=[tensor(shape=[1] * 65)]), "64 dimensions"),
        (model([code("x" * 2000)]), "1,024 characters"),
        (model([code("ADD")], [op(0, [0] * 20_000)], [tensor(shape=[9] * 64)]), "32 times"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_limits_and_indices(data, cause):
    with pytest.raises(FormatError, match=cause):
        convlog.build_log(data)


def aliased(subgraphs=1, ops=1, inputs=1, ports=1, name=1, options=0):
    """A model in which each vector repeats one offset."""
    builder = flatbuffers.Builder()

    def repeated(item, count, prepend=builder.PrependUOffsetTRelative):
        builder.StartVector(4, count, 4)
        for _ in range(count):
            prepend(item)
        return builder.EndVector()

    def table(kind, **fields):
        getattr(fb, kind + "Start")(builder)
        for field, value in fields.items():
            getattr(fb, f"{kind}Add{field}")(builder, value)
        return builder.EndObject()

    operator = table(
        "Operator",
        Inputs=repeated(0, inputs, builder.PrependInt32),
        CustomOptions=builder.CreateByteVector(bytes(options)),
    )
    subgraph = table(
        "SubGraph",
        Operators=repeated(operator, ops),
        Tensors=repeated(table("Tensor", Name=builder.CreateString("x" * name)), 1),
        Inputs=repeated(0, ports, builder.PrependInt32),
    )
    codes = repeated(table("OperatorCode"), 1)
    builder.Finish(
        table("Model", Subgraphs=repeated(subgraph, subgraphs), OperatorCodes=codes), b"TFL3"
    )
    return bytes(builder.Output())


@pytest.mark.parametrize(
    "sizes",
    [
        {"subgraphs": 400, "ops": 400},
        {"ops": 1000, "inputs": 1000},
        {"ports": 1000, "name": 4000},
        {"ops": 1000, "options": 4000},
    ],
    ids=str,
)
def test_offsets_that_alias_cannot_multiply_the_work(sizes):
    data = aliased(**sizes)
    assert len(data) < 10_000
    with pytest.raises(FormatError, match="times the file's size"):
        describe(data)


def test_a_little_aliasing_is_read():
    assert convlog.build_log(aliased(subgraphs=3, ops=5)).model_size == 15


def test_the_op_limit():
    with pytest.raises(FormatError, match=f"limit of {MAX_OPS:,} ops"):
        convlog.build_log(aliased(subgraphs=501, ops=500))


def shared_vectors(levels, width):
    """A FlexBuffer in which each level's items all point at the level below."""
    vector, data, below = flexbuffers.Type.VECTOR << 2, bytearray([0]), 1
    for _ in range(levels):
        start = len(data) + 1
        data += bytes([width, *(start + n - below for n in range(width)), *[vector] * width])
        below = start
    return bytes(data + bytes([len(data) - below, vector, 1]))


def test_flexbuffer_bombs_are_left_as_bytes():
    assert flexbuffer.Decoder().decode(shared_vectors(2, 2)) == [[[], []], [[], []]]
    text = flexbuffers.Builder(share_strings=True)
    text.VectorFromElements(["x" * 5000] * 1000)
    for bomb in (shared_vectors(15, 30), shared_vectors(2000, 1), bytes(text.Finish())):
        assert flexbuffer.Decoder().decode(bomb) == bomb


def test_a_models_flexbuffers_share_one_limit(monkeypatch):
    monkeypatch.setattr(flexbuffer, "MAX_FLEXBUFFER_VALUES", 5)
    options = bytes(flexbuffers.Dumps([1, 2, 3]))
    ops = convlog.op_signatures(model([code("Mine")], [op(customOptions=options)] * 2))
    assert [one.custom_options for one in ops] == [[1, 2, 3], options]


def test_mutated_flexbuffers():
    original = flexbuffers.Dumps({"a": [1, "x", 2.5], "b": {"c": True}, "d": b"\xff", "e": None})
    chance, kinds = random.Random(0), set()
    for _ in range(3000):
        data = bytearray(original)
        for _ in range(chance.randint(1, 3)):
            data[chance.randrange(len(data))] = chance.randrange(256)
        value = flexbuffer.Decoder().decode(bytes(data))
        json.dumps(json_ready(value), allow_nan=False)
        kinds.add(type(value))
    assert kinds >= {bytes, dict}
