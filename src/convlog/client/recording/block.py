"""The state of a `track` block, which the conversions inside it share."""

from __future__ import annotations

import os
import time
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from convlog.client.recording.measuring import Measuring

if TYPE_CHECKING:
    from convlog.client.recording.draft import Labels
    from convlog.client.recording.recorder import Recording


@dataclass(eq=False, repr=False)
class Block:
    """Its labels, and what has been recorded inside it."""

    labels: Labels
    parent: Block | None
    unhooked: Recording | None = None  # for a converter with no hook, until a hooked one starts
    ids: dict[str, str | None] = field(default_factory=dict)  # of what hooks recorded, by hash
    measuring: Measuring = field(default_factory=Measuring)
    pid: int = field(default_factory=os.getpid)
    failed: bool = False  # whether the last conversion in it was recorded as a failure
    # When the block's own work began: at its start, or after the last conversion inside it.
    since_us: int = 0
    since_monotonic_ns: int = 0

    def restart_clock(self) -> None:
        self.since_us, self.since_monotonic_ns = time.time_ns() // 1000, time.monotonic_ns()

    def with_parents(self) -> list[Block]:
        return [self, *(self.parent.with_parents() if self.parent else ())]


current_block: ContextVar[Block | None] = ContextVar("convlog_block", default=None)
