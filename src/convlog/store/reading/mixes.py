"""What each op mix holds."""

from array import array
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain

from sqlalchemy import select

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
        # Pairs of an op's id and its count, as 64-bit numbers, for adding up many mixes at once.
        self.totals = array(
            "q", chain.from_iterable((id_, it.total) for id_, it in self.items())
        ).tobytes()


_cache = ContentCache[int, Mix](CACHED_BYTES, lambda mix: 400 + 66 * len(mix))


def read_mixes(selection: Selection, mix_ids: Iterable[int]) -> dict[int, Mix]:
    """The id 0, which is no mix, gives an empty one."""
    ids, known = set(mix_ids), selection.once("mixes", lambda: {0: Mix()})
    known.update(_cache.items(ids - known.keys(), partial(_read, selection), MIXES_PER_STATEMENT))
    return {id_: known.get(id_) or Mix() for id_ in ids}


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
