"""Finds the trace that a lossy codec leaves in pixels, whatever the file's tags say.

Under the codec's own transform, most coefficients were set to zero and now hold only the noise of rounding.
The rest are a quantiser's step away or more. Natural images have no such gap.
"""

from collections.abc import Iterator

import numpy as np

from ese.estimators.images import Array

GRID = 8  # JPEG's blocks; the wavelet's grid divides it

_PATCH = 256
_FLAT, _NOISE_ENDS = 0.02, 1.5
_PEAK_TIMES, _LEAST_PEAK = 3, 16
_LEAST_ZEROS, _ZEROS_FOR_ONE_IN_GAP = 200, 20

_LIFTING, _GAIN = (-1.586134342, -0.052980118, 0.882911075, 0.443506852), 1.149604398  # the CDF 9/7 wavelet
_WAVELET_LEVELS = 2
_INDEX = np.arange(GRID)
_COSINES = np.cos(np.outer(_INDEX, 2 * _INDEX + 1) * np.pi / (2 * GRID)) / 2
_COSINES[0] /= 2**0.5
_HIGH_FREQUENCIES = np.add.outer(_INDEX, _INDEX) >= GRID - 2


def was_quantised(plane: Array) -> bool:
    """`plane` holds levels by row and column, and starts on the grid. Its middle is examined."""
    sizes = [min(size, _PATCH) // GRID * GRID for size in plane.shape]
    top, left = ((whole - size) // (2 * GRID) * GRID for whole, size in zip(plane.shape, sizes, strict=True))
    patch = plane[top : top + sizes[0], left : left + sizes[1]].astype(float)
    if not patch.size:
        return False
    patch[np.isin(patch, (patch.min(), patch.max()))] = np.nan  # the edge of padding would look like steps
    return _has_gap(_high_cosines(patch)) or any(map(_has_gap, _wavelet_details(patch)))


def _wavelet_details(patch: Array) -> Iterator[Array]:
    for _ in range(_WAVELET_LEVELS):
        patch, *details = (band for half in _split(patch) for band in _split(half))
        yield from details


def _split(rows: Array) -> tuple[Array, Array]:
    """The low and high bands down the columns, transposed. The rows near each end are dropped."""
    first, second, third, fourth = _LIFTING
    even, odd = rows[:-1:2], rows[1::2]
    odd = odd[:-1] + first * (even[:-1] + even[1:])
    even = even[1:-1] + second * (odd[:-1] + odd[1:])
    odd = odd[1:-1] + third * (even[:-1] + even[1:])
    even = even[1:-1] + fourth * (odd[:-1] + odd[1:])
    return even.T * _GAIN, odd.T / _GAIN


def _high_cosines(patch: Array) -> Array:
    rows, columns = patch.shape
    blocks = patch.reshape(rows // GRID, GRID, columns // GRID, GRID).swapaxes(1, 2)
    # Not `@`, whose OpenBLAS ends the process if it cannot get 32 MiB.
    down = np.einsum("ij,...jk->...ik", _COSINES, blocks)
    high: Array = np.einsum("...ik,lk->...il", down, _COSINES)[..., _HIGH_FREQUENCIES]
    return high


def _has_gap(coefficients: Array) -> bool:
    """Whether zeros abound, and some size is much commoner than a smaller one."""
    sizes = np.abs(coefficients)
    zeros = np.count_nonzero((sizes > _FLAT) & (sizes < 1))
    counts = np.bincount(np.rint(sizes[sizes >= _NOISE_ENDS]).astype(int), minlength=5)[2:]
    peaks = counts > _PEAK_TIMES * np.minimum.accumulate(counts) + _LEAST_PEAK
    return bool(zeros >= max(_LEAST_ZEROS, _ZEROS_FOR_ONE_IN_GAP * counts[:2].sum()) and peaks.any())
