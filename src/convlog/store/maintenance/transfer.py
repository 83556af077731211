"""Moves every record, attachment, setting, token and profile from one database to another."""

import json
import struct
import zlib
from collections import deque
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass
from typing import IO, Any

from google.protobuf.message import DecodeError
from sqlalchemy import Connection, Table, select, update

from convlog.errors import FormatError
from convlog.runtimes.profiles import Profile
from convlog.store.engine import bulk
from convlog.store.engine.database import Database
from convlog.store.maintenance import archive
from convlog.store.reading.assemble import Incomplete, bodies, own_fields
from convlog.store.reading.selection import Selection
from convlog.store.reading.walk import pages, walk
from convlog.store.schema import identity, tables
from convlog.store.schema.content import LASTING
from convlog.store.schema.facts import Fact
from convlog.store.writing.attachments import Row, message_of, prepare_attachment, write_attachments
from convlog.store.writing.prepare import Prepared, prepare
from convlog.store.writing.writer import write
from convlog.wire.messages import Conversion

RECORDS_PER_PAGE = 500
MAX_BATCH_BYTES = 32 * 1024 * 1024
# A graph or a long text is written once, and then referred to. This bounds what a reader keeps.
MAX_KEPT_BYTES = 64 * 1024 * 1024
KEPT_BYTES_PER_PART = 200  # besides its own

# The time received, and the numbers of the parts: graph, source graph, details and failure.
_HEADS = {
    archive.RECORD: struct.Struct(">qIIII"),
    archive.RECORD_IN_VERSION_1: struct.Struct(">qII"),
}
_RECEIVED = struct.Struct(">q")  # before an attachment
_LASTING = {table.name: table for table in LASTING}


@dataclass
class Moved:
    conversions: int = 0
    tokens: int = 0
    runtimes: int = 0
    attachments: int = 0


@dataclass
class Imported(Moved):
    duplicates: int = 0  # conversions that were there already


def export(db: Database, file: IO[bytes]) -> Moved:
    with db.read(limited=False) as connection, archive.writing(file) as add:
        # Tokens come first, so that an import that stops halfway leaves no record open to all.
        tokens = connection.execute(select(tables.tokens).order_by(tables.tokens.c.token_id)).all()
        for token in tokens:
            add(archive.TOKEN, _token_to_json(token))
        runtimes = sorted(connection.execute(select(tables.runtimes)))
        for project_id, _, profile in runtimes:
            stored = {"project_id": str(project_id), "profile": json.loads(profile)}
            add(archive.RUNTIME, json.dumps(stored).encode())
        for table in LASTING:
            for rows in pages(connection, select(table), list(table.primary_key), RECORDS_PER_PAGE):
                for row in rows:
                    add(archive.ROW, json.dumps({"table": table.name, **row._mapping}).encode())
        conversions = _export_conversions(connection, add)
        return Moved(conversions, len(tokens), len(runtimes), _export_attachments(connection, add))


def _export_attachments(connection: Connection, add: Callable[[int, bytes], None]) -> int:
    table, count = tables.attachments, 0
    for rows in pages(connection, select(table), list(table.primary_key), RECORDS_PER_PAGE):
        for row in rows:
            add(
                archive.ATTACHMENT,
                _RECEIVED.pack(row.received) + message_of(row).SerializeToString(),
            )
        count += len(rows)
    return count


def _export_conversions(connection: Connection, add: Callable[[int, bytes], None]) -> int:
    selection = Selection(connection)
    numbers: dict[tuple[str, bytes], int] = {}
    kept = count = 0
    for page in walk(connection, RECORDS_PER_PAGE):
        models = selection.find(tables.models, (fact.model_id for fact in page), "name")
        waiting = deque(page)
        while waiting:
            if kept > MAX_KEPT_BYTES:
                add(archive.FORGET, b"")
                numbers.clear()
                kept = 0
            # The parts of the whole page, or if they prove long, of as many records as fit.
            for key, data in _new_parts(connection, waiting, numbers):
                add(archive.PART, data)
                numbers[key], kept = len(numbers) + 1, kept + len(data) + KEPT_BYTES_PER_PART
                if kept > MAX_KEPT_BYTES and _is_ready(waiting[0], numbers):
                    break
            while waiting and _is_ready(waiting[0], numbers):
                fact = waiting.popleft()
                record = own_fields(fact)
                if fact.model_id not in models or fact.project_id not in selection.project_names:
                    raise Incomplete
                record.project = selection.project_names[fact.project_id]
                (record.model,) = models[fact.model_id]
                parts = (numbers[table.name, id_] if id_ else 0 for table, id_ in _parts(fact))
                head = _HEADS[archive.RECORD].pack(fact.received, *parts)
                add(archive.RECORD, head + record.SerializeToString(deterministic=True))
        count += len(page)
    return count


def _parts(fact: Fact) -> list[tuple[Table, bytes | None]]:
    graphs = [(tables.graphs, id_) for id_ in (fact.graph_id, fact.source_graph_id)]
    return graphs + [(tables.details, id_) for id_ in (fact.details_id, fact.failure_details_id)]


def _is_ready(fact: Fact, numbers: Container[tuple[str, bytes]]) -> bool:
    return all((table.name, id_) in numbers for table, id_ in _parts(fact) if id_)


def _new_parts(
    connection: Connection, facts: Iterable[Fact], numbers: Container[tuple[str, bytes]]
) -> Iterator[tuple[tuple[str, bytes], bytes]]:
    """In the order of the facts, and compressed."""
    wanted = {
        (table, id_): fact.project_id
        for fact in facts
        for table, id_ in _parts(fact)
        if id_ and (table.name, id_) not in numbers
    }
    readers = {
        table: bodies(connection, table, [(i, p) for (t, i), p in wanted.items() if t is table])
        for table in (tables.graphs, tables.details)
    }
    for table, id_ in wanted:
        _, data = next(readers[table])
        yield (table.name, id_), data if table is tables.graphs else zlib.compress(data)


def import_(db: Database, file: IO[bytes]) -> Imported:
    """What the database has already stays as it is, so this can be run again after any fault."""
    imported = Imported()
    parts: list[bytes] = []
    rows: list[Any] = []
    batch: list[Prepared] = []
    attached: list[Row] = []
    batch_bytes = 0

    def store() -> None:
        new = sum(write(db, batch))
        imported.conversions += new
        imported.duplicates += len(batch) - new
        batch.clear()
        imported.attachments += sum(write_attachments(db, attached))
        attached.clear()

    try:
        for kind, body in archive.read(file):
            if rows and kind != archive.ROW:
                _import_rows(db, rows)  # before the records, so that they win any tie
            if kind in _HEADS:
                record, received = _read_record(body, _HEADS[kind], parts)
                batch_bytes += len(record)
                batch.append(prepare(record, received, cut=False))
            elif kind == archive.ATTACHMENT:
                batch_bytes += len(body)
                (received,) = _RECEIVED.unpack_from(body)
                attached.append(prepare_attachment(body[_RECEIVED.size :], received))
            elif kind == archive.PART:
                parts.append(body)
            elif kind == archive.FORGET:
                parts.clear()
            elif kind == archive.ROW:
                rows.append(json.loads(body))
                if len(rows) >= RECORDS_PER_PAGE:
                    _import_rows(db, rows)
            elif kind == archive.TOKEN:
                imported.tokens += _import_token(db, json.loads(body))
            elif kind == archive.RUNTIME:
                imported.runtimes += _import_runtime(db, json.loads(body))
            else:
                raise archive.damaged("a frame is of no known kind")
            if len(batch) + len(attached) >= RECORDS_PER_PAGE or batch_bytes > MAX_BATCH_BYTES:
                store()
                batch_bytes = 0
        _import_rows(db, rows)
    except (DecodeError, LookupError, TypeError, ValueError, struct.error, zlib.error) as error:
        store()
        reason = error if isinstance(error, FormatError) else archive.damaged(error)
        sound = imported.conversions + imported.duplicates
        kept = f". The {sound:,} conversions before that point are stored" if sound else ""
        raise FormatError(f"{reason}{kept}") from error
    store()
    return imported


def _read_record(body: bytes, head: struct.Struct, parts: list[bytes]) -> tuple[bytes, int]:
    received, *numbers = head.unpack_from(body)
    record = Conversion.FromString(body[head.size :])
    for message, number in zip(
        (record.log, record.source_log, record, record), numbers, strict=False
    ):
        if number:
            unpacker = zlib.decompressobj()
            data = unpacker.decompress(parts[number - 1], archive.MAX_FRAME_BYTES)
            if not unpacker.eof:
                raise archive.damaged("a part does not end")
            message.MergeFromString(data)
    return record.SerializeToString(), received


def _import_rows(db: Database, rows: list[Any]) -> None:
    """Empties the list. Of two dates the earlier stands, and a setting that is there stays."""
    with db.write() as connection:
        for name in dict.fromkeys(row["table"] for row in rows):
            table = _LASTING[name]
            values = [tuple(row[c.name] for c in table.c) for row in rows if row["table"] == name]
            (bulk.keep_earliest if "first" in table.c else bulk.insert)(connection, table, values)
    rows.clear()


def _token_to_json(token: Any) -> bytes:
    fields = {name: getattr(token, name) for name in ("project", "scope", "label")}
    times = {"created_us": token.created, "revoked_us": token.revoked}
    return json.dumps(
        {"id": token.token_id, "digest": token.digest.hex(), **fields, **times}
    ).encode()


def _import_token(db: Database, token: Any) -> int:
    table, project = tables.tokens, token["project"]
    key = token["id"], identity.project_id(project) if project else 0
    rights = project, token["scope"], bytes.fromhex(token["digest"])
    row = *key, *rights, token["label"], token["created_us"], token["revoked_us"]
    with db.write() as connection:
        added = bulk.insert_new(connection, table, {key: row})
        # A revocation carries over from either side.
        live = (table.c.token_id == token["id"]) & table.c.revoked.is_(None)
        connection.execute(update(table).where(live).values(revoked=token["revoked_us"]))
    return len(added)


def _import_runtime(db: Database, stored: Any) -> int:
    table, profile = tables.runtimes, Profile.from_json(stored["profile"])
    owner = int(stored["project_id"])
    same = select(table.c.name).where(table.c.project_id == owner, table.c.name == profile.name)
    with db.write() as connection:
        if connection.scalar(same):
            return 0
        bulk.insert(
            connection, table, [(owner, profile.name, json.dumps(profile.to_json(whole=True)))]
        )
    return 1
