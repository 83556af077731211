"""Tables and JSON on stdout."""

import dataclasses
import json
import os
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import click
from rich.cells import cell_len

format_option = click.option(
    "--format",
    "output_format",
    type=click.Choice(["table", "json"], case_sensitive=False),
    default="table",
    show_default=True,
    help="How to print the result.",
)

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(value: object) -> str:
    """Text that cannot drive the terminal: names come from files and from other people."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], str(value))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def print_text(text: str = "") -> None:
    """A reader that leaves early, such as `head`, must not cost a command its exit code."""
    try:
        click.echo(text)
    except BrokenPipeError:
        discard_stdout()


def discard_stdout() -> None:
    """Once the reader has left. Python would otherwise complain again at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def print_json(data: Any) -> None:
    print_text(json.dumps(data, indent=2, default=dataclasses.asdict))


def print_table(
    headers: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None
) -> None:
    """Aligned columns, numbers to the right. Rows never wrap, so that grep and cut work."""
    rows = list(rows)
    cells = [list(headers), *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    numeric = [
        any(type(row[index]) in (int, float) for row in rows) for index in range(len(headers))
    ]

    def line(row: list[str]) -> str:
        padded = (
            " " * (width - cell_len(cell)) + cell
            if right
            else cell + " " * (width - cell_len(cell))
            for cell, width, right in zip(row, widths, numeric, strict=True)
        )
        return "  ".join(padded).rstrip()

    if title:
        print_text(click.style(printable(title), bold=True))
    print_text("\n".join([click.style(line(cells[0]), dim=True), *map(line, cells[1:])]))


def _cell(value: object) -> str:
    if isinstance(value, list | tuple):
        value = ", ".join(map(str, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "-" if value in (None, "") else printable(value)
