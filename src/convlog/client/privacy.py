"""What is taken out of a record before it is written anywhere."""

import re

from convlog.wire.messages import Conversion, ModelFlags

# Op signatures spell each operand as "[1,224,224,3]::float", and an unknown shape as "None".
_SHAPE = re.compile(r"\[[-\d,? ]*\](?=::)")


def safe_flags(serialized: bytes) -> ModelFlags:
    """The flags without paths, constants, or fields newer than convlog, which could hold either."""
    flags = ModelFlags.FromString(serialized)
    flags.DiscardUnknownFields()
    flags.ClearField("saved_model_dir")
    flags.ClearField("arrays_extra_info")
    for array in flags.input_arrays:
        array.ClearField("mean_value")
        array.ClearField("std_value")
    return flags


def redact(record: Conversion) -> None:
    """Drop every message and shape. Ops, types, causes and blockers stay."""
    for log in (record.log, record.source_log):
        if log.op_signatures:
            log.op_signatures[:] = [_SHAPE.sub("None", each) for each in log.op_signatures]
        if log.toco_err_logs:
            log.ClearField("toco_err_logs")
    if record.HasField("failure"):
        record.failure.ClearField("message")
    for check in record.checks:
        check.ClearField("message")
    for finding in record.output.findings:
        finding.ClearField("message")
    for array in record.model_flags.input_arrays:
        array.ClearField("shape")
    for state in record.model_flags.rnn_states:
        state.ClearField("size")
    for entry in record.model_flags.arrays_extra_info.entries:
        entry.ClearField("shape")
