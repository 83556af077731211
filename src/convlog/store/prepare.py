"""Checks a record, fills in what its sender left out, and splits it into what is stored.

A record is stored in parts that merge back into it: its graphs, its details and its failure (all of
which many records share), the columns of its fact, and the rest.
"""

import re
import uuid
from dataclasses import dataclass
from typing import NamedTuple

from convlog.errors import FormatError
from convlog.failures.explain import Blocker, explain, explain_crash, fingerprint
from convlog.store import identity
from convlog.store.graphs import Graph, take_graph
from convlog.store.names import DEFAULT_PROJECT, name
from convlog.store.times import DAY
from convlog.wire import messages
from convlog.wire.limits import MAX_BLOCKERS, MAX_TAGS
from convlog.wire.messages import Conversion, Failure, TocoConversionLog
from convlog.wire.text import clean

# A start further ahead of the time received would stay the model's latest until that day came.
MAX_CLOCK_LEAD = DAY

UUID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)
_SHA256 = re.compile(r"[0-9a-f]{64}")
_FAILED = (messages.STATUS_FAILED, messages.STATUS_CRASHED)
_STATUSES = frozenset(messages.Status.values())


class Fact(NamedTuple):
    """A row of `conversions`."""

    id: bytes
    project_id: int
    ts: int
    received: int
    batch: int
    model_id: int
    converter_id: int
    mix_id: int
    source_mix_id: int
    failure_id: int
    duration: int | None
    size_bytes: int
    status: int
    leads_run: bool
    details_id: bytes
    failure_details_id: bytes | None
    graph_id: bytes | None
    source_graph_id: bytes | None
    file_hash: bytes | None
    rest: bytes


class Group(NamedTuple):
    """What the records of one failure have in common."""

    fingerprint: str
    cause: str
    blockers: frozenset[tuple[str, str]]


@dataclass(frozen=True, slots=True)
class Prepared:
    """A fact, and the content that it points at."""

    fact: Fact
    project: str
    model: str
    converter: tuple[str, str]
    tags: dict[str, str]
    group: Group | None
    details: bytes
    failure_details: bytes
    graph: Graph | None
    source_graph: Graph | None


def prepare(sent: Conversion, received_us: int) -> Prepared:
    """Raises FormatError, with the reason, for a record that can never be stored."""
    _validate(sent)
    # What is left of the copy, once the other parts are taken out, is the details.
    record = Conversion()
    record.CopyFrom(sent)
    record_id = bytes.fromhex(sent.id.replace("-", ""))
    leads_run = sent.run_id == str(uuid.UUID(bytes=record_id))
    rest = Conversion(run_id="" if leads_run else sent.run_id)
    if record.HasField("ci"):
        rest.ci.CopyFrom(record.ci)

    status = sent.status or _implied_status(sent)
    group = _group(record, status) if status in _FAILED else None
    ts = sent.start_time_us or sent.log.log_generation_ts
    if not 0 < ts <= received_us + MAX_CLOCK_LEAD:
        rest.start_time_us, ts = sent.start_time_us, received_us

    graph = source_graph = file_hash = None
    if record.HasField("log"):
        if _SHA256.fullmatch(clean(record.log.model_hash)):
            file_hash = bytes.fromhex(record.log.model_hash)
        graph = _take_log(record.log, rest.log, source=False, format=sent.output.format)
        if file_hash:
            rest.log.ClearField("model_hash")
    if record.HasField("source_log"):
        source_graph = _take_log(record.source_log, rest.source_log, source=True)

    project = name(sent.project) or DEFAULT_PROJECT
    model = name(sent.model) or _unnamed(graph or source_graph)
    version = sent.converter_version or clean(sent.log.tf_lite_version)
    converter = name(sent.converter), name(version)
    tags = {name(key): name(value) for key, value in sorted(sent.tags.items())}

    for taken in (
        "id",
        "project",
        "model",
        "status",
        "run_id",
        "start_time_us",
        "duration_us",
        "ci",
    ):
        record.ClearField(taken)
    if sent.output.size_bytes:
        record.output.ClearField("size_bytes")
    failure = _take_failure(record) if record.HasField("failure") else b""
    details = record.SerializeToString(deterministic=True)

    fact = Fact(
        id=record_id,
        project_id=identity.project_id(project),
        ts=ts,
        received=received_us,
        batch=0,
        model_id=identity.model_id(project, model),
        converter_id=identity.converter_id(*converter),
        mix_id=graph.mix_id if graph else 0,
        source_mix_id=source_graph.mix_id if source_graph else 0,
        failure_id=identity.failure_id(group.fingerprint) if group else 0,
        duration=sent.duration_us if sent.HasField("duration_us") else None,
        size_bytes=sent.output.size_bytes,
        status=status,
        leads_run=leads_run,
        details_id=identity.details_id(details),
        failure_details_id=identity.details_id(failure) if failure else None,
        graph_id=graph.graph_id if graph else None,
        source_graph_id=source_graph.graph_id if source_graph else None,
        file_hash=file_hash,
        rest=rest.SerializeToString(),
    )
    return Prepared(
        fact, project, model, converter, tags, group, details, failure, graph, source_graph
    )


def _validate(record: Conversion) -> None:
    if not record.id:
        raise FormatError("the record has no id")
    if not UUID.fullmatch(record.id):
        raise FormatError("the id is not a UUID")
    if record.status not in _STATUSES:
        raise FormatError(f"{record.status} is not a status")
    if not (record.status or record.HasField("failure") or record.log.ListFields()):
        raise FormatError("the record is empty: it has no status, and no field of a log")
    if record.duration_us < 0:
        raise FormatError("the duration is negative")
    if record.output.size_bytes < 0:
        raise FormatError("the output's size is negative")
    if len(record.tags) > MAX_TAGS:
        raise FormatError(f"the record has {len(record.tags):,} tags; the limit is {MAX_TAGS}")
    if len(record.failure.blockers) > MAX_BLOCKERS:
        raise FormatError(f"the failure has more than {MAX_BLOCKERS:,} blockers")


def _implied_status(record: Conversion) -> int:
    failed = record.HasField("failure") or clean(record.log.toco_err_logs).strip()
    return messages.STATUS_FAILED if failed else messages.STATUS_SUCCEEDED


def _group(record: Conversion, status: int) -> Group:
    """Completes the record's failure as far as its sender did not."""
    failure = record.failure
    if not (failure.cause or failure.blockers):
        text = failure.message or clean(record.log.toco_err_logs)
        found = explain_crash("", text) if status == messages.STATUS_CRASHED else explain(text)
        given = Failure(fingerprint=failure.fingerprint)
        failure.CopyFrom(found.to_message())
        failure.MergeFrom(given)
    blockers = frozenset((name(b.op), name(b.data_type)) for b in failure.blockers)
    failure.cause = failure.cause or "unknown"
    if not failure.fingerprint:
        known = [Blocker(*blocker) for blocker in sorted(blockers)]
        failure.fingerprint = fingerprint(failure.cause, known, failure.message)
    return Group(name(failure.fingerprint), name(failure.cause), blockers)


def _take_failure(record: Conversion) -> bytes:
    part = Conversion(failure=record.failure)
    record.ClearField("failure")
    if record.log.toco_err_logs:
        _copy_field(part.log, "toco_err_logs", record.log.toco_err_logs)
        record.log.ClearField("toco_err_logs")
    return part.SerializeToString(deterministic=True)


def _take_log(
    log: TocoConversionLog, rest: TocoConversionLog, *, source: bool, format: str = ""
) -> Graph | None:
    """Moves a log's time and hash to `rest`, and returns its graph. What stays is details."""
    shared = TocoConversionLog()
    for descriptor, value in log.ListFields():
        if descriptor.name in ("log_generation_ts", "model_hash"):
            _copy_field(rest, descriptor.name, value)
        elif descriptor.name in ("tf_lite_version", "os_version", "toco_err_logs"):
            _copy_field(shared, descriptor.name, value)
    graph = take_graph(log, source=source, format=format)
    log.CopyFrom(shared)
    return graph


def _copy_field(log: TocoConversionLog, field: str, value: str | bytes | int) -> None:
    if isinstance(value, bytes):
        # A string that is not UTF-8 can be parsed into a log, but not assigned.
        log.MergeFromString(messages.RawLogText(**{field: value}).SerializeToString())
    else:
        setattr(log, field, value)


def _unnamed(graph: Graph | None) -> str:
    return f"graph-{graph.graph_id.hex()[:8]}" if graph else "unnamed"
