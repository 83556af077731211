"""`convlog gate` in real checkouts, against a real service."""

import json
import os
import uuid
from pathlib import Path

import pytest
import requests
from click.testing import CliRunner

import convlog
from convlog.cli.main import main
from convlog.client import settings
from convlog.client.recording.session import Session
from convlog.errors import ConvlogError, ServiceError
from convlog.runtimes.profiles import load
from convlog.wire.messages import Attachment, AttachRequest
from tests.support.checkouts import commit, git
from tests.support.commits import broken, built
from tests.support.needs import DATA
from tests.support.programs import FLOAT_MODEL, INT8_MODEL, python, run
from tests.support.records import op

ACCEPT = '[[tool.convlog.gate.accept]]\nmodel = "kws"\nrule = "new_ops"\n'


@pytest.fixture
def fork(checkout, client):
    """The commit of `main`, which converts, that the checked-out branch `b` starts from."""
    client.send([built("main", first := commit(checkout))])
    git(checkout, "switch", "-c", "b")
    return first


@pytest.fixture
def verdict(gate):
    def ask(*arguments, exit_code):
        return json.loads(gate("--format", "json", *arguments, exit_code=exit_code).stdout)

    return ask


def spool(record):
    """As a run leaves it when the service is down."""
    session = Session(settings.load())
    session.sends = False
    session.submit(record)


def test_a_regression_fails_and_a_fix_passes(checkout, fork, client, gate, verdict):
    client.send([built("b", bad := commit(checkout), "ADD", "FlexErf")])
    found = verdict(exit_code=1)
    message = "now needs Flex for Erf"
    assert found["passed"] is False
    assert found["regressions"] == [
        {"model": "kws", "variant": "int8", "rule": "new_ops", "message": message}
    ]
    table = " ".join(gate(exit_code=1).stdout.split())
    assert table.startswith(f"Failed: 1 regression b@{bad[:7]} against main@{fork[:7]}")
    assert f"FAIL kws int8 new_ops {message}" in table
    assert "not checked: load" in table
    headers = {"Authorization": f"Bearer {os.environ['CONVLOG_TOKEN']}"}
    assert message in requests.get(found["url"], headers=headers).text
    assert requests.get(found["models"][0]["diff_url"], headers=headers).status_code == 200

    fix = commit(checkout)
    assert f"no record of commit {fix[:7]} (its newest is {bad[:7]})" in gate(exit_code=2).stderr
    client.send([built("b", fix), built("b", bad, "ADD", "FlexErf")])
    assert verdict(exit_code=0)["regressions"] == []
    git(checkout, "switch", "main")
    assert verdict("--branch", "b", exit_code=0)["commit"] == fix
    git(checkout, "switch", "--detach", bad)
    assert "not the branch's newest" in verdict("--branch", "b", exit_code=1)["notes"][0]


def test_the_merge_base_is_used_where_git_has_it(checkout, fork, client, verdict, monkeypatch):
    client.send([built("b", own := commit(checkout), "FlexErf")])
    git(checkout, "switch", "main")
    client.send([built("main", later := commit(checkout), "FlexErf")])
    git(checkout, "switch", "b")
    assert verdict(exit_code=1)["base_commit"] == fork

    git(checkout.parent, "clone", "--depth=1", "--branch=b", checkout.as_uri(), "shallow")
    monkeypatch.chdir(checkout.parent / "shallow")
    found = verdict(exit_code=0)
    assert (found["base_commit"], "shallow clone" in found["notes"][0]) == (None, True)

    git(checkout, "switch", "-c", "trial", "main")
    git(checkout, "merge", "--no-edit", "b")
    git(checkout.parent, "clone", "--depth=1", "--branch=trial", checkout.as_uri(), "merged")
    monkeypatch.chdir(checkout.parent / "merged")
    monkeypatch.setenv("CONVLOG_BRANCH", "b")
    monkeypatch.setenv("CONVLOG_COMMIT", own)
    assert verdict(exit_code=0)["base_commit"] == later


def test_the_default_branch_is_held_to_its_last_commit(checkout, client, verdict):
    client.send([built("main", first := commit(checkout))])
    assert [each["state"] for each in verdict(exit_code=0)["models"]] == ["new"]
    client.send([broken("main", commit(checkout))])
    assert verdict(exit_code=1)["base_commit"] == first
    client.send([broken("main", commit(checkout))])
    assert "fails on the base too" in verdict(exit_code=0)["noted"][0]["message"]


def test_nothing_to_judge_is_no_pass(checkout, fork, client, gate, monkeypatch, closed_url):
    assert "'typo'" in gate("--branch", "typo", exit_code=2).stderr
    client.send([built("b", fork, status="STATUS_INTERRUPTED")])
    assert "interrupted" in gate(exit_code=2).stderr
    client.send([built("b", fork)])
    assert "--base: branch 'mian'" in gate("--base", "mian", exit_code=2).stderr
    assert gate("--format", "json", "--token", "cvl_wrong", exit_code=3).stdout == ""
    older = "--url", f"{client.url}/elsewhere", "--token", os.environ["CONVLOG_TOKEN"]
    assert "has no gate" in gate(*older, exit_code=3).stderr
    monkeypatch.setattr("time.sleep", lambda _: None)
    assert "No verdict" in gate("--format", "markdown", "--url", closed_url, exit_code=3).stdout
    monkeypatch.setenv("CONVLOG_NO_GIT", "1")
    assert "give --branch" in gate(exit_code=2).stderr


def test_waiting_records_are_sent_first_and_one_that_cannot_be_is_no_pass(fork, client, gate):
    client.send([built("b", fork)])
    spool(broken("b", fork))
    assert "no longer converts: needs Flex (Erf)" in gate(exit_code=1).stdout
    spool(built("b", fork))
    gate(exit_code=0)

    spool(broken("b", fork, project="not-ours"))
    assert "could not be sent" in gate(exit_code=3).stderr


def test_a_rejected_record_of_the_commit_is_no_pass(checkout, fork, client, gate):
    client.send([built("b", fork)])
    spool(broken("b", fork, tags={str(n): "" for n in range(5_000)}))
    for _ in range(2):
        assert "rejected this commit's record of 'kws'" in gate(exit_code=3).stderr
    client.send([built("b", commit(checkout))])
    gate(exit_code=0)


def test_a_crash_and_a_failure_in_a_bare_block_fail_it(checkout, fork, gate):
    run(python("convert(die, model='kws')"))
    assert "kws - conversion no longer converts" in " ".join(gate(exit_code=1).stdout.split())
    commit(checkout)
    run(python("with convlog.track(model='kws'): raise ValueError('bad layer')"))
    assert "bad layer" in gate(exit_code=1).stdout


def test_real_files_are_compared_by_their_inputs_and_outputs(checkout, client, verdict):
    for branch, model in (("main", FLOAT_MODEL), ("b", INT8_MODEL)):
        git(checkout, "checkout", "-B", branch)
        commit(checkout)
        run(python(f"with convlog.track('m', variant='v') as run: run.add({str(model)!r})"))
    found = verdict(exit_code=1)
    assert [each["rule"] for each in found["regressions"]] == ["min_runtime"]
    changes = [each["message"] for each in found["warnings"] if each["rule"] == "interface"]
    assert "float[1,8,8,8] became" in changes[0]


def test_attachments_reach_the_rules(checkout, client, verdict):
    def attach(record, *contents):
        request = AttachRequest(
            attachments=[
                Attachment(id=str(uuid.uuid4()), conversion_id=record.id, **each)
                for each in contents
            ]
        )
        headers = {"Authorization": f"Bearer {os.environ['CONVLOG_TOKEN']}"}
        headers["Content-Type"] = "application/x-protobuf"
        url = f"{client.url}/v1/attachments"
        requests.post(url, request.SerializeToString(), headers=headers).raise_for_status()

    gpu = {"target": "gpu", "loads": True, "ops": 6, "accelerated_ops": 6, "partitions": 1}
    worse = {"accelerated_ops": 4, "partitions": 2, "fallbacks": [{"op": "TOPK_V2"}]}
    error = {"cause": "micro_missing_op", "blockers": [{"op": "GELU"}]}
    client.send([base := built("main", commit(checkout))])
    git(checkout, "switch", "-c", "b")
    client.send([head := built("b", commit(checkout))])
    attach(
        base,
        *({"trial": each} for each in (gpu, {"target": "micro", "loads": True, "arena_bytes": 9})),
        {"comparison": {"agrees": True}},
        {"measurements": {"values": {"top1": 0.9}, "target": "phone"}},
    )
    attach(
        head,
        {"trial": gpu | worse},
        {"trial": {"target": "micro", "loads": False, "error": error}},
        {"comparison": {"agrees": False, "outputs": [{"snr_db": 40}, {"snr_db": 2}]}},
        {"measurements": {"values": {"top1": 0.7}, "target": "phone"}},
    )
    Path("gate.toml").write_text('measurements.top1.better = "higher"')
    found = verdict("--config", "gate.toml", exit_code=1)
    assert {each["rule"]: each["message"] for each in found["regressions"] + found["warnings"]} == {
        "load": "no longer loads on micro (tried): micro missing op (GELU)",
        "agreement": "outputs no longer agree with the reference: SNR 2.0 dB",
        "measurement": "top1 on phone fell from 0.9 to 0.7",
        "fallbacks": "ops not accelerated on gpu grew from 0 to 2: TOPK_V2",
        "partitions": "partitions on gpu grew from 1 to 2",
    }
    assert "no figure from micro" in [each["message"] for each in found["not_checked"]]


def test_an_acceptance_holds_for_its_own_change_only(checkout, fork, client, verdict, monkeypatch):
    Path("pyproject.toml").write_text(ACCEPT)
    git(checkout, "add", ".")
    client.send([built("b", own := commit(checkout), "FlexErf")])
    assert [each["rule"] for each in verdict(exit_code=0)["accepted"]] == ["new_ops"]
    git(checkout, "checkout", "-B", "main")
    client.send([built("main", own, "FlexErf")])
    assert verdict(exit_code=0)["accepted"]

    git(checkout, "switch", "-c", "next")
    client.send([built("next", commit(checkout), "FlexErf", "FlexEig")])
    assert "has lapsed" in verdict(exit_code=1)["notes"][0]
    monkeypatch.setenv("CONVLOG_BASE_BRANCH", "not-in-the-clone")
    assert "has lapsed" in verdict(exit_code=1)["notes"][1]
    Path("pyproject.toml").write_text(ACCEPT + 'reason = "Eig too"')
    assert "Eig too" in verdict(exit_code=0)["accepted"][0]["message"]


def test_settings_are_found_as_users_save_them(checkout, fork, client, gate, monkeypatch):
    client.send([built("b", fork, size=2_000)])
    gate(exit_code=0)
    text = '[tool.convlog.gate]\r\n\r\nTolerance.Size = "5%"\r\n'
    Path("pyproject.toml").write_bytes(text.encode("utf-8-sig"))
    (checkout / "models").mkdir()
    monkeypatch.chdir(checkout / "models")
    Path("pyproject.toml").write_text("[tool.ruff]")
    assert "file size grew" in gate(exit_code=1).stdout
    for data, message in (
        (text.encode("utf-16"), "not TOML in UTF-8"),
        (b"[tool.convlog.gaet]", "did you mean 'gate'?"),
        (b"[tool.convlog.gate]\nbugdet.size = 1", "did you mean 'budget'?"),
        (b"[tool.ruff]", "no [tool.convlog.gate]"),
        (b"runtimes = 'tflite-9'", "no profile named 'tflite-9'"),
    ):
        Path("own.toml").write_bytes(data)
        [line] = gate("--config", "own.toml", exit_code=2).stderr.splitlines()
        assert line.startswith("Error: own.toml: ")
        assert message in line
    assert "absent.toml" in gate("--config", "absent.toml", exit_code=2).stderr


def test_a_runtime_is_shipped_stored_or_a_file(fork, client, gate_service, verdict):
    client.send([built("b", fork, op("FULLY_CONNECTED", 12))])
    profile = load("tflite-2.14").to_json()
    Path("app.json").write_text(json.dumps(profile | {"name": "app"}))
    with type(client)(token=gate_service.token("admin")) as admin:
        admin.add_runtime(profile | {"name": "stored"})
    Path("gate.toml").write_text('runtimes = ["TFLite-2.14", "app.json", "stored", "litert-2.4"]')
    found = verdict("--config", "gate.toml", exit_code=1)["regressions"]
    names = [each["message"].split()[4] for each in found if each["rule"] == "runtime"]
    assert names == ["tflite-2.14", "app", "stored"]


def test_a_ci_token_sends_and_reads_for_its_project_and_no_more(fork, client, gate_service):
    [project] = {each["project"] for each in client.conversions()}
    for attempt in (
        lambda: client.send([built("b", fork, project="other")]),
        lambda: client.gate(project="other"),
        lambda: client.delete_project(project),
        lambda: client.set_project(project, default_branch="b"),
        lambda: client.triage("v1-Erf", "ignored"),
        lambda: client.add_runtime({"name": "own", "ops": {}}),
    ):
        with pytest.raises(ServiceError, match="token"):
            attempt()
    with pytest.raises(ConvlogError, match="for one project"):
        gate_service.token("ci")


def test_a_real_trial_that_waited_in_the_spool_is_judged(checkout, client, verdict):
    for branch, model in (("main", FLOAT_MODEL), ("b", DATA / "tflite/tf221_flex_ops.tflite")):
        git(checkout, "checkout", "-B", branch)
        commit(checkout)
        code = f"with convlog.track('m', variant='v') as run: run.add({str(model)!r})"
        run(python(code), CONVLOG_TARGETS="cpu", CONVLOG_TOKEN="cvl_refused")
    assert client.conversions() == []
    found = {each["rule"]: each["message"] for each in verdict(exit_code=1)["regressions"]}
    assert found["load"].startswith("no longer loads on cpu (tried)")


@pytest.mark.parametrize("table", ["convlog.gate", "tool.convlg.gate", "tool.Convlog.gate"])
def test_settings_under_a_mistyped_table_are_refused(fork, client, gate, table):
    client.send([built("b", fork)])
    Path("pyproject.toml").write_text(f"[{table}]\nbudget.size = 1")
    assert "did you mean [tool.convlog.gate]?" in gate(exit_code=2).stderr


def test_a_branch_that_builds_the_same_bytes_is_held_to_the_bases_figure(checkout, client, verdict):
    Path("pyproject.toml").write_text('tool.convlog.gate.measurements.accuracy.better = "higher"')
    for branch, accuracy in (("main", 0.9), ("b", 0.5)):
        git(checkout, "checkout", "-B", branch)
        record = built(branch, commit(checkout))
        record.log.model_hash = convlog.build_log(FLOAT_MODEL).model_hash
        client.send([record])
        measured = CliRunner().invoke(main, ["measure", str(FLOAT_MODEL), f"accuracy={accuracy}"])
        assert measured.exit_code == 0
    [regression] = verdict(exit_code=1)["regressions"]
    assert regression["message"] == "accuracy fell from 0.9 to 0.5"


def test_a_base_that_fails_is_stood_in_for_by_its_last_output(checkout, client, verdict):
    client.send([good := built("main", commit(checkout)), broken("main", commit(checkout))])
    git(checkout, "switch", "-c", "b")
    client.send([built("b", commit(checkout), "ADD", "FlexErf")])
    found = verdict(exit_code=1)
    assert [each["message"] for each in found["regressions"]] == ["now needs Flex for Erf"]
    assert "The base does not convert kws int8, so its last output stands in." in found["notes"]
    assert good.id in found["models"][0]["diff_url"]
    client.send([built("b", commit(checkout))])
    assert verdict(exit_code=0)["regressions"] == []


def test_a_stored_runtime_keeps_its_format(fork, client, gate_service, verdict):
    client.send([built("b", fork, op("Add", 99), model="exported", output={"format": "onnx"})])
    profile = load("onnxruntime-1.16").to_json(whole=True) | {"name": "stored"}
    with type(client)(token=gate_service.token("admin")) as admin:
        admin.add_runtime(profile)
    Path("gate.toml").write_text('runtimes = ["stored"]')
    [found] = verdict("--config", "gate.toml", exit_code=1)["regressions"]
    assert found["message"].startswith("will not load on stored")
