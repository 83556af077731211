"""`convlog run`."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

import click

from convlog.cli.connection import connection_options, project_option
from convlog.cli.output import printable
from convlog.errors import ConvlogError


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("--model", metavar="NAME", help="The model's name.  [default: CONVLOG_MODEL]")
@click.option(
    "--variant",
    metavar="NAME",
    help="Which build of the model this is.  [default: CONVLOG_VARIANT, or the quantization]",
)
@click.option(
    "--artifact",
    "patterns",
    metavar="GLOB",
    multiple=True,
    help="For a converter with no hook: record the matching files that COMMAND writes, or else "
    "its failure. Quote the pattern. A folder stands for the models under it. Repeatable.",
)
@click.option(
    "--target",
    "targets",
    metavar="NAME",
    multiple=True,
    help="Try each output on this target, as `convlog try` does. Repeatable.  "
    "[default: CONVLOG_TARGETS]",
)
@click.option(
    "--verify",
    is_flag=True,
    help="Compare each output with its source model.  [default: CONVLOG_VERIFY]",
)
@click.option(
    "--inputs",
    metavar="X.npz",
    type=click.Path(exists=True, dir_okay=False, resolve_path=True),
    help="Real inputs to compare on. Implies --verify.",
)
@click.option("--quiet", "-q", is_flag=True, help="Do not end by saying what was recorded.")
@project_option
@connection_options
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def run(
    command: tuple[str, ...],
    patterns: tuple[str, ...],
    targets: tuple[str, ...],
    verify: bool,
    inputs: str | None,
    quiet: bool,
    url: str | None,
    token: str | None,
    **named: str | None,
) -> None:
    """Run COMMAND unchanged, and record the conversions of every Python that it starts.

    Signals, output and the exit code pass through, and a few lines on stderr then say what was
    recorded and found. Exits 2 at once if a --target is not installed. For example:

    \b
        convlog run -- python export.py
        convlog run --artifact 'out/*.tflite' -- ./convert.sh
    """
    from convlog.client import settings
    from convlog.client.guard import warn_once
    from convlog.client.run import child
    from convlog.client.run.supervisor import supervise

    if _is_rest_of_a_glob(command, patterns):
        raise ConvlogError(
            f"{command[0]} is not a command; quote the glob, as in --artifact 'out/*.tflite', "
            "so that the shell does not expand it"
        )
    # The options reach the command's processes as variables.
    if targets:
        named["targets"] = _installed(targets)
    if inputs or (verify and not settings.verification(None)[0]):
        named["verify"] = inputs or "1"
    if url:
        # A CONVLOG_TOKEN that was set for another address is dropped.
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
        ended, lines = supervise(command, chosen, patterns)
    else:
        ended = child.run(command, os.environ, keep_stderr=False, tick=lambda: None)
        lines = ["recorded nothing: CONVLOG_DISABLED is set"] if settings.disabled() else []
    with suppress(OSError):  # a closed stderr must not cost the command its exit code
        for line in () if quiet else lines:
            click.echo(f"convlog: {printable(line)}", err=True)
    child.exit_as(ended)


def _installed(targets: tuple[str, ...]) -> str:
    from convlog.client import settings
    from convlog.trials.api import require_target

    names = ",".join(targets)
    for name in () if settings.disabled() else names.split(","):
        require_target(name)
    return names


def _is_rest_of_a_glob(command: tuple[str, ...], patterns: tuple[str, ...]) -> bool:
    """The shell gives --artifact the first match, and the second is taken for the command."""
    suffixes = {Path(pattern).suffix for pattern in patterns if os.path.lexists(pattern)}
    if not (suffixes and os.path.lexists(command[0])):
        return False
    is_alike = Path(command[0]).suffix in suffixes - {""}
    return is_alike or ("--" in command and not shutil.which(command[0]))
