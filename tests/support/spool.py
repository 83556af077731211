"""Reading a spool in tests."""

import os
from pathlib import Path

from convlog.client.spool import Spool
from convlog.wire.messages import Conversion


def open_spool(directory=None):
    return Spool(Path(directory or os.environ["CONVLOG_SPOOL_DIR"]), max_bytes=2**30)


def spooled(directory=None):
    """The records that are waiting, oldest first."""
    spool = open_spool(directory)
    envelopes = (spool.read(name) for names in spool.waiting().values() for name in names)
    records = (Conversion.FromString(each.record) for each in envelopes if each)
    return sorted(records, key=lambda record: record.id)
