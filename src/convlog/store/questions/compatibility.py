"""Which models will not load on a runtime."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from convlog.store.history.lines import History, Inactive
from convlog.store.managed import runtimes
from convlog.store.questions.declare import FIRST_FILTERS, question
from convlog.store.questions.verdicts import Judged, Unjudged, Verdict
from convlog.store.reading.selection import Selection


@dataclass(frozen=True)
class Runtime:
    name: str
    source: str
    flex: bool
    custom_ops: list[str]
    op_count: int


@question(
    "/runtimes",
    "runtimes",
    "runtimes",
    columns="name op_count flex source",
    filters=frozenset(["project"]),
    ignored=FIRST_FILTERS - {"project"},
)
def list_runtimes(selection: Selection) -> list[Runtime]:
    """The stored profiles, then the shipped ones."""
    return [
        Runtime(each.name, each.source, each.flex, sorted(each.custom_ops), len(each.ops))
        for each in runtimes.list_runtimes(selection)
    ]


@question(
    "/compatibility",
    "runtimes",
    "compatibility",
    columns="project model variant min_runtime ops features branch basis",
)
def compatibility(
    selection: Selection,
    runtime: Annotated[str, Field(description="A profile's name, such as `tflite-2.14`.")],
    all: Annotated[bool, Field(description="List the outputs that do load, too.")] = False,
    history: History = "matching",
    inactive: Inactive = False,
) -> Iterator[Verdict]:
    """Each variant's latest output that will not load on a runtime, and what stops it."""
    judged = Judged(selection, [runtime], history, inactive)
    rows = judged.verdicts(judged.outputs if all else judged.stopped)
    return (verdict for (verdict,) in rows if verdict)


@question("/compatibility/unjudged", "runtimes", "unjudged")
def list_unjudged(
    selection: Selection,
    runtime: Annotated[str, Field(description="A profile's name, or several with commas.")],
    history: History = "matching",
    inactive: Inactive = False,
) -> Iterator[Unjudged]:
    """The variants that `compatibility` can say nothing about, and why."""
    judged = Judged(selection, runtime.split(","), history, inactive)
    return judged.reasons(judged.left_out)
