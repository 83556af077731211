"""Channels first or last. ONNX and ExecuTorch usually take NCHW, and TFLite takes NHWC."""

from __future__ import annotations

from typing import Any

import numpy as np

from .difference import MAX_SNR_DB, Difference
from .runner import Port, Runner

# What is done to a tensor of the reference to give it the model's layout.
AS_IT_IS, CHANNELS_LAST = "as it is", "channels last"
MOVES = (AS_IT_IS, CHANNELS_LAST, "channels first")


def axes(move: str, rank: int) -> list[int]:
    if move == AS_IT_IS or rank < 3:
        return list(range(rank))
    return [0, *range(2, rank), 1] if move == CHANNELS_LAST else [0, rank - 1, *range(1, rank - 1)]


def input_axes(ours: Port, theirs: Port, preferred: str) -> list[int]:
    """Of the first move that fits, since a model's inputs need not all have been moved."""
    rank = len(theirs.shape)
    for move in (preferred, *MOVES) if rank == len(ours.shape) else ():
        moved = [theirs.shape[axis] for axis in axes(move, rank)]
        if all(a == b or -1 in (a, b) for a, b in zip(ours.shape, moved)):
            return axes(move, rank)
    return axes(AS_IT_IS, rank)


class Transposed:
    """A reference that takes its inputs in the model's layout."""

    def __init__(self, reference: Runner, orders: list[list[int]]) -> None:
        self.original, self.orders = reference, orders
        self.outputs = reference.outputs
        self.inputs = [
            port._replace(
                shape=tuple(port.shape[at] for at in order),
                stated=tuple(port.stated[at] for at in order),
            )
            for port, order in zip(reference.inputs, orders)
        ]

    def run(self, values: list[Any]) -> list[Any]:
        moved = [
            np.transpose(value, np.argsort(order)) if np.ndim(value) == len(order) > 2 else value
            for value, order in zip(values, self.orders)
        ]
        return self.original.run(moved)


class AnyLayout:
    """An output's difference in each layout that fits. Sizes can be equal, so values decide."""

    def __init__(self, moves: tuple[str, ...]) -> None:
        self._differences = {move: Difference() for move in moves}

    def add(self, found: Any, expected: Any) -> AnyLayout:
        expected = np.asarray(expected)
        for move, difference in self._differences.items():
            difference.add(found, expected.transpose(axes(move, expected.ndim)))
        return self

    def best(self) -> Difference:
        return max(self._differences.values(), key=closeness)


def closeness(difference: Difference) -> float:
    snr = difference.snr_db()
    return -2 * MAX_SNR_DB if difference.shapes_differ else -MAX_SNR_DB if snr is None else snr
