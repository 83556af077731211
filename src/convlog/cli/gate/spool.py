"""Makes sure that the service has all that was recorded here, since any record may be a failure."""

from contextlib import suppress

from google.protobuf.message import DecodeError

from convlog.client.recording.session import Session
from convlog.client.settings import Settings
from convlog.client.spool import crashes
from convlog.client.spool.names import key, project_key
from convlog.errors import ServiceError
from convlog.wire.messages import Conversion

FLUSH_SECONDS = 120
FLUSH_ATTEMPTS = 4


def send_waiting(settings: Settings, commit: str) -> None:
    session, url = Session(settings), settings.ingest_url
    spool = session.spool
    crashes.report(spool)
    # On a shared runner, other jobs keep writing, and other projects have tokens of their own.
    projects = key(settings.project), key("")
    waiting = spool.waiting().get(key(url), ())
    own = {name for name in waiting if not settings.project or project_key(name) in projects}
    session.flush(FLUSH_SECONDS, FLUSH_ATTEMPTS)
    if left := own.intersection(spool.waiting().get(key(url), ())):
        why = session.sender.deliveries[url].problem
        raise ServiceError(f"{len(left):,} of the records made here could not be sent: {why}")

    for _, envelope in spool.aside():
        if commit and envelope and envelope.url == url:
            with suppress(DecodeError, UnicodeDecodeError):
                record = Conversion.FromString(envelope.record)
                if record.ci.commit == commit:
                    raise ServiceError(
                        f"the service rejected this commit's record of {record.model!r}: "
                        f"{envelope.reason}; see `convlog flush --list-aside`"
                    )
