"""How many records the spool has dropped, until the service has been told."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


class Drops:
    """By address key. A file's size is the count, since appending to it needs no lock."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._in_memory: Counter[str] = Counter()  # those that the disk would not take

    def add(self, address: str, count: int = 1) -> None:
        dropped, _ = self._files(address)
        try:
            with dropped.open("ab") as file:
                file.write(b"." * count)
        except OSError:
            self._in_memory[address] += count

    def count(self, address: str) -> int:
        count = self._in_memory[address]
        for path in self._files(address):
            with suppress(OSError):
                count += path.stat().st_size
        return count

    @contextmanager
    def reporting(self, address: str) -> Iterator[int]:
        """The count to report, which is forgotten if the block ends well."""
        dropped, reporting = self._files(address)
        in_memory, on_disk = self._in_memory[address], 0
        with suppress(OSError):
            if not reporting.exists():
                dropped.rename(reporting)
            on_disk = reporting.stat().st_size
        yield in_memory + on_disk
        self._in_memory[address] -= in_memory
        with suppress(OSError):
            reporting.unlink()

    def forget(self, address: str) -> None:
        for path in self._files(address):
            path.unlink(missing_ok=True)

    def _files(self, address: str) -> tuple[Path, Path]:
        return self._folder / f"{address}.dropped", self._folder / f"{address}.reporting"
