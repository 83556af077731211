"""Prints, as JSON, what the release's commands and Client methods answer, against CONVLOG_URL."""

import json
import shlex
import sys

from click.testing import CliRunner
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message

import convlog
from convlog.cli.main import main

DATA = sys.argv[1]
FLEX, FLOAT = f"{DATA}/tflite/tf221_flex_ops.tflite", f"{DATA}/tflite/tf221_float_cnn.tflite"
BIGDL = f"{DATA}/bigdl/lenet_sequential.bigdl"

client = convlog.Client()
after, *_, before = (each["id"] for each in client.model_timeline("speaker-id", status="succeeded"))
versions = "2.12.1", "2.21.0"
failure = min(each["fingerprint"] for each in client.failures() if each["state"] == "fixed")
calls = {
    (): "summary outcomes ops blockers blocker_plan failures converters models runtimes"
    " conversions",
    ("FULLY_CONNECTED",): "op op_series op_signatures op_models",
    (failure,): "failure failure_fixes failure_models failure_series",
    versions: "compare_converters compare_models",
    ("speaker-id",): "model_timeline",
    ("tflite-2.14",): "compatibility runtime",
    (after,): "conversion conversion_log conversion_ops",
    (before, after): "diff",
}
answers = {}
for arguments, methods in calls.items():
    for method in methods.split():
        answer = getattr(client, method)(*arguments)
        answers[method] = MessageToDict(answer) if isinstance(answer, Message) else answer

commands = f"""
report blockers
report blockers --plan
report compatibility --runtime tflite-2.14
report converters
report converters --compare {" ".join(versions)}
report failures
report failures {failure}
report models
report models speaker-id
report ops --limit 5 --latest --since 1y
report ops FULLY_CONNECTED
runtime list
runtime list --service
diff {before} {after}
diff {FLOAT} {FLEX}
inspect {FLEX}
inspect {BIGDL}
dump {FLEX}
dump {BIGDL}
check {FLEX} {FLOAT} --forbid select --runtime tflite-2.14
resolver {FLOAT}
explain {convlog.__path__[0]}/demo/files/tf221_flex_erf.txt
upload {FLOAT} --dry-run
flush
doctor
token list
db verify
"""
for number, command in enumerate(commands.strip().splitlines()):
    words = shlex.split(command)
    result = CliRunner().invoke(main, [*words, "--format", "json"], catch_exceptions=False)
    name = f"{number}: convlog {words[0]}, exit {result.exit_code}"
    answers[name] = json.loads(result.stdout)
print(json.dumps(answers))
