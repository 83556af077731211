import shutil
import subprocess
import sys

from click.testing import CliRunner

from convlog.cli.main import main
from tests.support.dashboard import MARKUP, Page
from tests.support.needs import DATA
from tests.support.records import log_of

MODEL = DATA / "tflite" / "tf221_flex_ops.tflite"
LOGS = DATA / "toco-logs" / "tf2.12.1_select_ops"


def report(file, *options):
    result = CliRunner().invoke(main, ["inspect", str(file), "--format", "html", *options])
    assert result.exit_code == 0, result.output
    return Page(result.stdout)


def test_a_models_page_has_its_ops_findings_and_signatures():
    text = report(MODEL).text
    assert "Size 1.6 kB Ops 4" in text
    assert "Erf flex v1 float 2" in text
    assert "Needs Flex" in text
    assert "4 ops, in graph order" in text
    assert "Add v1 float 1" in report(MODEL, "--names", "toco").text


def test_tensorflows_two_logs_are_shown_side_by_side(tmp_path):
    source = "Source ops 4 in all Op Type Count Erf float 2 Add"
    text = report(LOGS / "toco_log_after.pb").text
    assert source in text
    assert "Converted ops 4" in text
    assert "Converted ops None on record" in report(LOGS / "toco_log_before.pb").text
    assert source not in report(shutil.copy(LOGS / "toco_log_after.pb", tmp_path)).text


def test_the_page_has_no_script_and_refers_to_nothing(tmp_path):
    log = log_of(MARKUP)
    log.toco_err_logs = log.tf_lite_version = MARKUP
    file = tmp_path / "<img>.pb"
    file.write_bytes(log.SerializeToString())
    page = report(file)
    assert page.text.count(MARKUP) == 4
    for tag, attrs in page.elements:
        assert tag not in ("script", "img")
        assert attrs.get("href", attrs.get("src", "#")).startswith(("#", "data:"))


def test_it_needs_jinja2_alone_of_the_server_extra():
    def run(*absent):
        hide = f"import sys; sys.modules.update(dict.fromkeys({absent}))"
        command = [sys.executable, "-c", f"{hide}; import convlog.__main__"]
        command += ["inspect", str(MODEL), "--format", "html"]
        return subprocess.run(command, capture_output=True, encoding="utf-8")

    assert "</html>" in run("fastapi", "starlette", "pydantic", "sqlalchemy", "plotly").stdout
    refused = run("jinja2")
    assert refused.returncode == 2
    assert "needs the server extra" in refused.stderr
