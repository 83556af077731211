"""Messages for people and for JSON, which cannot carry the stray bytes that a log can."""

from typing import Any

from google.protobuf import json_format

from convlog.wire.messages import Conversion, RawOpCounts, TocoConversionLog


def readable(log: TocoConversionLog) -> TocoConversionLog:
    """A copy in which bytes that are not UTF-8 have become U+FFFD."""
    counts = RawOpCounts.FromString(log.SerializeToString())
    fields: dict[str, Any] = {}
    for field, value in log.ListFields():
        if field.message_type:
            fields[field.name] = {_text(e.name): e.count for e in getattr(counts, field.name)}
        elif isinstance(value, int | str | bytes):
            fields[field.name] = _text(value)
        else:
            fields[field.name] = map(_text, value)
    return TocoConversionLog(**fields)


def to_dict(message: Conversion | TocoConversionLog) -> dict[str, Any]:
    """protobuf's JSON form, under the proto's own field names."""
    if isinstance(message, TocoConversionLog):
        message = readable(message)
    else:
        message = Conversion.FromString(message.SerializeToString())
        for log in ("log", "source_log"):
            if message.HasField(log):
                getattr(message, log).CopyFrom(readable(getattr(message, log)))
    return json_format.MessageToDict(message, preserving_proto_field_name=True)


def _text(value: Any) -> Any:
    return value.decode(errors="replace") if isinstance(value, bytes) else value
