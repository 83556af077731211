"""Real TensorFlow, a real `convlog serve`, and the answers over REST."""

import json
import signal
import subprocess
import sys
from collections import Counter

import pytest
import urllib3

from tests.support.converters import CONVLOG_RUN, SCRIPTS, assert_same, effects, empty, pinned, run
from tests.support.needs import ROOT


def get(service, route, **filters):
    response = urllib3.request("GET", f"{service.url}/v1/{route}", fields=filters)
    assert response.status == 200, response.data
    return response.json()


def occurrences(service, **filters):
    return {item["op"]: item["occurrences"] for item in get(service, "ops", **filters)["items"]}


@pytest.mark.parametrize("environment", ["tensorflow", "tensorflow-2.15"])
@pytest.mark.parametrize(("transport", "order"), [("http", "first"), ("grpc", "last")])
def test_the_answers_equal_what_tensorflow_reads(service, tmp_path, environment, transport, order):
    """Also protobuf 7 and 3.20.3, each with convlog loaded before and after TensorFlow."""
    (folder := tmp_path / "script").mkdir()
    url = service.grpc_url if transport == "grpc" else service.url
    command = ["python", SCRIPTS / "three_models.py", transport, order]
    plain = effects(run(environment, [*command[:-1], "never"], folder, url), folder)
    empty(folder)
    process = run(environment, command, folder, url)
    assert process.returncode == 0, process.stderr[-5000:]
    assert_same(plain, effects(process, folder))
    seen = json.loads(process.stdout.splitlines()[-1])
    assert seen["raised"] == "ConverterError"
    assert seen["tensorflow"] == pinned(environment, "tensorflow")
    assert seen["protobuf"] == pinned(environment, "protobuf")

    summary = get(service, "summary", project="vision")
    counts = {"conversions": 3, "succeeded": 2, "failed": 1, "crashed": 0, "models": 3}
    assert {name: summary[name] for name in counts} == counts
    assert seen["ops"]["digits"]["CONV_2D"] == 2
    assert occurrences(service) == sum(map(Counter, seen["ops"].values()), Counter())
    for model, ops in seen["ops"].items():
        assert occurrences(service, model=model) == ops
    for item in get(service, "ops")["items"]:
        users = sum(item["op"] in ops for ops in seen["ops"].values())
        assert (item["kind"], item["conversions"], item["models"]) == ("builtin", users, users)
    (failed,) = get(service, "conversions", status="failed")["items"]
    assert failed["model"] == "gauss"


def test_convlog_run_reports_a_real_segfault_at_once(service, tmp_path):
    command = [*CONVLOG_RUN, "python", SCRIPTS / "segfault.py"]
    process = run("tensorflow", command, tmp_path, service.url)
    assert process.returncode in (-signal.SIGSEGV, 128 + signal.SIGSEGV)
    (crash,) = get(service, "conversions")["items"]
    assert (crash["status"], crash["model"]) == ("crashed", "speech")
    details = json.dumps(get(service, f"conversions/{crash['id']}"))
    assert "SIGSEGV" in details
    assert "TFLITE_BUILTINS_INT8" in details


def test_convlog_flush_reports_a_real_segfault_later(service, tmp_path, monkeypatch):
    command = ["python", SCRIPTS / "segfault.py", "--init"]
    assert run("tensorflow", command, tmp_path, service.url).returncode == -signal.SIGSEGV
    assert get(service, "summary")["conversions"] == 0
    monkeypatch.setenv("CONVLOG_SPOOL_DIR", str(tmp_path / "spool"))
    monkeypatch.setenv("CONVLOG_URL", service.url)
    for _ in range(2):
        subprocess.run([sys.executable, "-m", "convlog", "flush"], check=True)
    (crash,) = get(service, "conversions")["items"]
    assert (crash["status"], crash["model"]) == ("crashed", "speech")


BESIDE_TORCH = ["ai-edge-quantizer", "ai-edge-litert", "torch.onnx"]


@pytest.mark.parametrize(
    ("environment", "converters"),
    [
        ("tensorflow", ["tensorflow"]),
        ("litert-torch", ["tensorflow", "litert-torch", *BESIDE_TORCH]),
        ("ai-edge-torch", ["tensorflow", "ai-edge-torch", *BESIDE_TORCH]),
        ("onnx2tf", ["tensorflow", "onnx2tf", "ai-edge-litert", "onnxruntime"]),
        ("quantizers", ["ai-edge-quantizer", "litert-quantizer", "ai-edge-litert"]),
        ("bigdl", ["bigdl"]),
    ],
)
def test_doctor_finds_every_hook_point(service, tmp_path, environment, converters):
    command = ["python", "-m", "convlog", "doctor", "--format", "json"]
    process = run(environment, command, tmp_path, service.url)
    assert process.returncode == 0, process.stdout + process.stderr
    listed = json.loads(process.stdout)["converters"]
    assert [found["converter"] for found in listed if found["hooked"]] == converters


def test_the_tensorflow_example(service, tmp_path):
    process = run("tensorflow", ["python", ROOT / "examples/keras_model.py"], tmp_path, service.url)
    assert process.returncode == 0, process.stderr[-5000:]
    found = get(service, "conversions", model="gauss")["items"]
    assert sorted(item["status"] for item in found) == ["failed", "succeeded"]
    assert occurrences(service)["Erf"] == 1
