"""A proxy on loopback that can lose the service's acknowledgements."""

import socket
import threading
from contextlib import suppress

HTTP2_HEAD_BYTES = 9
HTTP2_DATA = 0


class Proxy:
    def __init__(self, port, *, grpc):
        self.dropping = False
        self.sent = 0  # pieces of requests
        self.dropped = 0  # acknowledgements
        self.refused = 0  # answers of 503
        self._target = "127.0.0.1", port
        self._answers = _grpc_answers if grpc else _http_answers
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"{'grpc' if grpc else 'http'}://127.0.0.1:{self._listener.getsockname()[1]}"
        _start(self._accept)

    def close(self):
        _hang_up(self._listener)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                _start(self._serve, self._listener.accept()[0])

    def _serve(self, client):
        with suppress(OSError), client, socket.create_connection(self._target) as service:
            for end in (client, service):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            requests = _start(self._pass_requests, client, service)
            with suppress(OSError), service.makefile("rb") as stream:
                for data, acknowledges in self._answers(stream):
                    if acknowledges and self.dropping:
                        self.dropped += 1
                        break
                    self.refused += data.startswith(b"HTTP/1.1 503")
                    client.sendall(data)
            _hang_up(client, service)
            requests.join()

    def _pass_requests(self, client, service):
        with suppress(OSError):
            while data := client.recv(1 << 16):
                service.sendall(data)
                self.sent += 1
        _hang_up(client, service)


def _http_answers(stream):
    while data := stream.read1():
        yield data, data.startswith(b"HTTP/1.1 200")


def _grpc_answers(stream):
    """A refusal comes in headers alone, so a frame of data is an acknowledgement."""
    while len(head := stream.read(HTTP2_HEAD_BYTES)) == HTTP2_HEAD_BYTES:
        yield head + stream.read(int.from_bytes(head[:3], "big")), head[3] == HTTP2_DATA


def _hang_up(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)


def _start(work, *arguments):
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread
