"""`convlog run`."""

import os

import click

from convlog.cli.connection import connection_options, project_option
from convlog.errors import ConvlogError


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("--model", metavar="NAME", help="The model's name.  [default: CONVLOG_MODEL]")
@click.option(
    "--artifact",
    "patterns",
    metavar="GLOB",
    multiple=True,
    help="For a converter with no hook: record the matching files that COMMAND writes, or else "
    "its failure. Quote the pattern. Repeatable.",
)
@project_option
@connection_options
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def run(
    command: tuple[str, ...],
    patterns: tuple[str, ...],
    url: str | None,
    token: str | None,
    **named: str | None,
) -> None:
    """Run COMMAND unchanged, and record the conversions of every Python that it starts.

    Signals, output and the exit code pass through. For example:

    \b
        convlog run -- python export.py
        convlog run --artifact 'out/*.tflite' -- ./convert.sh
    """
    from convlog.client import child, settings
    from convlog.client.guard import warn_once
    from convlog.client.supervisor import supervise

    # The options reach the command's processes as variables.
    if url:
        # This leaves behind a token that was set for another address.
        named |= {"url": url, "token": settings.load(url=url, token=token).token}
    else:
        named["token"] = token
    os.environ.update(
        {f"CONVLOG_{name.upper()}": value for name, value in named.items() if value is not None}
    )
    try:
        chosen = None if settings.disabled() else settings.load()
    except ConvlogError as error:
        warn_once("settings", f"nothing will be recorded: {error}")
        chosen = None
    if chosen:
        child.exit_as(supervise(command, chosen, patterns))
    child.exit_as(child.run(command, os.environ, keep_stderr=False, tick=lambda: None))
