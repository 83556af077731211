"""What each op mix holds."""

from array import array
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain
from typing import NamedTuple

import numpy as np
from sqlalchemy import select

from convlog.store.columns.dictionary import Array, Dictionary
from convlog.store.reading.cache import ContentCache
from convlog.store.reading.selection import Selection
from convlog.store.schema.tables import mix_ops

CACHED_BYTES = 32 * 1024 * 1024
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


class Mix(dict[int, OpCount]):
    """By the op's id."""

    __slots__ = ("totals",)

    def __init__(self, counts: Iterable[OpCount] = ()) -> None:
        super().__init__((count.op_id, count) for count in counts)
        # Pairs of an op's code and its count, as 64-bit numbers, for adding up many mixes at once.
        pairs = zip(_op_ids.encode(self), (it.total for it in self.values()), strict=True)
        self.totals = array("q", chain.from_iterable(pairs)).tobytes()


class MixOps(NamedTuple):
    """Its arrays have an entry for each op of each mix."""

    mix: Array  # a place in the ids that were given
    op: Array  # a place in `op_ids`
    total: Array
    op_ids: list[int]


_op_ids = Dictionary(np.int64)
_cache = ContentCache[int, Mix](CACHED_BYTES, lambda mix: 400 + 66 * len(mix))


def read_mixes(selection: Selection, mix_ids: Iterable[int]) -> dict[int, Mix]:
    """The id 0, which is no mix, gives an empty one."""
    ids, known = set(mix_ids), selection.once("mixes", lambda: defaultdict(Mix, {0: Mix()}))
    known.update(
        _cache.items(ids.difference(known), partial(_read, selection), MIXES_PER_STATEMENT)
    )
    return {id_: known[id_] for id_ in ids}


def ops_of(selection: Selection, mix_ids: list[int]) -> MixOps:
    known = read_mixes(selection, mix_ids)
    totals = [known[id_].totals for id_ in mix_ids]
    code, total = np.frombuffer(b"".join(totals), np.int64).reshape(-1, 2).T
    mix = np.repeat(np.arange(len(totals)), np.fromiter(map(len, totals), int) // 16)
    occurs = np.bincount(code) > 0
    return MixOps(mix, (occurs.cumsum() - 1)[code], total, _op_ids.decode(np.flatnonzero(occurs)))


def _read(selection: Selection, mix_ids: list[int]) -> dict[int, Mix]:
    c = mix_ops.c
    query = select(*c["mix_id", "op_id", "version", "data_type", "n"]).where(c.mix_id.in_(mix_ids))
    # A set, since each project has its own copy of a mix.
    found: dict[int, dict[int, set[Form]]] = defaultdict(lambda: defaultdict(set))
    for mix_id, op_id, *form in selection.rows(query.where(*selection.in_projects(mix_ops))):
        found[mix_id][op_id].add(_shared(tuple(form)))
    return {
        mix_id: Mix(_count(op_id, tuple(sorted(forms))) for op_id, forms in ops.items())
        for mix_id, ops in found.items()
    }


@lru_cache(maxsize=4_096)
def _shared(form: Form) -> Form:
    return form


@lru_cache(maxsize=32_768)
def _count(op_id: int, forms: tuple[Form, ...]) -> OpCount:
    versions = tuple(sorted({version for version, _, _ in forms} - {0}))
    return OpCount(op_id, sum(n for _, _, n in forms), versions, forms)
