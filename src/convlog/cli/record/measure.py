"""`convlog measure`."""

import os
import uuid
from contextlib import suppress
from typing import Any

import click

from convlog.cli.attaching import Upload
from convlog.cli.connection import connection_options, project_option
from convlog.errors import ConvlogError


@click.command()
@click.argument("file")
@click.argument("figures", metavar="NAME=VALUE...", nargs=-1, required=True)
@click.option("--target", metavar="NAME", default="", help="What it was measured on, as pixel-9.")
@project_option
@connection_options
def measure(file: str, figures: tuple[str, ...], target: str, **connection: Any) -> None:
    """Attach your own figures, such as accuracy, to the conversion that made FILE.

    FILE may have had labels or metadata added since, or may be a conversion's id instead. A token
    that can only ingest will do. Exits 3 if the figures are left waiting in the spool.

    \b
        convlog measure kws.tflite accuracy=0.93 latency_ms=4.1 --target pixel-9
    """
    from convlog.client.recording.attachments import measurements
    from convlog.formats.api import describe_each

    upload = Upload(**connection)
    content = measurements(_by_name(figures), target, upload.session.settings.token)
    if conversion_id := _conversion_id(file):
        content.conversion_id = conversion_id
        upload.add(content)
    else:
        for _, log, output in describe_each(file):
            content.file_hash, content.content_hash = log.model_hash, output.content_hash
            upload.add(content, file)
    if not upload.send():
        raise click.exceptions.Exit(3)


def _by_name(figures: tuple[str, ...]) -> dict[str, str]:
    values: dict[str, str] = {}
    for figure in figures:
        name, _, value = map(str.strip, figure.rpartition("="))
        if not name:
            raise ConvlogError(f"{figure!r} is not NAME=VALUE, as in accuracy=0.93")
        if name in values:
            raise ConvlogError(f"{name} is given twice")
        values[name] = value
    return values


def _conversion_id(text: str) -> str:
    with suppress(ValueError):
        return "" if os.path.lexists(text) else str(uuid.UUID(text.strip()))
    return ""
