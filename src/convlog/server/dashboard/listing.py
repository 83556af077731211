"""Long lists, a page at a time."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import AfterValidator

from convlog.store.questions.declare import declared

PAGE_ROWS = 50
SHORT_PAGE_ROWS = 15  # where several lists share a page

T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True)
class Listing(Generic[T]):
    rows: Sequence[T]
    start: int
    total: int
    page: int
    pages: int

    def read(self, rows: Callable[[Sequence[T]], Iterable[U]]) -> "Listing[U]":
        """For a list of keys: with the rows of those on this page in their place."""
        return Listing(list(rows(self.rows)), self.start, self.total, self.page, self.pages)


def paged(items: Sequence[T], page: int = 1, size: int = PAGE_ROWS) -> Listing[T]:
    """A page past the end gives the last, since a list can shrink under a saved link."""
    pages = max(1, -(-len(items) // size))
    page = min(max(page, 1), pages)
    start = (page - 1) * size
    return Listing(items[start : start + size], start, len(items), page, pages)


def sort_of(answer: Callable[..., Any]) -> AfterValidator:
    """For a page's `sort`, which it passes on as the question's `order`."""
    fields = declared(answer).order.split()

    def check(sort: str) -> str:
        if sort.removeprefix("-") not in fields:
            raise ValueError(f"it may be {', '.join(fields)}")
        return sort

    return AfterValidator(check)
