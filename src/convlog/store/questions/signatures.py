"""The shapes and types that an op is used with. These are read from the graphs themselves."""

import sys
from collections import Counter, defaultdict
from dataclasses import dataclass

from sqlalchemy import select

from convlog.ops.names import FLEX_PREFIX
from convlog.ops.toco_names import toco_name
from convlog.ops.variants import DEFAULT_FORMAT
from convlog.store.history.lines import History
from convlog.store.history.uses import counted, on_side
from convlog.store.questions.declare import question
from convlog.store.questions.ops import Kind, Latest, OpName, find_op, op_id
from convlog.store.reading.cache import ContentCache
from convlog.store.reading.mixes import counts_of
from convlog.store.reading.selection import Selection
from convlog.store.schema.tables import graphs
from convlog.store.writing.graphs import read_body
from convlog.store.writing.texts import cut
from convlog.wire.text import clean

GRAPHS_PER_STATEMENT = 200
CACHED_CHARACTERS = 16 * 1024 * 1024

_Found = dict[str, int]  # an op's signatures in one graph, and how often each occurs

_Key = tuple[bytes, int]  # the ids of a graph and an op

_cache = ContentCache[_Key, _Found](CACHED_CHARACTERS, lambda found: sum(map(len, found), 400))


@dataclass(frozen=True)
class SignatureUsage:
    signature: str
    occurrences: int
    conversions: int


@question(
    "/ops/{op}/signatures", "ops", "op_signatures", columns="occurrences conversions signature"
)
def op_signatures(
    selection: Selection,
    op: str,
    kind: Kind = None,
    latest: Latest = False,
    history: History = "matching",
) -> list[SignatureUsage]:
    """One op's commonest signatures."""
    meant = find_op(selection, op, kind)
    wanted = op_id(meant)
    columns = on_side(meant.kind), on_side(meant.kind, "graph_id")
    uses = list(counted(selection, meant.kind, latest, history).counts(*columns))
    having = counts_of(selection, (mix_id for mix_id, _, _ in uses), wanted)
    records: dict[_Key, int] = defaultdict(int)
    for mix_id, graph_id, n in uses:
        if mix_id in having:
            records[graph_id, wanted] += n

    def read(keys: list[_Key]) -> dict[_Key, _Found]:
        query = select(graphs.c.graph_id, graphs.c.body).where(*selection.in_projects(graphs))
        rows = selection.rows(query.where(graphs.c.graph_id.in_(id_ for id_, _ in keys)))
        return {(id_, wanted): _find(meant, body) for id_, body in dict(rows).items()}

    occurrences: dict[str, int] = defaultdict(int)
    conversions: dict[str, int] = defaultdict(int)
    for key, found in _cache.items(records, read, GRAPHS_PER_STATEMENT):
        n = records[key]
        for text, count in found.items():
            occurrences[text] += count * n
            conversions[text] += n
    ranked = sorted(occurrences.items(), key=lambda item: (-item[1], item[0]))
    return [SignatureUsage(text, count, conversions[text]) for text, count in ranked]


def _find(op: OpName, body: bytes) -> _Found:
    listed = FLEX_PREFIX + op.op if op.kind == "select" else op.op
    in_toco = toco_name(op.op) if op[1:] == ("builtin", DEFAULT_FORMAT) else listed
    mark, toco_mark = (f"NAME:{name}::VERSION:" for name in (listed, in_toco))
    found = Counter[str]()
    for signature, count in Counter(read_body(body).op_signatures[:]).items():
        text = signature if isinstance(signature, str) else clean(signature)
        if mark in text or toco_mark in text:
            found[sys.intern(cut(clean(text.replace(toco_mark, mark))))] += count
    return dict(found)
