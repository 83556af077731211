"""Checks a record, fills in what its sender left out, and splits it into what is stored.

A record is stored in parts that merge back into it: its graphs, its details and its failure (all of
which many records share), the columns of its fact, and the rest.
"""

import re
from typing import NamedTuple

from convlog.errors import FormatError
from convlog.failures.explain import Blocker, explain, explain_crash, fingerprint
from convlog.store import identity
from convlog.store.graphs import Graph, graph_of
from convlog.store.names import DEFAULT_PROJECT, name
from convlog.store.times import DAY
from convlog.wire import messages
from convlog.wire.limits import MAX_BLOCKERS, MAX_TAGS
from convlog.wire.messages import Conversion, Failure, TocoConversionLog
from convlog.wire.text import clean

# A start further ahead of the time received would stay the model's latest until that day came.
MAX_CLOCK_LEAD = DAY

UUID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)
_USUAL_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_SHA256 = re.compile(r"[0-9a-f]{64}")
_FAILED = (messages.STATUS_FAILED, messages.STATUS_CRASHED)
_NOT_DETAILS = ("id", "project", "model", "status", "run_id", "start_time_us", "duration_us", "ci")
# These differ from one conversion of a graph to the next. The first two differ every time.
_RUN_FIELDS = ("log_generation_ts", "model_hash", "tf_lite_version", "os_version", "toco_err_logs")
_STATUSES = frozenset(messages.Status.values())


class Fact(NamedTuple):
    """A row of `conversions`."""

    id: bytes
    project_id: int
    ts: int
    received: int
    model_id: int
    converter_id: int
    mix_id: int
    source_mix_id: int
    failure_id: int
    duration: int | None
    size_bytes: int
    variant_id: int
    status: int
    leads_run: bool
    details_id: bytes
    failure_details_id: bytes | None
    graph_id: bytes | None
    source_graph_id: bytes | None
    file_hash: bytes | None
    rest: bytes
    batch: int = 0  # the writer sets it


class Group(NamedTuple):
    """What the records of one failure have in common."""

    fingerprint: str
    cause: str
    blockers: frozenset[tuple[str, str]]


class Prepared(NamedTuple):
    """A fact, and the content that it points at."""

    fact: Fact
    project: str
    model: str
    converter: tuple[str, str]
    group: Group | None
    details: bytes
    failure_details: bytes
    graph: Graph | None
    source_graph: Graph | None


def prepare(record: Conversion, received_us: int) -> Prepared:
    """Takes the record apart, so that what is left of it is its details.

    Raises FormatError, with the reason, for a record that can never be stored.
    """
    _validate(record)
    record_id, log, output = record.id, record.log, record.output
    leads_run = record.run_id == record_id and bool(_USUAL_UUID.fullmatch(record_id))
    rest = Conversion() if leads_run else Conversion(run_id=record.run_id)
    if record.HasField("ci"):
        rest.ci.CopyFrom(record.ci)

    status = record.status or _implied_status(record)
    group = _group(record, status) if status in _FAILED else None
    ts = record.start_time_us or log.log_generation_ts
    if not 0 < ts <= received_us + MAX_CLOCK_LEAD:
        rest.start_time_us, ts = record.start_time_us, received_us
    converter = name(record.converter), name(record.converter_version or clean(log.tf_lite_version))

    graph = source_graph = file_hash = None
    if record.HasField("log"):
        graph = _take_log(log, rest.log, source=False, format=output.format)
        if _SHA256.fullmatch(clean(rest.log.model_hash)):
            file_hash = bytes.fromhex(rest.log.model_hash)
            rest.log.ClearField("model_hash")
    if record.HasField("source_log"):
        source_graph = _take_log(record.source_log, rest.source_log, source=True)

    project = name(record.project) or DEFAULT_PROJECT
    model = name(record.model) or _unnamed(graph or source_graph)
    duration = record.duration_us if record.HasField("duration_us") else None
    if size_bytes := output.size_bytes:
        output.ClearField("size_bytes")
    failure = _take_failure(record) if record.HasField("failure") else b""
    for field in _NOT_DETAILS:
        record.ClearField(field)
    details = record.SerializeToString(deterministic=True)

    fact = Fact(
        id=bytes.fromhex(record_id.replace("-", "")),
        project_id=identity.project_id(project),
        ts=ts,
        received=received_us,
        model_id=identity.model_id(project, model),
        converter_id=identity.converter_id(*converter),
        mix_id=graph.mix_id if graph else 0,
        source_mix_id=source_graph.mix_id if source_graph else 0,
        failure_id=identity.failure_id(group.fingerprint) if group else 0,
        duration=duration,
        size_bytes=size_bytes,
        variant_id=identity.variant_id(output.variant),
        status=status,
        leads_run=leads_run,
        details_id=identity.details_id(details),
        failure_details_id=identity.details_id(failure) if failure else None,
        graph_id=graph.graph_id if graph else None,
        source_graph_id=source_graph.graph_id if source_graph else None,
        file_hash=file_hash,
        rest=rest.SerializeToString(),
    )
    return Prepared(fact, project, model, converter, group, details, failure, graph, source_graph)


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
    has_hash = bool(log.model_hash)
    values = [(field, getattr(log, field)) for field in _RUN_FIELDS if log.HasField(field)]
    for field, _ in values:
        log.ClearField(field)
    graph = graph_of(log, source=source, has_hash=has_hash, format=format)
    log.Clear()
    for field, value in values:
        _copy_field(rest if field in _RUN_FIELDS[:2] else log, field, value)
    return graph


def _copy_field(log: TocoConversionLog, field: str, value: str | bytes | int) -> None:
    if isinstance(value, bytes):
        # A string that is not UTF-8 can be parsed into a log, but not assigned.
        log.MergeFromString(messages.RawLogText(**{field: value}).SerializeToString())
    else:
        setattr(log, field, value)


def _unnamed(graph: Graph | None) -> str:
    return f"graph-{graph.graph_id.hex()[:8]}" if graph else "unnamed"
