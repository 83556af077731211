import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.needs import ROOT, missing
from tests.support.service import Service


@dataclass(frozen=True)
class Version:
    """Runs the convlog of one source tree, with this Python's other packages."""

    tree: Path

    @property
    def env(self):
        return {"PYTHONPATH": str(self.tree / "src")}

    def python(self, *arguments, exits=0, **env):
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(
            command, env=os.environ | self.env | env, capture_output=True, text=True
        )
        assert done.returncode == exits, done.stderr
        return done.stdout

    def convlog(self, *arguments, **options):
        return self.python("-m", "convlog", *arguments, **options)

    def serving(self, database):
        return Service(database, env=self.env)


@pytest.fixture(scope="session")
def today():
    return Version(ROOT)


@pytest.fixture(scope="session")
def release():
    version = Version(Path(os.environ.get("CONVLOG_TEST_RELEASE") or missing("release")))
    assert version.python("-c", "import convlog; print(convlog.__file__)").startswith(
        str(version.tree)
    )
    return version
