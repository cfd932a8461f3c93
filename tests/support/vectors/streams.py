"""Authentic frames whose packed stream has a fault. Each checksum is that of the sound chunk."""

import struct

import imagecodecs
import numpy as np
import zstandard

import plain_container as plain
from places import FIXTURES
from plain_packers import DICOM, DICOM_FIELDS, unpack
from samples import bases
from vectors.forge import Chunk, Vector, container

MOST = 2**32 - 1
SKIPPABLE = struct.pack("<II", 0x184D2A50, 0)


def vectors():
    yield Vector("packer-unknown.ese", container([Chunk(b"data", 4)]), "packer is unknown")
    yield Vector("stored-short.ese", container([Chunk(b"data", 0, b"dat")]), "checksum is wrong")
    for packer, group in enumerate((zstd, fastq, dicom), 1):
        for name, source, body in group():
            blob = container([Chunk(source, packer, body)], header={"chunk": 1 << 26})
            yield Vector(f"{group.__name__}-{name}.ese", blob, None if "control" in name else "not unpack")


def _frozen(name):
    keys = plain.key_file((FIXTURES / "local.key").read_bytes())
    [frame] = plain.open_frames((FIXTURES / f"one-time-pad-{name}.ese").read_bytes(), keys)
    return unpack(frame.packer, frame.body, frame.source), frame.body


def _bomb(stated):
    """A Zstandard frame of 1 GiB of zeros, with a window of 2 GiB."""
    blocks = (((1 << 17) << 3 | 2 | (n == 8191)).to_bytes(3, "little") + b"\0" for n in range(8192))
    return struct.pack("<IBBI", 0xFD2FB528, 0x80, 21 << 3, stated) + b"".join(blocks)


def zstd():
    source = bases(2000)
    body, checked = zstandard.compress(source), zstandard.ZstdCompressor(write_checksum=True).compress(source)
    for name, changed in {
        "control": body,
        "control-with-checksum": checked,
        "not-a-frame": b"x" + body[1:],
        "cut": body[:-1],
        "cut-in-header": body[:5],
        "cut-checksum": checked[:-1],
        "wrong-checksum": checked[:-4] + bytes(4),
        "trailing-byte": body + b"\0",
        "second-frame": body + zstandard.compress(b"more"),
        "skippable-before": SKIPPABLE + body,
        "skippable-after": body + SKIPPABLE,
        "no-content-size": zstandard.ZstdCompressor(write_content_size=False).compress(source),
        "too-long": zstandard.compress(source + b"A"),
        "too-short": zstandard.compress(source[:-1]),
    }.items():
        yield name, source, changed
    zeros = bytes(1 << 17)
    yield "bomb", zeros, _bomb(1 << 30)
    yield "bomb-that-understates", zeros, _bomb(len(zeros))
    yield "never-ends", zeros, _bomb(len(zeros))[:14]


def fastq():
    source, body = _frozen("fastq")
    size, coded = len(source), body[16:]

    def block(size=size, coded=coded, odd=b"", odd_size=0):
        return struct.pack("<4I", size, len(coded), odd_size, len(odd)) + coded + odd

    text, rest = zstandard.compress(source), zstandard.compress(b"rest")
    yield "control-two-blocks", source * 2, body * 2
    yield "control-odd-bytes", source + b"rest", block(size + 4, coded, rest, 4)
    yield "text-longer-than-stated", source[:-1], block(size - 1)
    yield "text-shorter-than-stated", source + b"\n", block(size + 1)
    yield "too-few-blocks", source * 2, body
    yield "too-many-blocks", source * 4, body * 4 + bytes(16) * 1021
    yield (
        "block-past-limit",
        (large := bytes(2**24 + 1)),
        block(len(large), b"", zstandard.compress(large), len(large)),
    )
    yield "odd-bytes-bomb", bytes(1 << 17), block(1 << 17, b"", _bomb(1 << 17), 1 << 17)
    for name, changed in {
        "cut-in-header": body[:15],
        "cut": body[:-1],
        "trailing-byte": body + b"\0",
        "block-too-many": body * 2,
        "huge-size": block(MOST),
        "huge-coded-size": body[:4] + struct.pack("<I", MOST) + body[8:],
        "huge-odd-size": block(odd=rest, odd_size=MOST),
        "odd-bytes-missing": block(odd_size=4),
        "odd-bytes-unstated": block(odd=rest),
        "odd-bytes-short": block(coded=b"", odd=text, odd_size=size - 1),
        "coded-part-short": block(coded=coded[:-4]),
        "coded-part-long": block(coded=coded + bytes(4)),
        "coded-part-zeros": block(coded=bytes(len(coded))),
        "coded-part-ones": block(coded=b"\xff" * len(coded)),
    }.items():
        yield name, source, changed


def _strip(pixels):
    stream = imagecodecs.jpegls_encode(pixels, out=4096)
    return b"\xff\xd8" + stream[stream.index(b"\xff\xf7\0\x0b") :]


def dicom():
    pixels = np.indices((63, 65), "u1").sum(axis=0, dtype="u1") // 16
    source, table = b"head" + pixels.tobytes() + b"tail", bytes([0] + [1] * 7)
    side, strip = zstandard.compress(b"headtail" + table), _strip(pixels)
    sound = dict(zip(DICOM_FIELDS.split(), (4, 63, 65, 1, 1, 1, 0, 0, 0, 0, 8, 1024), strict=True))

    def stream(*parts, **changes):
        joined = b"".join(struct.pack("<I", len(part)) + part for part in parts or (side, strip))
        return struct.pack(DICOM, *(sound | changes).values()) + joined

    for field, values in {
        "start": [9, MOST], "rows": [0, MOST], "columns": [0, 65535], "colours": [0, 2], "run": [0, 2],
        "width": [0, 3], "swapped": [1, 2], "less_green": [1], "less_above": [2], "has_stray": [1, 2],
        "levels": [0, 257, MOST], "strip_rows": [0],
    }.items():  # fmt: skip
        for value in values:
            yield f"{field}-{value}", source, stream(**{field: value})
    for name, changed in {
        "control": stream(),
        "cut-in-header": stream()[:25],
        "cut": stream()[:-1],
        "trailing-byte": stream() + b"\0",
        "part-missing": stream(side),
        "part-too-many": stream(side, strip, strip),
        "part-empty": stream(side, b""),
        "side-too-long": stream(zstandard.compress(b"headtail" + table + b"\0"), strip),
        "side-with-trailing-byte": stream(side + b"\0", strip),
        "rank-past-table": stream(zstandard.compress(b"headtail" + table[:-1]), strip, levels=7),
        "strip-of-other-shape": stream(side, _strip(pixels.reshape(65, 63))),
        "strip-of-other-precision": stream(side, _strip(pixels.astype("u2"))),
        "strip-of-huge-size": stream(side, strip[:7] + b"\xff" * 4 + strip[11:]),
        "strip-with-second-size": stream(side, strip[:15] + strip[2:7] + b"\xff" * 4 + strip[11:]),
        "strip-cut": stream(side, strip[: len(strip) // 2]),
        "strips-too-small": stream(side, _strip(pixels[:32]), _strip(pixels[32:]), strip_rows=32),
    }.items():
        yield name, source, changed
    rows = 300_000
    yield (
        "strip-for-each-row",
        bytes(5 * rows + 100),
        stream(zstandard.compress(bytes(100) + table), *[b"x"] * rows, rows=rows, columns=5, strip_rows=1),
    )
