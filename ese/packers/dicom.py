"""The DICOM packer: pixel rows as JPEG-LS (ITU-T T.87), the rest as Zstandard. See docs/format.md."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

import imagecodecs
import numpy as np

from ese import _kernels
from ese.limits import MIN_STRIP_SAMPLES
from ese.packers import zstd
from ese.packers.codecs import load_codecs
from ese.packers.dicom_pixels import (
    Array,
    Ranked,
    Raster,
    add_above,
    add_green,
    look_up,
    rank_type,
    subtract_above,
    subtract_green,
)
from ese.system.memory import allocate, memory_errors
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


class PackedImage(NamedTuple):
    data: bytes
    pixel_bytes: int  # what the picture takes of it, without tags, table or stray bits


def pack(chunk: memoryview, raster: Raster, ranked: Ranked, threads: int) -> PackedImage:
    less_green, less_above, planes = _transform(ranked.ranks)
    coding = _Coding(
        less_green, less_above, ranked.stray is not None, len(ranked.table), _strip_rows(ranked.ranks)
    )
    streams = side_by_side(_encode_strip, list(_strips(planes, coding.strip_rows)), threads)

    steps = np.diff(ranked.table, prepend=np.zeros(1, ranked.table.dtype))
    stray = b"" if ranked.stray is None else ranked.stray.tobytes()
    side = b"".join((chunk[: raster.start], chunk[raster.stop :], steps.tobytes(), stray))
    parts: list[bytes | memoryview] = [zstd.pack(memoryview(side), threads), *streams]
    body = (_LENGTH.pack(len(part)) + part for part in parts)
    return PackedImage(b"".join((_HEADER.pack(*raster, *coding), *body)), sum(map(len, streams)))


def jpeg_ls_size(planes: Array) -> int:
    """What `pack` would spend on these ranks."""
    return _coded_size(_transform(planes)[2])


def _transform(planes: Array) -> tuple[bool, bool, Array]:
    """Applies the transforms that help, and says which."""
    bands = np.arange(planes.shape[1]) // _TRIAL_ROWS
    tried = bands % _TRIAL_STEP == min(_TRIAL_STEP, bands[-1]) // 2
    # Rows are gathered after each transform, so that it sees their true neighbours.
    size = _coded_size(planes[:, tried])
    used = []
    for transform in (subtract_green if len(planes) == 3 else None, subtract_above):
        helps = False
        if transform:
            changed = transform(planes)
            changed_size = _coded_size(changed[:, tried])
            if helps := changed_size < _WORTHWHILE * size:
                planes, size = changed, changed_size
        used.append(helps)
    return used[0], used[1], planes


def _coded_size(planes: Array) -> int:
    return sum(len(_encode_strip(strip)) for strip in _strips(planes, _strip_rows(planes)))


def _strip_rows(planes: Array) -> int:
    return int(min(_STRIP_SAMPLES // planes.shape[2], _MAX_STRIP_ROWS))


@memory_errors()
def _encode_strip(plane: Array) -> bytes:
    """A bare lossless codestream, without the SPIFF header that some versions put first."""
    stream = imagecodecs.jpegls_encode(np.ascontiguousarray(plane), out=4 * plane.nbytes + 1024)
    return _SOI + stream[stream.index(_frame_start(plane)[len(_SOI) :]) :]


def unpack_into(packed: memoryview, chunk: memoryview, threads: int | None) -> None:
    try:
        with memory_errors():
            _unpack_into(packed, chunk, threads)
    except (struct.error, ValueError, IndexError, imagecodecs.JpeglsError):
        raise zstd.damaged() from None


def _unpack_into(packed: memoryview, chunk: memoryview, threads: int | None) -> None:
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
    zstd.unpack_into(packed_side, side)
    chunk[: raster.start] = side[: raster.start]
    chunk[raster.stop :] = side[raster.start : table_start]

    ranks = np.empty((raster.colours, raster.rows, raster.columns), rank_type(coding.levels))
    jobs = list(zip(streams, _strips(ranks, coding.strip_rows), strict=True))
    side_by_side(lambda job: _decode_strip(*job), jobs, threads or _kernels.default_threads())
    if coding.less_above:
        add_above(ranks)
    if coding.less_green:
        add_green(ranks)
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
