"""Names in the dashboard's paths."""

import re
from urllib.parse import quote

# Browsers and proxies rewrite these in a path even when they are percent-encoded.
_FRAGILE = re.compile(r"[~%/\\\x00-\x1f]|^\.(?=\.?\Z)")
_ESCAPED = re.compile(r"~([0-7][0-9A-F])")


def segment(name: str) -> str:
    """A name as one path segment. A fragile character such as "/" is written ~2F."""
    return quote(_FRAGILE.sub(lambda found: f"~{ord(found[0]):02X}", name), safe="")


def named(path_parameter: str) -> str:
    """The name that `segment` was given."""
    return _ESCAPED.sub(lambda found: chr(int(found[1], 16)), path_parameter)
