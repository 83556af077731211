"""Noticing that a file which was uploaded before is its model's current one again.

The service keeps one record for each id, so such an upload would otherwise change nothing.
"""

import json
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from convlog.cli.problems import report
from convlog.cli.record.upload_records import ID_NAMESPACE
from convlog.client.service import Client
from convlog.client.settings import Settings
from convlog.client.spool.folder import Spool
from convlog.client.spool.names import key
from convlog.errors import ConvlogError
from convlog.wire.messages import Conversion

MAX_HISTORY = 100  # of one variant's outputs, newest first, that are looked at
_DEFAULT_BRANCHES = {"", "main", "master"}


class Stored(NamedTuple):
    """An output that the service has."""

    id: str
    hash: str
    branch: str
    commit: str
    time_us: int
    received_us: int


@dataclass
class Upload:
    """What this command has sent for one variant of one model."""

    path: Path
    hashes: set[str] = field(default_factory=set)
    id: str = ""
    is_new: bool | None = None  # None if its batch had both new records and duplicates


class Rollbacks:
    """Sees each batch of an upload, and then says which of its files roll a model back."""

    def __init__(self, client: Client, settings: Settings, branch: str, commit: str) -> None:
        """With a `commit`, a file of another commit is a job that was run again, not a rollback."""
        self._client, self._branch, self._commit = client, branch, commit
        self._started_us = time.time_ns() // 1000
        self._uploads: dict[tuple[str, str], Upload] = {}
        self._may_ask = True
        # A token that cannot read has only this machine's own uploads to go by.
        self._spool = Spool(settings.spool_dir, settings.spool_max_bytes)
        self._path = settings.spool_dir / "uploads" / f"{key(client.url + client.project)}.json"
        self._remembered: dict[str, list[Stored]] = {}
        with suppress(OSError, ValueError, TypeError, AttributeError):
            saved = json.loads(self._path.read_bytes()).items()
            self._remembered = {name: [Stored(*row) for row in rows] for name, rows in saved}

    def note(self, path: Path, record: Conversion, is_new: bool | None) -> None:
        """A model file's record has reached the service."""
        names = record.model, record.output.variant
        upload = self._uploads.setdefault(names, Upload(path, id=record.id, is_new=is_new))
        upload.hashes.add(record.log.model_hash)
        known = self._remembered.setdefault(json.dumps(names), [])
        if is_new is not False and all(each.id != record.id for each in known):
            facts = (record.id, record.log.model_hash, record.ci.branch, record.ci.commit)
            known.append(Stored(*facts, record.start_time_us, time.time_ns() // 1000))
            known[:] = sorted(known, key=lambda each: -each.time_us)[:MAX_HISTORY]

    def found(self) -> list[tuple[tuple[str, str], Path, Stored]]:
        """The model and variant of each file that rolls one back, and the output it replaces."""
        return list(self._found())

    def shared_names(self) -> list[str]:
        """The variants that got several different files."""
        uploads = self._uploads.items()
        return [" ".join(names) for names, upload in uploads if len(upload.hashes) > 1]

    def save(self) -> None:
        with suppress(OSError):
            self._spool.create()
            self._path.parent.mkdir(exist_ok=True)
            self._spool.write(self._path, json.dumps(self._remembered).encode(), durable=False)

    def _found(self) -> Iterator[tuple[tuple[str, str], Path, Stored]]:
        unknown = 0
        for names, upload in self._uploads.items():
            # Several versions at once are an archive, which does not say which is current.
            if upload.is_new or len(upload.hashes) > 1:
                continue
            history = self._history(*names)
            unknown += not history and not self._may_ask
            if not history or history[0].hash in upload.hashes:
                continue
            arrived = (each.received_us for each in history if each.id == upload.id)
            is_first_upload = upload.is_new is None and next(arrived, 0) >= self._started_us
            # If nothing has arrived since this file did, the upload is only being repeated.
            own = max(
                (each.received_us for each in history if each.hash in upload.hashes), default=0
            )
            is_replaced = any(e.received_us >= own for e in history if e.hash not in upload.hashes)
            if is_replaced and not is_first_upload and self._commit in ("", history[0].commit):
                yield names, upload.path, history[0]
        if unknown and not self._commit:
            advice = "set CONVLOG_COMMIT to record one regardless"
            report(f"cannot read the service to see if this is a rollback; {advice}", "Note")

    def _history(self, model: str, variant: str) -> list[Stored]:
        """Newest first: this branch's outputs, or else those of the branch that it follows."""
        stored = self._ask(model, variant, self._branch)
        if self._branch:
            stored += self._ask(model, variant, "")
        if not self._may_ask:
            stored = self._remembered.get(json.dumps((model, variant)), [])
        own = _DEFAULT_BRANCHES if self._branch in _DEFAULT_BRANCHES else {self._branch}
        for branches in (own, _DEFAULT_BRANCHES):
            if found := [each for each in stored if each.branch in branches]:
                return sorted(found, key=lambda each: -each.time_us)
        return []

    def _ask(self, model: str, variant: str, branch: str) -> list[Stored]:
        if not self._may_ask:
            return []
        filters = {"model": model, "variant": variant, "branch": branch or None}
        try:
            items = self._client.conversions(**filters, status="succeeded", limit=MAX_HISTORY)
        except ConvlogError:  # as with a token for sending only, or a gRPC address
            self._may_ask = False
            return []
        return [
            Stored(
                *(item[name] for name in ("id", "hash", "branch", "commit")),
                *(_microseconds(item[name]) for name in ("start_time", "received_time")),
            )
            for item in items
            if item["hash"] and item["variant"] == variant
        ]


def roll_back(record: Conversion, replaced: Stored) -> None:
    """Make the record a new one that follows `replaced`, with the same id if this is retried."""
    record.id = str(uuid.uuid5(ID_NAMESPACE, f"{record.id}\0{replaced.id}"))
    record.start_time_us = max(time.time_ns() // 1000, replaced.time_us + 1)


def _microseconds(text: str) -> int:
    return round(datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp() * 1e6)
