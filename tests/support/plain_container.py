"""A slow decryptor that follows docs/format.md and uses nothing of `ese`. A bad file fails an assert.

python tests/support/plain_container.py FILE.ese KEYFILE [PUBLIC] > FILE
"""

import hashlib
import struct
import sys
import zlib
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import xxhash
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.poly1305 import Poly1305

import reference
from plain_packers import Cursor, unpack

MAGIC = bytes.fromhex("89 45 53 45 0D 0A 1A 0A")
HEADER = "<8sBBBHQ16s16sQ32s"
HEADER_FIELDS = "magic version scheme flags security chunk file_id seal_block seal_offset digest"
HEAD = "<QQQQBQQQHHQ12s16sQI"
HEAD_FIELDS = (
    "number skip_offset public_offset public_start flags source packed public "
    "b c stretch nonce tag_block tag_offset count"
)


def parse(blob):
    stream = Cursor(blob)

    def checked(size):
        data = stream.take(size)
        assert stream.integer(4) == zlib.crc32(data)
        return data

    def record(layout, names):
        values = struct.unpack(layout, checked(struct.calcsize(layout)))
        return SimpleNamespace(**dict(zip(names.split(), values, strict=True)))

    header, frames = record(HEADER, HEADER_FIELDS), []
    while stream:
        start = stream.at
        frame = record(HEAD, HEAD_FIELDS)
        outside = header.flags & 2 and frame.public
        rest = checked(32 * frame.count + (16 if outside else 0))
        frame.ranges = list(struct.iter_unpack("<16sQQ", rest[: 32 * frame.count]))
        frame.digest, frame.x = rest[32 * frame.count :], stream.take(0 if outside else frame.public)
        frame.sealed, frame.tag = stream.take(17 + frame.packed + 16), stream.take(16)
        frame.start, frame.length = start, stream.integer(8)
        assert frame.length == stream.at - start
        frames.append(frame)
    return header, frames


def assemble(header, frames):
    """The reverse of `parse`, with sound CRCs, whatever the fields hold."""
    return _header(header) + b"".join(
        _head(frame) + frame.x + frame.sealed + frame.tag + frame.length.to_bytes(8, "little")
        for frame in frames
    )


def key_file(data):
    """A `read_key` for the key in a key file."""
    stream, records, reached = Cursor(data), [], (b"", 0)
    assert stream.take(10) == b"ese-keys\r\n" and stream.integer(2) == 1
    for _ in range(stream.integer(8)):
        block, offset, length = stream.fields("<16sQI")
        assert 1 <= length <= 1 << 18 and 32 <= offset <= 2**48 - length and (block, offset) >= reached
        records.append((block, offset, key := stream.take(length)))
        assert stream.take(8) == xxhash.xxh3_64_digest(block + offset.to_bytes(8, "little") + key)
        reached = block, offset + length
    assert not stream

    def read_key(block, offset, length):
        held = ((offset - at, key) for name, at, key in records if name == block)
        found = b"".join(key[max(0, skip) : max(0, skip + length)] for skip, key in held)
        assert len(found) == length
        return found

    return read_key


def decrypt(blob, read_key, public=None):
    """`read_key(block, offset, length)` gives a block's bytes."""
    chunks = []
    for frame in open_frames(blob, read_key, public):
        chunks.append(unpack(frame.packer, frame.body, frame.source))
        assert xxhash.xxh3_128_digest(chunks[-1]) == frame.checksum
    return b"".join(chunks)


def open_frames(blob, read_key, public=None):
    """The frames, each with its `packer`, `checksum` and `body`."""

    def named(block, offset, length):
        assert length and 64 <= offset <= 2**48 - length
        return read_key(block, offset, length)

    header, frames = parse(blob)
    _check_header(header, public)
    assert frames and header.seal_offset % 32 == 0
    aes, x = AESGCM(named(header.seal_block, header.seal_offset, 32)), b""
    for number, frame in enumerate(frames):
        assert all(getattr(frame, name) == value for name, value in links(frames[:number]).items())
        _check_frame(header, frame, last=frame is frames[-1])
        if frame.digest:
            frame.x = public[frame.public_start : frame.public_start + frame.public]
            assert len(frame.x) == frame.public and xxhash.xxh3_128_digest(frame.x) == frame.digest
        x += frame.x
        tag_key = xor(named(frame.tag_block, frame.tag_offset, 32), read_key(frame.tag_block, 32, 32))
        Poly1305.verify_tag(tag_key, associated(header, frame) + frame.sealed, frame.tag)
        padded = aes.decrypt(frame.nonce, frame.sealed, associated(header, frame))
        key = b"".join(named(*piece) for piece in frame.ranges)
        plain = xor(padded, key[:17] + pad(header.scheme, key[17:], x, frame))
        frame.packer, frame.checksum, frame.body = plain[0], plain[1:17], plain[17:]
    return frames


def links(earlier):
    """The link fields of the frame that follows these."""
    i = len(earlier)
    return {
        "number": i,
        "skip_offset": earlier[i & (i - 1)].start if i else 0,
        "public_offset": max((frame.start for frame in earlier if frame.public), default=0),
        "public_start": sum(frame.public for frame in earlier),
    }


def associated(header, frame):
    return _header(header) + _head(frame) + frame.length.to_bytes(8, "little") + frame.x


def pad(scheme, key, x, frame):
    b, c, zeros = frame.b * frame.stretch, frame.c * frame.stretch, bytes(frame.packed)
    if not frame.stretch:
        return key
    if scheme == 1:
        return reference.public_string(zeros, key, x, b, c)
    return reference.small_bias(zeros, key[: len(key) // 2], key[len(key) // 2 :], b, c)


def xor(a, b):
    assert len(a) == len(b)
    return (int.from_bytes(a) ^ int.from_bytes(b)).to_bytes(len(a))


def _check_header(header, public):
    assert header.magic == MAGIC and header.version == 1 and header.scheme in (1, 2) and header.flags < 8
    assert 1 <= header.security <= 1024 and 1 << 10 <= header.chunk <= 1 << 31
    if header.flags & 2:
        assert header.scheme == 1 and public and header.digest == hashlib.sha256(public[:256]).digest()
    else:
        assert header.digest == bytes(32)


def _check_frame(header, frame, last):
    assert frame.flags == last and frame.tag_offset % 32 == 0 and 1 <= frame.count <= 1 << 20
    assert (min(frame.number, 1) if last else header.chunk) <= frame.source <= header.chunk
    assert min(frame.source, 1) <= frame.packed <= frame.source
    k, m = sum(length for *_, length in frame.ranges) - 17, (2 * frame.b + frame.c) * frame.stretch
    if not (frame.b or frame.c or frame.stretch):
        assert k == frame.packed and frame.public == 0
        return
    assert k < frame.packed and m <= 16 * frame.packed + 1024
    assert _is_certified(frame.b, frame.c, frame.stretch)
    if header.scheme == 1:
        assert 8 * frame.packed <= m and 2 * header.security <= 8 * k
        assert frame.public == max(0, -(-m // 8) - frame.public_start)
    else:
        assert m >= 256 and k == 2 * -(-m // 8) and frame.public == 0
        assert m >= header.security + (-(-frame.packed // (m // 8)) - 1).bit_length()


@cache
def _is_certified(b, c, s):
    degree, f = 2 * b + c, reference.pentanomial(b, c)
    if not (b > c > 0 and s and degree <= 1024 and max(_primes(s), default=0) <= 1 << 16):
        return False

    def x_to_the(exponent):
        power = 1
        for bit in f"{exponent:b}":
            power = reference.remainder(reference.times(power, power) << int(bit), f)
        return power

    def gcd(u, v):
        return gcd(v, reference.remainder(u, v)) if v else u

    order = 2**degree - 1
    irreducible = x_to_the(2**degree) == 2 and all(  # Rabin's test
        gcd(f, x_to_the(2 ** (degree // p)) ^ 2) == 1 for p in _primes(degree)
    )
    return irreducible and all(order % p == 0 and x_to_the(order // p) != 1 for p in _primes(s))


def _primes(n):
    return [p for p in range(2, n + 1) if n % p == 0 and all(p % q for q in range(2, p))]


def _with_crc(data):
    return data + zlib.crc32(data).to_bytes(4, "little")


def _header(header):
    return _with_crc(struct.pack(HEADER, *(getattr(header, name) for name in HEADER_FIELDS.split())))


def _head(frame):
    fixed = struct.pack(HEAD, *(getattr(frame, name) for name in HEAD_FIELDS.split()))
    ranges = b"".join(struct.pack("<16sQQ", *piece) for piece in frame.ranges)
    return _with_crc(fixed) + _with_crc(ranges + frame.digest)


if __name__ == "__main__":
    container, keys, *outside = (Path(name).read_bytes() for name in sys.argv[1:])
    sys.stdout.buffer.write(decrypt(container, key_file(keys), *outside))
