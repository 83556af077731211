"""What the TensorFlow hook adds to converting MobileNetV2.

Two conversions differ by more than the hook takes, so comparing runs would show only noise. This
times the hook itself: the time in each hooked call, less the time in the function that it wraps.
The first conversion is also charged with importing convlog, `init` and installing the hook.
"""

import compileall
import hashlib
import json
import os
import socket
import sys
import tempfile
import time
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

CONVERSIONS = 4
in_hook = np.zeros(2)  # seconds by the wall clock, and of this thread's CPU


def now():
    return np.array([time.perf_counter(), time.thread_time()])


@contextmanager
def clock(sign):
    start = now()
    try:
        yield
    finally:
        in_hook[:] += sign * (now() - start)


def main(spool, port):
    compileall.compile_dir(Path(find_spec("convlog").origin).parent, quiet=1)  # as pip does
    model = keras.applications.MobileNetV2(weights=None)
    os.environ["CONVLOG_SPOOL_DIR"] = spool
    with clock(1):
        hook = import_module("convlog.client.hooks.converters.tensorflow")
        points = import_module("convlog.client.hooks.points")
        hook.POINTS = [point._replace(hook=clock(1)(point.hook)) for point in hook.POINTS]
        points.Call.run = clock(-1)(points.Call.run)
        import_module("convlog").init(f"http://127.0.0.1:{port}")
    found = []
    for _ in range(CONVERSIONS):
        before, start = in_hook[1], time.process_time()
        content = tf.lite.TFLiteConverter.from_keras_model(model).convert()
        converting = time.process_time() - start - (in_hook[1] - before)
        start = time.thread_time()
        hashlib.sha256(content)
        one_hash = time.thread_time() - start
        found.append({"hook": list(in_hook), "converting": converting, "one_hash": one_hash})
        in_hook[:] = 0
    if len(list(Path(spool).rglob("*.gz"))) != CONVERSIONS:
        sys.exit("the hook did not record each conversion once")
    print(json.dumps(found))


if __name__ == "__main__":
    # A port that is held and refuses, so that the records go nowhere.
    with tempfile.TemporaryDirectory() as folder, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        main(folder, closed.getsockname()[1])
