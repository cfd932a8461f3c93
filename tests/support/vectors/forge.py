"""A writer that follows docs/format.md, holds all key, and seals whatever it is told to."""

import hashlib
import struct
from types import SimpleNamespace
from typing import NamedTuple

import xxhash
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.poly1305 import Poly1305

import plain_container as plain
from samples import noise

PUBLIC = noise(4096, "X")
HELD, BURNED, ABSENT, MASKLESS = (name.ljust(16) for name in (b"held", b"burned", b"absent", b"maskless"))
HELD_BYTES, PAD_OFFSET = 2 << 20, 1024


class Vector(NamedTuple):
    name: str  # its suffix says what reads it
    data: bytes
    cause: str | None  # a pattern that the message must hold; None for a sound file, as a control
    error: str = "DamagedFile"


class Chunk(NamedTuple):
    source: bytes
    packer: int = 0
    body: bytes | None = None
    checksum: bytes | None = None


def key(block, offset, length):
    """Every block has key at every offset here, though the vectors' pool holds only some."""
    offset, length = offset % HELD_BYTES, min(length, HELD_BYTES)
    return hashlib.shake_128(block).digest(offset + length)[offset:]


def record(block, offset, length, data=None):
    data = key(block, offset, length) if data is None else data
    checksum = xxhash.xxh3_64_digest(block + offset.to_bytes(8, "little") + data)
    return struct.pack("<16sQI", block, offset, length) + data + checksum


def key_file(records, version=1, count=None):
    return (
        b"ese-keys\r\n"
        + struct.pack("<HQ", version, len(records) if count is None else count)
        + b"".join(records)
    )


def pool_key():
    held = [record(HELD, at, 1 << 18) for at in range(32, HELD_BYTES, 1 << 18)]
    return key_file([*held, record(MASKLESS, 64, 4096)])


def forge(chunks, *, field=(0, 0, 0), key_bytes=None, at=0, header=(), frame=(), masked=True, x=PUBLIC):
    """A header and frames. `header` and `frame` change fields, of frame `at`, before they are sealed."""
    head = SimpleNamespace(magic=plain.MAGIC, version=1, scheme=1, flags=0, security=128, chunk=1024)
    vars(head).update(file_id=bytes(16), seal_block=HELD, seal_offset=64, digest=bytes(32))
    vars(head).update(header)
    frames, start, (b, c, stretch) = [], 97, field
    needed = -(-(2 * b + c) * stretch // 8) if head.scheme == 1 else 0
    for number, (source, packer, body, checksum) in enumerate(chunks):
        body = source if body is None else body
        new = SimpleNamespace(**plain.links(frames), start=start, b=b, c=c, stretch=stretch)
        new.flags, new.source, new.packed = int(number == len(chunks) - 1), len(source), len(body)
        new.public, new.nonce = max(0, needed - new.public_start), number.to_bytes(12)
        new.tag_block, new.tag_offset = HELD, 96 + 32 * number
        new.ranges = [(HELD, PAD_OFFSET + 2048 * number, 17 + (key_bytes or len(body)))]
        sound = SimpleNamespace(**vars(new))
        changes = dict(frame) if number == at else {}
        vars(new).update(changes)
        new.count, new.x = len(new.ranges), x[sound.public_start :][: new.public]
        new.digest = xxhash.xxh3_128_digest(new.x) if head.flags & 2 and new.x else b""
        new.length = 113 + 32 * new.count + 4 + len(new.digest or new.x) + 17 + len(body) + 32 + 8
        vars(new).update(changes)

        k = b"".join(key(*piece) for piece in new.ranges)
        pad = (k[:17] + plain.pad(head.scheme, k[17:], x, sound)).ljust(17 + len(body))
        secret = bytes([packer]) + (checksum or xxhash.xxh3_128_digest(source)) + body
        aes = AESGCM(key(head.seal_block, head.seal_offset, 32))
        new.sealed = aes.encrypt(
            new.nonce, plain.xor(secret, pad[: len(secret)]), plain.associated(head, new)
        )
        retag(head, new, masked)
        new.x = b"" if new.digest else new.x
        frames.append(new)
        start += new.length
    return head, frames


def retag(header, frame, masked=True):
    mask = key(frame.tag_block, 32, 32) if masked else bytes(32)
    tag_key = plain.xor(key(frame.tag_block, frame.tag_offset, 32), mask)
    frame.tag = Poly1305.generate_tag(tag_key, plain.associated(header, frame) + frame.sealed)


def container(chunks, **options):
    return plain.assemble(*forge(chunks, **options))


def flipped(data, at):
    changed = bytearray(data)
    changed[at] ^= 1
    return bytes(changed)
