"""Runs a job on a thread for the length of a `with` block."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

STOP_SECONDS = 5


@contextmanager
def in_background(name: str, job: Callable[[threading.Event], None]) -> Iterator[None]:
    """`job` is to return soon after its event is set."""
    stop = threading.Event()
    thread = threading.Thread(target=job, args=[stop], name=name, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(STOP_SECONDS)
