"""Errors of one file among many, which must not stop the others."""

import os

import click

from convlog.cli.output import printable


def report(problem: Exception | str, label: str = "Error") -> None:
    """One line on stderr, worded as an error that ends the command would be."""
    if isinstance(problem, OSError) and problem.filename:
        problem = f"{os.fsdecode(problem.filename)}: {problem.strerror}"
    click.echo(f"{label}: {printable(problem)}", err=True)
