"""The folder in which records wait until the service has acknowledged them.

A record is one file, renamed into place, so any number of processes can write without a lock.
It is a conversion or an attachment, and its name says which.
"""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from convlog.client.guard import warn_once
from convlog.client.spool import locks, sync
from convlog.client.spool.drops import Drops
from convlog.client.spool.envelope import Envelope, unpack
from convlog.client.spool.names import address_key, is_attachment, is_record, key, record_id
from convlog.errors import FormatError

MAX_MEMORY_BYTES = 32 * 1024 * 1024  # for records that the disk would not take
# Measuring the spool reads every file's size, so it is done each time this share of the cap has
# been written. That is also how far one process can take the spool past the cap.
TRIM_INTERVAL_SHARE = 0.01
OUT_OF_RESOURCES = (errno.EMFILE, errno.ENFILE, errno.ENOMEM)


def names_in(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)  # noqa: PTH208 (a Path for each of thousands is slow)
    except OSError:
        return []


class Spool:
    def __init__(self, root: Path, max_bytes: int) -> None:
        self.root = root
        self.waiting_dir = root / "v1" / "waiting"
        # Apart, since the first release shares spools and knows only conversions.
        self.attachments_dir = root / "v1" / "attachments"
        self.running_dir = root / "v1" / "running"
        self.aside_dir = root / "v1" / "aside"
        self._state_dir = root / "v1" / "state"
        self.drops = Drops(self._state_dir)
        self._max_bytes = max_bytes
        self._bytes_until_trim = 0
        self._in_memory: dict[str, bytes] = {}
        self._undeletable: set[str] = set()  # sent or rejected, and so not to be sent again

    def create(self) -> None:
        waiting = self.waiting_dir, self.attachments_dir
        for folder in (*waiting, self.running_dir, self.aside_dir, self._state_dir):
            if not folder.is_dir():
                self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
                folder.mkdir(parents=True, exist_ok=True)

    def put(self, name: str, envelope: Envelope) -> bool:
        """Keep a record. False if that is only in memory, or not at all."""
        data = envelope.pack()
        try:
            self.write(self._path(name), data, durable=True)
        except OSError as error:
            warn_once("unwritable", f"cannot write to {self.root}: {error.strerror}")
            if sum(map(len, list(self._in_memory.values()))) + len(data) > MAX_MEMORY_BYTES:
                self.drops.add(address_key(name))
            else:
                self._in_memory[name] = data
            return False
        self._bytes_until_trim -= len(data)
        if self._bytes_until_trim < 0:
            self._trim()
        return True

    def write(self, path: Path, data: bytes, *, durable: bool) -> None:
        """Write a file whole or not at all. `durable` makes it outlast a power cut too."""
        self.create()
        temporary = self.running_dir / f"{os.urandom(8).hex()}.tmp"
        try:
            with temporary.open("xb") as file:
                file.write(data)
                file.flush()
                if durable:
                    sync.file(file.fileno())
            temporary.replace(path)
        except BaseException:
            with suppress(OSError):
                temporary.unlink()
            raise
        if durable:
            sync.folder(path.parent)

    def save_memory(self) -> int:
        """Try the disk again for the records held in memory. Returns how many it still refuses."""
        for name, data in list(self._in_memory.items()):
            with suppress(OSError):
                self.write(self._path(name), data, durable=True)
                self._in_memory.pop(name, None)
        return len(self._in_memory)

    def waiting(self) -> dict[str, list[str]]:
        """The records' names by address key: conversions first, then by project, then by age."""
        on_disk = *_records_in(self.waiting_dir), *_records_in(self.attachments_dir)
        names = {*on_disk, *list(self._in_memory)} - self._undeletable
        grouped: dict[str, list[str]] = {}
        for name in sorted(sorted(names), key=is_attachment):
            grouped.setdefault(address_key(name), []).append(name)
        return grouped

    def read(self, name: str) -> Envelope | None:
        """None if the record has gone, or is damaged and has now been set aside."""
        try:
            data = self._in_memory.get(name) or self._path(name).read_bytes()
            envelope = _unpack_as(name, data)
        except FileNotFoundError:
            return None
        except (OSError, FormatError) as error:
            if isinstance(error, OSError) and error.errno in OUT_OF_RESOURCES:
                raise
            warn_once("damaged", f"set {name} aside in {self.aside_dir}: {error}")
            if self.set_aside(name):
                self.drops.add(address_key(name))
            return None
        return envelope

    def size_of(self, name: str) -> int:
        """The bytes of a waiting record, as it is sent."""
        envelope = self.read(name)
        return len(envelope.record) if envelope else 0

    def waiting_by_url(self) -> dict[str, list[str]]:
        """Like `waiting`, but it has to open a record for each address."""
        grouped = {}
        for names in self.waiting().values():
            for index, name in enumerate(names):
                if envelope := self.read(name):
                    grouped[envelope.url] = names[index:]
                    break
        return grouped

    def journal(self, supervisor: str) -> Path:
        """Where a `convlog run` learns what its command has recorded, if it makes the file."""
        return self._state_dir / f"{key(supervisor)}.run"

    def remove(self, name: str) -> None:
        if not self._in_memory.pop(name, None):
            try:
                self._path(name).unlink(missing_ok=True)
            except OSError:
                self._undeletable.add(name)

    def redirect(self, old_url: str, url: str) -> int:
        """Move an address's records and count of drops to another. An OSError loses nothing."""
        names = self.waiting().get(key(old_url), [])
        for name in names:
            if envelope := self.read(name):
                moved = self._path(key(url) + name.removeprefix(key(old_url)))
                self.write(moved, Envelope(url, envelope.record).pack(), durable=True)
                self._path(name).unlink(missing_ok=True)
        self.drops.add(key(url), self.drops.count(key(old_url)))
        self.drops.forget(key(old_url))
        return len(names)

    def discard(self, url: str) -> int:
        """Delete an address's records and count of drops. Raises OSError if a record stays."""
        names = self.waiting().get(key(url), [])
        for name in names:
            self._path(name).unlink(missing_ok=True)
        self.drops.forget(key(url))
        return len(names)

    def set_aside(self, name: str, reason: str = "") -> bool:
        if self._in_memory.pop(name, None):
            return True
        try:
            self.create()
            self._path(name).replace(path := self.aside_dir / name)
        except OSError:
            self._undeletable.add(name)
            return False
        if reason:
            with suppress(OSError, FormatError):  # the record matters more than the reason
                envelope = unpack(path.read_bytes())._replace(reason=reason)
                self.write(path, envelope.pack(), durable=True)
        return True

    def aside(self) -> Iterator[tuple[Path, Envelope | None]]:
        """Each file that was set aside, with its content unless it is damaged."""
        for name in sorted(names_in(self.aside_dir)):
            path, envelope = self.aside_dir / name, None
            with suppress(OSError, FormatError):
                envelope = _unpack_as(name, path.read_bytes()) if is_record(name) else None
            yield path, envelope

    def restore(self) -> int:
        """Have the records that were set aside wait again. Damaged files stay."""
        whole = [path for path, envelope in self.aside() if envelope]
        for path in whole:
            self.create()
            path.replace(self._path(path.name))
        return len(whole)

    @contextmanager
    def sending_lock(self, url: str) -> Iterator[bool]:
        """Whether the caller is the only one who is sending to this address."""
        fd, locked = None, True
        # With no lock to be had, two may send the same record, and the service keeps one.
        with suppress(OSError):
            self.create()
            fd = locks.acquire(self._state_dir / f"{key(url)}.lock")
            locked = fd is not None
        try:
            yield locked
        finally:
            if fd is not None:
                locks.release(fd)

    def _path(self, name: str) -> Path:
        return (self.attachments_dir if is_attachment(name) else self.waiting_dir) / name

    def _trim(self) -> None:
        """Get under the cap: what was set aside, then the oldest attachments, then conversions."""
        files = [(self.aside_dir, name) for name in names_in(self.aside_dir)]
        for folder in (self.attachments_dir, self.waiting_dir):
            files += ((folder, name) for name in sorted(_records_in(folder), key=record_id))
        sizes = [_size(f"{folder}{os.sep}{name}") for folder, name in files]
        total = sum(sizes)
        for (folder, name), size in zip(files, sizes, strict=True):
            if total <= self._max_bytes:
                break
            total -= size
            with suppress(OSError):  # another process has sent it, or dropped and counted it
                (folder / name).unlink()
                if folder != self.aside_dir:
                    self.drops.add(address_key(name))
                    warn_once("full", f"{self.root} is full, so the oldest records are dropped")
        self._bytes_until_trim = min(
            self._max_bytes - total, int(self._max_bytes * TRIM_INTERVAL_SHARE)
        )


def _records_in(folder: Path) -> Iterator[str]:
    return filter(is_record, names_in(folder))


def _unpack_as(name: str, data: bytes) -> Envelope:
    envelope = unpack(data)
    if key(envelope.url) != address_key(name):
        raise FormatError("its name is for another address")
    return envelope


def _size(path: str) -> int:
    try:
        return os.stat(path).st_size  # noqa: PTH116 (a Path for each of thousands is slow)
    except OSError:
        return 0
