"""Opens the file that an export goes to."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING

from convlog.errors import ConvlogError

if TYPE_CHECKING:
    from convlog.store.engine.database import Database

STANDARD_STREAM = "-"
EXPORT_STARTS = (b"\x1f\x8b", b"PAR1")  # gzip and Parquet


@contextmanager
def export_file(file: str, database: "Database") -> Iterator[IO[bytes]]:
    """A file that only its owner can read, and that replaces the last one only when whole."""
    if file == STANDARD_STREAM:
        if sys.stdout.isatty():
            raise ConvlogError("an export is binary; name a file, or redirect stdout")
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    path = Path(file)
    if path.exists() and not path.is_file():  # a pipe or a device
        with path.open("wb") as device:
            yield device
        return
    path = path.resolve()
    own = Path(str(database)).resolve()
    if database.is_sqlite and str(path) in (f"{own}{end}" for end in ("", "-wal", "-shm")):
        raise ConvlogError(f"{file}: that is the database itself")
    if path.exists() and path.stat().st_size:
        with path.open("rb") as existing:
            if not existing.read(4).startswith(EXPORT_STARTS):
                advice = "FILE is where the export goes, and --db names the database"
                raise ConvlogError(f"{file}: it exists, and is not an export; {advice}")
    try:
        with tempfile.TemporaryDirectory(prefix=".convlog-", dir=path.parent) as folder:
            partial = Path(folder) / "export"
            partial.touch(mode=0o600)
            with partial.open("wb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            partial.replace(path)
    except OSError as error:
        raise ConvlogError(f"{file}: {error.strerror or error}") from error
