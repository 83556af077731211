"""Conversion logs in files, such as those that TensorFlow leaves in a conversion_summary_dir."""

from convlog.errors import FormatError
from convlog.formats.messages import read_message
from convlog.wire.limits import MAX_RECORD_OPS
from convlog.wire.messages import TocoConversionLog


def read_log(view: memoryview) -> TocoConversionLog:
    """From binary, text format or JSON."""
    log = read_message(view, TocoConversionLog)
    if max(len(log.op_list), len(log.op_signatures)) > MAX_RECORD_OPS:
        raise FormatError(f"the log has more than {MAX_RECORD_OPS:,} ops")
    return log


def is_from_tensorflow(log: TocoConversionLog) -> bool:
    """TensorFlow sets the hash, and always to nothing."""
    return log.HasField("model_hash") and not log.model_hash and bool(log.tf_lite_version)


def is_source_log(log: TocoConversionLog) -> bool:
    """Whether TensorFlow wrote it before converting. Two fields are then not yet filled."""
    is_untyped = "None" in log.output_tensor_types
    return is_from_tensorflow(log) and is_untyped and not log.HasField("toco_err_logs")
