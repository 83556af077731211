"""`convlog gate`: fail a change that makes a model worse."""

from dataclasses import replace
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from convlog.cli.connection import connection_options, project_option
from convlog.cli.problems import line_of
from convlog.errors import ConvlogError, ServiceError

if TYPE_CHECKING:
    from convlog.checks.gate.builds import BranchComparison
    from convlog.checks.gate.verdict import Verdict
    from convlog.client.service import Client
    from convlog.client.settings import Settings


@click.command()
@click.option("--branch", metavar="NAME", help="The branch to judge.  [default: from CI or git]")
@click.option(
    "--base",
    metavar="NAME",
    help="The branch to compare with.  [default: the pull request's base, or the default branch]",
)
@click.option(
    "--config",
    "config_path",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A TOML file of settings.  [default: tool.convlog.gate in pyproject.toml]",
)
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["table", "json", "markdown", "junit"], case_sensitive=False),
    default="table",
    show_default=True,
    help="How to print the result.",
)
@project_option
@connection_options
def gate(
    branch: str | None, base: str | None, config_path: Path | None, output_format: str, **given: Any
) -> None:
    """Say what this branch makes worse than its base.

    It sends the records that are waiting, then compares each variant that this commit built.
    Exits 1 on a regression, 2 if the commit has no records, and 3 without the service.
    """
    from convlog.cli.gate import as_json, junit, markdown, table
    from convlog.client import settings

    output = {"table": table, "json": as_json, "markdown": markdown, "junit": junit}[output_format]
    try:
        chosen = settings.load(**given)
        verdict = _judge(chosen, (branch or "").strip(), (base or "").strip(), config_path, given)
    except (ConvlogError, OSError) as error:
        # With no output, a pull request would keep an earlier run's comment, which may be a pass.
        if output in (markdown, junit):
            output.print_no_verdict(line_of(error))
        raise
    output.print_verdict(verdict, chosen.url)
    if not verdict.passed:
        raise click.exceptions.Exit(1)


def _judge(
    settings: "Settings", branch: str, base: str, config_path: Path | None, given: dict[str, Any]
) -> "Verdict":
    from convlog.checks.gate.verdict import judge
    from convlog.cli.gate import config_file, history, spool
    from convlog.client.recording import revision
    from convlog.client.service import Client

    here = revision.current(settings)
    is_here = not branch or here.branch in ("", branch.removeprefix("refs/heads/"))
    commit = here.commit if is_here else settings.commit
    if not (branch or here.branch or commit):
        raise ConvlogError("neither CI nor git names a branch here; give --branch")
    config = config_file.load(config_path, given)
    spool.send_waiting(settings, commit)

    asked = {
        "branch": branch or here.branch or None,
        "commit": commit or None,
        "base": base or (here.base_branch if is_here else "") or None,
    }
    notes: list[str] = []
    with Client(**given) as client:
        # Only the service knows the default branch, which git needs to find the merge base.
        comparison = _ask(client, **asked)
        _require_records(comparison, base)
        fork = "" if settings.no_git else history.merge_base(comparison, is_checked_out=is_here)
        if fork:
            comparison = _ask(client, **asked, base_commit=fork)
            config, notes = config_file.without_merged_acceptances(config, fork)
        elif comparison.base != comparison.branch and not settings.no_git:
            # A base that is not in the clone still grew from the default branch.
            on_default = replace(comparison, base=comparison.default_branch)
            if fork := history.merge_base(on_default, is_checked_out=is_here):
                config, notes = config_file.without_merged_acceptances(config, fork)
            notes.insert(
                0, "git finds no merge base here, as in a shallow clone, so the base is its latest."
            )
    if config.settings.accepted and not fork:
        notes.append("With no merge base, every acceptance counts, even one for an earlier change.")
    return judge(comparison, config.settings, notes)


def _ask(client: "Client", **parameters: str | None) -> "BranchComparison":
    from convlog.checks.gate.builds import comparison_of

    try:
        return comparison_of(client.gate(**parameters))
    except ConvlogError as error:
        if getattr(error.__cause__, "status", None) != HTTPStatus.NOT_FOUND:
            raise
        raise ServiceError(f"{client.url} has no gate; check the URL, or upgrade it") from error


def _require_records(comparison: "BranchComparison", given_base: str) -> None:
    from convlog.checks.gate.verdict import is_built

    c = comparison
    if not is_built(c):
        where = f"branch {c.branch!r}" if c.branch else "the default branch"
        where += f" of project {c.project!r}" if c.project else ""
        if c.models:
            raise ConvlogError(f"every conversion of this commit on {where} was interrupted")
        what = f"no record of commit {c.commit[:7]}" if c.commit else "no records"
        what += f" (its newest is {c.newest_commit[:7]})" if c.newest_commit else ""
        raise ConvlogError(f"{where} has {what}; convert first, as with `convlog run`")
    if given_base and not c.base_has_records and c.base != c.default_branch:
        raise ConvlogError(f"--base: branch {c.base!r} of project {c.project!r} has no records")
