"""FlexBuffers, the usual form of custom options, decoded within limits."""

import struct
from typing import Any

MAX_FLEXBUFFER_BYTES = 1 << 20
MAX_FLEXBUFFER_DEPTH = 16
MAX_FLEXBUFFER_VALUES = 100_000  # in one model
# Values may share their text and each other, so a few bytes can stand for any amount.
MAX_FLEXBUFFER_GROWTH = 16
_VALUE_COST = 8

# What the flatbuffers package raises on bytes that are something else.
_NOT_A_FLEXBUFFER = (
    struct.error,
    AssertionError,
    ArithmeticError,
    LookupError,
    TypeError,
    ValueError,
)


class Decoder:
    """Decodes the FlexBuffers of one model."""

    def __init__(self) -> None:
        self._values_left = MAX_FLEXBUFFER_VALUES
        self._budget = 0

    def decode(self, data: bytes) -> Any:
        """A dict or list, or the bytes again if they are no FlexBuffer or are past a limit."""
        # Imported here because it brings in numpy, and most models have no custom options.
        from flatbuffers import flexbuffers

        if len(data) > MAX_FLEXBUFFER_BYTES:
            return data
        self._budget = MAX_FLEXBUFFER_GROWTH * len(data)
        try:
            root = flexbuffers.GetRoot(data)
            # Nearly any bytes end in what reads as a number, so only containers are believed.
            is_container = root.IsMap or root.IsVector or root.IsTypedVector
            return self._value(root, 0) if is_container else data
        except _NOT_A_FLEXBUFFER:
            return data

    def _value(self, ref: Any, depth: int) -> Any:
        self._values_left -= 1
        self._spend(_VALUE_COST)
        if depth > MAX_FLEXBUFFER_DEPTH or self._values_left < 0:
            raise ValueError("past a limit")
        if ref.IsMap:
            table = ref.AsMap
            keys, values = self._items(table.Keys, depth), self._items(table.Values, depth)
            if not all(isinstance(key, str) for key in keys):
                raise ValueError("a key is not text")
            return dict(zip(keys, values, strict=True))
        if ref.IsVector:
            return self._items(ref.AsVector, depth)
        if ref.IsTypedVector:
            return self._items(ref.AsTypedVector, depth)
        if ref.IsFixedTypedVector:
            return self._items(ref.AsFixedTypedVector, depth)
        if ref.IsBlob:
            return self._bytes(ref.AsBlob)
        if ref.IsKey or ref.IsString:
            # A Flex op keeps its NodeDef, which is not text, in a string.
            raw = self._bytes(ref.AsKeyBytes if ref.IsKey else ref.AsStringBytes)
            text = raw.decode(errors="replace")
            return raw if "\ufffd" in text else text
        return ref.Value

    def _items(self, vector: Any, depth: int) -> list[Any]:
        return [self._value(vector[index], depth + 1) for index in range(len(vector))]

    def _bytes(self, raw: bytes) -> bytes:
        self._spend(len(raw))
        return bytes(raw)

    def _spend(self, cost: int) -> None:
        self._budget -= cost
        if self._budget < 0:
            raise ValueError("past a limit")
