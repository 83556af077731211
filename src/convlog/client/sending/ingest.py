"""Sending serialized items, in requests that fit the service's limits."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from google.protobuf.message import DecodeError

from convlog.client.address import is_grpc
from convlog.client.sending.errors import KindRefused, Refused, Unavailable, unrecognized_reply
from convlog.client.sending.kinds import ATTACHMENTS, Kind
from convlog.wire.limits import MAX_BATCH_RECORDS, MAX_REQUEST_BYTES
from convlog.wire.messages import IngestResponse, RawIngestRequest

# Well under the service's limit, so that a batch crosses a slow link before its timeout.
BATCH_BYTES = 8 * 1024 * 1024
FRAMING_BYTES = 16  # an item's tag and length, and the count of drops

Item = TypeVar("Item")


@dataclass(frozen=True)
class Rejection:
    """A record that the service will never accept."""

    index: int  # its place among the records sent, from 0
    id: str
    reason: str


@dataclass(frozen=True)
class SendResult:
    accepted: int = 0
    duplicates: int = 0
    rejected: tuple[Rejection, ...] = ()


class Transport(Protocol):
    url: str

    def ingest(self, kind: Kind, request: bytes, timeout: float) -> IngestResponse: ...

    def close(self) -> None: ...


def connect(url: str, token: str, ca_file: str) -> Transport:
    try:
        from convlog.client.sending.http import HttpTransport
    except ImportError as error:
        # `convlog run` lends convlog to a Python that may lack requests. It sends that Python's
        # records itself, so they are worth waiting for.
        raise Unavailable(f"this Python cannot send records: {error}") from error
    if not is_grpc(url):
        return HttpTransport(url, token, ca_file)
    from convlog.client.sending.grpc import GrpcTransport

    return GrpcTransport(url, token, ca_file)


def batches(items: Iterable[Item], size_of: Callable[[Item], int]) -> Iterator[list[Item]]:
    """Group the items, holding one batch in memory. One that is too large goes alone."""
    batch: list[Item] = []
    total = 0
    for item in items:
        size = size_of(item) + FRAMING_BYTES
        if batch and (total + size > BATCH_BYTES or len(batch) == MAX_BATCH_RECORDS):
            yield batch
            batch, total = [], 0
        batch.append(item)
        total += size
    if batch:
        yield batch


def send_batch(
    transport: Transport,
    kind: Kind,
    items: Sequence[tuple[str, bytes]],
    timeout: float,
    dropped: int = 0,
) -> SendResult:
    """Send pairs of id and item in one request. Raises ServiceError."""
    encoded = [data for _, data in items]
    request = RawIngestRequest(conversions=encoded, dropped=dropped).SerializeToString()
    if len(request) > MAX_REQUEST_BYTES and len(items) == 1:
        reason = f"the record is over the limit of {MAX_REQUEST_BYTES:,} bytes"
        return SendResult(rejected=(Rejection(0, items[0][0], reason),))
    try:
        reply = transport.ingest(kind, request, timeout)
    except (DecodeError, UnicodeDecodeError) as error:
        raise unrecognized_reply(transport.url) from error
    # Any web server can say 200. Only a reply that accounts for every item acknowledges them.
    rejected = tuple(Rejection(each.index, each.id, each.reason) for each in reply.rejected)
    places = {each.index for each in rejected if each.index < len(items)}
    if len(places) != len(rejected) or reply.accepted + reply.duplicates != len(items) - len(
        places
    ):
        raise unrecognized_reply(transport.url)
    return SendResult(reply.accepted, reply.duplicates, rejected)


def require_attachments(transport: Transport, timeout: float) -> None:
    """Raises KindRefused if the service takes no attachments at all."""
    try:
        send_batch(transport, ATTACHMENTS, [], timeout)
    except Refused as error:
        has_no_route = error.status in (404, 405) or "UNIMPLEMENTED" in str(error)
        advice = "; attachments wait until the service is upgraded" if has_no_route else ""
        raise KindRefused(f"{error}{advice}", error.status) from error
