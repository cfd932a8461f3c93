"""The image codec: pixel rows as JPEG-LS (ITU-T T.87), other bytes as Zstandard. See docs/format.md."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

import imagecodecs
import numpy as np

from ese.content import zstd
from ese.content.codecs import Context, damaged
from ese.content.image import Array, Ranked, Raster, look_up, rank_type
from ese.limits import MIN_STRIP_SAMPLES
from ese.system.memory import allocate, load_codecs, memory_errors
from ese.system.threads import side_by_side

_HEADER = struct.Struct("<IIHBIBB BBBIH")  # a Raster, then a _Coding
_LENGTH = struct.Struct("<I")
_FRAME_START = struct.Struct(">4sHBHHB")
_SOI, _SOF55 = b"\xff\xd8", b"\xff\xf7"

_STRIP_SAMPLES = 1 << 19  # strips are coded side by side, but the codec learns anew in each
_MAX_STRIP_ROWS = 0xFFFF
_TRIAL_ROWS, _TRIAL_STEP = 16, 10  # a transform is tried on one band of rows in so many
_WORTHWHILE = 0.93  # a smaller gain on those bands may be luck

load_codecs("jpegls_encode")


class _Coding(NamedTuple):
    less_green: bool
    less_above: bool
    has_stray: bool
    levels: int
    strip_rows: int


def pack(chunk: memoryview, raster: Raster, ranked: Ranked, context: Context) -> tuple[bytearray, int]:
    """The packed chunk, and how many of its bytes code the ranks."""
    less_green, planes, size = False, ranked.ranks, _trial_size(ranked.ranks)
    if len(planes) == 3:
        less_green, planes, size = _if_shorter(_subtract_green(planes), planes, size)
    less_above, planes, size = _if_shorter(_subtract_above(planes), planes, size)
    coding = _Coding(less_green, less_above, ranked.stray is not None, len(ranked.table), _strip_rows(planes))
    streams = side_by_side(_encode_strip, list(_strips(planes, coding.strip_rows)), context.threads)

    steps = np.diff(ranked.table, prepend=np.zeros(1, ranked.table.dtype))
    stray = b"" if ranked.stray is None else ranked.stray.tobytes()
    side = b"".join((chunk[: raster.start], chunk[raster.stop :], steps.tobytes(), stray))
    parts: list[bytes | memoryview] = [zstd.pack(memoryview(side), context), *streams]
    body = (_LENGTH.pack(len(part)) + part for part in parts)
    return bytearray().join((_HEADER.pack(*raster, *coding), *body)), sum(map(len, streams))


def _subtract_green(planes: Array) -> Array:
    """The reversible colour transform. Differences wrap around, and are centred so that few do."""
    result = planes.copy()
    result[::2] -= planes[1] ^ _middle(planes)
    return result


def _subtract_above(planes: Array) -> Array:
    """Each row less the one above. It helps on images that were smoothed or enlarged, as MR often is."""
    result = planes.copy()
    result[:, 1:] -= planes[:, :-1]
    result ^= _middle(planes)
    return result


def _middle(planes: Array) -> int:
    return 1 << (8 * planes.itemsize - 1)


def _if_shorter(changed: Array, planes: Array, size: int) -> tuple[bool, Array, int]:
    """Whether a transform helps, then the planes to keep and their trial size."""
    changed_size = _trial_size(changed)
    return (True, changed, changed_size) if changed_size < _WORTHWHILE * size else (False, planes, size)


def _trial_size(planes: Array) -> int:
    bands = np.arange(planes.shape[1]) // _TRIAL_ROWS
    tried = planes[:, bands % _TRIAL_STEP == min(_TRIAL_STEP, bands[-1]) // 2]
    return sum(len(_encode_strip(strip)) for strip in _strips(tried, _strip_rows(tried)))


def _strip_rows(planes: Array) -> int:
    return int(min(_STRIP_SAMPLES // planes.shape[2], _MAX_STRIP_ROWS))


@memory_errors()
def _encode_strip(plane: Array) -> bytes:
    """A bare lossless codestream, without the SPIFF header that some versions put first."""
    stream = imagecodecs.jpegls_encode(np.ascontiguousarray(plane), out=4 * plane.nbytes + 1024)
    return _SOI + stream[stream.index(_frame_start(plane)[len(_SOI) :]) :]


def unpack_into(packed: memoryview, chunk: memoryview, context: Context) -> None:
    try:
        _unpack_into(packed, chunk, context)
    except (struct.error, ValueError, IndexError, imagecodecs.JpeglsError):
        raise damaged() from None


@memory_errors()
def _unpack_into(packed: memoryview, chunk: memoryview, context: Context) -> None:
    fields = _HEADER.unpack_from(packed)
    raster, coding = Raster(*fields[: len(Raster._fields)]), _Coding(*fields[len(Raster._fields) :])
    if not _is_valid(raster, coding, len(chunk)):
        raise ValueError
    strip_count = raster.colours * -(-raster.rows // coding.strip_rows)
    packed_side, *streams = _parts(packed[_HEADER.size :], 1 + strip_count)

    pixel_bytes = raster.stop - raster.start
    table_start = len(chunk) - pixel_bytes
    stray_start = table_start + coding.levels * raster.sample_bytes
    side = allocate(stray_start + coding.has_stray * pixel_bytes)
    zstd.unpack_into(packed_side, side, context)
    chunk[: raster.start] = side[: raster.start]
    chunk[raster.stop :] = side[raster.start : table_start]

    ranks = np.empty((raster.colours, raster.rows, raster.columns), rank_type(coding.levels))
    pairs = list(zip(streams, _strips(ranks, coding.strip_rows), strict=True))
    side_by_side(lambda pair: _decode_strip(*pair), pairs, context.threads)
    if coding.less_above:
        ranks ^= _middle(ranks)
        ranks.cumsum(axis=1, dtype=ranks.dtype, out=ranks)
    if coding.less_green:
        ranks[::2] += ranks[1] ^ _middle(ranks)
    sample = np.dtype(f"<u{raster.sample_bytes}")
    planes = look_up(np.frombuffer(side[table_start:stray_start], sample).cumsum(dtype=sample), ranks)
    if coding.has_stray:
        planes ^= np.frombuffer(side[stray_start:], sample).reshape(planes.shape)
    raster.write(planes, chunk)


def _is_valid(raster: Raster, coding: _Coding, chunk_bytes: int) -> bool:
    return (
        raster.colours in (1, 3)
        and raster.sample_bytes in (1, 2)
        and max(raster.swapped, coding.less_green, coding.less_above, coding.has_stray) <= 1
        and raster.start < raster.stop <= chunk_bytes
        and raster.run > 0
        and raster.rows * raster.columns % raster.run == 0
        and not (raster.swapped and (raster.stop - raster.start) % 2)
        and not (coding.less_green and raster.colours == 1)
        and 1 <= coding.levels <= 1 << 8 * raster.sample_bytes
        and coding.strip_rows * raster.columns >= MIN_STRIP_SAMPLES
    )


def _parts(body: memoryview, count: int) -> list[memoryview]:
    parts = []
    for _ in range(count):
        stop = _LENGTH.size + _LENGTH.unpack_from(body)[0]
        if not _LENGTH.size < stop <= len(body):
            raise ValueError
        parts.append(body[_LENGTH.size : stop])
        body = body[stop:]
    if body:
        raise ValueError
    return parts


def _decode_strip(stream: memoryview, strip: Array) -> None:
    if stream[: _FRAME_START.size] != _frame_start(strip):
        raise ValueError
    imagecodecs.jpegls_decode(bytes(stream), out=strip)


def _frame_start(plane: Array) -> bytes:
    return _FRAME_START.pack(_SOI + _SOF55, 11, 8 * plane.itemsize, *plane.shape, 1)


def _strips(planes: Array, rows: int) -> Iterator[Array]:
    return (plane[top : top + rows] for plane in planes for top in range(0, len(plane), rows))
