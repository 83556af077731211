"""Turn a converter's settings into short text that can be compared between two conversions."""

import re
from collections.abc import Iterable, Mapping

# Nothing that could be a path, a sentence or a row of data.
_PLAIN = re.compile(r"[\w+-]{1,64}")
_UNSET = ("none", "false")


def text(value: object) -> str:
    if value is None:
        return "none"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list | tuple | set | frozenset):
        return ",".join(sorted({text(item) for item in value})) or "none"
    # Enums and data types have a name.
    word = getattr(value, "name", None) or getattr(value, "__name__", value)
    if isinstance(word, str | int) and _PLAIN.fullmatch(str(word)):
        return str(word)
    return "set"


def changed(
    names: Iterable[str], values: Mapping[str, object], defaults: Mapping[str, object]
) -> dict[str, str]:
    """Those of the named settings that are not at their default."""
    options = {}
    for name in names:
        if name in values:
            value, default = text(values[name]), text(defaults.get(name))
            if value != default and not (value in _UNSET and default in _UNSET):
                options[name] = value
    return options


def used(names: Iterable[str], values: Mapping[str, object]) -> dict[str, str]:
    """For settings whose values must not be sent: only that they were given."""
    return {name: "set" for name in names if values.get(name)}
