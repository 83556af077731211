"""`convlog doctor`."""

from __future__ import annotations

import sys
from contextlib import closing, redirect_stdout, suppress
from typing import TYPE_CHECKING, Any

import click

from convlog.cli.connection import connection_options, project_option
from convlog.cli.output import format_option, print_json, print_table, print_text, printable
from convlog.errors import ServiceError

if TYPE_CHECKING:
    from convlog.client.settings import Settings

ANSWER_SECONDS = 5.0


@click.command()
@project_option
@connection_options
@format_option
def doctor(output_format: str, **given: Any) -> None:
    """Say which converters are hooked, which targets work, and how the service and spool are.

    This imports each installed converter, which can be slow. Exits 3 if the service cannot be
    reached or refuses, or else 1 if a converter cannot be hooked or the spool cannot be written.
    """
    from convlog.client import settings
    from convlog.client.hooks import registry
    from convlog.trials.api import TargetStatus, target_status

    chosen = settings.load(**given)
    service, spool = _service(chosen), _spool(chosen)
    with redirect_stdout(sys.stderr):  # converters print as they load
        converters = registry.status(load=True)
    targets = target_status()
    if output_format == "json":
        listed = [each._asdict() for each in converters]
        off = settings.disabled()
        found = {"disabled": off, "converters": listed, "service": service, "spool": spool}
        print_json({**found, "targets": [each._asdict() for each in targets]})
    else:
        if settings.disabled():
            print_text("CONVLOG_DISABLED is set, so nothing is recorded.\n")
        print_table(
            ("converter", "version", "hooked", "problem"),
            [(name, version or "not installed", *rest) for name, version, *rest in converters],
        )
        print_text()
        print_table(TargetStatus._fields, targets)
        for title, facts in (("Service", service), ("Spool", spool)):
            print_text(click.style(f"\n{title}", bold=True))
            for name, value in facts.items():
                for line in _lines(value):
                    print_text(f"  {name.replace('_', ' '):<12}{printable(line)}")
    if service["problem"]:
        raise ServiceError(service["problem"])
    if spool["problem"] or any(each.problem for each in converters):
        sys.exit(1)


def _service(chosen: Settings) -> dict[str, Any]:
    """An empty batch tries the address, TLS and the token, and stores nothing."""
    from convlog.client.sending.ingest import connect, require_attachments, send_batch
    from convlog.client.sending.kinds import CONVERSIONS

    problem, takes_attachments = "", False
    try:
        with closing(connect(chosen.ingest_url, chosen.token, chosen.ca_file)) as transport:
            send_batch(transport, CONVERSIONS, [], ANSWER_SECONDS)
            with suppress(ServiceError):
                require_attachments(transport, ANSWER_SECONDS)
                takes_attachments = True
    except ServiceError as error:
        problem = str(error)
    return {
        "url": chosen.ingest_url,
        "project": chosen.project,
        "has_token": bool(chosen.token),
        "ready": not problem,
        "attachments": takes_attachments,
        "problem": problem,
    }


def _spool(chosen: Settings) -> dict[str, Any]:
    from convlog.client.spool.folder import Spool, names_in
    from convlog.client.spool.names import key

    spool = Spool(chosen.spool_dir, chosen.spool_max_bytes)
    problem = ""
    try:
        spool.write(probe := spool.running_dir / "doctor.tmp", b".", durable=True)
        probe.unlink(missing_ok=True)
    except OSError as error:
        problem = f"cannot be written: {error.strerror}"
    waiting = {url: len(names) for url, names in spool.waiting_by_url().items()}
    return {
        "path": str(spool.root),
        "waiting": sum(waiting.values()),
        "waiting_for": waiting,
        "attachments": len(names_in(spool.attachments_dir)),
        "unfinished": sum(name.endswith(".gz") for name in names_in(spool.running_dir)),
        "set_aside": len(names_in(spool.aside_dir)),
        "dropped": sum(spool.drops.count(key(url)) for url in {chosen.ingest_url, *waiting}),
        "problem": problem,
    }


def _lines(value: object) -> list[str]:
    if isinstance(value, dict):
        return [f"{key} ({count})" for key, count in value.items()]
    if isinstance(value, bool):
        return ["yes" if value else "no"]
    return [] if value == "" else [str(value)]
