"""`measure`, `which`, and `--upload`."""

import pytest

from convlog import build_log
from tests.support.files import CNN, CUSTOM, INT8, convlog, convlog_json
from tests.support.spool import open_spool
from tests.support.tflite_models import with_labels

ID = "01a2aeb1-b4de-78c5-8662-5443f28c2ab0"


def test_measure_takes_a_file_or_an_id(scripted):
    convlog("measure", CNN, "top 1 = 0.93", "loss=-1e-3", "--target", "pixel", "--project", "p")
    convlog("measure", ID.upper(), "accuracy=1")
    by_file, by_id = scripted.attachments
    assert dict(by_file.measurements.values) == {"top 1": 0.93, "loss": -0.001}
    assert (by_file.project, by_file.measurements.target) == ("p", "pixel")
    assert (by_file.file_hash, len(by_file.content_hash)) == (build_log(CNN).model_hash, 64)
    assert (by_id.conversion_id, by_id.file_hash) == (ID, "")


@pytest.mark.parametrize(
    ("figures", "said"),
    [
        *((["a=1", f"b={x}"], f"b: '{x}' is not a finite") for x in ("nan", "-inf", "1e999", "")),
        *((["a=1", f"b={x}"], f"b: '{x}' is not a finite") for x in ("0,93", "93%", "4ms")),
        (["0.93"], "is not NAME=VALUE"),
        (["=1"], "is not NAME=VALUE"),
        (["a=1", "a=2"], "a is given twice"),
        (["a" * 201 + "=1"], "200 characters"),
    ],
)
def test_a_bad_figure_is_named_and_nothing_is_sent(scripted, figures, said):
    assert said in convlog("measure", CNN, *figures, exits=2).stderr
    assert (scripted.requests, open_spool().waiting()) == ([], {})


def test_what_cannot_be_sent_is_kept_and_exits_3(down):
    assert "`convlog flush` will send it" in convlog("measure", CNN, "a=1", exits=3).stderr
    assert "tried on" in convlog("try", CNN, "--target", "cpu", "--upload", exits=3).stdout
    assert len(list(open_spool().attachments_dir.iterdir())) == 2


def test_a_rejection_exits_3(scripted):
    assert "rejected" in convlog("measure", CNN, "a=1", "--target", "reject me", exits=3).stderr


def test_disabled_sends_nothing(scripted, monkeypatch):
    monkeypatch.setenv("CONVLOG_DISABLED", "1")
    assert "nothing is sent" in convlog("measure", CNN, "a=1").stderr
    assert (scripted.requests, open_spool().waiting()) == ([], {})


def test_try_and_compare_upload_only_when_asked(scripted):
    convlog("try", CUSTOM, "--target", "cpu", exits=1)
    assert scripted.requests == []
    assert len(convlog_json("try", INT8, CUSTOM, "--target", "cpu", "--upload", exits=1)) == 2
    convlog("compare", INT8, "--against", CNN, "--upload")
    good, bad, compared = scripted.attachments
    assert (good.trial.loads, bad.trial.loads, compared.comparison.agrees) == (True, False, True)
    assert compared.content_hash == good.content_hash != bad.content_hash


@pytest.mark.parametrize("address", ["url", "grpc_url"])
def test_a_file_with_labels_added_leads_to_its_conversion(service, address, tmp_path, monkeypatch):
    monkeypatch.setenv("CONVLOG_URL", service.url)
    monkeypatch.setenv("CONVLOG_COMMIT", "abc123")
    ingest, read = (("--token", service.token(scope, "kws")) for scope in ("ingest", "read"))
    convlog("upload", INT8, *ingest)
    (shipped := tmp_path / "shipped.tflite").write_bytes(with_labels(INT8.read_bytes()))
    convlog("measure", shipped, "accuracy=0.9", "--url", getattr(service, address), *ingest)
    (same,), (labelled,) = (convlog_json("which", file, *read) for file in (INT8, shipped))
    assert (same["match"], labelled["match"], labelled["commit"]) == ("file", "content", "abc123")
    assert "abc123" in convlog("which", shipped, *read).stdout
    assert "no conversion" in convlog("which", CNN, *read, exits=1).stderr
    (figure,) = convlog_json("report", "measurements", *read)["items"]
    assert (figure["conversion_id"], figure["value"]) == (same["id"], 0.9)


def test_a_file_that_no_conversion_made_gets_a_note(service, monkeypatch):
    monkeypatch.setenv("CONVLOG_URL", service.url)
    for command in (("measure", CNN, "a=1"), ("try", CNN, "--target", "cpu", "--upload")):
        assert f"no conversion in {service.url} made {CNN};" in convlog(*command).stderr
    convlog("upload", CNN)
    assert "no conversion" not in convlog("measure", CNN, "a=1").stderr
