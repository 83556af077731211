"""Sends the demo's records to CONVLOG_URL, with a team's own runtime profile."""

import time

import convlog
from convlog.demo.records import records

with convlog.Client(project="search") as client:
    assert not client.send(records(time.time_ns() // 1000)).rejected
    client.add_runtime(client.runtime("tflite-2.14") | {"name": "phone"})
