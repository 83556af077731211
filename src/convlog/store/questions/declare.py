"""Declares a question. Its route, CSV, `Client` method and `report` command follow from it.

A question is a function of a `Selection`, in any module of this folder. Its name is its OpenAPI
id, its docstring its description, and its other parameters and its result are those of its route.
A list that declares fields to `search` or `order` by also takes `q` or `order`, through `ask`.
One that can do both faster itself takes them as keyword-only parameters.
After a change, run `make generate`.
"""

import inspect
import pkgutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Annotated, Any, NamedTuple, TypeVar, get_args, get_origin

from pydantic import Field, TypeAdapter, ValidationError

from convlog.errors import ConvlogError
from convlog.store.reading.arranging import ordered, searched
from convlog.store.reading.filters import FILTERS
from convlog.store.reading.selection import Selection

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")

# The filters of the first release, which took them all on every route.
FIRST_FILTERS = frozenset(
    ("project", "model", "since", "until", "status", "converter", "converter_version", "tag")
)


class Paging(NamedTuple):
    """For a question that declares a `key`, and takes this as its parameter `paging`."""

    after: Sequence[Any] | None = None  # the key of the last row given
    size: int = 1_000  # how many rows to read at a time
    backward: bool = False  # for a list of conversions: the newer ones, oldest first

    def key(self, *types: Any) -> Any:
        """`after`, as these types. It comes from a cursor, which may be another list's."""
        try:
            return self.after and TypeAdapter(tuple[types]).validate_python(self.after)  # type: ignore[valid-type]
        except ValidationError:
            raise ConvlogError("cursor: it is not a next_cursor of this list") from None


@dataclass(frozen=True)
class Question:
    answer: Callable[..., Any]
    path: str  # under /v1
    tag: str  # its section in the REST reference
    method: str  # of `Client`. With dashes, it is the `report` command.
    columns: str = ""  # the fields that `report` shows; by default all that are not sections
    sections: Mapping[str, str] = field(default_factory=dict)  # lists within, and their columns
    page_size: int = 100
    filters: frozenset[str] = frozenset(FILTERS)  # those that apply to it
    ignored: frozenset[str] = frozenset()  # others, which it accepts only because a release did
    # For a list that can be read from any row on. Any other is worked out whole.
    key: Callable[[Any], Sequence[str | int]] | None = None
    search: str = ""  # the fields that `q` looks in
    order: str = ""  # the fields that `order` may name

    @property
    def parameters(self) -> list[inspect.Parameter]:
        _, *own = (p for p in self._signature.values() if p.kind is not p.KEYWORD_ONLY)
        if self.search:
            fields = ", ".join(self.search.split())
            own.append(_text("q", f"Only the rows with this text, in any case, in: {fields}."))
        if self.order:
            fields = ", ".join(self.order.split())
            own.append(_text("order", f"Sort by any of {fields}. A `-` in front sorts downwards."))
        return [each for each in own if each.name != "paging"]

    def ask(self, selection: Selection, **arguments: Any) -> Any:
        """The answer, searched and sorted."""
        if "order" in self._signature:
            return self.answer(selection, **arguments)
        text = arguments.pop("q", "") if self.search else ""
        order = arguments.pop("order", "") if self.order else ""
        found = self.answer(selection, **arguments)
        if text:
            found = searched(found, self.search.split(), text)
        return ordered(found, self.order.split(), order) if order else found

    @property
    def _signature(self) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(self.answer).parameters

    def in_path(self, parameter: inspect.Parameter) -> bool:
        return f"{{{parameter.name}}}" in self.path

    @property
    def is_list(self) -> bool:
        return get_origin(self.answer.__annotations__["return"]) is not None

    @property
    def row(self) -> Any:
        result = self.answer.__annotations__["return"]
        return get_args(result)[0] if self.is_list else result


def _text(name: str, description: str) -> inspect.Parameter:
    kind, annotation = (
        inspect.Parameter.KEYWORD_ONLY,
        Annotated[str, Field(description=description)],
    )
    return inspect.Parameter(name, kind, default="", annotation=annotation)


_declared: dict[Callable[..., Any], Question] = {}


def question(path: str, tag: str, method: str, **more: Any) -> Callable[[F], F]:
    def declare(answer: F) -> F:
        _declared[answer] = Question(answer, path, tag, method, **more)
        return answer

    return declare


def declared(answer: Callable[..., Any]) -> Question:
    return _declared[answer]


def ask(answer: Callable[..., Iterable[T]], selection: Selection, /, **arguments: Any) -> list[T]:
    """A list's rows, as its route gives them for these parameters."""
    return list(declared(answer).ask(selection, **arguments))


def questions() -> list[Question]:
    """A path that ends in a name, which may hold slashes, comes after those that extend it."""
    package = import_module(str(__package__))
    for module in pkgutil.iter_modules(package.__path__):
        import_module(f"{__package__}.{module.name}")
    return sorted(_declared.values(), key=lambda each: (each.path.endswith("}"), each.path))
