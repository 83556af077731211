"""List BigDL's layers in src/convlog/ops/data/bigdl_layers.txt.

Usage: python tools/generate_bigdl_layers.py JAR

JAR is bigdl-dllib-*-jar-with-dependencies.jar, from the bigdl-dllib package.
"""

import struct
import sys
from pathlib import Path
from zipfile import ZipFile

from convlog.formats.bigdl.layers import op_name

TARGET = Path(__file__).resolve().parents[1] / "src/convlog/ops/data/bigdl_layers.txt"
PACKAGE = "com/intel/analytics/bigdl/dllib/"
BASE_CLASS = PACKAGE + "nn/abstractnn/AbstractModule"

# A class file's constant pool (JVM specification, section 4.4): each tag's size in bytes.
UTF8, LONG, DOUBLE = 1, 5, 6
SIZES = {3: 4, 4: 4, 5: 8, 6: 8, 7: 2, 8: 2, 9: 4, 10: 4, 11: 4, 12: 4, 15: 3, 16: 2, 18: 4}
ABSTRACT = 0x0400


def superclass_and_flags(class_file: bytes) -> tuple[str, int]:
    (count,) = struct.unpack_from(">H", class_file, 8)
    at, index, pool = 10, 1, {}
    while index < count:
        tag, first = struct.unpack_from(">BH", class_file, at)
        pool[index] = class_file[at + 3 : at + 3 + first] if tag == UTF8 else first
        at += 3 + first if tag == UTF8 else 1 + SIZES[tag]
        index += 2 if tag in (LONG, DOUBLE) else 1
    flags, _, superclass = struct.unpack_from(">HHH", class_file, at)
    return pool[pool[superclass]].decode(), flags


def layer_names(jar: Path) -> list[str]:
    with ZipFile(jar) as archive:
        classes = {
            name.removesuffix(".class"): superclass_and_flags(archive.read(name))
            for name in archive.namelist()
            if name.startswith(PACKAGE) and name.endswith(".class") and "$" not in name
        }

    def is_module(name: str) -> bool:
        return name == BASE_CLASS or (name in classes and is_module(classes[name][0]))

    return sorted(
        {
            op_name(name.replace("/", "."))
            for name, (_, flags) in classes.items()
            if is_module(name) and not flags & ABSTRACT
        }
    )


if __name__ == "__main__":
    TARGET.write_text("\n".join(layer_names(Path(sys.argv[1]))) + "\n")
