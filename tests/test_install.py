"""convlog as a user installs it: outside the checkout, with only what it declares."""

import json
import re
import subprocess
import sys
import urllib.request
from contextlib import contextmanager

from tests.support.needs import DATA, ROOT, missing

MODEL = DATA / "tflite" / "tf221_float_cnn.tflite"
HEAVY = {"tensorflow", "numpy", "grpc", "fastapi", "sqlalchemy", "click", "rich"}


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@contextmanager
def serving(*command, cwd):
    """The address that the command prints, while it serves."""
    ports = ("--port", "0", "--grpc-port", "0")
    with subprocess.Popen(
        [*command, *ports], cwd=cwd, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            found = (re.search(r"http://[\d.:]+", line) for line in process.stdout)
            yield next(filter(None, found))[0]
        finally:
            process.terminate()


def fetch(url):
    with urllib.request.urlopen(url) as response:
        return response.read()


def check_service(convlog, folder):
    folder.mkdir()
    with serving(convlog, "demo", cwd=folder) as url:
        assert json.loads(fetch(f"{url}/v1/summary"))["failed"] > 0
        assert b"CONV_2D" in fetch(url)
    with serving(convlog, "serve", "--db", "new.db", cwd=folder) as url:
        run(convlog, "upload", MODEL, "--url", url, cwd=folder)
        assert "CONV_2D" in run(convlog, "report", "ops", "--url", url, cwd=folder)
        assert b"swagger" in fetch(f"{url}/docs")


def test_from_a_wheel_and_from_a_git_url(tmp_path):
    if not (ROOT / ".git").exists():
        missing("git")
    # With no options, build makes the wheel from the sdist, and so proves both.
    run(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT)
    [wheel] = tmp_path.glob("*.whl")
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    python, convlog = (tmp_path / "venv" / "bin" / name for name in ("python", "convlog"))
    install = (python, "-m", "pip", "install", "--no-compile", "-c", ROOT / "constraints.txt")

    run(*install, wheel)
    assert "CONV_2D" in run(convlog, "inspect", MODEL, cwd=tmp_path)
    assert "serve" in run(convlog, "--help", cwd=tmp_path)
    for command in ("serve", "demo", "token list", "db verify"):
        done = subprocess.run([convlog, *command.split()], capture_output=True, text=True)
        assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
        assert "[server]" in done.stderr

    run(*install, f"{wheel}[server]")
    check_service(convlog, tmp_path / "wheel")

    run(python, "-m", "pip", "uninstall", "--yes", "convlog")
    run(*install, f"convlog[server] @ git+file://localhost{ROOT}")
    check_service(convlog, tmp_path / "git")


def test_the_hook_loads_no_heavy_package():
    script = "import convlog, sys; convlog.init(); print(*sys.modules)"
    assert HEAVY.isdisjoint(run(sys.executable, "-c", script).split())
