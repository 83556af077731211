"""Conversion logs in files, such as those that TensorFlow leaves in a conversion_summary_dir."""

from convlog.errors import FormatError
from convlog.formats.logs.messages import read_message
from convlog.wire.limits import MAX_RECORD_OPS
from convlog.wire.messages import STATUS_FAILED, Conversion, TocoConversionLog
from convlog.wire.text import clean

NO_AFTER_LOG = "TensorFlow logged the source graph, and stopped before it logged a converted one."


def read_log(view: memoryview) -> TocoConversionLog:
    """From binary, text format or JSON."""
    log = read_message(view, TocoConversionLog)
    if max(len(log.op_list), len(log.op_signatures)) > MAX_RECORD_OPS:
        raise FormatError(f"the log has more than {MAX_RECORD_OPS:,} ops")
    return log


def _is_from_tensorflow(log: TocoConversionLog) -> bool:
    """TensorFlow sets the hash, and always to nothing."""
    return log.HasField("model_hash") and not log.model_hash and bool(log.tf_lite_version)


def is_source_log(log: TocoConversionLog) -> bool:
    """Whether TensorFlow wrote it before converting. Two fields are then not yet filled."""
    is_untyped = "None" in log.output_tensor_types
    return _is_from_tensorflow(log) and is_untyped and not log.HasField("toco_err_logs")


def converter_of(log: TocoConversionLog) -> str:
    return "tensorflow" if _is_from_tensorflow(log) else ""


def unconverted(source_log: TocoConversionLog) -> Conversion:
    """The failure that a source graph's log stands for, when no converted graph's goes with it."""
    from convlog.failures.explain import explain  # slow to load, and most callers only read

    return Conversion(
        source_log=source_log,
        status=STATUS_FAILED,
        start_time_us=source_log.log_generation_ts,
        converter=converter_of(source_log),
        converter_version=clean(source_log.tf_lite_version),
        failure=explain(clean(source_log.toco_err_logs) or NO_AFTER_LOG).to_message(),
    )


def sent_log(record: Conversion) -> TocoConversionLog:
    """The record's log, or the source graph's where TensorFlow wrote only that."""
    is_lone = not record.HasField("log") and _is_from_tensorflow(record.source_log)
    return record.source_log if is_lone else record.log
