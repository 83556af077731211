"""The samples that both models run on. A sample holds real values for each input, in order."""

from __future__ import annotations

from typing import Any

import numpy as np

from .runner import Mismatch, Port

# Sizes for a dynamic dimension, tried in turn: a convolution fails on too small an image.
DYNAMIC_SIZES = (8, 64, 224)
_WORDS = (b"the", b"quick brown fox", b"good", b"not bad at all", b"42")


def generated(pairs: list[tuple[Port, Port]], count: int, seed: int, size: int) -> list[list[Any]]:
    """From each input of the model and of the reference. A `size` of 0 takes the file's own."""
    random = np.random.RandomState(seed)  # not the global one; the same in every NumPy
    return [[_values(*pair, size, random) for pair in pairs] for _ in range(count)]


def _values(port: Port, other: Port, size: int, random: Any) -> Any:
    fixed = other.shape if len(other.shape) == len(port.shape) else port.shape
    is_batched = len(port.shape) > 1
    shape = list(map(max, port.shape, fixed))
    for axis, dim in enumerate(shape):
        if dim < 0:
            shape[axis] = size if size and (axis or not is_batched) else port.stated[axis]
    limits = [each.limits for each in (port, other) if each.limits]
    if limits:
        limits = [(max(low for low, _ in limits), min(high for _, high in limits)), limits[0]]
        limits = [(low, high) for low, high in limits if low <= high]
    dtype = np.dtype(port.dtype)
    if port.scale or other.scale or dtype.kind in "fc":
        # A calibrated range ends at the rarest values. Inputs spread evenly over it would drive
        # later layers past their own ranges, and fail a sound model.
        low, high = (limits or [(-1, 1)])[0]
        values = random.normal((low + high) / 2, (high - low) / 8, shape)
        return np.asarray(np.clip(values, low, high), np.float32)
    if dtype.kind in "SUO":
        return np.asarray(random.choice(_WORDS, shape))
    # Bytes are usually pixels. Wider integers are usually indices, sizes or masks.
    is_byte = dtype.kind in "iu" and dtype.itemsize == 1
    whole = (np.iinfo(dtype).min, np.iinfo(dtype).max) if is_byte else (0, 1)
    low, high = (limits or [whole])[0]
    return np.asarray(random.randint(int(low), int(high) + 1, shape), dtype)


def given(pairs: list[tuple[Port, Port]], arrays: dict[str, Any], key: str) -> list[list[Any]]:
    """Splits the caller's arrays into samples of the shapes that both models take."""
    chosen = _choose(pairs, arrays, key)
    columns = [_split(*pair, _real(*pair, array)) for pair, array in zip(pairs, chosen)]
    count = max(map(len, columns), default=1)
    if any(len(column) not in (1, count) for column in columns):
        counts = ", ".join(f"{len(c)} of {port.name!r}" for (port, _), c in zip(pairs, columns))
        raise Mismatch(f"the inputs hold different numbers of samples: {counts}")
    return [[column[at % len(column)] for column in columns] for at in range(count)]


def _choose(pairs: list[tuple[Port, Port]], arrays: dict[str, Any], key: str) -> list[Any]:
    """By "signature/name", by name, or else in order, as numpy.savez names its arguments."""
    names = [
        next((n for n in (f"{key}/{a.name}", a.name, b.name, f"arr_{at}") if n in arrays), None)
        for at, (a, b) in enumerate(pairs)
    ]
    if len(pairs) == len(arrays) == 1 and (names[0] or "/" not in next(iter(arrays))):
        return list(arrays.values())
    if None in names:
        wanted = ", ".join(repr(port.name) for port, _ in pairs)
        where = f"the signature {key!r}" if key else "the model"
        raise Mismatch(
            f"{where} takes {wanted}, and the inputs hold {', '.join(map(repr, arrays))}"
        )
    return [arrays[str(name)] for name in names]


def _real(port: Port, other: Port, array: Any) -> Any:
    """Integers of a quantized input's own type are taken as quantized already."""
    for each in (port, other):
        if each.scale and array.dtype == each.dtype:
            return each.to_real(array)
    kind = np.dtype(port.dtype).kind
    if array.dtype.kind == "U":
        array = np.char.encode(array, "utf-8")
    is_text = array.dtype.kind == "S"
    is_plain_integer = kind in "iub" and not (port.scale or other.scale)
    if is_text != (kind in "SUO") or (
        is_plain_integer and (array.astype(port.dtype) != array).any()
    ):
        wanted = np.dtype(port.dtype).name
        raise Mismatch(f"the input {port.name!r} is {wanted}, which cannot hold the values given")
    return array.astype(np.float32 if port.scale or other.scale else port.dtype)


def _split(port: Port, other: Port, array: Any) -> list[Any]:
    same_rank = len(other.shape) == len(port.shape)
    shape = tuple(map(max, port.shape, other.shape)) if same_rank else port.shape
    batch = max(shape[0], 1) if len(shape) > 1 else 0
    ways = [[array], list(array) if array.ndim else []]
    if batch and array.ndim and len(array) % batch == 0:
        ways.insert(0, [array[at : at + batch] for at in range(0, len(array), batch)])
    if batch == 1:
        ways.append([array[None]])
    for samples in ways:
        if samples and _fits(np.shape(samples[0]), shape):
            return [np.asarray(sample) for sample in samples]
    raise Mismatch(
        f"the input {port.name!r} has shape {list(shape)}, and the array given {list(array.shape)}"
    )


def _fits(found: tuple[int, ...], shape: tuple[int, ...]) -> bool:
    return len(found) == len(shape) and all(want in (-1, size) for size, want in zip(found, shape))
