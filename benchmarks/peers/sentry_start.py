"""`import X; X.init()` in new processes, for convlog and sentry-sdk in turn."""

import json
import os
import statistics
import subprocess
import sys
from tempfile import TemporaryDirectory

ROUNDS = 15

PROGRAM = """
import time
wall, cpu = time.perf_counter(), time.process_time()
import {0}; {0}.init()
print(time.perf_counter() - wall, time.process_time() - cpu)
"""


def start(module):
    output = subprocess.check_output([sys.executable, "-c", PROGRAM.format(module)])
    return tuple(map(float, output.split()))


def main():
    modules = ("convlog", "sentry_sdk")
    with TemporaryDirectory() as spool:
        os.environ["CONVLOG_SPOOL_DIR"] = spool
        # The first round compiles the bytecode.
        _, *rounds = [
            dict(zip(modules, map(start, modules), strict=True)) for _ in range(ROUNDS + 1)
        ]
    medians = {
        module: [statistics.median(each[module][clock] for each in rounds) for clock in (0, 1)]
        for module in modules
    }
    print(json.dumps(medians))


if __name__ == "__main__":
    main()
