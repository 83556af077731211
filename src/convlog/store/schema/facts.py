"""A row of `conversions`, which the store calls a fact."""

from typing import Literal, NamedTuple, get_args

Status = Literal["succeeded", "failed", "crashed", "interrupted"]
# As convlog.v1.Status numbers them.
STATUS_NAMES: dict[int, Status] = dict(enumerate(get_args(Status), start=1))
STATUS_NUMBERS = {status: number for number, status in STATUS_NAMES.items()}
SUCCEEDED, INTERRUPTED = STATUS_NUMBERS["succeeded"], STATUS_NUMBERS["interrupted"]
FINISHED: tuple[Status, ...] = ("succeeded", "failed", "crashed")


class Fact(NamedTuple):
    id: bytes
    project_id: int
    ts: int
    received: int
    model_id: int
    converter_id: int
    mix_id: int
    source_mix_id: int
    failure_id: int
    duration: int | None
    size_bytes: int
    variant_id: int
    line_id: int
    commit_id: str | None
    status: int
    decisive: bool
    leads_run: bool
    details_id: bytes
    failure_details_id: bytes | None
    graph_id: bytes | None
    source_graph_id: bytes | None
    file_hash: bytes | None
    content_hash: bytes | None
    rest: bytes
    batch: int = 0  # the writer sets it

    @property
    def id_text(self) -> str:
        return id_text(self.id)


class ShortFact(NamedTuple):
    """Those of its columns that counts and state come from."""

    id: bytes
    project_id: int
    ts: int
    model_id: int
    converter_id: int
    mix_id: int
    source_mix_id: int
    failure_id: int
    size_bytes: int
    variant_id: int
    line_id: int
    status: int
    decisive: bool
    details_id: bytes
    failure_details_id: bytes | None
    graph_id: bytes | None
    source_graph_id: bytes | None
    has_content_hash: bool

    @property
    def id_text(self) -> str:
        return id_text(self.id)


AnyFact = Fact | ShortFact


def id_text(id_: bytes) -> str:
    """As `uuid` spells it, in a fifth of the time."""
    digits = id_.hex()
    return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"
