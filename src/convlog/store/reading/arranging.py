"""Searching and sorting a question's rows."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

from convlog.errors import ConvlogError
from convlog.store.reading.versions import version_key

T = TypeVar("T")


def folded(text: str) -> str:
    """Letter case and separators do not count, so that "conv2d" finds CONV_2D."""
    return text.casefold().replace("_", "").replace("-", "").replace(" ", "")


def searched(rows: Iterable[T], fields: Sequence[str], text: str) -> Iterator[T]:
    """The rows that have the text in one of these fields."""
    wanted = folded(text)
    return (row for row in rows if any(wanted in folded(_text(getattr(row, f))) for f in fields))


def _text(value: object) -> str:
    return "\n".join(map(str, value)) if isinstance(value, list) else str(value)


def ordered(rows: Iterable[T], fields: Sequence[str], order: str) -> list[T]:
    """By an order such as "converter,-models". Blanks come last, and ties stay as they were."""
    found = list(rows)
    for term in reversed(order.lower().replace(" ", "").split(",")):
        field = term.removeprefix("-")
        if field not in fields:
            raise ConvlogError(f"order: {term[:60]!r} is not one of {', '.join(fields)}")
        blank = [row for row in found if getattr(row, field) in (None, "")]
        filled = [row for row in found if getattr(row, field) not in (None, "")]
        found = sorted(filled, key=lambda row: _key(row, field), reverse=term != field) + blank
    return found


def _key(row: object, field: str) -> Any:
    value = getattr(row, field)
    if field.endswith(("_runtime", "_version")):
        return version_key(value)
    return value.casefold() if isinstance(value, str) else value
