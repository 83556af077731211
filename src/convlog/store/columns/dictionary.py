"""Dictionary encoding: a small code stands for each long id."""

import threading
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]

_INTEGERS = (np.int8, np.int16, np.int32, np.int64)


class Dictionary:
    """It only grows, so a code keeps its meaning. Code 0 is the id that means none."""

    def __init__(self, dtype: DTypeLike, none: object = 0) -> None:
        # The ids by code, and the codes in the order of their ids. Replaced together.
        self._entries = np.array([none], dtype), np.zeros(1, np.intp)
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._entries[0])

    def encode(self, values: Iterable[Any]) -> Array:
        distinct, positions = np.unique(self._array(values), return_inverse=True)
        with self._lock:
            codes, places = self._search(distinct)
            if (is_new := codes < 0).any():
                ids, order = self._entries
                codes[is_new] = np.arange(len(ids), len(ids) + is_new.sum())
                order = np.insert(order, places[is_new], codes[is_new])
                self._entries = np.concatenate([ids, distinct[is_new]]), order
        return narrowest(codes)[positions]

    def find(self, values: Iterable[Any]) -> Array:
        """The code of each, or -1 if it has none."""
        return self._search(self._array(values))[0]

    def ids(self, codes: Array) -> Array:
        return self._entries[0].take(codes)

    def decode(self, codes: Array) -> list[Any]:
        ids = self.ids(codes)
        if ids.dtype.kind != "S":
            return list(ids.tolist())
        return list(np.where(codes == 0, np.array(None), whole_bytes(ids)).tolist())

    def table(self, numbers: Mapping[Any, int]) -> Array:
        """By code, the number given for its id, or 0."""
        codes, given = self.find(numbers), narrowest(np.array([*numbers.values()], np.int64))
        table = np.zeros(len(self) + 1, given.dtype)  # The last takes the -1 of unknown ids.
        table[codes] = given
        return table

    def ranks(self, codes: Array) -> Array:
        """Numbers that sort as their ids do."""
        return self._entries[1].argsort()[codes]

    def _array(self, values: Iterable[Any]) -> Array:
        return np.fromiter(values, self._entries[0].dtype)

    def _search(self, values: Array) -> tuple[Array, Array]:
        ids, order = self._entries
        places = np.searchsorted(ids, values, sorter=order)
        codes = order.take(places, mode="clip")
        return np.where(ids[codes] == values, codes, -1), places


def narrowest(numbers: Array) -> Array:
    """In the smallest type that holds them. None may be below -128."""
    largest = numbers.max(initial=0)
    return numbers.astype(next(kind for kind in _INTEGERS if largest <= np.iinfo(kind).max))


def whole_bytes(ids: Array) -> Array:
    """NumPy would take zeros at the end for padding, and drop them."""
    return ids.view(f"V{ids.itemsize}").astype(object)
