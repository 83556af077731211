"""Loads stub models in the runtime's own Python, which may be 3.7 and may lack convlog.

Usage: python -c SOURCE MODULE REPORT_FILE. Standard input is a JSON list of [hex, allocate,
expected]. The report has a line of JSON for the version, and then one for each stub.
"""

from __future__ import annotations

import json
import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Any


def _loader(package: str) -> Any:
    if package == "tflite_micro":
        micro = import_module(package).runtime.Interpreter
        return lambda model: micro.from_bytes(model, arena_size=1 << 16)
    if package == "tensorflow":
        interpreter = import_module(package).lite.Interpreter
    else:
        interpreter = import_module(package + ".interpreter").Interpreter
    return lambda model: interpreter(model_content=model)


def _first_output(interpreter: Any) -> Any:
    interpreter.invoke()
    if hasattr(interpreter, "get_output"):  # Micro
        return interpreter.get_output(0).flatten()
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"]).flatten()


def _load_error(load: Any, model: bytes, allocate: bool, expected: list[float]) -> str:
    """What the runtime says against the model, or "". Micro says it on stderr only."""
    real_stderr = os.dup(2)
    with tempfile.TemporaryFile() as stderr:
        os.dup2(stderr.fileno(), 2)
        try:
            interpreter = load(model)
            if allocate and hasattr(interpreter, "allocate_tensors"):
                interpreter.allocate_tensors()
            if expected and list(_first_output(interpreter).round()) != expected:
                return "wrong output"
        except (ValueError, RuntimeError) as error:
            stderr.seek(0)
            return repr(error) + stderr.read().decode(errors="replace")
        finally:
            os.dup2(real_stderr, 2)
            os.close(real_stderr)
    return ""


def main(package: str, report_file: str) -> None:
    load = _loader(package)
    with Path(report_file).open("w", buffering=1) as report:
        print(json.dumps(import_module(package).__version__), file=report)
        for model, *steps in json.load(sys.stdin):
            print(json.dumps(_load_error(load, bytes.fromhex(model), *steps)), file=report)


if __name__ == "__main__":
    main(*sys.argv[1:])
