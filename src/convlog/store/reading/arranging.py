"""Searching and sorting a question's rows."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

from convlog.errors import ConvlogError
from convlog.store.reading.versions import version_key

T = TypeVar("T")

BLANK = (None, "")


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
    """Blanks come last, and ties stay as they were."""
    found = list(rows)
    for field, downwards in reversed(terms(fields, order)):
        blank = [row for row in found if getattr(row, field) in BLANK]
        filled = [row for row in found if getattr(row, field) not in BLANK]
        filled.sort(key=lambda row: sort_key(field, getattr(row, field)), reverse=downwards)
        found = filled + blank
    return found


def terms(fields: Sequence[str], order: str) -> list[tuple[str, bool]]:
    """Each field of an order such as "converter,-models", and whether it goes downwards."""
    found = []
    for term in order.lower().replace(" ", "").split(","):
        if (field := term.removeprefix("-")) not in fields:
            raise ConvlogError(f"order: {term[:60]!r} is not one of {', '.join(fields)}")
        found.append((field, term != field))
    return found


def sort_key(field: str, value: Any) -> Any:
    if field.endswith(("_runtime", "_version")):
        return version_key(value)
    return value.casefold() if isinstance(value, str) else value
