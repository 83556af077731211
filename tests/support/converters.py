"""Run the scripts of tests/converters/scripts in a converter's own environment."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.support.guard import watching
from tests.support.needs import ROOT, env_python
from tests.support.scripted import ScriptedService

SCRIPTS = ROOT / "tests" / "converters" / "scripts"
CONVLOG_RUN = (sys.executable, "-m", "convlog", "run", "--")


def run(environment, command, folder, url, **variables):
    """Run a command in `folder` as if the environment were activated."""
    programs = env_python(environment).parent
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("CONVLOG_")}
    with watching(folder) as guarded:
        return subprocess.run(
            [str(part) for part in command],
            cwd=folder,
            env=inherited
            | guarded
            | {
                "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
                "CONVLOG_URL": url,
                "CONVLOG_SPOOL_DIR": str(folder / "spool"),
                "TF_CPP_MIN_LOG_LEVEL": "2",
            }
            | variables,
            capture_output=True,
            text=True,
        )


def record(environment, command, folder, **variables):
    """The finished process, and the records that it sent."""
    with ScriptedService() as service:
        process = run(environment, command, folder, service.url, **variables)
        return process, service.records


@dataclass
class Cases:
    """What came of a script whose conversions are each in a `with case(NAME)` block."""

    folder: Path
    stderr: str
    records: list
    blocks: dict

    def all(self, name):
        block = self.blocks[name]
        return [r for r in self.records if block["start_us"] <= r.start_time_us <= block["end_us"]]

    def one(self, name):
        found = self.all(name)
        assert len(found) == 1, (found, self.raised(name))
        return found[0]

    def raised(self, name):
        """The name of the exception that left the block, or None."""
        return self.blocks[name]["raised"]


def run_cases(environment, script, folder, *arguments, **variables):
    command = ["python", SCRIPTS / script, *arguments]
    process, records = record(environment, command, folder, **variables)
    assert process.returncode == 0, process.stderr[-5000:]
    assert "convlog: " not in process.stderr
    return Cases(folder, process.stderr, records, json.loads((folder / "cases.json").read_text()))


def blockers(conversion):
    return [blocker.op for blocker in conversion.failure.blockers]


def source_ops(conversion):
    return dict(conversion.source_log.built_in_ops)


def pinned(environment, package):
    """The version that envs/ asks for."""
    lines = (ROOT / "envs" / f"{environment}.txt").read_text().splitlines()
    return next(line.partition("==")[2] for line in lines if line.startswith(package))
