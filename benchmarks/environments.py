"""Runs the scripts in peers/, each in its peer's environment and off the network."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

from tests.support.needs import ENVS, ROOT

TIMEOUT_SECONDS = 600

# Phoenix's gRPC port binds every address, whatever it is told, and this leaves it only loopback.
# The script is also the first process of a namespace, so whatever it starts ends with it.
_ISOLATED = (
    *("unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"),
    *("sh", "-c", 'PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && exec "$@"', "sh"),
)
_SETTINGS = ("CONVLOG_", "MLFLOW_", "OTEL_", "PHOENIX_", "SENTRY_", "PYTHONDONTWRITEBYTECODE")


def ask(environment: str, script: str, *arguments: str | Path, given: str = "") -> Any:
    """The JSON that the script prints last."""
    python = ENVS / environment / "bin" / "python"
    if not python.exists():
        raise FileNotFoundError(f"the environment {environment} is missing; `make bench` builds it")
    done = subprocess.run(
        [*_ISOLATED, python, "-m", f"benchmarks.peers.{script}", *arguments],
        cwd=ROOT,
        env={name: value for name, value in os.environ.items() if not name.startswith(_SETTINGS)},
        input=given,
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
    )
    if done.returncode:
        error = RuntimeError(f"{script} failed: {done.stderr.strip().rpartition(chr(10))[2]}")
        error.add_note(done.stderr[-5000:])
        raise error
    return json.loads(done.stdout.splitlines()[-1])
