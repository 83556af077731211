"""Programs and files that a machine may lack."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT / "tests" / "data"
CORPUS = Path(os.environ.get("CONVLOG_TEST_CORPUS", ROOT.parent / "shared" / "corpus"))
ENVS = Path(os.environ.get("CONVLOG_TEST_ENVS", ROOT / ".envs"))

MISSING = "missing: "


def missing(what):
    """Skip for want of `what`, or fail if CONVLOG_TEST_REQUIRE, a comma list, names it."""
    if what in os.environ.get("CONVLOG_TEST_REQUIRE", "").split(","):
        pytest.fail(f"{what} is required here, and was not found")
    pytest.skip(MISSING + what)


def env_python(name):
    """The interpreter of the environment that `make .envs/NAME` builds."""
    python = ENVS / name / "bin" / "python"
    if not python.exists():
        missing(name)
    return python


def corpus_files(pattern):
    """Test parameters: the optional corpus's files that match, or one skip if it is absent."""
    found = [
        pytest.param(path, id=str(path.relative_to(CORPUS)))
        for path in sorted(CORPUS.glob(pattern))
    ]
    return found or [pytest.param(None, marks=pytest.mark.skip(MISSING + "corpus"))]
