import numpy as np
import pytest

from convlog import ConvlogError, try_model
from convlog.failures.explain import Blocker
from convlog.formats.api import read_graph
from convlog.trials.result import Fallback
from convlog.trials.targets import gpu
from tests.support.files import CNN, CUSTOM, DYNAMIC_RANGE, FLEX, INT8
from tests.support.needs import DATA, ROOT, env_python, missing
from tests.support.runnable import Net, file_of, unary

LSTM = ROOT / "src/convlog/demo/files/tf221_keras_lstm.tflite"


def tried(model, target):
    return try_model(model, target, python=env_python("targets"))


def counts(trial):
    return trial.ops, trial.accelerated_ops, trial.partitions


def test_cpu_counts_the_ops_of_every_subgraph():
    trial = try_model(LSTM, "cpu")
    assert (trial.loads, *counts(trial)) == (True, 25, 17, 3)
    left = {each.op: each.count for each in trial.fallbacks}
    assert left == {
        "WHILE": 1,
        "STRIDED_SLICE": 1,
        "LESS": 2,
        "LOGICAL_AND": 1,
        "GATHER": 1,
        "ADD": 2,
    }
    assert trial.host_latency_ms > 0 < trial.host_peak_memory_bytes


def test_cpu_runs_every_signature():
    sound, broken = Net(), Net()
    table = broken.constant(np.zeros((0, 2), "float32"))
    found = broken.op("GATHER", [table, broken.input((1,), "INT32")], (1, 2))
    graphs = (sound, [sound.op("ABS", [sound.input((1,))], (1,))]), (broken, [found])
    assert not try_model(file_of(*graphs, keys=("a", "b")), "cpu").loads


def test_cpu_in_an_older_runtime_refuses_a_newer_op():
    python = env_python("tflite-runtime")
    trial = try_model(DYNAMIC_RANGE, "cpu", python=python)
    assert (trial.loads, trial.runtime, trial.runtime_version) == (
        False,
        "tflite-runtime",
        "2.14.0",
    )
    assert trial.error.blockers == (Blocker("FULLY_CONNECTED"),)
    assert counts(try_model(CNN, "cpu", python=python)) == (6, 6, 1)


def test_micro_gives_the_arena():
    assert 2_000 < tried(INT8, "micro").arena_bytes < tried(CNN, "micro").arena_bytes


@pytest.mark.parametrize(
    ("model", "blocker"),
    [(DYNAMIC_RANGE, Blocker("CONV_2D", "int8")), (CUSTOM, Blocker("MatrixSquareRoot"))],
)
def test_micro_names_the_op_and_type(model, blocker):
    trial = tried(model, "micro")
    assert (trial.loads, trial.error.blockers, trial.arena_bytes) == (False, (blocker,), None)


def test_micro_does_not_pass_weights_that_it_cannot_read():
    trial = tried(DATA / "file-features/weights_after_flatbuffer.tflite", "micro")
    assert (trial.loads, trial.error.cause) == (False, "micro_unreadable_weights")


def test_a_crash_is_a_result():
    trial = tried(file_of(), "micro")
    assert (trial.loads, trial.error.cause) == (False, "native_crash")
    assert "SIGSEGV" in trial.error.message


def test_vela_counts_the_models_own_ops():
    trial = tried(INT8, "Ethos_U55_128")
    assert (trial.target, *counts(trial), trial.fallbacks) == ("ethos-u55-128", 6, 6, 1, ())
    assert trial.estimated_latency_ms > 0 < trial.estimated_sram_bytes < trial.estimated_flash_bytes


def test_vela_names_a_convolution_and_not_its_activation():
    trial = tried(CNN, "ethos-u85-256")
    assert {each.op for each in trial.fallbacks} == {op.name for op in read_graph(CNN).ops}
    assert {each.reason for each in trial.fallbacks} == {
        "Operation has tensor with unsupported DataType Float32 (<name>)"
    }
    assert (trial.accelerated_ops, trial.estimated_latency_ms) == (0, None)


def test_gpu_counts_a_loops_body_once():
    if not gpu.drivers():
        missing("chromium")
    trial = try_model(LSTM, "gpu")
    assert counts(trial) == (25, 18, 3)
    assert Fallback("GATHER", 1, "Only support 1D indices") in trial.fallbacks
    assert (trial.host_latency_ms is None) == trial.software_driver


def test_gpu_without_a_working_driver_is_no_verdict(monkeypatch, tmp_path):
    monkeypatch.setenv("VK_DRIVER_FILES", str(tmp_path / "absent.json"))
    with pytest.raises(ConvlogError, match="needs a Vulkan driver"):
        try_model(unary("ABS"), "gpu")


@pytest.mark.parametrize(
    ("totals", "accelerated"),
    [
        ("No operations will run on the GPU, and all 6 operations will run on the CPU.", 0),
        (
            "2 operations will run on the GPU, and the remaining 4 operations will run on the CPU.",
            2,
        ),
        (
            "2 operations will run on the GPU, and the remaining 9 operations will run on the CPU.",
            None,
        ),
        ("Words that a later release may print", None),
    ],
)
def test_gpu_claims_no_count_that_the_delegate_did_not_give(totals, accelerated):
    output = f"Following operations are not supported by GPU delegate:\nSOFTMAX: No.\n{totals}\n"
    found = gpu.placement([list(read_graph(CNN).ops)], output, is_whole=False)
    assert found.get("accelerated_ops") == accelerated


def test_a_flex_op_has_one_name_as_a_fallback_and_as_a_blocker():
    blockers = {each.op for each in try_model(FLEX, "cpu").error.blockers}
    fallbacks = {each.op for each in tried(FLEX, "ethos-u55-128").fallbacks}
    assert blockers
    assert blockers <= fallbacks
    assert not any(op.startswith("Flex") for op in fallbacks)
