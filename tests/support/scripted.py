"""A stand-in for the service on a real socket, which answers as a test tells it to."""

import gzip
import json
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from convlog.wire.messages import IngestRequest, IngestResponse

HANG = "take the request and never answer"
LOSE_ACK = "store the batch, then close without an answer"


@dataclass
class Reply:
    status: int = 200
    body: object = b""  # bytes, or else sent as JSON
    headers: dict = field(default_factory=dict)


@dataclass
class Request:
    method: str
    path: str
    headers: object
    body: bytes  # decompressed
    time: float

    @property
    def batch(self):
        return IngestRequest.FromString(self.body)


class ScriptedService:
    """Answers from `script` while that lasts, then by `rule(request)`, and else stores batches."""

    def __init__(self, *script, tls=None):
        self.script = deque(script)
        self.rule = lambda request: None
        self.requests = []
        self.dropped = 0
        self._stored = {}
        self._closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.service = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    @property
    def records(self):
        """Each id's first record, oldest id first."""
        return [record for _, record in sorted(self._stored.items())]

    def answer(self, request):
        self.requests.append(request)
        reply = self.script.popleft() if self.script else self.rule(request)
        if reply is HANG:
            self._closing.wait()
            return None
        if isinstance(reply, Reply):
            return reply
        response = IngestResponse()
        self.dropped += request.batch.dropped
        for index, record in enumerate(request.batch.conversions):
            if record.model == "reject me":
                response.rejected.add(index=index, id=record.id, reason="as it asked")
            elif self._stored.setdefault(record.id, record) is record:
                response.accepted += 1
            else:
                response.duplicates += 1
        if reply is LOSE_ACK:
            return None
        return Reply(200, response.SerializeToString(), {"Content-Type": "application/x-protobuf"})

    def close(self):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        size = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(size)
        if len(body) < size:  # the client has died
            return
        if self.headers.get("Content-Encoding") == "gzip":
            body = gzip.decompress(body)
        request = Request(self.command, self.path, self.headers, body, time.monotonic())
        reply = self.server.service.answer(request)
        if reply is None:
            return
        data = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        with suppress(OSError):
            self.send_response(reply.status)
            for name, value in {"Content-Length": len(data), **reply.headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(data)

    do_POST = do_PUT = do_GET

    def log_message(self, *_):
        pass
