"""Records as the gate's rules take them."""

import math
from collections.abc import Iterable
from functools import cache, partial
from typing import NamedTuple

from sqlalchemy import select

from convlog.checks.findings import WEIGHTS_NOT_FOUND
from convlog.checks.gate.builds import (
    Build,
    BuildAgreement,
    BuildMeasurement,
    BuildOp,
    BuildPort,
    BuildTrial,
)
from convlog.checks.gate.rules.rule import listed
from convlog.ops.tensors import Role, tensors_of
from convlog.runtimes.micro import refused_in_log
from convlog.store.reading.assemble import bodies
from convlog.store.reading.attachments import read_latest
from convlog.store.reading.cache import ContentCache
from convlog.store.reading.contents import Blocker, Contents
from convlog.store.reading.mixes import read_mixes
from convlog.store.reading.selection import Selection
from convlog.store.schema import tables
from convlog.store.schema.facts import STATUS_NAMES, SUCCEEDED, Fact
from convlog.store.writing.graphs import read_body
from convlog.wire.messages import Comparison, Conversion, Tensor, TocoConversionLog, Trial
from convlog.wire.text import clean

GRAPHS_PER_STATEMENT = 200
MAX_ERROR_CHARS = 200


class _Graph(NamedTuple):
    types: bytes = b""  # a log that has only the types of the inputs and outputs
    micro_refusals: tuple[str, ...] = ()


_graphs = ContentCache[bytes, _Graph](8 * 1024 * 1024, lambda graph: 400 + len(graph.types))


def read_builds(selection: Selection, judged: list[Fact], others: list[Fact]) -> dict[bytes, Build]:
    """By id. The others come without their ops, ports and attachments."""
    facts = [*others, *judged]
    outputs = {fact for fact in judged if fact.status == SUCCEEDED}
    contents = Contents(selection, facts)
    branches = selection.find(tables.lines, (fact.line_id for fact in facts), "branch")
    mixes = read_mixes(selection, (fact.mix_id for fact in outputs))
    graph_ids = filter(None, (fact.graph_id for fact in outputs))
    graphs = dict(_graphs.items(graph_ids, partial(_read_graphs, selection), GRAPHS_PER_STATEMENT))
    attached = read_latest(selection, outputs)
    keys = ((fact.details_id, fact.project_id) for fact in outputs)
    details = dict(bodies(selection.connection, tables.details, keys))

    @cache
    def op(op_id: int, version: int) -> BuildOp:
        return BuildOp(*selection.op_names[op_id][:2], version or None)

    def build(fact: Fact) -> Build:
        known = fact.id_text, STATUS_NAMES[fact.status], branches[fact.line_id][0], fact.commit_id
        model_format = contents.variant(fact)[1]
        if fact.status != SUCCEEDED:
            failure = contents.failure(fact)
            error = _error(failure.cause, map(str, failure.blockers), failure.message)
            return Build(*known, model_format, error=error)
        if fact not in outputs:
            return Build(*known, model_format, size_bytes=fact.size_bytes or None)
        graph = graphs.get(fact.graph_id or b"", _Graph())
        record = Conversion.FromString(details[fact.details_id, fact.project_id])
        record.log.MergeFromString(graph.types)
        latest = attached[fact]
        ops = (
            op(count.op_id, version)
            for count in mixes[fact.mix_id].counts
            for version in {version for version, _, _ in count.forms}
        )
        return Build(
            *known,
            contents.mix(fact).model_format or model_format,
            size_bytes=fact.size_bytes or None,
            min_runtime=contents.mix(fact).min_runtime or None,
            ops=sorted(ops, key=lambda op: (op.op, op.kind, op.version or 0)) or None,
            features=contents.features(fact),
            micro_refusals=list(graph.micro_refusals),
            inputs=_ports(record, "inputs"),
            outputs=_ports(record, "outputs"),
            trials=[_trial(name, it.message.trial) for name, it in sorted(latest.trials.items())],
            agreement=latest.comparison and _agreement(latest.comparison.message.comparison),
            measurements=[
                BuildMeasurement(*key, it.value) for key, it in sorted(latest.measurements.items())
            ],
            lacks_weights=any(each.code == WEIGHTS_NOT_FOUND for each in record.output.findings),
        )

    return {fact.id: build(fact) for fact in facts}


def _ports(record: Conversion, role: Role) -> list[BuildPort] | None:
    def port(t: Tensor) -> BuildPort:
        quantized = (t.scale, t.zero_point) if t.scale and math.isfinite(t.scale) else (None, None)
        return BuildPort(t.name or None, t.data_type or None, t.shape or None, *quantized)

    return list(map(port, tensors_of(record, role))) or None


def _trial(target: str, trial: Trial) -> BuildTrial:
    optional = ("loads", "ops", "accelerated_ops", "partitions", "arena_bytes")
    known = {field: getattr(trial, field) for field in optional if trial.HasField(field)}
    blockers = (str(Blocker(each.op, each.data_type)) for each in trial.error.blockers)
    error = "" if trial.loads else _error(trial.error.cause, blockers, trial.error.message)
    fallbacks = sorted({each.op for each in trial.fallbacks})
    return BuildTrial(target, error=error, fallbacks=fallbacks, cause=trial.error.cause, **known)


def _agreement(comparison: Comparison) -> BuildAgreement:
    return BuildAgreement(
        comparison.agrees if comparison.HasField("agrees") else None,
        min((each.snr_db for each in comparison.outputs if each.HasField("snr_db")), default=None),
        comparison.first_divergence.op or None,
        comparison.input_source or None,
    )


def _error(cause: str, blockers: Iterable[str], message: str) -> str:
    """As in "needs Flex (Erf)"."""
    words = cause.replace("_", " ").replace("flex", "Flex")
    detail = listed(blockers) or message.strip().partition("\n")[0][:MAX_ERROR_CHARS]
    if cause in ("", "unknown"):
        return detail or "no cause is known"
    return f"{words} ({detail})" if detail else words


def _read_graphs(selection: Selection, ids: list[bytes]) -> dict[bytes, _Graph]:
    def graph(body: bytes) -> _Graph:
        log = read_body(body)
        refusals = tuple(sorted({refusal.op for refusal in refused_in_log(log)}))
        types = TocoConversionLog(
            input_tensor_types=map(clean, log.input_tensor_types),
            output_tensor_types=map(clean, log.output_tensor_types),
        )
        return _Graph(types.SerializeToString(), refusals)

    graphs = tables.graphs
    query = select(graphs.c.graph_id, graphs.c.body).where(*selection.in_projects(graphs))
    return {
        id_: graph(body) for id_, body in selection.rows(query.where(graphs.c.graph_id.in_(ids)))
    }
