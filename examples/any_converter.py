"""Record the output of a converter that has no hook.

python examples/any_converter.py MODEL.tflite
"""

import sys
from pathlib import Path

import convlog

convlog.init(project="examples")

path = Path(sys.argv[1])
with convlog.track(model=path.stem, tags={"board": "esp32"}) as run:
    # Call your converter here. If it raises, the failure is recorded and the exception goes on.
    run.add(path)
