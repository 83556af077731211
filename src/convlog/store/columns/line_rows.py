"""The rows of `lines` as arrays. A row never changes, so each is read once."""

import threading

import numpy as np
from sqlalchemy import Connection, select

from convlog.store.columns.dictionary import Array, Dictionary
from convlog.store.engine.database import check_deadline
from convlog.store.engine.sql import one_of, plan_for
from convlog.store.schema.tables import lines

ROWS_PER_STATEMENT = 10_000

_ENCODED = ("project_id", "model_id", "variant_id", "branch")


class LineRows:
    def __init__(self, dictionaries: dict[str, Dictionary]) -> None:
        self._dictionaries, self._lock = dictionaries, threading.Lock()
        # By the code of the row's id. One that has not been read has no model.
        self._columns = {name: np.zeros(0, np.int32) for name in _ENCODED}
        self._columns["from_ci"] = np.zeros(0, bool)

    def columns(self, connection: Connection, codes: Array) -> dict[str, Array]:
        """Whole columns, in which at least these rows are filled in."""
        with self._lock:
            if more := len(self._dictionaries["line_id"]) - len(self._columns["model_id"]):
                self._columns = {name: np.pad(it, (0, more)) for name, it in self._columns.items()}
            missing = codes[self._columns["model_id"][codes] == 0]
            for start in range(0, len(missing), ROWS_PER_STATEMENT):
                self._read(connection, missing[start : start + ROWS_PER_STATEMENT])
            return self._columns

    def _read(self, connection: Connection, codes: Array) -> None:
        ids = self._dictionaries["line_id"]
        query = select(lines.c.line_id, *lines.c[tuple(self._columns)])
        query = query.where(one_of(lines.c.line_id, ids.decode(codes)))
        check_deadline(connection)
        plan_for(connection, query)
        if rows := connection.execute(query).all():
            line_ids, *columns = zip(*rows, strict=True)
            codes = ids.find(line_ids)
            for (name, column), values in zip(self._columns.items(), columns, strict=True):
                dictionary = self._dictionaries.get(name)
                column[codes] = dictionary.encode(values) if dictionary else values
