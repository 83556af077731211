"""The first TFLite release of each op version and file feature. See tools/generate_releases.py."""

import json
import re
from collections.abc import Iterable

from convlog.ops.features import unused_op
from convlog.ops.names import BUILTIN_CODES, DATA, NEWER_PREFIX, registered_name

FIRST_RELEASE: dict[tuple[str, int], str] = {
    (op, int(version)): release
    for op, releases in json.loads((DATA / "releases.json").read_bytes()).items()
    for version, release in releases.items()
}
FEATURE_RELEASE: dict[str, str] = json.loads((DATA / "feature_releases.json").read_bytes())


def release_key(release: str) -> tuple[int, ...]:
    """Sorts 2.9 before 2.14, and as equal to 2.9.0."""
    numbers = [int(number) for number in re.findall(r"[0-9]{1,9}", release)]
    return (*numbers, 0, 0, 0)[:3]


def op_release(name: str, version: int) -> str:
    """Empty if no listed release has it. Likewise below."""
    return FIRST_RELEASE.get((registered_name(name), version), "")


def feature_release(feature: str) -> str:
    return op_release(*op) if (op := unused_op(feature)) else FEATURE_RELEASE.get(feature, "")


def min_runtime(ops: Iterable[tuple[str, int | None]], features: Iterable[str] = ()) -> str:
    """The first TFLite release with all these (op name, version) pairs and features, or "".

    Custom and Flex ops, and ops of unknown version, are passed over. One builtin or feature that
    no listed release has makes the answer unknown: the others' minimum would be a false promise.
    """
    releases = {
        op_release(name, version)
        for name, version in ops
        if version and (registered_name(name) in BUILTIN_CODES or name.startswith(NEWER_PREFIX))
    } | set(map(feature_release, features))
    return "" if "" in releases else max(releases, key=release_key, default="")
