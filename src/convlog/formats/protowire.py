"""The top-level fields of a binary protobuf message, found without parsing or copying it."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from convlog.errors import FormatError

VARINT, FIXED64, DELIMITED, FIXED32 = 0, 1, 2, 5


class Field(NamedTuple):
    number: int
    wire_type: int
    value: memoryview
    whole: memoryview  # with the tag and length


class Truncated(FormatError):
    def __init__(self) -> None:
        super().__init__("the file is truncated: it ends inside a field")


def fields(view: memoryview) -> Iterator[Field]:
    for number, wire_type, start, body, end in field_spans(view):
        yield Field(number, wire_type, view[body:end], view[start:end])


def field_spans(view: memoryview) -> Iterator[tuple[int, int, int, int, int]]:
    """Each field's number and wire type, and where it starts, its value starts and it ends."""
    end, size = 0, len(view)
    while end < size:
        start = end
        # A short cut for most fields of a graph, whose tag and length take one byte each.
        tag, length = view[start], view[start + 1] if start + 1 < size else 0x80
        if tag & 0x87 == DELIMITED and tag > 7 and length < 0x80 and start + 2 + length <= size:
            end = start + 2 + length
            yield tag >> 3, DELIMITED, start, start + 2, end
            continue
        tag, body = _read_varint(view, start)
        number, wire_type = divmod(tag, 8)
        if not number or wire_type not in (VARINT, FIXED64, DELIMITED, FIXED32):
            raise FormatError("the file is damaged: it has a field of no known kind")
        if wire_type == VARINT:
            _, end = _read_varint(view, body)
        elif wire_type == DELIMITED:
            length, body = _read_varint(view, body)
            end = body + length
        else:
            end = body + (8 if wire_type == FIXED64 else 4)
        if end > size:
            raise Truncated
        yield number, wire_type, start, body, end


def head_fields(view: memoryview, count: int = 1_000) -> tuple[list[Field], FormatError | None]:
    """The first fields, and the error that cut them short, if one did."""
    found: list[Field] = []
    try:
        found.extend(islice(fields(view), count))
    except FormatError as error:
        return found, error
    return found, None


def delimited(number: int, value: bytes) -> bytes:
    """The encoding of one string or message field."""
    return _varint(number * 8 + DELIMITED) + _varint(len(value)) + value


def _read_varint(view: memoryview, at: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(view[at : at + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, at + index + 1
    if at + 10 > len(view):
        raise Truncated
    raise FormatError("the file is damaged: it has a number that never ends")


def _varint(value: int) -> bytes:
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])
