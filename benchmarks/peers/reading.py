"""convlog's side of the race to read a model."""

import statistics
import time

from convlog.formats.api import model_format
from convlog.formats.logs.build import log_of
from convlog.formats.source import opened
from convlog.ops.signature import format_operand

ROUNDS = 15


def build_log(model):
    """`convlog.build_log`, but for the file's hash."""
    with opened(model) as view:
        return log_of(model_format(view).read_listing(view))


def race(model, peer, rounds=ROUNDS):
    """Each side's median CPU time. They take turns, so that a busy moment slows both."""
    seconds = {build_log: [], peer: []}
    for _ in range(rounds):
        for read, times in seconds.items():
            format_operand.cache_clear()  # or it would know this model from the last round
            start = time.process_time()
            read(model)
            times.append(time.process_time() - start)
    ours, theirs = map(statistics.median, seconds.values())
    return {"ops": build_log(model).model_size, "ours": ours, "theirs": theirs}
