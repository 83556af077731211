"""Errors as a line on stderr."""

import os

import click

from convlog.cli.output import printable


def line_of(problem: Exception | str) -> str:
    """It may quote a file's name or the service, so it is kept to one line of plain text."""
    if isinstance(problem, OSError):
        where = f"{os.fsdecode(problem.filename)}: " if problem.filename else ""
        problem = f"{where}{problem.strerror or problem}"
    return printable(problem)


def report(problem: Exception | str, label: str = "Error") -> None:
    """For what must not end the command, such as the error of one file among many."""
    click.echo(f"{label}: {line_of(problem)}", err=True)
