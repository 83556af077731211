"""What each op mix holds."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache, partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from sqlalchemy import select

from convlog.store.columns.dictionary import Array, Dictionary
from convlog.store.reading.cache import ContentCache
from convlog.store.reading.selection import Selection
from convlog.store.schema.tables import mix_ops

CACHED_BYTES = 16 * 1024 * 1024
MIXES_PER_STATEMENT = 100

# A version, a data type, and how often the op occurs so. Version 0 and an empty type are unknown.
Form = tuple[int, str, int]


@dataclass(frozen=True, slots=True, eq=False)
class OpCount:
    """One op in a mix. Mixes mostly share these, and they hash by identity, which is fast."""

    op_id: int
    total: int
    versions: tuple[int, ...]  # those that are known
    forms: tuple[Form, ...]


@dataclass(frozen=True, slots=True)
class Mix:
    """Thousands are cached, and a dict by op would take three times the memory."""

    counts: tuple[OpCount, ...] = ()  # in the order of their ops' ids
    totals: bytes = b""  # each as a `_TOTAL`, for adding up many mixes at once

    def get(self, op_id: int) -> OpCount | None:
        place = bisect(self.counts, op_id, key=_op_id) - 1
        return self.counts[place] if place >= 0 and self.counts[place].op_id == op_id else None


class MixOps(NamedTuple):
    """Its arrays have an entry for each op of each mix."""

    mix: Array  # a place in the ids that were given
    op: Array  # a place in `op_ids`
    total: Array
    op_ids: list[int]


_TOTAL = np.dtype([("op", np.int32), ("total", np.int32)])  # The op is a code in `_op_ids`.
_op_id = attrgetter("op_id")
_op_ids = Dictionary(np.int64)
# An op takes 16 bytes, and as much again is allowed for the counts that no other mix shares.
_cache = ContentCache[int, Mix](CACHED_BYTES, lambda mix: 200 + 32 * len(mix.counts))


def read_mixes(selection: Selection, mix_ids: Iterable[int]) -> dict[int, Mix]:
    """The id 0, which is no mix, gives an empty one."""
    ids, known = set(mix_ids), selection.once("mixes", lambda: defaultdict(Mix, {0: Mix()}))
    known.update(
        _cache.items(ids.difference(known), partial(_read, selection), MIXES_PER_STATEMENT)
    )
    return {id_: known[id_] for id_ in ids}


def ops_of(selection: Selection, mix_ids: list[int]) -> MixOps:
    known = read_mixes(selection, mix_ids)
    packed = [known[id_].totals for id_ in mix_ids]
    totals = np.frombuffer(b"".join(packed), _TOTAL)
    mix = np.repeat(np.arange(len(packed)), np.fromiter(map(len, packed), int) // _TOTAL.itemsize)
    occurs = np.bincount(totals["op"]) > 0
    op_ids = _op_ids.decode(np.flatnonzero(occurs))
    return MixOps(mix, (occurs.cumsum() - 1).take(totals["op"]), totals["total"], op_ids)


def counts_of(selection: Selection, mix_ids: Iterable[int], op_id: int) -> dict[int, OpCount]:
    """One op's, for each of the mixes that has it."""
    ids = set(mix_ids)
    known = selection.once(("counts", op_id), dict[int, OpCount | None])
    known |= {id_: it.get(op_id) for id_, it in read_mixes(selection, ids - known.keys()).items()}
    return {id_: count for id_ in ids if (count := known[id_])}


def _read(selection: Selection, mix_ids: list[int]) -> dict[int, Mix]:
    c = mix_ops.c
    query = select(*c["mix_id", "op_id", "version", "data_type", "n"]).where(c.mix_id.in_(mix_ids))
    # A set, since each project has its own copy of a mix.
    found: dict[int, dict[int, set[Form]]] = defaultdict(lambda: defaultdict(set))
    for mix_id, op_id, *form in selection.rows(query.where(*selection.in_projects(mix_ops))):
        found[mix_id][op_id].add(_shared(tuple(form)))
    op_ids = set().union(*found.values())
    codes = dict(zip(op_ids, _op_ids.encode(op_ids).tolist(), strict=True))

    def mix(ops: dict[int, set[Form]]) -> Mix:
        counts = tuple(_count(op_id, tuple(sorted(ops[op_id]))) for op_id in sorted(ops))
        totals = np.array([(codes[it.op_id], it.total) for it in counts], _TOTAL)
        return Mix(counts, totals.tobytes())

    return {mix_id: mix(ops) for mix_id, ops in found.items()}


@lru_cache(maxsize=4_096)
def _shared(form: Form) -> Form:
    return form


@lru_cache(maxsize=32_768)
def _count(op_id: int, forms: tuple[Form, ...]) -> OpCount:
    versions = tuple(sorted({version for version, _, _ in forms} - {0}))
    return OpCount(op_id, sum(n for _, _, n in forms), versions, forms)
