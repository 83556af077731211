"""What each op mix holds."""

from array import array
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import chain

from sqlalchemy import select

from convlog.store.reading.cache import ContentCache
from convlog.store.reading.selection import Selection
from convlog.store.schema.tables import mix_ops

CACHED_BYTES = 32 * 1024 * 1024

# A version, a data type, and how often the op occurs so. Version 0 and an empty type are unknown.
Forms = tuple[tuple[int, str, int], ...]


@dataclass(frozen=True, slots=True, eq=False)
class OpCount:
    """One op in a mix. Mixes mostly share these, and they hash by identity, which is fast."""

    op_id: int
    total: int
    versions: tuple[int, ...]  # those that are known
    forms: Forms


class Mix(dict[int, OpCount]):
    """By the op's id."""

    @cached_property
    def totals(self) -> bytes:
        """Pairs of an op's id and its count, as 64-bit numbers."""
        return array(
            "q", chain.from_iterable((id_, it.total) for id_, it in self.items())
        ).tobytes()


_cache = ContentCache[int, Mix](CACHED_BYTES, lambda mix: 400 + 66 * len(mix))


def read_mixes(selection: Selection, mix_ids: Iterable[int]) -> dict[int, Mix]:
    """The id 0, which is no mix, gives an empty one."""
    return defaultdict(Mix, _cache.items(filter(None, mix_ids), partial(_read, selection)))


def _read(selection: Selection, mix_ids: list[int]) -> dict[int, Mix]:
    c = mix_ops.c
    query = select(*c["mix_id", "op_id", "version", "data_type", "n"]).where(c.mix_id.in_(mix_ids))
    # A set, since each project has its own copy of a mix.
    found: dict[int, dict[int, set[tuple[int, str, int]]]] = defaultdict(lambda: defaultdict(set))
    for mix_id, op_id, *form in selection.rows(query.where(*selection.in_projects(mix_ops))):
        found[mix_id][op_id].add(tuple(form))
    return {
        mix_id: Mix(zip(ops, map(_count, ops, map(frozenset, ops.values())), strict=True))
        for mix_id, ops in found.items()
    }


@lru_cache(maxsize=32_768)
def _count(op_id: int, forms: frozenset[tuple[int, str, int]]) -> OpCount:
    versions = tuple(sorted({version for version, _, _ in forms} - {0}))
    return OpCount(op_id, sum(n for _, _, n in forms), versions, tuple(sorted(forms)))
