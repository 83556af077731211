"""`convlog.track`: naming conversions, and recording those of a converter with no hook."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from convlog.client.guard import guard, warn_once
from convlog.client.recording import recorder, session
from convlog.client.recording.block import Block, current_block
from convlog.client.recording.ids import new_id
from convlog.client.recording.recorder import Recording
from convlog.client.settings import Tags, parse_tags
from convlog.errors import ConvlogError

if TYPE_CHECKING:
    from convlog.client.recording.draft import Labels
    from convlog.formats.source import Source


class Run:
    """What `with convlog.track() as run` gives."""

    def __init__(self, block: Block | None) -> None:
        self._block = block
        self._run_id = new_id()

    @guard("recording an output")
    def add(self, output: Source, variant: str = "") -> str | None:
        """Record a converted model, given as bytes or a path. It is spooled before this returns.

        Returns the conversion's id, or None if nothing is recorded. An output that cannot be read
        is recorded as a failure.
        """
        recording = self._recording()
        recording.add(output, str(variant or "").strip())
        recording.finish()
        return recording.last_id

    @guard("recording measurements")
    def measure(self, /, *, target: str = "", **numbers: float) -> None:
        """Attach your own figures, such as accuracy, to the block's latest output.

        `target` names what they were measured on. A figure that is not a finite number warns, and
        none of them is recorded.
        """
        if self._block is None or (active := session.current()) is None:
            return
        from convlog.client.recording.attachments import measurements

        try:
            self._block.measuring.measure(measurements(numbers, target, active.settings.token))
        except ConvlogError as error:
            warn_once(str(error), f"measurements are not recorded: {error}")

    def _is_failure(self, error: BaseException) -> bool:
        """Whether an exception that leaves the block is a failure that nothing has recorded."""
        block = self._block
        # A forked child leaves through its parent's block, which has not failed.
        if block is None or block.unhooked is None or block.failed or block.pid != os.getpid():
            return False
        return block.unhooked.is_failure(error)

    def _recording(self) -> Recording:
        """The one that has the block's marker, or a new one once that is used."""
        if self._block is None:
            return Recording()
        if self._block.unhooked and self._block.unhooked.active:
            return self._block.unhooked
        return recorder.begin(
            "",
            "",
            self._block,
            run_id=self._run_id,
            start_time_us=self._block.since_us,
            duration_us=(time.monotonic_ns() - self._block.since_monotonic_ns) // 1000,
        )


@contextmanager
def track(
    model: str | None = None,
    *,
    variant: str | None = None,
    tags: Tags | None = None,
    flags: Any = None,
) -> Iterator[Run]:
    """Name and tag the conversions in a block, and check their outputs against `flags`.

    `variant` names the build, as in "int8" or "pixel". `flags` is a ModelFlags message or a file
    of one. For a converter with no hook, pass each output to `run.add`. An exception is recorded
    and raised again.
    """
    outer = current_block.get()
    block, run = None, Run(None)
    with guard("starting to track"):
        if session.current():
            block = Block(_labels(outer, model, variant, tags, flags), outer)
            block.restart_clock()
            run = Run(block)
            block.unhooked = run._recording()
            block.unhooked.start()
    current_block.set(block)
    try:
        yield run
    except BaseException as error:
        with guard("recording a failure"):
            if run._is_failure(error):
                run._recording().fail(error)
        raise
    finally:
        current_block.set(outer)
        if block and block.unhooked:
            block.unhooked.discard()
            block.measuring.close()


def _labels(
    outer: Block | None, model: str | None, variant: str | None, tags: Tags | None, flags: Any
) -> Labels:
    """A block's own labels, over those of the block around it."""
    from convlog.client.recording.draft import Labels

    inherited = outer.labels if outer else Labels()
    checks = (inherited.flags, inherited.flags_problem) if flags is None else _read_flags(flags)
    names = str(model or inherited.model), str(variant or inherited.variant).strip()
    return Labels(*names, {**inherited.tags, **parse_tags(tags)}, *checks)


def _read_flags(flags: Any) -> tuple[Any, str]:
    """The flags, or else why not. A gate that could not run must not look like one that passed."""
    from convlog.formats.logs.flags import read_flags

    try:
        return read_flags(flags), ""
    except (ConvlogError, OSError) as error:
        warn_once(f"flags {error}", f"the flags are not checked: {error}")
        # The error may name the file and quote from it, so it stays on this machine.
        return None, "The flags could not be read."
