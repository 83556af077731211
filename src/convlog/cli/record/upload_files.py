"""Finds the files that `convlog upload` is given."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class Found(NamedTuple):
    path: Path
    is_named: bool  # on the command line, rather than met in a folder


def walk(paths: Sequence[Path]) -> Iterator[Found | OSError]:
    """Lazily and unsorted, so that sending starts at once in a folder of any size."""
    for path in paths:
        if os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises where it may not look
            yield from _files_under(path)
        else:
            yield Found(path, is_named=True)


def _files_under(folder: Path) -> Iterator[Found | OSError]:
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.name.startswith("."):  # .git, .venv, and BigDL's .NAME.crc
                    continue
                # A link to a folder could lead in a circle, and a pipe could wait for ever.
                if entry.is_dir(follow_symlinks=False):
                    yield from _files_under(Path(entry))
                elif os.path.isfile(entry) or not os.path.exists(entry):  # noqa: PTH110, PTH113
                    yield Found(Path(entry), is_named=False)
    except OSError as error:
        yield error


def age_order(found: Found | OSError) -> tuple[float, str]:
    with suppress(OSError):
        if isinstance(found, Found):
            return found.path.stat().st_mtime, str(found.path)
    return 0, ""
