"""Verdicts from the shipped profiles, against real runtimes. See `make test-old-runtimes`."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from convlog.formats.api import describe
from convlog.formats.probing import probe
from convlog.formats.tflite.stub import feature_stubs
from convlog.ops.mix import min_runtime_of
from convlog.ops.versions import release_key
from convlog.runtimes.profiles import load
from convlog.runtimes.verdicts import unsupported
from tests.support.needs import DATA, ROOT, env_python

MAKEFILE = (ROOT / "mk/runtimes.mk").read_text()
OLD = [
    (package, version)
    for package, variable in (("tensorflow", "TENSORFLOWS"), ("tflite_runtime", "TFLITE_RUNTIMES"))
    for version in re.search(rf"OLD_{variable} := (.*)", MAKEFILE)[1].split()
]


def outputs(python, package, paths):
    script = Path(__file__).with_name("run_models.py")
    done = subprocess.run([python, script, package, *paths], capture_output=True, check=True)
    return dict(zip(paths, map(json.loads, done.stdout.splitlines()), strict=True))


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    """What today's LiteRT gives for each model, or its error."""
    folder = tmp_path_factory.mktemp("stubs")
    for name, stub in feature_stubs().items():
        (folder / f"{name}.tflite").write_bytes(stub.model)
    folders = (folder, DATA / "file-features", DATA / "tflite")
    paths = [path for each in folders for path in sorted(each.glob("*.tflite"))]
    return outputs(sys.executable, "ai_edge_litert", paths)


@pytest.fixture(params=OLD, ids="-".join)
def old(request):
    package, version = request.param
    python = env_python(f"old/{package.replace('_', '-')}-{version}")
    return python, package, version


def test_a_model_passes_if_and_only_if_the_runtime_computes_it_rightly(old, reference):
    python, package, version = old
    profile = load(f"tflite-{version}")
    verdicts = []
    for path, output in outputs(python, package, list(reference)).items():
        graph, log, described = describe(path)
        if any(op.kind == "select" for op in graph.ops) and package == "tensorflow":
            continue  # its wheel may have Flex, which the profile leaves out
        is_right = isinstance(output, list) and output == pytest.approx(reference[path], abs=0.01)
        passes = not unsupported(graph, profile)
        assert passes == is_right, (path.name, output)
        if passes:
            assert release_key(min_runtime_of(log, described)) <= release_key(version), path.name
        verdicts.append(passes)
    assert set(verdicts) == {True, False}


def test_the_shipped_profile_is_what_the_probe_finds(old):
    python, package, version = old
    probed, shipped = probe(str(python), package), load(f"tflite-{version}")
    assert (probed.ops, probed.features) == (shipped.ops, shipped.features)
