"""Reading and filling a spool in tests."""

import os
from pathlib import Path

from convlog.client.recording.ids import new_id
from convlog.client.spool.envelope import Envelope
from convlog.client.spool.folder import Spool
from convlog.client.spool.names import ATTACHMENT_SUFFIX, file_name, is_attachment
from convlog.wire.messages import Attachment, Conversion, Measurements


def open_spool(directory=None):
    return Spool(Path(directory or os.environ["CONVLOG_SPOOL_DIR"]), max_bytes=2**30)


def put(url, **fields):
    """Leave a record as an earlier run would have. Returns its file."""
    spool, record = open_spool(), Conversion(id=new_id(), **fields)
    name = file_name(url, record.project, record.id)
    assert spool.put(name, Envelope(url, record.SerializeToString()))
    return spool.waiting_dir / name


def put_attachment(url, target="", project=""):
    figures = Measurements(values={"accuracy": 0.5}, target=target)
    item = Attachment(id=new_id(), project=project, conversion_id=new_id(), measurements=figures)
    spool, name = open_spool(), file_name(url, project, item.id, ATTACHMENT_SUFFIX)
    assert spool.put(name, Envelope(url, item.SerializeToString()))
    return spool.attachments_dir / name


def spooled(directory=None):
    """The conversions that are waiting, oldest first."""
    spool = open_spool(directory)
    names = (name for names in spool.waiting().values() for name in names)
    envelopes = (spool.read(name) for name in names if not is_attachment(name))
    records = (Conversion.FromString(each.record) for each in envelopes if each)
    return sorted(records, key=lambda record: record.id)
