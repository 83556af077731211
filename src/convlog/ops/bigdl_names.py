"""The names of BigDL's layers. tools/generate_bigdl_layers.py writes the list."""

from collections.abc import Collection

from convlog.ops.names import DATA
from convlog.wire.messages import TocoConversionLog
from convlog.wire.text import clean

BIGDL_LAYERS = frozenset((DATA / "bigdl_layers.txt").read_text("utf-8").split())

# Layers whose names, letter for letter, could also stand in a TFLite or TensorFlow log.
SHARED_NAMES = {
    *("Abs", "Add", "BatchNormalization", "Concat", "ELU", "Exp", "Identity", "LSTM", "Log"),
    *("Mean", "Mul", "Pack", "Reshape", "ResizeBilinear", "Select", "Sqrt", "Square", "Squeeze"),
    *("Sum", "Tanh", "Tile", "Transpose"),
    *("Max", "Min", "Reverse", "Sigmoid"),  # TensorFlow's own ops
}


def is_bigdl_log(builtins: Collection[str], log: TocoConversionLog) -> bool:
    """Tell from a log alone whether its `Reshape` is BigDL's layer, or TOCO's word for RESHAPE."""
    layers = BIGDL_LAYERS.intersection(builtins)
    if len(layers) * 2 <= len(builtins):  # not all: a release may have layers that the list lacks
        return False
    if not layers <= SHARED_NAMES:
        return True
    # Every TFLite op has a version, and no BigDL layer does.
    signatures = log.op_signatures
    return bool(signatures) and all(clean(text).endswith("VERSION:None") for text in signatures)
