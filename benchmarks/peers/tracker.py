"""What the scripts for Phoenix and MLflow share."""

import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from os import environ

from benchmarks import callers

PORT = 8000  # the script has a network namespace to itself
WAIT_SECONDS = 240
POLL_SECONDS = 0.1


def wait_for(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + WAIT_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up after {WAIT_SECONDS} seconds")
        time.sleep(POLL_SECONDS)


@contextmanager
def server(
    arguments: list[str], settings: dict[str, str], folder: str, probe: str
) -> Iterator[int]:
    """The id of the server's process, once it answers."""

    def ready() -> bool:
        if process.poll() is not None:
            raise RuntimeError(f"the server exited with {process.returncode}")
        try:
            with closing(callers.connect(PORT)) as connection:
                callers.call(connection, probe)
        except (OSError, callers.Refused):
            return False
        return True

    command, env = [sys.executable, *arguments], environ | settings | {"HOME": folder}
    with subprocess.Popen(command, env=env, cwd=folder, stdout=sys.stderr) as process:
        try:
            wait_for(ready)
            yield process.pid
        finally:
            process.kill()


def top_ops(stored: Iterable[tuple[str, Mapping[str, int]]]) -> dict[str, tuple[int, int, int]]:
    """From each conversion's model and op counts."""
    uses = defaultdict(list)
    for model, counts in stored:
        for op, count in counts.items():
            uses[op].append((model, count))
    return {
        op: (sum(count for _, count in each), len(each), len({model for model, _ in each}))
        for op, each in uses.items()
    }
