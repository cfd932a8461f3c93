"""Pixels, in any file format: turns their bytes into planes of small numbers for a codec, and back."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_STEP_SAMPLES = 1 << 17  # numpy widens indexes to eight bytes, so look them up a few at a time


class Raster(NamedTuple):
    """Whole rows of pixels, and where they lie in a chunk. Frames are stacked, and count as rows."""

    start: int
    rows: int
    columns: int
    colours: int
    run: int  # samples of one colour that lie together: 1, or a frame's if the image is planar
    sample_bytes: int
    swapped: bool  # the two bytes of each word are in big-endian order

    @property
    def stop(self) -> int:
        return self.start + self.rows * self.columns * self.colours * self.sample_bytes

    def read(self, chunk: memoryview) -> Array:
        """Unsigned samples, by colour, row and column. They may share the chunk's memory."""
        data: Array = np.frombuffer(chunk[self.start : self.stop], np.uint8)
        if self.swapped:
            data = data.view(np.uint16).byteswap()
        runs = data.view(f"<u{self.sample_bytes}").reshape(-1, self.colours, self.run)
        return runs.swapaxes(0, 1).reshape(self.colours, self.rows, self.columns)

    def write(self, planes: Array, chunk: memoryview) -> None:
        data = np.frombuffer(chunk[self.start : self.stop], np.uint8)
        runs = data.view(f"<u{self.sample_bytes}").reshape(-1, self.colours, self.run)
        runs.swapaxes(0, 1)[...] = planes.reshape(self.colours, -1, self.run)
        if self.swapped:
            data.view(np.uint16).byteswap(inplace=True)


class Depth(NamedTuple):
    """The bits of a sample that belong to the picture."""

    bits: int
    shift: int
    signed: bool

    def levels(self, samples: Array) -> Array:
        """Grey levels, counted from the least that can be stored."""
        sign = self.signed << (self.bits - 1)
        levels: Array = (samples >> self.shift) & ((1 << self.bits) - 1) ^ sign
        return levels


@dataclass(frozen=True)
class Image:
    """What each frame of an image is like."""

    rows: int
    columns: int
    colours: int
    sample_bytes: int
    depth: Depth
    varied: bool  # it may hold text and drawings, so a small sample says little of it

    @property
    def frame_bytes(self) -> int:
        return self.rows * self.columns * self.colours * self.sample_bytes


class Ranked(NamedTuple):
    """Samples as `table[ranks] ^ stray`."""

    ranks: Array
    table: Array
    stray: Array | None  # what the unused bits hold, if that is not fixed by the level


def rank(samples: Array, depth: Depth) -> Ranked:
    """Number the levels that occur, so that gaps between them cost nothing."""
    counts = np.zeros(1 << 8 * samples.itemsize, np.int64)
    for step in _steps(samples):
        found = np.bincount(step)
        counts[: len(found)] += found
    used = np.flatnonzero(counts)
    used = used[np.argsort(-counts[used], kind="stable")]
    _, commonest, ranks = np.unique(depth.levels(used), return_index=True, return_inverse=True)
    table = used[commonest].astype(samples.dtype)
    rank_of = np.zeros(len(counts), rank_type(len(table)))
    rank_of[used] = ranks
    ranked = look_up(rank_of, samples)
    return Ranked(ranked, table, None if len(table) == len(used) else samples ^ look_up(table, ranked))


def rank_type(levels: int) -> np.dtype[Any]:
    return np.dtype(np.uint8 if levels <= 256 else np.uint16)


def look_up(table: Array, indexes: Array) -> Array:
    values = np.empty(indexes.shape, table.dtype)
    for source, target in zip(_steps(indexes), _steps(values), strict=True):
        target[:] = table.take(source)
    return values


def _steps(array: Array) -> Iterator[Array]:
    flat = array.reshape(-1)
    return (flat[start : start + _STEP_SAMPLES] for start in range(0, len(flat), _STEP_SAMPLES))
