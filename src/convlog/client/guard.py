"""The one place where convlog's own faults are stopped before they reach a conversion."""

import logging
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

logger = logging.getLogger("convlog")

# Names a file that gets every catch, from child processes too. Without it, a client that never
# raises would hide its bugs from its own tests.
CATCH_LOG_VARIABLE = "CONVLOG_TEST_GUARD_LOG"

# `convlog run` lends convlog to a Python that may lack these.
_READERS_IMPORTS = ("google", "google.protobuf", "flatbuffers")

_warned: set[str] = set()


@contextmanager
def guard(doing: str) -> Iterator[None]:
    """Turn an exception into one warning. Ctrl-C and SystemExit pass. Also a decorator."""
    try:
        yield
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name in _READERS_IMPORTS:
            advice = f"run: {sys.executable} -m pip install protobuf flatbuffers"
            warn_once("packages", f"this Python lacks a package that recording needs; {advice}")
            return
        warn_once(doing, f"internal error while {doing}: {error!r}")
        logger.debug("convlog: the error in full", exc_info=True)
        if path := os.environ.get(CATCH_LOG_VARIABLE):
            with suppress(OSError), Path(path).open("a", errors="replace") as log:
                log.write(f"While {doing}:\n{traceback.format_exc()}\n")


def warn_once(key: str, text: str) -> None:
    """Log a line, unless this process has logged one for `key` already."""
    if key not in _warned:
        _warned.add(key)
        logger.warning("convlog: %s", text)
