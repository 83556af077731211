"""What a part finds, and the Markdown that it prints as."""

import os
import platform
import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

MISSED = "**missed**"


class WrongAnswer(Exception):
    """A time is worth nothing without the right answer."""


def check(found: object, expected: object, what: str) -> None:
    if found != expected:
        raise WrongAnswer(f"{what}: found {str(found)[:200]}, expected {str(expected)[:200]}")


@dataclass(frozen=True)
class Bound:
    target: float | None
    goal: float | None = None
    at_most: bool = False
    unit: str = "x"

    def holds(self, value: float, limit: float) -> bool:
        return value <= limit if self.at_most else value >= limit

    def verdict(self, value: float) -> str:
        if self.goal is not None and self.holds(value, self.goal):
            return "goal met"
        if self.target is None:
            return "no target" if self.goal is None else "goal missed"
        return "met" if self.holds(value, self.target) else MISSED

    def text(self, limit: float | None) -> str:
        sign = "≤" if self.at_most else "≥"
        return "" if limit is None else f"{sign} {round(limit, 2):,g}{self.unit}"


@dataclass(frozen=True)
class Row:
    measure: str
    value: float
    bound: Bound
    figures: str

    def shown(self) -> str:
        """In bold if it misses its target."""
        digits = 0 if isinstance(self.value, int) else 2 if self.value < 10 else 1
        text = f"{self.value:,.{digits}f}{self.bound.unit}"
        return f"**{text}**" if self.bound.verdict(self.value) == MISSED else text

    def cells(self) -> list[str]:
        bound = self.bound
        return [
            self.measure,
            self.shown(),
            bound.text(bound.target),
            bound.text(bound.goal),
            bound.verdict(self.value),
            self.figures,
        ]


@dataclass(frozen=True)
class Failed:
    measure: str
    reason: str

    def shown(self) -> str:
        return "**not measured**"

    def cells(self) -> list[str]:
        return [self.measure, "", "", "", self.shown(), self.reason]


@dataclass(frozen=True)
class Detail:
    """A table of its own, below the main one."""

    title: str
    header: Sequence[str]
    lines: Sequence[Sequence[str]]


Finding = Row | Failed | Detail


def markdown(found: Sequence[tuple[str, Finding]]) -> str:
    """Takes each finding's column, such as its database. The figures follow the table of ratios."""
    measures: dict[str, dict[str, Row | Failed]] = defaultdict(dict)
    for column, each in found:
        if not isinstance(each, Detail):
            measures[each.measure][column] = each
    columns = list(dict.fromkeys(column for column, _ in found))
    ratios, figures = [], []
    for measure, its in measures.items():
        cells = {column: each.cells() for column, each in its.items()}
        limits = (", ".join(dict.fromkeys(row[at] for row in cells.values())) for at in (2, 3))
        ratios.append([measure, *limits, *(its[c].shown() if c in its else "" for c in columns)])
        figures.append([measure, *(cells[c][-1] if c in its else "" for c in columns)])
    details = (
        f"### {each.title} ({column})\n\n{_table(each.header, each.lines)}"
        for column, each in found
        if isinstance(each, Detail)
    )
    table = _table(("Measure", "Target", "Goal", *columns), ratios)
    return "\n\n".join([table, "### Figures", _table(("Measure", *columns), figures), *details])


def machine() -> str:
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = psutil.virtual_memory().total / 2**30
    return (
        f"{os.cpu_count()} cores of {names[0] if names else platform.machine()}, {memory:.0f} GiB, "
        f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}"
    )


def _table(header: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    def line(cells: Iterable[str]) -> str:
        return "| " + " | ".join(" ".join(c.split()).replace("|", r"\|") for c in cells) + " |"

    return "\n".join(map(line, [header, ["---"] * len(header), *lines]))
