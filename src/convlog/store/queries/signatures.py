"""The shapes and types that an op is used with. These are read from the graphs themselves."""

from collections import Counter
from dataclasses import dataclass

from sqlalchemy import func, select

from convlog.ops.names import FLEX_PREFIX
from convlog.ops.toco_names import toco_name
from convlog.store.database import check_deadline
from convlog.store.graphs import read_body
from convlog.store.queries.ops import Op, facts_with_ops, mix_column, op_id
from convlog.store.queries.scope import Scope
from convlog.store.sql import join, plan_for, same
from convlog.store.tables import graphs, mix_ops
from convlog.wire.text import clean

GRAPHS_A_FETCH = 500


@dataclass(frozen=True)
class SignatureUsage:
    signature: str
    occurrences: int
    conversions: int


def op_signatures(scope: Scope, op: Op, latest: bool = False) -> list[SignatureUsage]:
    """The commonest first, all under the op's TFLite name."""
    facts = facts_with_ops(scope, op.kind, latest)
    mix, graph = mix_column(op.kind), "source_graph_id" if op.kind == "source" else "graph_id"
    keys = facts.c["project_id", mix, graph]
    used = select(*keys, func.count().label("n")).group_by(*keys).subquery()
    source = join(
        used,
        (mix_ops, same(used, mix_ops, f"{mix}=mix_id")),
        (graphs, same(used, graphs, f"{graph}=graph_id")),
    )
    query = select(graphs.c.body, used.c.n).select_from(source).where(mix_ops.c.op_id == op_id(op))

    listed = FLEX_PREFIX + op.op if op.kind == "select" else op.op
    in_toco = toco_name(op.op) if op.kind == "builtin" else listed
    mark, toco_mark = (f"NAME:{name}::VERSION:" for name in (listed, in_toco))
    occurrences, conversions = Counter[str](), Counter[str]()
    plan_for(scope.connection, query)
    for body, n in scope.connection.execute(query.execution_options(yield_per=GRAPHS_A_FETCH)):
        check_deadline(scope.connection)
        texts = (t if isinstance(t, str) else clean(t) for t in read_body(body).op_signatures[:])
        found = Counter(t.replace(toco_mark, mark) for t in texts if mark in t or toco_mark in t)
        for text, count in found.items():
            occurrences[text] += count * n
            conversions[text] += n
    ranked = sorted(occurrences.items(), key=lambda item: (-item[1], item[0]))
    return [SignatureUsage(clean(text), count, conversions[text]) for text, count in ranked]
