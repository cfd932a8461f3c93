"""Image compressors. On a radiograph, CT or MR their samples are sized to cost less than bzip2 would."""

import threading
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import imagecodecs
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ese.estimators.interface import Trial
from ese.packers.codecs import load_codecs
from ese.packers.dicom import jpeg_ls_size
from ese.packers.dicom_pixels import Array, look_up
from ese.system.threads import side_by_side

_BAND_ROWS = 32
_QUICK_EFFORT, _QUICK_SAMPLES, _QUICK_SAMPLING = 5, 1 << 16, 32
_FLAT_EFFORT, _VARIED_EFFORT, _THOROUGH_SAMPLES = 7, 9, 1 << 20
_FLAT_BITS = 2  # for each sample; below this there is so little to learn from that a quick look overstates

_NEIGHBOURS, _STRAY_BELOW = 16, 1 / 16

_TILE = 128  # a multiple of 2^5, so that a tile lies on the frame's own wavelet grid
_SAMPLING, _LEAST_TAKEN = 8, 4  # of tiles, and of frames
_GOLDEN_RATIO = (5**0.5 - 1) / 2
_WINS_BELOW = 0.98

load_codecs("jpegxl_encode", "jpeg2k_encode")


def trials(
    frames: Sequence[Array], ranks: Array, jpeg_ls_bytes: int, varied: bool, threads: int
) -> list[Trial]:
    """`frames` hold levels by colour, row and column, and `ranks` is all of them, stacked and ranked.

    A `varied` image may mix text, drawings and palettes, so that a small sample says little of it.
    """
    image = _Image(frames, ranks, jpeg_ls_bytes, varied, threads)
    found = [Trial("JPEG XL", image.jpeg_xl_size), Trial("JPEG 2000", image.jpeg_2000_size)]
    if len(frames) > 1:
        height = max(frame.shape[1] for frame in frames)
        found.append(Trial("JPEG-LS between frames", partial(_changes_size, ranks, height), slow=False))
    return found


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
    """A sample's size is scaled by what JPEG-LS makes of it, which cancels most of the luck in its choice."""

    def __init__(
        self, frames: Sequence[Array], ranks: Array, jpeg_ls_bytes: int, varied: bool, threads: int
    ) -> None:
        self._ranks, self._jpeg_ls_bytes = ranks, jpeg_ls_bytes
        self._varied, self._threads = varied, threads
        tops = accumulate((frame.shape[1] for frame in frames), initial=0)
        self._frames = [
            _Part(frame, ranks[:, top : top + frame.shape[1]])
            for frame, top in zip(frames, tops, strict=False)
        ]
        self._xl_size: int | None = None
        self._xl_lock = threading.Lock()  # both trials need that size, and they run side by side

    def jpeg_xl_size(self) -> int:
        with self._xl_lock:
            self._xl_size = self._xl_size or self._banded_size()
            return self._xl_size

    def jpeg_2000_size(self) -> int:
        """It wins by far on an image that once went through it. If tiles hint so, it sees whole frames."""
        tiles = [tile for frame in self._frames for tile in frame.tiles()]
        if len(tiles) >= _SAMPLING:
            tiled = self._sampled_size(tiles, 1)
            if tiled >= _WINS_BELOW * min(self.jpeg_xl_size(), self._jpeg_ls_bytes):
                return tiled
        if len(self._frames) >= _SAMPLING and tiles:
            return self._sampled_size(self._frames, self._threads)
        return sum(_jpeg_2000_size(frame.levels, self._threads if tiles else 1) for frame in self._frames)

    def _banded_size(self) -> int:
        ranks = self._ranks
        effort, samples = _QUICK_EFFORT, max(_QUICK_SAMPLES, ranks.size // _QUICK_SAMPLING)
        if self._varied or 8 * self._jpeg_ls_bytes < _FLAT_BITS * ranks.size:
            effort, samples = _VARIED_EFFORT if self._varied else _FLAT_EFFORT, _THOROUGH_SAMPLES
        taken = _bands(ranks, samples)
        pixels = _interleaved(_without_strays(taken))
        size = len(imagecodecs.jpegxl_encode(pixels, lossless=True, effort=effort, numthreads=1))
        return size if taken is ranks else size * self._jpeg_ls_bytes // jpeg_ls_size(taken)

    def _sampled_size(self, parts: Sequence[_Part], threads: int) -> int:
        # Golden steps spread evenly, and never fall in step with the rows of tiles.
        steps = range(1, max(_LEAST_TAKEN, len(parts) // _SAMPLING) + 1)
        taken = [parts[int(step * _GOLDEN_RATIO % 1 * len(parts))] for step in steps]
        size = sum(side_by_side(lambda part: _jpeg_2000_size(part.levels, 1), taken, threads))
        return (
            size * self._jpeg_ls_bytes // jpeg_ls_size(np.concatenate([part.ranks for part in taken], axis=1))
        )


def _jpeg_2000_size(levels: Array, threads: int) -> int:
    encode = partial(imagecodecs.jpeg2k_encode, codecformat="j2k", reversible=True, planar=False)
    return len(encode(_interleaved(levels), numthreads=threads))


def _changes_size(ranks: Array, height: int) -> int:
    """In a cine loop much stands still, which a codec of single frames pays for in each."""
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
    """Ranks in which a level that is rare between common ones has joined the one below.

    A little damage or lettering fills the gaps between an image's levels, and all of it then seems richer.
    """
    counts = np.bincount(ranks.reshape(-1))
    peaks = sliding_window_view(np.pad(counts, _NEIGHBOURS), _NEIGHBOURS).max(axis=1)
    # The 1 spares a histogram's thin tails, where levels are absent by chance.
    stray = counts + 1 < _STRAY_BELOW * np.minimum(peaks[: len(counts)], peaks[-len(counts) :])
    return look_up((np.cumsum(~stray) - 1).astype(ranks.dtype), ranks)


def _interleaved(planes: Array) -> Array:
    return np.ascontiguousarray(planes[0] if len(planes) == 1 else np.moveaxis(planes, 0, -1))
