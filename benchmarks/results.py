"""A folder of findings, to which each piece of a run adds, and the report of them all."""

import pickle
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from benchmarks import report
from benchmarks.report import Finding

REPORT = "report.md"


class Result(NamedTuple):
    """Of one part, on one database."""

    rank: tuple[int, ...]  # its place in the report
    section: str
    column: str
    findings: list[Finding]


def save(folder: Path, name: str, result: Result) -> None:
    """It replaces an earlier one of that name, there and in the report."""
    draft = folder / f"{name}.draft"  # Another piece may be reading the folder.
    draft.write_bytes(pickle.dumps(result))
    draft.replace(folder / f"{name}.pickle")
    every = (pickle.loads(path.read_bytes()) for path in folder.glob("*.pickle"))
    (folder / REPORT).write_text(markdown(every) + "\n")


def markdown(results: Iterable[Result]) -> str:
    sections: dict[str, list[tuple[str, Finding]]] = defaultdict(list)
    for result in sorted(results, key=lambda each: each.rank):
        sections[result.section] += ((result.column, each) for each in result.findings)
    texts = (f"## {title}\n\n{report.markdown(found)}" for title, found in sections.items())
    return "\n\n".join([f"{report.machine()}.", *texts])
