"""Checks and stores trials, comparisons and measurements. None is ever changed."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError, Message
from sqlalchemy import Connection

from convlog.errors import FormatError
from convlog.store.engine import bulk, locks
from convlog.store.engine.database import Database
from convlog.store.schema import identity, tables, times
from convlog.store.schema.facts import id_text
from convlog.store.schema.names import DEFAULT_PROJECT, name
from convlog.store.writing import days
from convlog.store.writing.prepare import MAX_CLOCK_LEAD, UUID, Rejected, damaged
from convlog.store.writing.texts import cut_texts
from convlog.wire.limits import MAX_ATTACHMENT_ITEMS, MAX_LISTED_CHARS
from convlog.wire.messages import Attachment

_SHA256 = re.compile(r"(?:sha256:)?([0-9a-f]{64})")


class Row(NamedTuple):
    """Of `attachments`."""

    id: bytes
    project_id: int
    ts: int
    received: int
    conversion_id: bytes | None
    file_hash: bytes | None
    content_hash: bytes | None
    kind: str
    target: str
    body: bytes


def prepare_attachment(
    data: bytes | memoryview, received_us: int, admit: Callable[[str], str | None] = str
) -> Row:
    """Takes a serialized Attachment. `admit` gives its project, from the one that it names."""
    try:
        attachment = Attachment.FromString(bytes(data))
    except DecodeError as error:
        raise damaged(Attachment) from error
    attachment.project = admit(name(attachment.project)) or DEFAULT_PROJECT
    try:
        return _row(attachment, received_us)
    except FormatError as error:
        raise Rejected(attachment.id, str(error)) from error


def message_of(row: Any) -> Attachment:
    """A row of `attachments`, put back together."""
    attachment = Attachment(**_spelled(row.id, row.file_hash, row.content_hash))  # type: ignore[arg-type]
    attachment.MergeFromString(row.body)
    return attachment


def target_name(text: str) -> str:
    """As the targets of trials are stored, and so as a query must spell them."""
    return name(text.strip().lower())


def optional(message: Message, field: str) -> Any:
    """None, where protobuf would read an unknown figure as zero."""
    return getattr(message, field) if message.HasField(field) else None


def _row(attachment: Attachment, received_us: int) -> Row:
    if not attachment.id:
        raise FormatError("the attachment has no id")
    id_ = _uuid(attachment.id, "the id")
    file_hash, content_hash = (_hash(attachment, each) for each in ("file_hash", "content_hash"))
    subject: tuple[bytes | None, bytes | None, bytes | None] = None, file_hash, content_hash
    if attachment.conversion_id:
        subject = _uuid(attachment.conversion_id, "conversion_id"), None, None
    if not any(subject):
        raise FormatError("the attachment needs a conversion_id, file_hash or content_hash")
    kind = attachment.WhichOneof("content")
    if not kind:
        raise FormatError("the attachment is empty: it has no trial, comparison or measurements")
    _check_values(getattr(attachment, kind))
    target = _normalize_names(attachment)
    attachment.commit = name(attachment.commit.strip().lower())  # as a conversion's is stored
    cut_texts(attachment, MAX_LISTED_CHARS)
    ts = times.as_microseconds(attachment.time_us, received_us)
    if not 0 < ts <= received_us + MAX_CLOCK_LEAD:
        ts = received_us
    for field, text in _spelled(id_, *subject[1:]).items():
        if getattr(attachment, field) == text:  # They would be most of the body.
            attachment.ClearField(field)
    project_id, body = identity.project_id(attachment.project), attachment.SerializeToString()
    return Row(id_, project_id, ts, received_us, *subject, kind, target, body)


def _spelled(id_: bytes, file_hash: bytes | None, content_hash: bytes | None) -> dict[str, str]:
    hashes = {"file_hash": file_hash, "content_hash": content_hash}
    return {"id": id_text(id_)} | {field: its.hex() for field, its in hashes.items() if its}


def _uuid(text: str, field: str) -> bytes:
    if not UUID.fullmatch(text):
        raise FormatError(f"{field} is not a UUID")
    return bytes.fromhex(text.replace("-", ""))


def _hash(attachment: Attachment, field: str) -> bytes | None:
    if not (text := getattr(attachment, field).strip().lower()):
        return None
    if not (found := _SHA256.fullmatch(text)):
        raise FormatError(f"{field} is not a SHA-256 of 64 hex digits")
    return bytes.fromhex(found[1])


def _check_values(message: Message) -> None:
    """JSON has no NaN, so one would spoil every answer that held it."""
    for field, value in message.ListFields():
        values = [value]
        if not isinstance(value, Message | str | int | float):
            if len(value) > MAX_ATTACHMENT_ITEMS:
                raise FormatError(f"there are more than {MAX_ATTACHMENT_ITEMS:,} {field.name}")
            values = list(value.values() if hasattr(value, "values") else value)
        for each in values:
            if isinstance(each, Message):
                _check_values(each)
            elif isinstance(each, float) and not math.isfinite(each):
                raise FormatError(f"{field.name}: {each} is not a finite number")
            elif isinstance(each, int) and each < 0:
                raise FormatError(f"{field.name} is negative")


def _normalize_names(attachment: Attachment) -> str:
    """Returns the target."""
    if attachment.HasField("trial"):
        attachment.trial.target = target_name(attachment.trial.target)
        if not attachment.trial.target:
            raise FormatError("the trial has no target")
        if "," in attachment.trial.target:  # a query separates targets with them
            raise FormatError("a trial has one target, whose name has no comma")
        return attachment.trial.target
    if attachment.HasField("measurements"):
        measured = attachment.measurements
        values = {name(key.strip()): value for key, value in measured.values.items()}
        if not values:
            raise FormatError("the measurements have no values")
        if "" in values or len(values) < len(measured.values):
            raise FormatError("each measurement needs a name of its own")
        measured.values.clear()
        measured.values.update(values)
        measured.target = name(measured.target.strip())
        return measured.target
    return ""


def write_attachments(
    db: Database, rows: Sequence[Row], finish: Callable[[Connection, list[Row]], None] | None = None
) -> list[bool]:
    """For each, whether it was new. `finish` ends the transaction, given those that were."""
    if not rows:
        return []
    keys = [(row.id, row.project_id) for row in rows]
    # Of those that repeat an id, the first stands.
    first = {key: index for index, key in reversed(list(enumerate(keys)))}
    with db.write() as connection:
        locks.hold_content(connection, shared=True)
        added = bulk.insert_new(
            connection, tables.attachments, {k: rows[i] for k, i in first.items()}
        )
        new = [rows[first[key]] for key in added]
        _write_figures(connection, new)
        days.add(connection, tables.attachments, new)
        if finish and new:
            finish(connection, new)
    return [key in added and first[key] == index for index, key in enumerate(keys)]


def _write_figures(connection: Connection, rows: list[Row]) -> None:
    trials, measurements = [], list[bulk.Row]()
    for row in rows:
        attachment, key = Attachment.FromString(row.body), (row.id, row.project_id)
        if row.kind == "trial":
            trial = attachment.trial
            names = map(name, (trial.runtime, trial.runtime_version, trial.error.cause))
            trials.append((*key, *names, *(optional(trial, each) for each in tables.TRIAL_FIGURES)))
        measurements += (key + each for each in attachment.measurements.values.items())
    bulk.insert(connection, tables.trials, trials)
    bulk.insert(connection, tables.measurements, measurements)
