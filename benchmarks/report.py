"""What a part finds, and the Markdown that it prints as."""

import os
import platform
import re
import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil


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
        return "met" if self.holds(value, self.target) else "**missed**"

    def text(self, limit: float | None) -> str:
        sign = "≤" if self.at_most else "≥"
        return "" if limit is None else f"{sign} {round(limit, 2):g}{self.unit}"


@dataclass(frozen=True)
class Row:
    measure: str
    value: float
    bound: Bound
    figures: str

    def cells(self) -> list[str]:
        bound, digits = self.bound, 2 if self.value < 10 else 1
        return [
            self.measure,
            f"{self.value:,.{digits}f}{bound.unit}",
            bound.text(bound.target),
            bound.text(bound.goal),
            bound.verdict(self.value),
            self.figures,
        ]


@dataclass(frozen=True)
class Failed:
    measure: str
    reason: str

    def cells(self) -> list[str]:
        return [self.measure, "", "", "", "**not measured**", self.reason]


@dataclass(frozen=True)
class Detail:
    """A table of its own, below the main one."""

    title: str
    header: Sequence[str]
    lines: Sequence[Sequence[str]]


Finding = Row | Failed | Detail
HEADER = ("Measure", "Ratio", "Target", "Goal", "Result", "Figures")


def markdown(findings: Sequence[Finding]) -> str:
    rows = [each.cells() for each in findings if not isinstance(each, Detail)]
    details = [each for each in findings if isinstance(each, Detail)]
    sections = [f"### {each.title}\n\n{_table(each.header, each.lines)}" for each in details]
    return "\n\n".join([_table(HEADER, rows), *sections])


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
