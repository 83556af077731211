"""What a team learns about an output after converting it."""

from collections.abc import Iterable, Iterator
from random import Random
from typing import Any

from benchmarks.team import Build

MEASUREMENT = "accuracy"

_OPS_A_FALLBACK = 12
_LOAD_FAILURE_SHARE = 0.02
_RUNTIMES = {
    "cpu": ("ai-edge-litert", "2.0.3"),
    "gpu": ("ai-edge-litert", "2.0.3"),
    "ethos-u55-128": ("ethos-u-vela", "4.4.1"),
}

Fields = dict[str, Any]


def contents(build: Build, counts: dict[tuple[str, str], int], chance: Random) -> Iterator[Fields]:
    """Each attachment's own field: a trial on the CPU, and by chance or format three more."""
    yield {"trial": _trial("cpu", counts, chance)}
    if build.format == "tflite":
        target = "ethos-u55-128" if build.variant == "int8" else "gpu"
        yield {"trial": _trial(target, counts, chance)}
    if chance.random() < 0.5:
        yield {"comparison": _comparison(chance)}
    if chance.random() < 0.5:
        values = {MEASUREMENT: chance.uniform(0.7, 0.9), "latency_ms": chance.uniform(5, 50)}
        yield {"measurements": {"target": "pixel-8", "values": values}}


def _trial(target: str, counts: dict[tuple[str, str], int], chance: Random) -> Fields:
    runtime, version = _RUNTIMES[target]
    trial = {"target": target, "runtime": runtime, "runtime_version": version}
    if chance.random() < _LOAD_FAILURE_SHARE:
        message = "Encountered unresolved custom op: Eig."
        error = {"cause": "custom_op", "message": message, "blockers": [{"op": "Eig"}]}
        return trial | {"loads": False, "error": error}
    trial |= {"loads": True, "ops": sum(counts.values())}
    if target == "cpu":
        return trial | {"host_latency_ms": chance.uniform(5, 50)}
    fallbacks = list(_fallbacks(target, counts.items()))
    return trial | {
        "accelerated_ops": trial["ops"] - sum(each["count"] for each in fallbacks),
        "partitions": 1 + len(fallbacks),
        "fallbacks": fallbacks,
    }


def _fallbacks(target: str, counts: Iterable[tuple[tuple[str, str], int]]) -> Iterator[Fields]:
    """A target always leaves the same ops to the CPU."""
    for (op, _), count in counts:
        if sum(f"{target} {op}".encode()) % _OPS_A_FALLBACK == 0:
            yield {"op": op, "count": count, "reason": "Operation is not supported."}


def _comparison(chance: Random) -> Fields:
    snr = chance.uniform(18, 60)
    output = {"name": "output_0", "agrees": snr >= 20, "snr_db": snr, "cosine": 0.999}
    settings = {"min_snr_db": 20, "input_source": "caller", "samples": 32, "reference": "callable"}
    return settings | {"agrees": snr >= 20, "outputs": [output]}
