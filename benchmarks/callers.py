"""HTTP clients, from the standard library so that the peers' environments can use them too."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from typing import TypeVar

CLIENTS = 32
TIMEOUT_SECONDS = 120

T = TypeVar("T")


class Refused(Exception):
    """An answer other than 200."""

    def __init__(self, path: str, status: int, content: bytes) -> None:
        super().__init__(f"{path} answered {status}: {content[:200].decode(errors='replace')}")
        self.status = status


def connect(port: int) -> HTTPConnection:
    return HTTPConnection("127.0.0.1", port, timeout=TIMEOUT_SECONDS)


def call(
    connection: HTTPConnection,
    path: str,
    body: bytes | None = None,
    headers: dict[str, str] | None = None,
) -> bytes:
    """A POST if there is a body, and else a GET."""
    connection.request("GET" if body is None else "POST", path, body, headers or {})
    reply = connection.getresponse()
    content = reply.read()
    if reply.status != 200:
        raise Refused(path, reply.status, content)
    return content


def together(port: int, send: Callable[[HTTPConnection, T], object], items: Sequence[T]) -> None:
    """Each client keeps its connection, and waits for one answer before it sends again."""

    def client(first: int) -> None:
        with closing(connect(port)) as connection:
            for item in items[first::CLIENTS]:
                send(connection, item)

    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(client, range(CLIENTS)))
