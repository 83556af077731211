"""Marks off the conversions of a script, so that one slow import serves many tests.

A script imports this before its converter. With --init-last, convlog starts after the converter
is imported, and only the first case runs.
"""

import json
import sys
import time
import traceback
from contextlib import contextmanager
from pathlib import Path

import convlog

INIT_LAST = "--init-last" in sys.argv
_blocks = {}

if not INIT_LAST:
    convlog.init()


@contextmanager
def case(name):
    if INIT_LAST:
        convlog.init()
    block = _blocks[name] = {"start_us": time.time_ns() // 1000, "raised": None}
    try:
        yield
    except BaseException as error:
        traceback.print_exc()
        block["raised"] = type(error).__name__
    block["end_us"] = time.time_ns() // 1000
    Path("cases.json").write_text(json.dumps(_blocks))
    assert convlog.flush(60)
    if INIT_LAST:
        sys.exit()
