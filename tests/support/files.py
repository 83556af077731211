"""Sample files, and the command line run in this process."""

import json

from click.testing import CliRunner

from convlog.cli.main import main
from convlog.wire.messages import TocoConversionLog
from tests.support.needs import DATA

CNN = DATA / "tflite/tf221_float_cnn.tflite"
DYNAMIC_RANGE = DATA / "tflite/tf221_dynamic_range.tflite"
FLEX = DATA / "tflite/tf221_flex_ops.tflite"
CUSTOM = DATA / "tflite/tf221_custom_ops.tflite"
INT8 = DATA / "tflite/tf221_int8_per_channel.tflite"
BIGDL = DATA / "bigdl"
LENET = BIGDL / "lenet_sequential.bigdl"
CNN_FLAGS = DATA / "flags/cnn.textproto"
SELECT_RUN = DATA / "toco-logs/tf2.12.1_select_ops"
MANY_OPS_RUN = DATA / "toco-logs/tf2.12.1_many_ops"
FAILED_RUN = DATA / "toco-logs/tf2.12.1_fail_needs_both"

# Like a source graph's log, these have no toco_err_logs.
_SIGNATURE = "INPUT:[1]::float::None::None::OUTPUT:[1]::float::NAME:ADD::VERSION:1"
HAND_BUILT_LOGS = (
    TocoConversionLog(built_in_ops={"ADD": 1}),
    TocoConversionLog(op_list=["ADD"], built_in_ops={"ADD": 1}, tf_lite_version="2.14.0"),
    TocoConversionLog(op_list=["ADD"], op_signatures=[_SIGNATURE], output_tensor_types=["None"]),
)


def log_in(path):
    return TocoConversionLog.FromString(path.read_bytes())


def convlog(*arguments, exits=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == exits, result.output
    return result


def convlog_json(*arguments, exits=0):
    return json.loads(convlog(*arguments, "--format", "json", exits=exits).stdout)


def mutations(data, random, count):
    """Copies with bytes changed, dropped, repeated or cut off."""
    for _ in range(count):
        mutant = bytearray(data)
        for _ in range(random.choice((1, 1, 2, 8))):
            at = random.randrange(len(mutant) + 1)
            end = at + random.choice((1, 1, 1, 4, 64))
            changed = random.choice((b"\x00", b"\x7f", b"\xff", random.randbytes(1))) * (end - at)
            mutant[at:end] = random.choice((changed, changed, changed, b"", mutant[at:end] * 2))
        yield bytes(
            mutant[: random.randrange(len(mutant) + 1)] if random.random() < 0.1 else mutant
        )
