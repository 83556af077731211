"""Checks a record, fills in what its sender left out, and splits it into what is stored.

A record is stored in parts that merge back into it: its graphs and its details (which many records
share, and which are parsed only the first time), the columns of its fact, and the rest.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from google.protobuf.message import DecodeError, Message

from convlog.errors import FormatError
from convlog.store.schema import identity, times
from convlog.store.schema.facts import SUCCEEDED, Fact
from convlog.store.schema.names import DEFAULT_PROJECT, name
from convlog.store.schema.times import DAY
from convlog.store.writing.details import Details, details_of, within_limits
from convlog.store.writing.graphs import Graph, identify
from convlog.store.writing.lines import Origin, line_ids, origin_of
from convlog.wire.limits import MAX_TEXT_CHARS
from convlog.wire.messages import Conversion, RawConversion

# A start further ahead of the time received would stay the model's latest until that day came.
MAX_CLOCK_LEAD = DAY

UUID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)
_USUAL_UUID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}")
_SHA256 = re.compile(rb"[0-9a-fA-F]{64}")
_OWN_FIELDS = (
    "id",
    "project",
    "model",
    "run_id",
    "start_time_us",
    "duration_us",
    "ci",
    "source_hash",
)


class Prepared(NamedTuple):
    """A fact, and the content that it points at."""

    fact: Fact
    project: str
    model: str
    details: Details
    origin: Origin
    graph: Graph | None
    source_graph: Graph | None


class Rejected(FormatError):
    """A record that can never be stored."""

    def __init__(self, record_id: str, reason: str) -> None:
        super().__init__(reason)
        self.record_id = record_id


def damaged(message: type[Message]) -> Rejected:
    return Rejected(
        "", f"not a {message.DESCRIPTOR.full_name}: it is damaged, or text is not UTF-8"
    )


def prepare(
    data: bytes | memoryview,
    received_us: int,
    admit: Callable[[str], str | None] = str,
    *,
    cut: bool = True,
) -> Prepared:
    """Takes a serialized Conversion. `admit` gives its project, from the one that it names.

    An import does not `cut` long text, since that was stored before there were limits.
    """
    record_id = ""
    try:
        if cut and len(data) > MAX_TEXT_CHARS:
            data = within_limits(data)
        record = RawConversion.FromString(data)  # type: ignore[arg-type]  # it takes a view
        record_id = record.id
        project = admit(name(record.project)) or DEFAULT_PROJECT
        return _split(record, data, project, received_us)
    except DecodeError as error:
        raise damaged(Conversion) from error
    except FormatError as error:
        raise Rejected(record_id, str(error)) from error


def _validate(record: RawConversion, data: bytes | memoryview) -> None:
    if record.duration_us < 0:
        raise FormatError("the duration is negative")
    if record.output.size_bytes < 0:
        raise FormatError("the output's size is negative")
    if not record.status:
        whole = Conversion.FromString(bytes(data))
        if not (whole.HasField("failure") or whole.log.ListFields()):
            raise FormatError("the record is empty: it has no status, and no field of a log")


def _split(
    record: RawConversion, data: bytes | memoryview, project: str, received_us: int
) -> Prepared:
    """Takes the record apart, until what is left of it is its details."""
    record_id, log, output, rest = record.id, record.log, record.output, RawConversion()
    is_usual = bool(_USUAL_UUID.fullmatch(record_id))
    if not (is_usual or UUID.fullmatch(record_id)):
        raise FormatError("the id is not a UUID" if record_id else "the record has no id")
    _validate(record, data)
    leads_run = is_usual and record.run_id == record_id
    if not leads_run:
        rest.run_id = record.run_id
    rest.source_hash = record.source_hash
    origin = Origin()
    if record.HasField("ci"):
        origin = origin_of(record.ci)
        rest.ci.CopyFrom(record.ci)
        if origin.commit == record.ci.commit:
            rest.ci.commit = ""
    ts = times.as_microseconds(record.start_time_us or log.log_generation_ts, received_us)
    if not 0 < ts <= received_us + MAX_CLOCK_LEAD:
        rest.start_time_us, ts = record.start_time_us, received_us

    has_hash, has_source_hash = bool(log.model_hash), bool(record.source_log.model_hash)
    file_hash = digest_of(log.model_hash)
    if file_hash and file_hash.hex().encode() == log.model_hash:  # Other spellings go to `rest`.
        log.ClearField("model_hash")
    content_hash = _split_off_content_hash(output, rest)
    sent = _split_off_graph(log, rest.log) if record.HasField("log") else b""
    source_sent = b""
    if record.HasField("source_log"):
        source_sent = _split_off_graph(record.source_log, rest.source_log)

    model = name(record.model)
    duration = record.duration_us if record.HasField("duration_us") else None
    if size_bytes := output.size_bytes:
        output.size_bytes = 0
    for field in _OWN_FIELDS:
        record.ClearField(field)
    details = details_of(record.SerializeToString())

    graph = source_graph = None
    if sent:
        graph = identify(Graph.of_output(data, has_hash, details.build, output.format), sent)
    if source_sent:
        source_graph = identify(Graph(data, True, has_source_hash), source_sent)
    model = model or _unnamed(graph or source_graph)
    model_id, failure = identity.model_id(project, model), details.failure
    fact = Fact(
        bytes.fromhex(record_id.replace("-", "")),
        identity.project_id(project),
        ts,
        received_us,
        model_id,
        identity.converter_id(*details.converter),
        graph.mix_id if graph else 0,
        source_graph.mix_id if source_graph else 0,
        identity.failure_id(details.fingerprint) if details.fingerprint else 0,
        duration,
        size_bytes,
        *line_ids(model_id, details.build, origin),
        origin.commit,
        details.status,
        details.status == SUCCEEDED or bool(details.fingerprint and failure and failure.blockers),
        leads_run,
        details.settings.details_id,
        failure.details_id if failure else None,
        graph.graph_id if graph else None,
        source_graph.graph_id if source_graph else None,
        file_hash,
        content_hash,
        rest.SerializeToString(),
    )
    return Prepared(fact, project, model, details, origin, graph, source_graph)


def digest_of(text: str | bytes) -> bytes | None:
    """A SHA-256 in hex, in either letter case."""
    digits = text.encode() if isinstance(text, str) else text
    return bytes.fromhex(digits.decode()) if _SHA256.fullmatch(digits) else None


def _split_off_content_hash(output: RawConversion.Output, rest: RawConversion) -> bytes | None:
    """Text that the digest would not give back goes to `rest`."""
    text = output.content_hash
    if not text:
        return None
    output.content_hash = ""
    digest = digest_of(text)
    if not digest or digest.hex() != text:
        rest.output.content_hash = text
    return digest


def _split_off_graph(log: RawConversion.Log, rest: RawConversion.Log) -> bytes:
    """Returns its bytes. The log's time and hash go to `rest`; its versions and error text stay."""
    if log.HasField("log_generation_ts"):
        rest.log_generation_ts = log.log_generation_ts
        log.ClearField("log_generation_ts")
    if log.HasField("model_hash"):
        rest.model_hash = log.model_hash
        log.ClearField("model_hash")
    whole = log.SerializeToString()
    log.DiscardUnknownFields()
    return whole.removeprefix(log.SerializeToString())


def _unnamed(graph: Graph | None) -> str:
    return f"graph-{graph.graph_id.hex()[:8]}" if graph else "unnamed"
