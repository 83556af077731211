"""Write ops/data/releases.json: the first TFLite release of each op version.

The figures are TensorFlow's (Apache-2.0). No wheel carries them, so they are read from a checkout
of LiteRT.

Usage: python tools/generate_releases.py LiteRT/tflite/converter/tools/versioning/runtime_version.cc
"""

import json
import re
import sys
from pathlib import Path

TARGET = Path(__file__).resolve().parents[1] / "src/convlog/ops/data/releases.json"
ENTRY = re.compile(r'BuiltinOperator_(\w+),\s*(\d+)\},\s*"([\d.]+)"')


def render(source: str) -> str:
    releases: dict[str, dict[int, str]] = {}
    for op, version, release in ENTRY.findall(source):
        releases.setdefault(op, {})[int(version)] = release
    lines = (f' "{op}": {json.dumps(releases[op], sort_keys=True)}' for op in sorted(releases))
    return "{\n" + ",\n".join(lines) + "\n}\n"


if __name__ == "__main__":
    TARGET.write_text(render(Path(sys.argv[1]).read_text()))
