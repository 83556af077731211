"""Arguments: the quantizer's package, and a float model."""

import shutil
import sys
from importlib import import_module
from pathlib import Path

from cases import case

Quantizer = import_module(f"{sys.argv[1]}.quantizer").Quantizer
recipe = import_module(f"{sys.argv[1]}.recipe")
path = shutil.copy(sys.argv[2], "digits_float32.tflite")

with case("int8"):
    Quantizer(path, recipe.dynamic_wi8_afp32()).quantize().export_model("int8.tflite")
with case("to-file"):
    Quantizer(Path(path), recipe.dynamic_wi4_afp32()).quantize(serialize_to_path="int4.tflite")
with case("bytes"):
    for chosen in (recipe.dynamic_wi8_afp32(), recipe.weight_only_wi8_afp32()):
        Quantizer(Path(path).read_bytes(), chosen).quantize()
with case("no-recipe"):
    Quantizer(path).quantize()
with case("not-calibrated"):
    Quantizer(path, recipe.static_wi8_ai8()).quantize()
