"""The client of this process: its settings, spool and sender, and what happens at exit."""

from __future__ import annotations

import atexit
import math
import os
import sys
import weakref
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from convlog.client import settings
from convlog.client.guard import guard, warn_once
from convlog.client.recording import journal
from convlog.client.recording.markers import Markers
from convlog.client.spool import crashes
from convlog.client.spool.envelope import Envelope
from convlog.client.spool.folder import Spool
from convlog.client.spool.names import ATTACHMENT_SUFFIX, file_name, key
from convlog.errors import ConvlogError

if TYPE_CHECKING:
    from convlog.client.sending.sender import Sender
    from convlog.client.trying.source import SourceModel
    from convlog.formats.source import Source
    from convlog.wire.messages import Attachment, Conversion

# Exit may take 2 s more. This leaves room for the imports that sending needs.
EXIT_SECONDS = 1.5
EXIT_ATTEMPTS = 2

# `convlog run` sets this to "<its id>:<a digest of its id and settings>".
SUPERVISOR_VARIABLE = "CONVLOG_SUPERVISOR"
# And this to its own Python, which may have runtimes that the command's lacks.
RUN_PYTHON_VARIABLE = "CONVLOG_SUPERVISOR_PYTHON"


class Session:
    def __init__(self, chosen: settings.Settings) -> None:
        self.settings = chosen
        self.spool = Spool(chosen.spool_dir, chosen.spool_max_bytes)
        self.markers = Markers(self.spool)
        named = os.environ.get(SUPERVISOR_VARIABLE, "")
        self.supervisor = named.partition(":")[0]
        self.journal = self.spool.journal(self.supervisor) if self.supervisor else None
        # A `convlog run` that would send the same way does the sending, so that a pipeline of
        # many processes waits and warns once.
        self.sends = named != self.supervisor_value(self.supervisor)

    @cached_property
    def sender(self) -> Sender:
        from convlog.client.sending.sender import Sender

        return Sender(self.settings, self.spool)

    def supervisor_value(self, supervisor: str) -> str:
        chosen = self.settings
        way = (supervisor, chosen.ingest_url, chosen.token, chosen.ca_file, chosen.spool_dir)
        return f"{supervisor}:{key(repr(way))}"

    def send_backlog(self) -> None:
        """Report earlier crashes, and start on the records that earlier runs left."""
        if self.sends:
            crashes.report(self.spool)
            if self.spool.waiting():
                self.sender.wake()

    def submit(self, record: Conversion) -> Conversion | None:
        """Put a finished record on disk, and have it sent. Returns it as `before_send` left it."""
        _finish_in_worker()
        record_id, entry = record.id, journal.entry_of(record, kept=False)
        if allowed := self._allowed(record):
            self._keep(*self._envelope(record_id, allowed))
            entry = journal.entry_of(allowed)._replace(hash=entry.hash)
        journal.announce(entry, self.journal, _first_hashes)
        return allowed

    def attach(self, attachment: Attachment) -> None:
        """Put a finished attachment on disk, and have it sent."""
        from convlog.client.recording.privacy import redact_attachment

        _finish_in_worker()
        if self.settings.redact:
            redact_attachment(attachment)
        url = self.settings.ingest_url
        name = file_name(url, attachment.project, attachment.id, ATTACHMENT_SUFFIX)
        self._keep(name, Envelope(url, attachment.SerializeToString(deterministic=True)))

    def try_outputs(
        self,
        recorded: Sequence[tuple[Conversion, str]],
        files: Mapping[str, Source],
        source: SourceModel | None = None,
    ) -> None:
        """Run any trials and comparisons. Each record comes with its hash, the key of `files`."""
        if self.settings.targets or self.settings.verify:
            from convlog.client.trying.outputs import try_output

            for record, digest in recorded:
                if digest in files:
                    try_output(self, record, files[digest], digest, source)

    def _keep(self, name: str, envelope: Envelope) -> None:
        if not self.spool.put(name, envelope):
            # Nothing would outlast this process, so the service is the only safe place.
            self.sender.flush(EXIT_SECONDS, EXIT_ATTEMPTS)
            self.sender.wake()
        elif self.sends:
            self.sender.wake()

    def mark(self, record: Conversion) -> None:
        """Leave the record that is to be sent if this process dies."""
        _finish_in_worker()
        record_id = record.id
        if allowed := self._allowed(record):
            self.markers.write(record_id, *self._envelope(record_id, allowed))
        else:
            self.markers.remove(record_id)

    def flush(self, timeout: float, attempts: float = math.inf) -> int:
        """Deliver what waits. Returns how many records for this session's address are left."""
        if self.spool.waiting():
            self.sender.flush(timeout, attempts)
        return len(self.spool.waiting().get(key(self.settings.ingest_url), ()))

    def close(self, timeout: float = EXIT_SECONDS) -> None:
        """A last short attempt, and one line if it leaves records behind."""
        left = self.flush(timeout, EXIT_ATTEMPTS)
        if not left:
            return
        why = self.sender.deliveries[self.settings.ingest_url].problem
        if lost := self.spool.save_memory():
            warn_once("lost", f"{_records(lost)} lost: the spool cannot be written, and {why}")
        else:
            advice = "the next run or `convlog flush` will send them"
            warn_once("waiting", f"{_records(left)} waiting in {self.spool.root} ({why}); {advice}")

    def _allowed(self, record: Conversion) -> Conversion | None:
        from convlog.client.recording import privacy

        return privacy.apply(record, self.settings)

    def _envelope(self, record_id: str, allowed: Conversion) -> tuple[str, Envelope]:
        """The name and content of a record's file."""
        url = self.settings.ingest_url
        # With maps in a fixed order, the service knows a graph that it has seen by its bytes.
        data = allowed.SerializeToString(deterministic=True)
        envelope = Envelope(url, data, os.getpid(), self.supervisor)
        return file_name(url, allowed.project, record_id), envelope


_current: Session | None = None
_initialized = False  # whether `init` chose the settings; if not, they follow the environment
_worker_pid = 0
_first_hashes: dict[tuple[str, ...], str] = {}  # of this process's outputs, by model and variant

# Finishes each conversion whose output has not come. They are run at exit.
unfinished: dict[str, Callable[[], None]] = {}


def start(load: Callable[[], settings.Settings]) -> Session | None:
    """Use these settings from now on. None if convlog is off."""
    global _initialized
    _initialized = True
    return _use(load)


def current() -> Session | None:
    return _current if _initialized else _use(settings.load)


def _use(load: Callable[[], settings.Settings]) -> Session | None:
    global _current
    try:
        chosen = None if settings.disabled() else load()
    except ConvlogError as error:
        warn_once(str(error), f"nothing will be recorded: {error}")
        chosen = None
    if chosen is None:
        _current = None
    elif _current is None or _current.settings != chosen:
        _current = Session(chosen)
        _current.send_backlog()
    return _current


@guard("finishing")
def _at_exit() -> None:
    for finish in list(unfinished.values()):
        finish()
    if _current and _current.sends:
        _current.close()
    elif _current:
        _current.spool.save_memory()


def _finish_in_worker() -> None:
    """A forked worker of multiprocessing skips atexit, but does run that module's finalizers."""
    global _worker_pid
    multiprocessing = sys.modules.get("multiprocessing")
    if multiprocessing and multiprocessing.parent_process() and _worker_pid != os.getpid():
        from multiprocessing.util import Finalize

        _worker_pid = os.getpid()
        atexit.unregister(_at_exit)  # a spawned worker would run both
        Finalize(None, _at_exit, exitpriority=0)


def _after_fork() -> None:
    """The parent's threads, locks, connections and open conversions are not the child's."""
    global _current
    unfinished.clear()
    if _current:
        _current = Session(_current.settings)


def _records(count: int) -> str:
    return "1 record is" if count == 1 else f"{count} records are"


atexit.register(_at_exit)
# The first finalizer in a process registers the exit hook of all of them. Were that urllib3's, made
# while sending at exit, it would be too late: it would run after its module is gone, and raise.
weakref.finalize(_at_exit, lambda: None)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)
