"""What a converted file's name says: `det_int8` and `det_float32` are builds of one model."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from convlog.wire.messages import Output

# What onnx2tf puts after the model's name in each file that it writes.
ONNX2TF_SUFFIX = (
    r"(?:part_\d{4}_)?"
    r"(?:float\d+|dynamic_range_quant|(?:full_)?integer_quant(?:_with_int16_act)?)"
)
# A file's content does not tell these apart, so the suffix is the variant.
_NAMED = rf"{ONNX2TF_SUFFIX}|int4|uint8"
# People use these loosely: `_int8` is often dynamic range. The content gives the variant.
_LOOSE = (
    r"float|fp?(?:16|32)|int8|i8|int16|(?:int)?16x8|quant(?:ized)?|dynamic(?:_range)?|drq"
    r"|weight_only"
)
_BACKENDS = {"vela": "ethos-u", "edgetpu": "edgetpu"}
_STEM = (
    rf"(?is)(?P<model>.+?)(?:[_.-](?P<variant>{_NAMED})|(?:[_.-](?:{_LOOSE})){{1,3}})?"
    rf"(?:_(?P<compiler>{'|'.join(_BACKENDS)}))?"
)


class FileName(NamedTuple):
    model: str
    variant: str = ""
    backend: str = ""

    def variant_of(self, output: Output) -> str:
        """Empty if the name adds nothing to what the file holds."""
        from convlog.ops.variants import variant_name

        if not (self.variant or self.backend):
            return ""
        if output.format == "bigdl":  # Stored records have these suffixes with nothing in front.
            return self.variant
        return variant_name(output.format, self.variant or output.quantization, self.backend)


def parse(stem: str) -> FileName:
    found = stem and re.fullmatch(_STEM, stem)  # a model given as bytes need not compile it
    if not found:
        return FileName(stem)
    backend = _BACKENDS.get((found["compiler"] or "").lower(), "")
    return FileName(found["model"], (found["variant"] or "").lower(), backend)


def part_variant(part: str, stem: str, given: str) -> str:
    """For a model in a bundle. The build comes first, if it is given or in the file's name."""
    build = given or stem[len(parse(stem).model) + 1 :].lower()
    return f"{build}-{part}" if build else part
