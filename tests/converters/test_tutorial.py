"""docs/tutorial.md, run as it is written but for the ports."""

import re
import shlex
import subprocess
import sys
from contextlib import contextmanager

import convlog
from tests.support.converters import run
from tests.support.needs import ROOT, env_python
from tests.support.postgres import free_port
from tests.support.service import Service, wait_for

CONVLOG = f'convlog() {{ {shlex.quote(sys.executable)} -m convlog "$@"; }}\n'
GIT = {
    **dict.fromkeys(("GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"), "test"),
    **dict.fromkeys(("GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL"), "test@example.com"),
    "GIT_CONFIG_GLOBAL": "/dev/null",
}


def words(text):
    return " ".join(text.split())


@contextmanager
def receiver(page, log):
    [code] = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    with (
        log.open("w") as file,
        subprocess.Popen([sys.executable, "-c", code], stdout=file) as child,
    ):
        try:
            yield child
        finally:
            child.kill()


def test_the_tutorial(tmp_path):
    env_python("tensorflow")
    page = (ROOT / "docs" / "tutorial.md").read_text().replace("9000", str(free_port()))
    # Each block of commands, with the lines that the page says come of it.
    *steps, (break_main, alert) = re.findall(
        r"```sh\n(.*?)```.*?```text\n(.*?)```", page, re.DOTALL
    )
    log, repository = tmp_path / "alerts.log", tmp_path / "classifier"

    def shell(commands):
        folder = repository if repository.exists() else tmp_path
        return run("tensorflow", ["bash", "-ec", CONVLOG + commands], folder, service.url, **GIT)

    with (
        receiver(page, log) as listening,
        Service(tmp_path / "service.db", "--alert-wait-seconds", 1) as service,
        convlog.Client(service.url) as client,
    ):
        for (commands, printed), exit_code in zip(steps, [0, 1, 0], strict=True):
            done = shell(commands)
            output = done.stdout + done.stderr
            assert [line for line in printed.splitlines() if words(line) not in words(output)] == []
            assert done.returncode == exit_code, output
        assert client.events() == []

        assert listening.poll() is None
        broken = shell(break_main)
        assert broken.returncode == 1, broken.stderr
        assert "no longer converts: needs Flex (Erf)" in shell("convlog gate").stdout
        state = wait_for(lambda: [each for each in client.alerts() if each["last_delivery"]])
        assert (state[0]["waiting"], len(client.events())) == (0, 1)
    assert log.read_text() == alert
