"""Checking a runtime profile's JSON, which people write and edit by hand."""

import re
from typing import Any

from convlog.errors import FormatError
from convlog.ops.features import MAX_FEATURES
from convlog.ops.names import BUILTIN_CODES, builtin_name
from convlog.wire.text import clean

PROFILE_FORMAT = 1
MODEL_FORMATS = ("tflite", "onnx", "executorch")
MAX_PROFILE_OPS = 4_096  # builtin, and again custom
MAX_PROFILE_TEXT = 1_024
MAX_OP_VERSION = 255

_NEWER_OP = re.compile(r"BUILTIN_([0-9]{1,9})")
_FIELDS: dict[str, tuple[type, object]] = {
    "format": (int, PROFILE_FORMAT),
    "name": (str, None),
    "source": (str, ""),
    "flex": (bool, False),
    "micro": (bool, False),
    "custom_ops": (list, []),
    "ops": (dict, None),
    "features": (list, []),
    "model_format": (str, "tflite"),
}
_LATER_FIELDS = ("features", "model_format")  # which the service may give as null
_JSON_TYPES = {
    int: "a number",
    str: "text",
    bool: "true or false",
    list: "a list",
    dict: "an object",
}


def read_fields(obj: object) -> dict[str, Any]:
    """The arguments of a Profile, whose name is still to be checked. Raises FormatError."""
    fields = _checked_fields(obj)
    if len(fields["features"]) > MAX_FEATURES:
        raise FormatError(f"a runtime profile lists at most {MAX_FEATURES} features")
    features = frozenset(_text("features", each).strip().lower() for each in fields["features"])
    if max(len(fields["ops"]), len(fields["custom_ops"])) > MAX_PROFILE_OPS:
        raise FormatError(f"a runtime profile lists at most {MAX_PROFILE_OPS:,} ops")
    model_format = fields["model_format"].strip().lower()
    if model_format not in MODEL_FORMATS:
        raise FormatError(f"a runtime profile's model_format is one of {', '.join(MODEL_FORMATS)}")
    ops: dict[str, frozenset[int]] = {}
    shared: dict[frozenset[int], frozenset[int]] = {}  # Most ops have the same few versions.
    for spelling, versions in fields["ops"].items():
        op = _builtin(spelling) if model_format == "tflite" else _text("ops", spelling).strip()
        its = ops.get(op, frozenset()) | _versions(op, versions)
        ops[op] = shared.setdefault(its, its)
    is_listed = isinstance(obj, dict) and obj.get("features") is not None
    return {
        "name": fields["name"],
        "source": _text("source", fields["source"]),
        "ops": ops,
        "flex": fields["flex"],
        "custom_ops": frozenset(_text("custom_ops", op) for op in fields["custom_ops"]),
        "micro": fields["micro"],
        "features": features if is_listed else None,
        "model_format": model_format,
    }


def _checked_fields(obj: object) -> dict[str, Any]:
    if not isinstance(obj, dict):
        raise FormatError("a runtime profile is a JSON object")
    if obj.get("format", PROFILE_FORMAT) != PROFILE_FORMAT:
        raise FormatError(f"this convlog reads runtime profiles of format {PROFILE_FORMAT} only")
    if unknown := [key for key in obj if key not in _FIELDS]:
        raise FormatError(
            f"a runtime profile has no field {unknown[0][:80]!r}, only {', '.join(_FIELDS)}"
        )
    given = {
        key: value for key, value in obj.items() if value is not None or key not in _LATER_FIELDS
    }
    fields = {key: given.get(key, default) for key, (_, default) in _FIELDS.items()}
    for key, (type_, _) in _FIELDS.items():
        if type(fields[key]) is not type_:
            raise FormatError(f"a runtime profile needs {key!r} to be {_JSON_TYPES[type_]}")
    return fields


def _builtin(spelling: str) -> str:
    name = spelling.strip().upper()
    if newer := _NEWER_OP.fullmatch(name):
        return builtin_name(int(newer[1]))
    if name not in BUILTIN_CODES:
        raise FormatError(f"{spelling[:80]!r} is not a builtin op; custom ops go in 'custom_ops'")
    return name


def _versions(op: str, versions: object) -> frozenset[int]:
    if not (
        isinstance(versions, list)
        and versions
        and all(type(version) is int and 1 <= version <= MAX_OP_VERSION for version in versions)
    ):
        raise FormatError(f"{op} needs a list of versions from 1 to {MAX_OP_VERSION}, like [1, 2]")
    return frozenset(versions)


def _text(key: str, value: object) -> str:
    if not isinstance(value, str) or len(value) > MAX_PROFILE_TEXT:
        raise FormatError(f"{key!r} takes text of at most {MAX_PROFILE_TEXT:,} characters")
    return clean(value)
