"""Runtime profiles: the op versions that a runtime registers, and the file features that it has."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from types import MappingProxyType
from typing import Any

from convlog.errors import ConvlogError, FormatError
from convlog.ops.features import in_words, numbered, unused_op
from convlog.ops.names import registered_name
from convlog.ops.versions import FEATURE_RELEASE, release_key
from convlog.runtimes.profile_json import MODEL_FORMATS, PROFILE_FORMAT, read_fields

MAX_PROFILE_BYTES = 1 << 20

_NAME = re.compile(r"[a-z0-9][a-z0-9._+-]{0,63}")
_FIRST_PATCH = re.compile(r"((?:tflite|litert|onnxruntime|executorch)-\d+\.\d+)\.0")
_RELEASE = re.compile(r"tflite-[\d.]+")


@dataclass(frozen=True)
class Profile:
    """One build of a runtime."""

    name: str
    source: str  # how the profile was derived
    ops: Mapping[str, frozenset[int]]
    flex: bool = False
    custom_ops: frozenset[str] = frozenset()
    # TFLite Micro ignores op versions, and operator codes that no op uses.
    micro: bool = False
    features: frozenset[str] | None = None  # None if the profile does not say
    model_format: str = "tflite"

    def supports(self, name: str, kind: str, version: int | None) -> bool:
        """Whether the op resolves. An unknown version, 0 or None, stands for any."""
        if kind == "select":
            return self.flex
        if kind == "custom":
            return name in self.custom_ops
        versions = self.ops.get(registered_name(name), ())
        return bool(versions) and (self.micro or not version or version in versions)

    def lacks(self, features: Iterable[str]) -> list[str]:
        """Those of a file's features that the runtime does not have, or is not known to have."""
        return sorted({feature for feature in features if not self._has(feature)})

    def why_missing(self, name: str, version: int | None) -> str:
        """A sentence on a builtin op that the runtime does not support."""
        has = sorted(self.ops.get(registered_name(name), ()))
        if not has:
            return f"{name} is not in {self.name}"
        is_range = len(has) > 2 and has[-1] - has[0] == len(has) - 1
        versions = f"{has[0]} to {has[-1]}" if is_range else ", ".join(map(str, has))
        return f"{name} version {version} is not in {self.name}, which has {versions}"

    def why_lacking(self, feature: str) -> str:
        """A sentence on a feature that `lacks` gave."""
        if op := unused_op(feature):
            return f"{self.why_missing(*op)} (no op uses it, but every operator code is resolved)"
        if newest := self._newest.get(numbered(feature)[0]):
            return f"{self.name} does not support {in_words(feature)}, only up to {newest}"
        if self.features is None:
            return (
                f"{self.name} is not known to support {in_words(feature)}: "
                f"probe it again, or list {feature} in its features"
            )
        first = "" if self.micro else FEATURE_RELEASE.get(feature)
        since = f", which TFLite has since {first}" if first else ""
        return f"{self.name} does not support {in_words(feature)}{since}"

    def _has(self, feature: str) -> bool:
        if op := unused_op(feature):
            return self.micro or self.supports(op[0], "builtin", op[1])
        kind, number = numbered(feature)
        if kind:
            return 0 < number <= self._newest.get(kind, 0)
        return feature in (self._implied_features if self.features is None else self.features)

    @cached_property
    def _newest(self) -> dict[str, int]:
        """The highest IR version, and the highest opset of each domain."""
        return {kind: number for kind, number in sorted(map(numbered, self.features or ())) if kind}

    @cached_property
    def _implied_features(self) -> frozenset[str]:
        """For a profile that lists none. A build is no older than the first release of each of its
        op versions, so it has that release's features."""
        if self.model_format != "tflite":
            return frozenset()
        micro = load("tflite-micro")
        if self.micro and self.ops.keys() >= micro.ops.keys():
            return micro.features or frozenset()
        # Micro claims every version, and lacks much that the release has.
        ops = [(op, 0 if self.micro else version) for op in self.ops for version in self.ops[op]]
        releases = [each for name, each in shipped().items() if _RELEASE.fullmatch(name)]
        firsts = (
            next((each.name for each in releases if each.supports(op, "builtin", version)), "")
            for op, version in ops
        )
        newest = max(map(release_key, firsts), default=())
        implied = frozenset(
            name for name, first in FEATURE_RELEASE.items() if release_key(first) <= newest
        )
        return implied.intersection(micro.features or ()) if self.micro else implied

    def to_json(self, *, whole: bool = False) -> dict[str, Any]:
        """Without `whole`, just the keys that convlog 0.2 knows, since it refuses any other."""
        later = {"model_format": self.model_format} if self.model_format != "tflite" else {}
        listed = {} if self.features is None else {"features": sorted(self.features)}
        return {
            "format": PROFILE_FORMAT,
            "name": self.name,
            "source": self.source,
            "flex": self.flex,
            "micro": self.micro,
            "custom_ops": sorted(self.custom_ops),
            "ops": {op: sorted(self.ops[op]) for op in sorted(self.ops)},
            **({**later, **listed} if whole else {}),
        }

    def to_text(self) -> str:
        """JSON with a line for each op, for people to edit and compare."""
        text = json.dumps(self.to_json(whole=True), indent=2)
        return re.sub(r"\[\n[\d\s,]+\]", lambda versions: str(json.loads(versions[0])), text)

    @classmethod
    def from_json(cls, obj: object) -> "Profile":
        fields = read_fields(obj)
        return cls(profile_name(fields.pop("name")), **fields)


def folded(text: str) -> str:
    """The one spelling of a runtime's name: "TFLite-2.14.0" is tflite-2.14."""
    name = text.strip().lower()
    return release[1] if (release := _FIRST_PATCH.fullmatch(name)) else name


def profile_name(text: str) -> str:
    """A profile's name as it is stored and compared."""
    name = folded(text)
    if not _NAME.fullmatch(name):
        raise FormatError(
            f"{text[:80]!r} cannot name a runtime: use up to 64 letters, digits and . _ + -"
        )
    return name


@cache
def shipped() -> Mapping[str, Profile]:
    """The profiles that tools/generate_profiles.py wrote, by name, in order of release."""
    profiles = sorted(
        map(read_profile, _shipped_files().values()),
        key=lambda profile: (
            MODEL_FORMATS.index(profile.model_format),
            profile.name.rstrip("0123456789."),
            release_key(profile.name),
        ),
    )
    return MappingProxyType({profile.name: profile for profile in profiles})


def _shipped_files() -> dict[str, Path]:
    return {path.stem: path for path in Path(__file__).with_name("data").glob("profiles/*.json")}


def read_profile(path: Path) -> Profile:
    with path.open("rb") as file:
        data = file.read(MAX_PROFILE_BYTES + 1)
    try:
        if len(data) > MAX_PROFILE_BYTES:
            raise FormatError(f"over the limit of {MAX_PROFILE_BYTES:,} bytes")
        return Profile.from_json(json.loads(data))
    except FormatError as error:
        raise FormatError(f"{path}: {error}") from error
    except (ValueError, RecursionError) as error:
        raise FormatError(f"{path}: not a runtime profile in JSON: {error}") from error


def load(runtime: str) -> Profile:
    """A shipped profile by its name in any letter case, or else the profile in that file."""
    if path := _shipped_files().get(folded(runtime)):
        return read_profile(path)
    if runtime and Path(runtime).exists():
        return read_profile(Path(runtime))
    raise ConvlogError(
        f"unknown runtime {runtime!r}: give a profile's JSON file, or one of {', '.join(shipped())}"
    )
