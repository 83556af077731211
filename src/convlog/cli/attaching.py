"""Sending attachments from a command, through the spool."""

import functools
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from convlog.cli.connection import Command, connection_options, pop_connection, project_option
from convlog.cli.problems import report
from convlog.errors import ConvlogError, FormatError, ServiceError

if TYPE_CHECKING:
    from convlog.wire.messages import Attachment

SEND_SECONDS = 60.0
ATTEMPTS = 4
ASK_SECONDS = 5.0


class Upload:
    """The attachments of one command. Takes the arguments of `Client`."""

    def __init__(self, **connection: Any) -> None:
        from convlog.client import settings
        from convlog.client.recording import revision
        from convlog.client.recording.session import Session

        self.session = Session(settings.load(**connection))
        self._commit = revision.current(self.session.settings).commit
        self.session.sends = False  # `send` does, all at once
        self._is_disabled = settings.disabled()
        self._ids: set[str] = set()
        self._connection = connection
        self._files: dict[tuple[str, str], str] = {}  # by their file and content hashes

    def add(self, content: "Attachment", file: str = "") -> None:
        """Put it on disk. `file` is the model, which may have had metadata added."""
        from convlog.client.recording.attachments import stamped

        if not self._is_disabled:
            attachment = stamped(content, self.session.settings.project)
            attachment.content_hash = content.content_hash or _content_hash(file)
            attachment.commit = "" if attachment.conversion_id else self._commit
            self._ids.add(attachment.id)
            if not attachment.conversion_id:
                self._files[attachment.file_hash, attachment.content_hash] = file
            self.session.attach(attachment)

    def send(self) -> bool:
        """Whether all went well. A line on stderr says what became of them."""
        from convlog.client.spool.folder import names_in
        from convlog.client.spool.names import record_id

        if self._is_disabled:
            click.echo("CONVLOG_DISABLED is set, so nothing is sent.", err=True)
        if not self._ids:
            return True
        spool, url = self.session.spool, self.session.settings.ingest_url
        self.session.flush(SEND_SECONDS, ATTEMPTS)
        waiting = {record_id(name) for names in spool.waiting().values() for name in names}
        delivery = self.session.sender.deliveries[url]
        if self._ids & waiting:
            kept = f"it is kept in {spool.root}, and `convlog flush` will send it"
            fate = "it is lost, since the spool cannot be written" if spool.save_memory() else kept
            report(ServiceError(f"not sent: {delivery.problem}; {fate}"))
        elif any(each in name for name in names_in(spool.aside_dir) for each in self._ids):
            report(ServiceError("the service rejected it; `convlog flush --list-aside` says why"))
        else:
            noun = "attachment" if len(self._ids) == 1 else "attachments"
            click.echo(f"Sent {len(self._ids):,} {noun} to {url}", err=True)
            self._note_unmatched()
            return True
        return False

    def _note_unmatched(self) -> None:
        from convlog.client.service import Client

        # A token that can only ingest, or a gRPC address, cannot ask.
        with suppress(ConvlogError), Client(**self._connection, timeout=ASK_SECONDS) as client:
            for digests, file in self._files.items():
                if not any(client.conversions(hash=each, limit=1) for each in digests if each):
                    where = f"the project {client.project}" if client.project else client.url
                    report(
                        f"no conversion in {where} made {file or 'a part of this bundle'}; the "
                        "figures show once one is on record, as after `convlog upload`",
                        "Note",
                    )


def upload_options(command: Command) -> Command:
    """Add --upload and its options. The command receives `upload`, which is None without it."""

    @functools.wraps(command)
    def with_upload(*args: Any, upload: bool, **kwargs: Any) -> Any:
        connection = pop_connection(kwargs)
        return command(*args, upload=Upload(**connection) if upload else None, **kwargs)

    text = "Also attach the result to the conversion that made FILE. Only figures are sent."
    option = click.option("--upload", is_flag=True, help=text)
    return option(project_option(connection_options(with_upload)))


def _content_hash(file: str) -> str:
    from convlog.formats.api import describe

    with suppress(FormatError, OSError):
        if Path(file).is_file():  # a pipe has been read already
            return describe(file).output.content_hash
    return ""
