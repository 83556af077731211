"""Run the scripts of tests/converters/scripts in a converter's own environment."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from difflib import unified_diff
from pathlib import Path
from pprint import pformat

import convlog
from convlog.ops.variants import variant_of
from tests.support.guard import watching
from tests.support.needs import ROOT, env_python
from tests.support.scripted import ScriptedService

SCRIPTS = ROOT / "tests" / "converters" / "scripts"
CONVLOG_RUN = (sys.executable, "-m", "convlog", "run", "--")
MODELS = (".tflite", ".onnx", ".data", ".pte")
# The lines that convlog may add to stderr.
STATED = re.compile(r"convlog: (this run wrote two different files|recorded \d|.* \(failed\)$)")
PROGRESS_BAR = re.compile(r"(?m)^.*\d%\|.*$|\[Stage \d+:.*?\]")  # tqdm's and Spark's
HOOK_FRAME = re.compile(r'  File ".*hooks/points.py", line \d+, in wrapper\n.*\n')
# TensorFlow 2.15 prints the call stack at which it traced a Keras layer, hook and all.
TRACED_STACK = re.compile(r"(?m)^loc\(callsite\(.*\)(?=: error: )")
TEMPORARY = r"tmp\w{8}"
# With addresses, times and process ids, which a log pads to a width.
VARYING = re.compile(rf"{TEMPORARY}| *(0x[\da-f]+|\d+)")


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
                "PYTHONHASHSEED": "0",  # some converters' output follows the order of a set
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
    process: subprocess.CompletedProcess
    records: list
    blocks: dict

    def all(self, name):
        block = self.blocks[name]
        return [r for r in self.records if block["start_us"] <= r.start_time_us <= block["end_us"]]

    def one(self, name):
        found = self.all(name)
        assert len(found) == 1, (found, self.raised(name))
        return found[0]

    def outline(self):
        def facts(found):
            return found.model, found.output.variant, found.status, found.options, found.log.op_list

        return {name: [facts(found) for found in self.all(name)] for name in self.blocks}

    def raised(self, name):
        """The name of the exception that left the block, or None."""
        return self.blocks[name]["raised"]


def run_verifying(environment, script, folder, *arguments):
    """Run a script that names each conversion. Returns its warnings, and attachments by name."""
    with ScriptedService() as service:
        process = run(environment, ["python", SCRIPTS / script, *arguments], folder, service.url)
    assert process.returncode == 0, process.stderr[-5000:]
    said = "\n".join(line for line in process.stderr.splitlines() if "convlog: " in line)
    return said, {
        record.model: [each for each in service.attachments if each.conversion_id == record.id]
        for record in service.records
    }


def run_script(environment, script, folder, *arguments, start="first", **variables):
    """Run a script of cases once. `start` is when convlog starts."""
    command = ["python", SCRIPTS / script, *arguments]
    variables |= {"START_CONVLOG": start, "CONVLOG_DISABLED": str(start == "never")}
    process, records = record(environment, command, folder, **variables)
    assert process.returncode == 0, process.stderr[-5000:]
    return Cases(folder, process, records, json.loads((folder / "cases.json").read_text()))


def run_cases(environment, script, folder, *arguments, **variables):
    """Run a script without convlog, and with it started after and before the converter's import.

    All three must look the same from outside, and the last two must record the same.
    """
    runs, seen = {}, {}
    for start in ("never", "last", "first"):
        empty(folder)
        runs[start] = run_script(environment, script, folder, *arguments, start=start, **variables)
        seen[start] = effects(runs[start].process, folder)
        assert_same(seen["never"], seen[start])
    assert runs["never"].records == []
    assert_same(runs["first"].outline(), runs["last"].outline())
    return runs["first"]


def record_command(environment, command, folder, prepare=lambda: None):
    """Like `record`, for a command that must do the same under `convlog run` as without it."""
    seen = []
    for prefix in ((), CONVLOG_RUN):
        empty(folder)
        prepare()
        process, records = record(environment, [*prefix, *command], folder)
        seen.append(effects(process, folder))
    assert_same(*seen)
    return process, records


def effects(process, folder):
    """A process's exit code, its files, and its stderr without convlog's own lines."""
    stated = [line for line in process.stderr.splitlines() if "convlog: " in line]
    assert [line for line in stated if not STATED.search(line)] == []
    text = TRACED_STACK.sub("", PROGRESS_BAR.sub("", process.stderr))
    if "/python3.10/" in text:  # which cannot take the outermost frame out of a traceback
        text = HOOK_FRAME.sub("", text)
    lines = [VARYING.sub("#", line) for line in text.splitlines() if line not in stated]
    files = {
        re.sub(TEMPORARY, "#", str(path.relative_to(folder))): _content(path)
        for path in sorted(folder.rglob("*"))
        if path.is_file() and "spool" not in path.parts
    }
    return process.returncode, files, list(filter(str.strip, lines))


def _content(path):
    if path.suffix == ".bigdl":  # BigDL gives layers and tensors random names and ids
        return list(convlog.build_log(path).op_signatures)
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.suffix in MODELS else None


def assert_same(expected, found):
    sides = (pformat(side, width=200).splitlines() for side in (expected, found))
    assert found == expected, "\n".join(unified_diff(*sides, n=1, lineterm=""))


def empty(folder):
    shutil.rmtree(folder)
    folder.mkdir()


def blockers(conversion):
    return [blocker.op for blocker in conversion.failure.blockers]


def source_ops(conversion):
    return dict(conversion.source_log.built_in_ops)


def pinned(environment, package):
    """The version that envs/ asks for."""
    lines = (ROOT / "envs" / f"{environment}.txt").read_text().splitlines()
    return next(line.partition("==")[2] for line in lines if line.startswith(package))


def uploaded_variant(path):
    """The variant that `convlog upload` gives a file."""
    with ScriptedService() as service:
        command = [sys.executable, "-m", "convlog", "upload", path, "--url", service.url]
        subprocess.run(command, check=True, capture_output=True)
        [found] = service.records
    return variant_of(found)
