import json
import re
import venv
from dataclasses import replace

import pytest
from click.testing import CliRunner

from convlog import Client
from convlog.cli.main import main
from convlog.formats.api import describe_each
from convlog.formats.registry import MODEL_SUFFIXES
from convlog.ops.mix import min_runtime_of
from convlog.runtimes.profiles import Profile, shipped
from convlog.runtimes.verdicts import unsupported
from tests.support.files import DYNAMIC_RANGE, convlog
from tests.support.needs import DATA


def runtime(*arguments, exit_code=0):
    result = CliRunner().invoke(main, ["runtime", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result


def test_list_needs_no_service():
    rows = [line.split()[0] for line in runtime("list").stdout.splitlines()]
    assert rows == ["runtime", *shipped()]


def test_a_new_service_lists_the_same(service):
    offline = json.loads(runtime("list", "--format", "json").stdout)
    assert json.loads(runtime("list", "--url", service.url, "--format", "json").stdout) == offline


def test_probe_then_add_then_list(service, tmp_path):
    text = runtime("probe", "--name", "App-7", "--custom-op", "Mine", "--flex").stdout
    profile = Profile.from_json(json.loads(text))
    assert (profile.name, profile.flex) == ("app-7", True)
    assert profile.supports("Mine", "custom", 1)
    assert profile.supports("FULLY_CONNECTED", "builtin", 12)

    (tmp_path / "app.json").write_text(text)
    where = ("--url", service.url, "--project", "vision")
    runtime("add", tmp_path / "app.json", *where)
    runtime("add", tmp_path / "app.json", "--name", "App-8", *where)
    rows = [line.split()[0] for line in runtime("list", *where).stdout.splitlines()]
    assert {"app-7", "app-8", "tflite-2.14"} <= set(rows)


def test_probing_a_python_that_has_no_runtime(tmp_path):
    venv.create(tmp_path, symlinks=True)
    result = runtime("probe", "--python", tmp_path / "bin" / "python", exit_code=2)
    assert "has no runtime to probe" in result.output


def test_probing_a_runtime_that_fails_to_import(tmp_path, monkeypatch):
    (tmp_path / "tflite_runtime.py").write_text("raise ImportError('built for numpy 1')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    result = runtime("probe", "--package", "tflite-runtime", exit_code=2)
    assert "built for numpy 1" in result.output


def test_add_checks_the_file_before_it_connects(tmp_path):
    (tmp_path / "bad.json").write_text("{}")
    assert "bad.json: " in runtime("add", tmp_path / "bad.json", exit_code=2).output


def test_check_takes_the_profile_of_the_project_that_it_is_given(service, tmp_path):
    for project, release in (("old", "tflite-2.14"), ("new", "tflite-2.17")):
        (tmp_path / "app.json").write_text(shipped()[release].to_text())
        where = ("--url", service.url, "--project", project)
        runtime("add", tmp_path / "app.json", "--name", "app", *where)
    for project, code in (("old", 1), ("new", 0), ("neither", 2)):
        where = ("--url", service.url, "--project", project)
        convlog("check", DYNAMIC_RANGE, "--runtime", "app", *where, exits=code)


def test_a_stored_profile_keeps_its_features_and_format(service, tmp_path):
    (tmp_path / "old.json").write_text(
        replace(shipped()["tflite-2.17"], features=frozenset()).to_text()
    )
    (tmp_path / "ort.json").write_text(shipped()["onnxruntime-1.18"].to_text())
    for name, model, code in (
        ("old", DATA / "file-features/weights_after_flatbuffer.tflite", 1),
        ("ort", DATA / "onnx/kws_external.onnx", 0),
    ):
        runtime("add", tmp_path / f"{name}.json", "--name", name, "--url", service.url)
        convlog("check", model, "--runtime", name, "--url", service.url, exits=code)


def test_add_warns_of_a_mistyped_project_and_remove_undoes_it(service, tmp_path):
    (profile := tmp_path / "app.json").write_text('{"name": "app", "ops": {"ADD": [1]}}')
    right, wrong = (("--url", service.url, "--project", name) for name in ("vision", "vison"))
    convlog("upload", DYNAMIC_RANGE, *right)
    assert "Warning" not in runtime("add", profile, *right).stderr
    warning, _ = runtime("add", profile, *wrong).stderr.splitlines()
    assert re.fullmatch("Warning: .*vison.*vision.*", warning)

    runtime("remove", "App", *wrong)
    assert "no profile named 'app'" in runtime("remove", "app", *wrong, exit_code=2).stderr
    assert "shipped" in runtime("remove", "tflite-2.14", *right, exit_code=2).stderr
    assert re.search("(?m)^app ", runtime("list", *right).stdout)


@pytest.mark.parametrize(
    "name", ["tflite-2.9", "tflite-2.13", "tflite-micro", "onnxruntime-1.16", "executorch-1.5"]
)
def test_the_service_and_check_agree(service, name):
    paths = [path for path in sorted(DATA.glob("*/*")) if path.suffix in MODEL_SUFFIXES]
    expected = {}
    for index, path in enumerate(paths):
        for graph, log, output in describe_each(path):
            if graph.format == shipped()[name].model_format:
                verdict = not unsupported(graph, shipped()[name]), min_runtime_of(log, output)
                expected[f"m{index}", output.variant or None] = verdict
                convlog("upload", path, "--model", f"m{index}", "--url", service.url)
    with Client(service.url) as client:
        found = client.compatibility(runtime=name, all=True)
    assert sorted((each["model"], each["loads"], each["min_runtime"]) for each in found) == sorted(
        (model, *verdict) for (model, _), verdict in expected.items()
    )
    assert {each["loads"] for each in found} == {True, False}
