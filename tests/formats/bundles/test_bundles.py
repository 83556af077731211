import hashlib
import json
import random
import tracemalloc
import zipfile

import pytest

from convlog import FormatError, build_log
from convlog.formats.api import describe, describe_each
from convlog.formats.dump import dump_model, json_ready
from tests.support.bundles import task
from tests.support.files import CNN, DYNAMIC_RANGE, FLEX, convlog, convlog_json, mutations
from tests.support.needs import DATA

NESTED = DATA / "bundles/nested.task"
# Written by litert-lm-builder 0.18.1, with a block size of 2 KiB.
LITERTLM = DATA / "bundles/two_models.litertlm"


def names(source):
    return [each.output.variant for each in describe_each(source)]


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("padding", [0, 2, 4])
def test_each_model_of_a_task_is_described_as_it_would_be_alone(compression, padding):
    inner = task({"/home/ann/Flex.tflite": FLEX, "labels.txt": b"a\nb"}, compression, padding)
    entries = {"TF_LITE_PREFILL_DECODE": CNN, "METADATA": b"\x08\x01", "inner.task": inner}
    data = task(entries | {"other/tf_lite_prefill_decode": DYNAMIC_RANGE}, compression, padding)
    assert names(data) == ["tf_lite_prefill_decode", "inner.flex", "tf_lite_prefill_decode-2"]
    for part, path in zip(describe_each(data), (CNN, FLEX, DYNAMIC_RANGE), strict=True):
        alone = describe(path)
        part.output.ClearField("variant")
        assert (part.output, part.log.model_hash) == (alone.output, alone.log.model_hash)


def test_a_litertlms_section_of_weights_belongs_to_its_model():
    decoder, embedder = describe_each(LITERTLM)
    assert names(LITERTLM) == ["tf_lite_prefill_decode", "tf_lite_embedder"]
    assert (
        decoder.log.op_list == build_log(DATA / "file-features/composite_rms_norm.tflite").op_list
    )
    whole = (DATA / "file-features/external_buffer.tflite").read_bytes() + bytes(range(128))
    assert embedder.log.model_hash == hashlib.sha256(whole).hexdigest()
    for output in (embedder.output, describe(LITERTLM).output):
        assert "weights_not_found" not in [finding.code for finding in output.findings]


def test_a_bundles_log_covers_all_its_models():
    log = build_log(data := task({"a.tflite": CNN, "b.tflite": FLEX}))
    assert log.op_list == [*build_log(CNN).op_list, *build_log(FLEX).op_list]
    assert log.model_hash == hashlib.sha256(data).hexdigest()


def test_commands(tmp_path):
    summary = " ".join(convlog("inspect", NESTED).stdout.split())
    assert "Part detector" in summary
    assert "Part hands.landmarks" in summary
    alone = convlog_json("inspect", NESTED, "--part", "Hands.Landmarks")
    assert alone["model_hash"] == build_log(FLEX).model_hash
    assert [part["ops"] for part in convlog_json("dump", NESTED)["parts"]] == [1, 4]
    assert convlog_json("dump", NESTED, "--part", "hands.landmarks") == convlog_json("dump", FLEX)
    assert convlog_json("diff", NESTED, FLEX, "--part", "hands.landmarks")["changed"] == []
    assert [each["op"] for each in convlog_json("diff", NESTED, FLEX)["ops"]] == ["FULLY_CONNECTED"]
    assert {"FULLY_CONNECTED", "FlexErf"} < set(convlog("resolver", NESTED).stdout.split())
    checks = convlog_json("check", NESTED, "--forbid", "select", exits=1)["checks"]
    assert [(c["part"], c["passed"]) for c in checks] == [
        ("detector", True),
        ("hands.landmarks", False),
    ]
    convlog("check", NESTED, "--forbid", "select", "--part", "detector")
    assert (
        "only detector, hands.landmarks" in convlog("dump", NESTED, "--part", "x", exits=2).stderr
    )
    assert "no --part" in convlog("diff", CNN, FLEX, "--part", "x", exits=2).stderr


def test_a_diff_names_the_parts_that_were_removed_or_added(tmp_path):
    old, new = tmp_path / "old.task", tmp_path / "new.task"
    old.write_bytes(task({"a.tflite": CNN, "b.tflite": FLEX, "c.tflite": FLEX}))
    new.write_bytes(task({"a.tflite": CNN, "d.tflite": FLEX}))
    assert "Parts removed: b, c. Parts added: d." in convlog("diff", old, new).stdout
    assert convlog_json("diff", new, old)["note"] == "Parts removed: d. Parts added: b, c."
    for others in ((old,), (CNN,), (new, "--part", "a")):
        assert "Parts" not in convlog("diff", old, *others).stdout


def nested(levels):
    return task({"a.task": nested(levels - 1)} if levels > 1 else {"a.tflite": FLEX})


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: nested(4), "limit of 3 levels"),
        (lambda: task({f"{n}.tflite": FLEX for n in range(65)}), "limit of 64 models"),
        (lambda: task({"a": FLEX} | {f"{n}.txt": b"" for n in range(1000)}), "1,000 entries"),
        (lambda: task({"a": FLEX.read_bytes() + bytes(20 << 20)}, 8), "unpacks to over its limit"),
        (lambda: task({"a.tflite": FLEX}, zipfile.ZIP_BZIP2), "other than deflate"),
        (lambda: task({"a": CNN, "b.tflite": FLEX.read_bytes()[:300]}), "in b: the model is trunc"),
        (lambda: task({"a": CNN, "b.tflite": b"version https://git-lfs"}), "in b: this is not a"),
        (lambda: LITERTLM.read_bytes().replace(b"LM\x01", b"LM\x02"), "version 2"),
        (
            lambda: LITERTLM.read_bytes().replace(b"TFL3", b"ABCD"),
            "in tf_lite_prefill_decode: this",
        ),
    ],
)
def test_limits_and_damaged_parts(make, cause):
    with pytest.raises(FormatError, match=cause):
        describe_each(make())
    assert names(nested(3)) == ["a.a.a"]


def test_a_bundle_is_not_loaded(tmp_path):
    large = FLEX.read_bytes() + random.Random(0).randbytes(8 << 20)
    (path := tmp_path / "large.task").write_bytes(
        task({"a": large, "b.task": task({"c": large}, 8)})
    )
    describe_each(NESTED)
    tracemalloc.start()
    try:
        assert names(path) == ["a", "b.c"]
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("path", [NESTED, LITERTLM], ids=lambda path: path.suffix)
def test_a_file_cut_anywhere_gets_one_line(path, tmp_path):
    data = path.read_bytes()
    for size in (*range(60, len(data), 151), len(data) - 1):
        (cut := tmp_path / path.name).write_bytes(data[:size])
        (line,) = convlog("inspect", cut, exits=2).stderr.splitlines()
        assert "truncated" in line.removeprefix(f"Error: {cut}: "), size


def test_a_bundle_cut_after_a_nested_one_is_not_taken_for_that():
    data = task({"inner.task": task({"a.tflite": FLEX}), "b.tflite": CNN})
    with pytest.raises(FormatError, match="truncated"):
        describe_each(data[:-1000])


@pytest.mark.parametrize("path", [NESTED, LITERTLM], ids=lambda path: path.suffix)
def test_a_damaged_file_is_read_or_refused(path):
    read = 0
    for data in mutations(path.read_bytes(), random.Random(1), 300):
        try:
            describe_each(data)
            json.dumps(json_ready(dump_model(data)), allow_nan=False)
        except FormatError:
            continue
        read += 1
    assert 0 < read < 300
