"""What the gate judges, as `GET /v1/gate` gives it. None is "not known" throughout."""

from dataclasses import dataclass, field, is_dataclass
from functools import cache
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints


@dataclass(frozen=True)
class BuildOp:
    op: str
    kind: str
    version: int | None


@dataclass(frozen=True)
class BuildPort:
    name: str | None
    data_type: str | None
    shape: str | None
    scale: float | None = None
    zero_point: int | None = None


@dataclass(frozen=True)
class BuildTrial:
    target: str
    loads: bool | None = None
    error: str = ""
    ops: int | None = None
    accelerated_ops: int | None = None
    partitions: int | None = None
    fallbacks: list[str] = field(default_factory=list)
    arena_bytes: int | None = None
    cause: str = ""


@dataclass(frozen=True)
class BuildAgreement:
    agrees: bool | None = None
    snr_db: float | None = None
    """Of the worst output."""
    first_divergence: str | None = None
    input_source: str | None = None


@dataclass(frozen=True)
class BuildMeasurement:
    name: str
    target: str
    value: float


@dataclass(frozen=True)
class Build:
    """One conversion, with the latest of each thing that was attached to it."""

    id: str
    status: str
    branch: str = ""
    commit: str | None = None
    model_format: str = "tflite"
    error: str = ""
    size_bytes: int | None = None
    min_runtime: str | None = None
    ops: list[BuildOp] | None = None
    features: list[str] = field(default_factory=list)
    micro_refusals: list[str] = field(default_factory=list)
    """The ops whose types or ranks TFLite Micro's kernels refuse."""
    inputs: list[BuildPort] | None = None
    outputs: list[BuildPort] | None = None
    trials: list[BuildTrial] = field(default_factory=list)
    agreement: BuildAgreement | None = None
    measurements: list[BuildMeasurement] = field(default_factory=list)
    lacks_weights: bool = False
    """Some are in another file that was not found, so the size leaves them out."""

    @property
    def converted(self) -> bool:
        return self.status == "succeeded"


@dataclass(frozen=True)
class BuildPair:
    model: str
    variant: str | None
    base: Build | None
    """Null for a new model or variant. With no head, it has only its status and size."""
    head: Build | None
    """Null if the commit did not build it."""
    last_output: Build | None = None
    """If the base fails and the head converts, the base's last success."""

    @property
    def before(self) -> Build | None:
        """What the head's output is compared with."""
        return self.last_output or self.base


@dataclass(frozen=True)
class BranchComparison:
    project: str | None
    branch: str
    commit: str | None
    newest_commit: str | None
    """The branch's commit that was first built last."""
    base: str
    base_commit: str | None
    default_branch: str
    base_has_records: bool
    models: list[BuildPair]
    """Empty if the branch has no record of the commit."""


def comparison_of(answer: dict[str, Any]) -> BranchComparison:
    """From the route's JSON. Fields that a later service adds are passed over."""
    comparison: BranchComparison = _load(BranchComparison, answer)
    return comparison


_fields = cache(get_type_hints)


def _load(kind: Any, value: Any) -> Any:
    if value is None:
        return None
    if get_origin(kind) is UnionType:
        return _load(get_args(kind)[0], value)
    if get_origin(kind) is list:
        return [_load(get_args(kind)[0], item) for item in value]
    if isinstance(kind, type) and is_dataclass(kind):
        known = _fields(kind).items()
        return kind(**{name: _load(its, value[name]) for name, its in known if name in value})
    return value
