"""A spool file: gzip of one line of JSON, then one serialized Conversion or Attachment.

gzip's checksum is what finds damage. docs/delivery.md defines the format, which is stored on
users' disks and so can only be added to.
"""

import gzip
import json
import zlib
from typing import NamedTuple

from convlog.errors import FormatError
from convlog.wire.limits import MAX_REQUEST_BYTES

MAX_HEADER_BYTES = 8 * 1024  # which also bounds how deeply it can nest
MAX_REASON_CHARS = 500
MAX_ENVELOPE_BYTES = MAX_REQUEST_BYTES + 64 * 1024


class Envelope(NamedTuple):
    url: str  # where the record is to go
    record: bytes
    pid: int = 0  # of a marker: the process that converts,
    supervisor: str = ""  # and the `convlog run` that started it
    reason: str = ""  # why it was set aside

    def pack(self) -> bytes:
        header = {"url": self.url, "pid": self.pid, "supervisor": self.supervisor}
        if self.reason:
            header["reason"] = self.reason[:MAX_REASON_CHARS]
        return gzip.compress(json.dumps(header).encode() + b"\n" + self.record, compresslevel=1)


def unpack(data: bytes) -> Envelope:
    inflater = zlib.decompressobj(wbits=16 + zlib.MAX_WBITS)
    try:
        line, _, record = inflater.decompress(data, MAX_ENVELOPE_BYTES).partition(b"\n")
        header = json.loads(line[:MAX_HEADER_BYTES])
        envelope = Envelope(
            str(header["url"]),
            record,
            header.get("pid", 0),
            str(header.get("supervisor", "")),
            str(header.get("reason", "")),
        )
    except (zlib.error, ValueError, TypeError, KeyError, RecursionError) as error:
        raise FormatError("it is damaged") from error
    if not inflater.eof:
        raise FormatError("it is cut short or too large")
    return envelope
