import os
import socket

import pytest
from hypothesis import HealthCheck, settings

from convlog.client.recording import ci
from tests.support.needs import MISSING

pytest_plugins = ["tests.support.databases", "tests.support.service", "tests.support.guard"]
pytest.register_assert_rewrite("tests.store.questions")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def closed_url():
    """CONVLOG_URL names a port that is held and refuses connections, for wider fixtures too."""
    with socket.socket() as held, pytest.MonkeyPatch.context() as patch:
        held.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{held.getsockname()[1]}"
        patch.setenv("CONVLOG_URL", url)
        yield url


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch, tmp_path_factory, closed_url):
    """No test sees the developer's settings, or touches their spool or their service."""
    for name in list(os.environ):
        if name.startswith("CONVLOG_") and not name.startswith("CONVLOG_TEST_"):
            monkeypatch.delenv(name)
    for name in ("CI", *ci.SYSTEMS):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("CONVLOG_NO_GIT", "1")  # or records would have this checkout's branch
    monkeypatch.setenv("CONVLOG_URL", closed_url)
    monkeypatch.setenv("CONVLOG_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("CONVLOG_SPOOL_DIR", str(tmp_path_factory.mktemp("spool")))


def pytest_terminal_summary(terminalreporter):
    reasons = [str(report.longrepr[2]) for report in terminalreporter.stats.get("skipped", [])]
    absent = sorted({reason.partition(MISSING)[2] for reason in reasons} - {""})
    if absent:
        terminalreporter.write_line(f"Skipped the tests that need: {', '.join(absent)}")
