"""What a hook calls. Nothing here raises, and nothing is loaded until a conversion starts.

with recorder.conversion("tensorflow", version, model=name, options=options) as recording:
    result = convert()
    recording.add(result)
"""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from convlog.client.guard import guard, warn_once
from convlog.client.recording import session
from convlog.client.recording.block import Block, current_block
from convlog.errors import FormatError

if TYPE_CHECKING:
    from convlog.client.recording.draft import Draft
    from convlog.client.trying.source import SourceModel
    from convlog.failures.explain import StructuredError
    from convlog.formats.source import Source
    from convlog.wire.messages import Conversion, Finding

# A marker's message. That it is still there tells `crashes` that the privacy settings allow one.
_DIED = "The process died."

_open: ContextVar[tuple[Recording, ...]] = ContextVar("convlog_open", default=())


def conversion(
    converter: str, version: str, *, model: str = "", options: Mapping[str, object] | None = None
) -> Recording:
    """A context manager for one converter call. It is inert inside another converter's call."""
    recording = Recording()
    if not _open.get():
        with guard("starting a record"):
            recording = begin(converter, version, current_block.get())
            recording.note(model=model, options=options)
    return recording


def unrecorded() -> Recording:
    """A context manager inside which no conversion is recorded."""
    return Recording()


def current(converter: str) -> Recording:
    """The open recording if it is this converter's, or else an inert one."""
    stack = _open.get()
    return stack[0] if stack and stack[0].converter == converter else Recording()


def begin(converter: str, version: str, within: Block | None, **known: Any) -> Recording:
    """A recording that has not been entered. `known` gives fields of its Draft."""
    active = session.current()
    if active is None:
        return Recording()
    from convlog.client.recording.draft import Draft, Labels

    labels = within.labels if within else Labels()
    return Recording(active, Draft(active.settings, labels, converter, version, **known), within)


class Recording:
    """One converter call, from its marker to its records."""

    _session: session.Session
    _draft: Draft

    def __init__(
        self,
        active: session.Session | None = None,
        draft: Draft | None = None,
        within: Block | None = None,
    ) -> None:
        self.converter = draft.converter if draft else ""
        self._pid: int | None = None
        self._blocks = within.with_parents() if within else []
        self._outcomes: list[Conversion] = []
        self._files: dict[str, Source] = {}  # of the outputs, by hash
        self.source: SourceModel | None = None  # set by a hook, if `verifies`
        self._since: int | None = None  # when the converter was entered, while it runs
        self._deferred = False
        self._failed = False
        self.last_id: str | None = None  # once written
        self._depth = 0
        if active and draft:
            self._session, self._draft, self._pid = active, draft, os.getpid()

    @property
    def active(self) -> bool:
        """False if nested, disabled or finished, and in a child that was forked meanwhile."""
        return self._pid == os.getpid()

    @property
    def verifies(self) -> bool:
        return self.active and self._session.settings.verify

    def __enter__(self) -> Recording:
        self._depth += 1
        _open.set((*_open.get(), self))
        if self._depth == 1:
            try:
                self.start()
            except KeyboardInterrupt as error:  # Python would not call __exit__
                self.__exit__(None, error, None)
                raise
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._depth -= 1
        _open.set(_open.get()[:-1])
        if self._depth:
            return
        try:
            self._end(error)
        except KeyboardInterrupt:  # Ctrl-C while the record was being written
            self._end(error)
            raise

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is inert, so a model that keeps its recording can still be pickled."""
        return Recording, ()

    @guard("marking a conversion")
    def start(self) -> None:
        if self.active:
            self._deferred, self._since = False, time.monotonic_ns()
            for each in self._blocks:
                if each.unhooked and each.unhooked is not self:
                    each.unhooked.discard()
            self._mark()

    @guard("noting a conversion's details")
    def note(
        self,
        *,
        model: str | None = None,
        variant: str | None = None,
        options: Mapping[str, object] | None = None,
        source_ops: Mapping[str, int] | None = None,
        source_hash: str = "",
        flags: Any = None,
        errors: Sequence[StructuredError] | None = None,
        text: str | None = None,
    ) -> None:
        """Options are merged, and the rest replace what was known. `text` adds to an error's."""
        if not self.active:
            return
        draft = self._draft
        draft.model, draft.variant = model or draft.model, variant or draft.variant
        draft.errors = draft.errors if errors is None else errors
        draft.text = draft.text if text is None else text
        draft.source_hash = source_hash or draft.source_hash
        draft.set_options(options or {})
        if source_ops is not None:
            draft.source_ops = dict(source_ops)
        if flags is not None:
            draft.set_flags(flags)
        if self._since is not None and (model or variant or options or source_ops or flags):
            self._mark()

    @guard("reading a converted model")
    def add(self, output: Source, variant: str = "", *, quantization_asked: bool = False) -> None:
        """Read one output now, since the file may not last. Its record is written at the end."""
        if self.active:
            reading = time.monotonic_ns()
            try:
                outputs = self._draft.outputs(output, variant, quantization_asked)
                self._outcomes += outputs
                self._files |= {each.log.model_hash: output for each in outputs}
            except (FormatError, OSError) as error:
                self._unreadable(output, error, variant)
            if self._since is not None:
                self._since += time.monotonic_ns() - reading  # not the converter's time

    @guard("checking an output")
    def add_findings(self, rule: Callable[[Conversion], Iterable[Finding]]) -> None:
        """For what is wrong with the outputs so far that only the hook can tell."""
        for outcome in self._outcomes:
            outcome.output.findings.extend(rule(outcome))

    @guard("recording a failure")
    def add_failure(self, text: str, variant: str) -> None:
        """For a converter that reports the failure of one output, and goes on to the next."""
        if self.active:
            outcome = self._draft.failure(text)
            outcome.output.variant = variant
            self._outcomes.append(outcome)

    def defer(self) -> None:
        """The output comes later: enter this recording again then, or call `finish`."""
        self._deferred = True

    @guard("dropping a record")
    def discard(self) -> None:
        if self.active:
            self._close()

    def is_failure(self, error: BaseException | None) -> bool:
        if isinstance(error, SystemExit) and error.code in (None, 0):
            return self.active and self._session.markers.terminated()  # by a SIGTERM handler
        return error is not None and not isinstance(error, GeneratorExit)

    @guard("recording a failure")
    def fail(self, error: BaseException | None) -> None:
        """Record the outputs so far, and then the exception."""
        if not self.active:
            return
        from convlog.wire.messages import STATUS_INTERRUPTED, Conversion

        self._stop_clock()
        if not self._failed:
            if isinstance(error, KeyboardInterrupt) or self._session.markers.terminated():
                self._outcomes.append(Conversion(status=STATUS_INTERRUPTED))
                self._files = {}  # no trial holds up the end
            else:
                self._outcomes.append(self._draft.failure(error))
            self._failed = True
        self._write()

    @guard("recording a conversion")
    def finish(self) -> None:
        """Record the outputs, or a success without any."""
        if self.active:
            from convlog.wire.messages import STATUS_SUCCEEDED, Conversion

            self._stop_clock()
            self._outcomes = self._outcomes or [Conversion(status=STATUS_SUCCEEDED)]
            self._write()

    def _unreadable(self, output: Source, error: FormatError | OSError, variant: str) -> None:
        """A hook saw its converter succeed. With no hook, the output was the only evidence."""
        if self.converter:
            warn_once(str(error), f"an output is not recorded: {error}")
        else:
            warn_once(str(error), f"recorded a failure, since an output cannot be read: {error}")
            self._outcomes.append(self._draft.unreadable(output, error, variant))
            self._failed = True

    def _end(self, error: BaseException | None) -> None:
        if self.is_failure(error):
            self.fail(error)
        elif error is not None and not self._outcomes:  # as for a converter's --help
            self.discard()
        elif self._deferred and not self._outcomes:
            self._pause()
        else:
            self.finish()

    @guard("deferring a record")
    def _pause(self) -> None:
        if self.active:
            self._stop_clock()
            session.unfinished[self._draft.marker_id] = self.finish
            self._tell_blocks()
            for each in self._blocks:
                each.measuring.is_awaiting_export = True
            self._mark()

    def _mark(self) -> None:
        """Leave what is true if the process dies now: a crash, or a success not yet exported."""
        from convlog.wire.messages import STATUS_CRASHED, STATUS_SUCCEEDED, Conversion, Failure

        if self._since is None:
            outcome = Conversion(status=STATUS_SUCCEEDED)
        else:
            outcome = Conversion(status=STATUS_CRASHED, failure=Failure(message=_DIED))
        self._session.mark(self._draft.record(self._draft.marker_id, outcome))

    def _stop_clock(self) -> None:
        if self._since is not None:
            self._draft.duration_us += (time.monotonic_ns() - self._since) // 1000
            self._since = None

    def _tell_blocks(self) -> None:
        for each in self._blocks:
            each.failed = self._failed
            # The outputs that one block adds in a row share their start, as one call's do.
            if self.converter or each is not self._blocks[0]:
                each.restart_clock()

    def _write(self) -> None:
        self._tell_blocks()
        recorded, files, source = [], self._files, self.source
        for outcome in self._outcomes:
            digest = outcome.log.model_hash
            if not self.converter and digest and self._blocks and digest in self._blocks[0].ids:
                self.last_id = self._blocks[0].ids[digest]  # `run.add` of what a hook has recorded
                continue
            with guard("writing a record"):
                record = self._session.submit(self._draft.next_record(outcome))
                self.last_id = record.id if record else None
                if record and digest:
                    recorded.append((record, digest))
                    for each in self._blocks:
                        each.measuring.note(self._session, record.project, record.id)
            if self.converter:
                for each in self._blocks:
                    each.ids[digest] = self.last_id
        self._close()
        for each in self._blocks:
            each.measuring.follow(self.last_id)
        # With the marker gone, since a death here is not the conversion's.
        self._session.try_outputs(recorded, files, source)
        self._tell_blocks()

    def _close(self) -> None:
        self._pid, self._outcomes, self._files, self.source = None, [], {}, None
        session.unfinished.pop(self._draft.marker_id, None)
        self._session.markers.remove(self._draft.marker_id)
