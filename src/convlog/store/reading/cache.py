"""Content by its digest, which can never change, kept in memory for all queries to share."""

import random
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Generic, TypeVar

from convlog.store.engine.sql import batched

K = TypeVar("K")
V = TypeVar("V")

EVICTED_SHARE = 0.1


class ContentCache(Generic[K, V]):
    """A plain dict, since an answer looks up thousands of keys and cachetools does so in Python."""

    def __init__(self, max_bytes: int, size: Callable[[V], int]) -> None:
        self._values: dict[K, V] = {}
        self._max_bytes, self._bytes = max_bytes, 0
        self._size, self._lock = size, threading.Lock()

    def items(
        self, keys: Iterable[K], read: Callable[[list[K]], Mapping[K, V]], batch: int = 1_000
    ) -> Iterator[tuple[K, V]]:
        """Each key with its value. `read` is given those that are not in memory."""
        keys, values = set(keys), self._values
        with self._lock:
            known = {key: values[key] for key in keys if key in values}
        yield from known.items()
        for some in batched(keys.difference(known), batch):
            for key, value in read(some).items():
                self._add(key, value)
                yield key, value

    def _add(self, key: K, value: V) -> None:
        with self._lock:
            if key in self._values or (size := self._size(value)) > self._max_bytes:
                return
            # At random: a query reads all that it needs in turn, which would defeat an LRU.
            while self._bytes + size > self._max_bytes:
                for old in random.sample(
                    [*self._values], 1 + int(len(self._values) * EVICTED_SHARE)
                ):
                    self._bytes -= self._size(self._values.pop(old))
            self._values[key] = value
            self._bytes += size
