"""Image compressors. On a radiograph, CT or MR their samples are sized to cost less than bzip2 would."""

import threading
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate, product
from typing import Any, NamedTuple

import imagecodecs
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ese.estimators.interface import Trial
from ese.system.memory import load_codecs, memory_errors
from ese.system.threads import side_by_side

Array = NDArray[Any]

_BAND_ROWS = 32
_QUICK_EFFORT, _QUICK_SAMPLES, _QUICK_SAMPLING = 5, 1 << 16, 32
_FLAT_EFFORT, _VARIED_EFFORT, _THOROUGH_SAMPLES = 7, 9, 1 << 20
_FLAT_BITS = 1.5  # of the yardstick, for each sample; on a flatter image a quick look overstates

_NEIGHBOURS, _STRAY_BELOW = 16, 1 / 16

_TILE = 128  # a multiple of 2^5, so that a tile lies on the frame's own wavelet grid
_SAMPLING, _LEAST_TAKEN = 8, 4  # of tiles, and of frames
_GOLDEN_RATIO = (5**0.5 - 1) / 2
_WINS_BELOW = 0.98

_BLOCK = 4  # the yardstick averages errors over squares of this side
_START_BYTES = 1500  # and adds about what a codec spends on adapting to an image
_STRIP_SAMPLES, _MAX_STRIP_ROWS = 1 << 19, 0xFFFF
_TRIAL_SAMPLING = 10

load_codecs("jpegls_encode", "jpegxl_encode", "jpeg2k_encode")


def trials(frames: Sequence[Array], ranks: Array, varied: bool, threads: int) -> list[Trial]:
    """`frames` hold levels by colour, row and column, and `ranks` is all of them, stacked and ranked.

    A `varied` image may mix text, drawings and palettes, so that a small sample says little of it.
    """
    image = _Image(frames, ranks, varied, threads)
    found = [Trial("JPEG XL", image.jpeg_xl_size), Trial("JPEG 2000", image.jpeg_2000_size)]
    if len(frames) > 1:
        height = max(frame.shape[1] for frame in frames)
        found.append(Trial("JPEG-LS between frames", partial(_changes_size, ranks, height), slow=False))
    return found


def yardstick(planes: Array) -> float:
    """A rough size in bytes, far quicker than any codec's. It scales a sample's size to the whole image.

    Each block costs the logarithm of its mean error, under the better of two fixed predictors.
    """
    bits, counted = 0.0, 0
    for strip in _strips(planes):
        errors = np.diff(np.diff(strip.view(f"i{strip.itemsize}"), axis=0), axis=1)  # these wrap around
        means = np.minimum(_block_means(errors[1:]), _block_means(np.diff(errors, axis=0)))
        bits += float(np.log2(1 + 2 * means).sum())
        counted += means.size
    return _START_BYTES + bits / max(1, counted) * planes.size / 8


def _block_means(errors: Array) -> Array:
    rows, columns = (size // _BLOCK for size in errors.shape)
    sizes = np.abs(errors[: rows * _BLOCK, : columns * _BLOCK]).view(f"u{errors.itemsize}")
    down = sizes.reshape(rows, _BLOCK, columns * _BLOCK).sum(axis=1, dtype=np.float32)
    return np.asarray(sum(down[:, at::_BLOCK] for at in range(_BLOCK)) / _BLOCK**2)


def jpeg_ls_size(planes: Array) -> int:
    """Green, or the row above, is subtracted first where that shortens a sample."""
    middle = 1 << 8 * planes.itemsize - 1

    def subtract(planes: Array, green: bool, above: bool) -> Array:
        planes = planes.copy() if green or above else planes
        if green:
            planes[::2] -= planes[1] ^ middle
        if above:
            planes[:, 1:] -= planes[:, :-1] ^ middle
        return planes

    taken = _bands(planes, planes.size // _TRIAL_SAMPLING)
    choices = product({False, len(planes) == 3}, (False, True))
    best = min(choices, key=lambda choice: _plain_jpeg_ls_size(subtract(taken, *choice)))
    return _plain_jpeg_ls_size(subtract(planes, *best))


@memory_errors()
def _plain_jpeg_ls_size(planes: Array) -> int:
    streams = (imagecodecs.jpegls_encode(strip, out=4 * strip.nbytes + 1024) for strip in _strips(planes))
    return sum(len(stream) - stream.index(b"\xff\xf7") for stream in streams)  # from the frame's header on


def _strips(planes: Array) -> Iterator[Array]:
    rows = min(_STRIP_SAMPLES // planes.shape[2], _MAX_STRIP_ROWS)
    for plane in planes:
        for top in range(0, len(plane), rows):
            yield np.ascontiguousarray(plane[top : top + rows])


class _Part(NamedTuple):
    levels: Array
    ranks: Array

    def tiles(self) -> Iterator["_Part"]:
        _, rows, columns = self.levels.shape
        for top in range(0, rows - _TILE + 1, _TILE):
            for left in range(0, columns - _TILE + 1, _TILE):
                place = np.s_[:, top : top + _TILE, left : left + _TILE]
                yield _Part(self.levels[place], self.ranks[place])


class _Image:
    """A sample's size is scaled by the yardstick, which cancels most of the luck in its choice."""

    def __init__(self, frames: Sequence[Array], ranks: Array, varied: bool, threads: int) -> None:
        self._ranks, self._varied, self._threads = ranks, varied, threads
        tops = accumulate((frame.shape[1] for frame in frames), initial=0)
        self._frames = [
            _Part(frame, ranks[:, top : top + frame.shape[1]])
            for frame, top in zip(frames, tops, strict=False)
        ]
        self._yardstick, self._xl_size = 0.0, 0  # of the whole image, once known
        self._lock = threading.RLock()  # both trials need them, and they run side by side

    def jpeg_xl_size(self) -> int:
        with self._lock:
            self._xl_size = self._xl_size or self._banded_size()
            return self._xl_size

    def jpeg_2000_size(self) -> int:
        """It wins by far on an image that it once compressed. If it wins on tiles, whole frames are coded."""
        tiles = [tile for frame in self._frames for tile in frame.tiles()]
        if len(tiles) >= _SAMPLING:
            tiled = self._sampled_size(tiles, 1)
            if tiled >= _WINS_BELOW * self.jpeg_xl_size():
                return tiled
        if len(self._frames) >= _SAMPLING and tiles:
            return self._sampled_size(self._frames, self._threads)
        return sum(_jpeg_2000_size(frame.levels, self._threads if tiles else 1) for frame in self._frames)

    def _banded_size(self) -> int:
        ranks = self._ranks
        effort, samples = _QUICK_EFFORT, max(_QUICK_SAMPLES, ranks.size // _QUICK_SAMPLING)
        if self._varied or 8 * (self._whole() - _START_BYTES) < _FLAT_BITS * ranks.size:
            effort, samples = _VARIED_EFFORT if self._varied else _FLAT_EFFORT, _THOROUGH_SAMPLES
        taken = _bands(ranks, samples)
        pixels = _interleaved(_without_strays(taken))
        size = len(imagecodecs.jpegxl_encode(pixels, lossless=True, effort=effort, numthreads=1))
        return size if taken is ranks else self._scaled(size, taken)

    def _sampled_size(self, parts: Sequence[_Part], threads: int) -> int:
        # Steps of the golden ratio spread evenly, and do not line up with the rows of tiles.
        steps = range(1, max(_LEAST_TAKEN, len(parts) // _SAMPLING) + 1)
        taken = [parts[int(step * _GOLDEN_RATIO % 1 * len(parts))] for step in steps]
        size = sum(side_by_side(lambda part: _jpeg_2000_size(part.levels, 1), taken, threads))
        return self._scaled(size, np.concatenate([part.ranks for part in taken], axis=1))

    def _scaled(self, size: int, taken: Array) -> int:
        return int(size * self._whole() / yardstick(taken))

    def _whole(self) -> float:
        with self._lock:
            self._yardstick = self._yardstick or yardstick(self._ranks)
            return self._yardstick


def _jpeg_2000_size(levels: Array, threads: int) -> int:
    encode = partial(imagecodecs.jpeg2k_encode, codecformat="j2k", reversible=True, planar=False)
    return len(encode(_interleaved(levels), numthreads=threads))


def _changes_size(ranks: Array, height: int) -> int:
    """Much of a cine loop stands still, and a codec of single frames would count that in every frame."""
    changes = ranks.copy()
    changes[:, height:] -= ranks[:, :-height] ^ (1 << 8 * ranks.itemsize - 1)
    return jpeg_ls_size(changes)


def _bands(planes: Array, samples: int) -> Array:
    """About that many samples, in bands of rows spread evenly over the image."""
    colours, rows, columns = planes.shape
    count = max(1, samples // (_BAND_ROWS * colours * columns))
    if planes.size <= samples or count * _BAND_ROWS >= rows:
        return planes
    tops = ((2 * band + 1) * (rows - _BAND_ROWS) // (2 * count) for band in range(count))
    return np.concatenate([planes[:, top : top + _BAND_ROWS] for top in tops], axis=1)


def _without_strays(ranks: Array) -> Array:
    """Merge each rare level that lies between common ones into the level below.

    A little damage or lettering fills the gaps between an image's levels, and all of it then seems richer.
    """
    counts = np.bincount(ranks.reshape(-1))
    peaks = sliding_window_view(np.pad(counts, _NEIGHBOURS), _NEIGHBOURS).max(axis=1)
    # The 1 protects a histogram's thin tails, where levels are absent by chance.
    stray = counts + 1 < _STRAY_BELOW * np.minimum(peaks[: len(counts)], peaks[-len(counts) :])
    return np.asarray(np.cumsum(~stray) - 1, ranks.dtype)[ranks]


def _interleaved(planes: Array) -> Array:
    return np.ascontiguousarray(planes[0] if len(planes) == 1 else np.moveaxis(planes, 0, -1))
