"""Versions in the order of PEP 440. Any that do not follow it come first, in the order of text."""

from functools import lru_cache

from packaging.version import InvalidVersion, Version


@lru_cache(maxsize=1_024)
def version_key(text: str) -> tuple[bool, Version, str]:
    try:
        return True, Version(text), text
    except InvalidVersion:
        return False, Version("0"), text
