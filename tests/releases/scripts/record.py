"""Records a success and a failure, as a converter's script would."""

import contextlib
import sys

import convlog

convlog.init(project="nightly", tags={"board": "esp32"})
with convlog.track(model="good") as run:
    run.add(sys.argv[1], "float")
with contextlib.suppress(ValueError), convlog.track(model="bad"):
    raise ValueError("no kernel")
print(convlog.flush(float(sys.argv[2])))
