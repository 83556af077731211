"""The column index: the short columns of conversions and attachments, in memory."""

import threading
from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np
from sqlalchemy import URL, Connection, Engine, LargeBinary, case, cast, func, literal_column

from convlog.store.columns.blocks import Block, Columns, DailyBlocks
from convlog.store.columns.dictionary import Array, Dictionary, narrowest
from convlog.store.columns.line_rows import LineRows
from convlog.store.schema.facts import ShortFact
from convlog.store.schema.identity import CONTENT_ID_BYTES
from convlog.store.schema.tables import SHORT_COLUMNS, attachments, conversions
from convlog.store.schema.trials import summary_of
from convlog.wire.messages import Attachment

NO_DURATION = -1

_c, _a = conversions.c, attachments.c
_DIGESTS = ("details_id", "failure_details_id", "graph_id", "source_graph_id")
_EMPTY = cast(literal_column("''"), LargeBinary)
_OF_FACTS = {
    **SHORT_COLUMNS,
    **{name: func.coalesce(_c[name], _EMPTY) for name in (*_DIGESTS, "file_hash", "content_hash")},
    "duration": func.coalesce(_c.duration, NO_DURATION),
}
_OF_ATTACHMENTS = {
    **{name: _a[name] for name in ("ts", "project_id", "kind", "target")},
    "subject": func.coalesce(_a.conversion_id, _a.file_hash, _EMPTY),
    "content_hash": func.coalesce(_a.content_hash, _EMPTY),
    "summary": case((_a.kind == "trial", _a.body)),
}
# Any other is a number, or an id that is encoded.
_TYPES = {"id": "S16", "ts": "int64", "decisive": "bool", "has_content_hash": "bool"}
# These are held as `link_keys`. A match by content is always checked, so half a key will do.
_LINKS = {"subject": "int64", "file_hash": "int64", "content_hash": "int32"}


class ColumnIndex:
    def __init__(self) -> None:
        self.dictionaries = {
            name: Dictionary(f"S{CONTENT_ID_BYTES}", b"")
            if name in _DIGESTS
            else Dictionary(np.int64)
            for name in (*(each for each in ShortFact._fields if each.endswith("_id")), "summary")
        }
        self.dictionaries |= {name: Dictionary(object, "") for name in ("branch", "kind", "target")}
        self.lines = LineRows(self.dictionaries)
        encode = _Encoder(self.dictionaries)
        self.facts = DailyBlocks(_c.batch, _OF_FACTS, encode)
        self.attachments = DailyBlocks(_a.received, _OF_ATTACHMENTS, encode)
        self.empty = self.facts.empty | self.attachments.empty


class _Encoder:
    """Apart from the index, which a reference cycle would keep in memory."""

    def __init__(self, dictionaries: dict[str, Dictionary]) -> None:
        self._dictionaries = dictionaries

    def __call__(self, columns: Columns) -> Block:
        projects = np.array(columns["project_id"], np.int64)
        return {name: self._array(name, values, projects) for name, values in columns.items()}

    def _array(self, name: str, values: Sequence[Any], projects: Array) -> Array:
        if name in _LINKS:
            return link_keys(values, projects).astype(_LINKS[name])
        if name == "summary":
            values = [hash(summary_of(Attachment.FromString(b).trial)) if b else 0 for b in values]
        if name in self._dictionaries:
            return self._dictionaries[name].encode(values)
        found = np.array(values, _TYPES.get(name, "int64"))
        return found if name in _TYPES else narrowest(found)


def link_keys(values: Sequence[bytes], project_ids: Array) -> Array:
    """64 bits for each id or hash in its project, or 0 for none. They hold within one process."""
    keys = np.fromiter(map(hash, values), np.int64, len(values))
    return np.where(keys, keys ^ project_ids, 0)


_by_url = WeakValueDictionary[URL, ColumnIndex]()
# So that one lasts as long as any of its engines.
_in_use = WeakKeyDictionary[Engine, ColumnIndex]()
_lock = threading.Lock()


def index_of(connection: Connection) -> ColumnIndex:
    """One for each database that this process has open."""
    engine = connection.engine
    with _lock:
        if engine not in _in_use:
            _in_use[engine] = _by_url.setdefault(engine.url, ColumnIndex())
        return _in_use[engine]
