import hashlib
import json
from dataclasses import replace

import pytest

from convlog import build_log, op_signatures
from convlog.formats.api import describe
from convlog.formats.tflite.stub import feature_stubs
from convlog.ops.features import MAX_FEATURES
from convlog.ops.mix import min_runtime_of, op_mix
from convlog.ops.toco_names import as_toco
from convlog.runtimes.micro import refused_in_log
from convlog.runtimes.profiles import Profile, load, shipped
from convlog.runtimes.verdicts import unsupported
from tests.support.files import CNN, DYNAMIC_RANGE, INT8, convlog, convlog_json
from tests.support.needs import DATA, corpus_files
from tests.support.tflite_models import code, made, model, op, tensor

FILES = DATA / "file-features"
AFTER = FILES / "weights_after_flatbuffer.tflite"
EXTERNAL = FILES / "external_buffer.tflite"
RMS_NORM = FILES / "composite_rms_norm.tflite"


def features(source):
    return list(describe(source).output.features)


def findings(source):
    return {each.code: each.message for each in describe(source).output.findings}


def failures(path, runtime, *, exits=1):
    checks = convlog_json("check", path, "--runtime", runtime, exits=exits)["checks"]
    return " ".join(row["message"] for row in checks if not row["passed"])


@pytest.mark.parametrize("name", feature_stubs())
def test_each_probed_feature_is_found_in_its_stub(name):
    assert name in features(feature_stubs()[name].model)


def test_features_that_no_release_has():
    def quantized(kind, details):
        quantization = made("QuantizationParameters", detailsType=kind, details=details)
        return model([code("ABS")], tensors=[tensor("INT8", quantization=quantization)])

    newer_type = tensor()
    newer_type.type = 90
    for data, feature in (
        (quantized(1, made("CustomQuantization")), "custom_quantization"),
        (quantized(3, made("MultiAxisQuantization")), "multi_axis_quantization"),
        (model([code("ABS")], tensors=[newer_type]), "tensor_type:type_90"),
        (model([code("ABS"), code("ADD", 99)], [op(0)]), "unused_op:ADD:99"),
        (EXTERNAL, "external_buffers"),
    ):
        _, log, output = describe(data)
        assert output.features == [feature]
        assert min_runtime_of(log, output) == ""
        assert load("litert-2.4").lacks(output.features) == [feature]
        assert "unsupported_feature" in findings(data)


def test_an_ordinary_model_has_none_and_metadata_may_lie_after_the_flatbuffer():
    after = made("Buffer", offset=8, size=4)
    assert features(CNN) == features(model([code("ABS")], buffers=[after])) == []
    assert features(model([code("ABS")], tensors=[tensor(buffer=1)], buffers=[after]))


def test_too_many_features_never_pass():
    codes = [code("ABS"), *(code("ADD", version) for version in range(1000))]
    found = features(model(codes, [op(0)]))
    assert len(found) == MAX_FEATURES
    assert load("tflite-micro").lacks(found)


def test_weights_after_the_flatbuffer():
    assert "which TFLite has since 2.14.0" in failures(AFTER, "tflite-2.13")
    assert "after the flatbuffer" in failures(AFTER, "tflite-micro")
    assert not failures(AFTER, "tflite-2.14", exits=0)
    summary = " ".join(convlog("inspect", AFTER).stdout.split())
    assert "Features weights_after_flatbuffer Minimum runtime 2.14.0" in summary
    assert convlog_json("dump", AFTER)["min_runtime"] == "2.14.0"
    assert convlog_json("diff", CNN, AFTER)["after"]["min_runtime"] == "2.14.0"
    assert "Micro" in findings(AFTER)["weights_after_flatbuffer"]


def test_per_channel_weights_that_no_op_version_tells_of():
    assert features(DYNAMIC_RANGE) == []
    assert "FULLY_CONNECTED with int8 input" in failures(INT8, "tflite-2.9")
    assert not failures(INT8, "tflite-2.10", exits=0)
    assert "since 2.16.0" in failures(DATA / "tflite/quantizer_int8_weights.tflite", "tflite-2.14")


def test_a_profile_of_the_release_has_what_its_ops_prove_and_no_more(tmp_path):
    def as_released(name):
        (path := tmp_path / "old.json").write_text(json.dumps(load(name).to_json()))
        assert load(str(path)).features is None
        return path

    assert not failures(CNN, as_released("tflite-2.13"), exits=0)
    assert not failures(AFTER, as_released("tflite-2.17"), exits=0)
    for name in ("tflite-2.13", "tflite-micro"):
        assert not failures(INT8, as_released(name), exits=0)
        assert "is not known to support" in failures(AFTER, as_released(name))
    for profile in (each for each in shipped().values() if each.model_format == "tflite"):
        assert set(replace(profile, features=None).lacks(feature_stubs())) >= set(
            profile.lacks(feature_stubs())
        )
    assert Profile.from_json({"name": "x", "ops": {}, "features": []}).features == frozenset()


@pytest.mark.parametrize("path", [*sorted(FILES.iterdir()), *corpus_files("tflite/*/*.tflite")])
def test_a_record_gives_the_same_verdict_as_the_file(path):
    graph, log, output = describe(path)
    for profile in map(load, ("tflite-2.3", "tflite-2.13", "litert-2.4", "tflite-micro")):
        mix = op_mix(log, format=output.format)
        has_ops = all(profile.supports(use.name, use.kind, use.version) for use in mix)
        has_ops &= not (profile.micro and refused_in_log(log))
        assert (has_ops and not profile.lacks(output.features)) != bool(unsupported(graph, profile))


def test_size_and_hash_cover_external_weights(tmp_path):
    (path := tmp_path / "model.tflite").write_bytes(data := EXTERNAL.read_bytes())
    (tmp_path / "weights.bin").write_bytes(weights := bytes(range(128)))
    _, log, output = describe(path)
    assert (
        log.model_hash == build_log(path).model_hash == hashlib.sha256(data + weights).hexdigest()
    )
    assert output.size_bytes == len(data + weights)
    assert log.model_hash in convlog("inspect", path).stdout
    assert "weights_not_found" not in findings(path)
    assert "weights_not_found" in findings(data)
    (tmp_path / "weights.bin").write_bytes(weights[:-1])
    assert "weights_not_found" in findings(path)
    assert describe(path).output.size_bytes == len(data)


@pytest.mark.parametrize(
    "name", ["../w.bin", "..\\w.bin", "{outside}", "", ".", "a\0b", "x" * 5000]
)
def test_a_model_cannot_name_a_file_outside_its_folder(tmp_path, name):
    (outside := tmp_path / "w.bin").write_bytes(bytes(4))
    data = model(
        [code("ABS")],
        tensors=[tensor(externalBuffer=1)],
        externalBufferGroups=[made("ExternalBufferGroup", name=name.format(outside=outside))],
        externalBuffers=[made("ExternalBuffer", id=1, length=4)],
    )
    (tmp_path / "models").mkdir()
    (path := tmp_path / "models/model.tflite").write_bytes(data)
    assert "weights_not_found" in findings(path)
    assert describe(path).log.model_hash == hashlib.sha256(data).hexdigest()


def test_composites_keep_their_names(tmp_path):
    name = "STABLEHLO_COMPOSITE:odml.rms_norm"
    log = build_log(RMS_NORM)
    assert op_signatures(RMS_NORM)[0].name == log.op_list[0] == name
    assert f"NAME:{name}::" in log.op_signatures[0]
    assert op_mix(log) == op_mix(as_toco(log))
    assert log.built_in_ops[name] == 1
    changed = convlog_json("diff", RMS_NORM, FILES / "composite_attention.tflite")["ops"]
    assert [(each["op"], each["change"]) for each in changed] == [
        (name, "removed"),
        ("STABLEHLO_COMPOSITE:odml.scaled_dot_product_attention", "added"),
    ]
    assert not failures(RMS_NORM, "tflite-2.18", exits=0)
    assert f"{name} is not in" in failures(RMS_NORM, "tflite-2.17")
    assert min_runtime_of(log, describe(RMS_NORM).output) == "2.18.0"
    assert "STABLEHLO_COMPOSITE" in convlog("resolver", RMS_NORM).stdout.split()
    counts = {"stablehlo_composite": 1, name: 1, "STABLEHLO_COMPOSITE:odml.other": 0}
    (flags := tmp_path / "flags").write_text(
        "".join(f'model_checks {{ count_type: "{k}" count_min: {n} }}' for k, n in counts.items())
    )
    convlog("check", RMS_NORM, "--flags", flags)


def test_a_model_compiled_for_an_npu():
    path = FILES / "dispatch_op.tflite"
    (message,) = findings(path).values()
    assert "compiled for Qualcomm SM8750" in message
    assert "dispatch library" in failures(path, "litert-2.4")
    asked = describe(path, quantization_asked=True).output
    assert (asked.quantization, [f.code for f in asked.findings]) == ("", ["compiled_for_npu"])
    assert not unsupported(describe(path).graph, Profile("app", "", {}, custom_ops={"DISPATCH_OP"}))


@pytest.mark.parametrize(
    ("name", "finding", "advice"),
    [
        ("ethos-u", "compiled_for_npu", "Ethos-U driver"),
        ("edgetpu-custom-op", "compiled_for_npu", "libedgetpu"),
        ("TFLite_Detection_PostProcess", "has_custom_ops", "The stock interpreter has"),
    ],
)
def test_the_advice_for_well_known_custom_ops(name, finding, advice):
    ((found, message),) = findings(model([code(name)])).items()
    assert found == finding
    assert advice in message
    assert "must link" not in message
