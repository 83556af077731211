"""Each mix's count of each op, kept in memory once it has been read.

A mix's id is a digest of its content, so an entry is right for ever, and for any database.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator

from sqlalchemy import select

from convlog.store.graphs import MAX_KEPT_USES
from convlog.store.queries.scope import Scope
from convlog.store.tables import mix_ops

REMEMBERED_MIXES = 20_000  # at about 1 KB each
MIXES_A_STATEMENT = 1_000

# The ids of a mix's ops, and how often each occurs.
OpCounts = tuple[tuple[int, ...], tuple[int, ...]]

_remembered: dict[int, OpCounts] = {}


def op_counts(scope: Scope, mix_ids: Collection[int]) -> Iterator[tuple[int, OpCounts]]:
    unread = []
    for mix_id in mix_ids:
        if known := _remembered.get(mix_id):
            yield mix_id, known
        else:
            unread.append(mix_id)
    for start in range(0, len(unread), MIXES_A_STATEMENT):
        read = _read(scope, unread[start : start + MIXES_A_STATEMENT])
        if len(_remembered) >= REMEMBERED_MIXES:
            _remembered.clear()
        _remembered.update(item for item in read.items() if len(item[1][0]) <= MAX_KEPT_USES)
        yield from read.items()


def _read(scope: Scope, mix_ids: list[int]) -> dict[int, OpCounts]:
    query = select(*mix_ops.c["mix_id", "op_id", "n"]).where(mix_ops.c.mix_id.in_(mix_ids))
    mixes: dict[int, dict[int, int]] = defaultdict(dict)
    shared: dict[int, int] = {}  # one object for each op's id, not one for each row
    for mix_id, op_id, n in scope.rows(query.where(*scope.visible(mix_ops))):
        mixes[mix_id][shared.setdefault(op_id, op_id)] = n
    return {mix_id: (tuple(ops), tuple(ops.values())) for mix_id, ops in mixes.items()}
