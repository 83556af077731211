"""The model formats that convlog reads. A new one is a folder here and a line in FORMATS."""

from importlib import import_module
from typing import Any, NamedTuple, cast

from convlog.formats.logs.build import Listing, listing_of
from convlog.ops.graph import Graph


class Part(NamedTuple):
    """A TFLite model in a bundle."""

    name: str
    view: memoryview
    weights: memoryview | None = None  # those of its external buffers, if the bundle has them


class Format(NamedTuple):
    """Its folder is imported on first use, so a conversion loads only the reader that it needs."""

    name: str  # of the folder too
    title: str
    suffixes: tuple[str, ...]
    is_bundle: bool = False

    def detect(self, view: memoryview) -> bool:
        return bool(self._module("reader").detect(view))

    def read(self, view: memoryview) -> Graph:
        return cast(Graph, self._module("reader").read_graph(view))

    def read_listing(self, view: memoryview) -> Listing:
        """A reader has this function only if it is quicker than going by the Graph."""
        quick = getattr(self._module("reader"), "read_listing", None)
        return cast(Listing, quick(view)) if quick else listing_of(self.read(view))

    def read_parts(self, view: memoryview) -> list[tuple[Part, Graph]]:
        """For a bundle only."""
        return list(self._module("reader").read_parts(view))

    def dump(self, view: memoryview) -> Any:
        """The graph, and what else `convlog dump` shows: facts by name, and lists of rows."""
        return self._module("dump").dump(view)

    def _module(self, name: str) -> Any:
        return import_module(f"convlog.formats.{self.name}.{name}")


# Tried in this order: those with a magic number first.
FORMATS = (
    Format("tflite", "TFLite", (".tflite", ".lite", ".tfl")),
    Format("executorch", "ExecuTorch", (".pte",)),
    Format("bundles", "LiteRT bundle", (".task", ".litertlm"), is_bundle=True),
    Format("onnx", "ONNX", (".onnx",)),
    Format("bigdl", "BigDL", (".bigdl",)),
)
MODEL_SUFFIXES = tuple(suffix for format_ in FORMATS for suffix in format_.suffixes)


def detected(view: memoryview) -> Format | None:
    return next((format_ for format_ in FORMATS if format_.detect(view)), None)
