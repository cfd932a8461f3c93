"""Where each field of a container stands, and which values it may take."""

import struct
import zlib
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self

from ese import limits, schemes
from ese.errors import DamagedFile, UsageError
from ese.gf2 import Field
from ese.keyranges import SLOT_BYTES, KeyRange
from ese.options import PUBLIC_STRING, SCHEMES

MAGIC = b"\x89ESE\r\n\x1a\n"
VERSION = 1

FILE_ID_BYTES = 16
NONCE_BYTES = 12
LABEL_BYTES = 17  # the packer's id and the checksum
TAG_BYTES = 16

_PART_DIGEST_BYTES = 16

_PHYSICAL_KEY, _PUBLIC_FILE, _SAID_PHYSICAL = 1, 2, 4  # a header's flags
_LAST_FRAME = 1  # a frame's flag

_HEADER = struct.Struct("<8s B B B H Q 16s 16sQ 32s")
_HEAD = struct.Struct("<QQQQ B QQQ HHQ 12s 16sQ I")
_RANGE = struct.Struct("<16sQQ")
_CRC = struct.Struct("<I")
FRAME_LENGTH = struct.Struct("<Q")

HEADER_BYTES = _HEADER.size + _CRC.size
FIXED_HEAD_BYTES = _HEAD.size + _CRC.size


def damaged(cause: str) -> DamagedFile:
    return DamagedFile(f"{cause}; get a good copy of the file")


@dataclass(frozen=True)
class Header:
    scheme: str
    physical_key: bool
    security: int
    chunk_bytes: int
    file_id: bytes
    seal_key: KeyRange
    said_physical: bool  # the operator's word for the public file
    public_digest: bytes | None  # names the public file, if X comes from one

    def encode(self) -> bytes:
        return _with_crc(
            _HEADER.pack(
                MAGIC,
                VERSION,
                SCHEMES.index(self.scheme) + 1,
                _PHYSICAL_KEY * self.physical_key
                | _PUBLIC_FILE * (self.public_digest is not None)
                | _SAID_PHYSICAL * self.said_physical,
                self.security,
                self.chunk_bytes,
                self.file_id,
                self.seal_key.block,
                self.seal_key.offset,
                self.public_digest or b"",
            )
        )

    @classmethod
    def decode(cls, data: bytes) -> Self:
        if not data.startswith(MAGIC):
            raise DamagedFile("not an ese file; name one that `ese encrypt` made")
        if len(data) > len(MAGIC) and (version := data[len(MAGIC)]) > VERSION:
            raise DamagedFile(f"its format is version {version}, not {VERSION}; try a newer ese")
        if len(data) < HEADER_BYTES:
            raise damaged("cut short in its header")
        _, version, scheme, flags, security, chunk_bytes, file_id, *slot, digest = _HEADER.unpack(
            _checked(data)
        )
        if not 1 <= scheme <= len(SCHEMES) or flags & ~(_PHYSICAL_KEY | _PUBLIC_FILE | _SAID_PHYSICAL):
            raise DamagedFile("its scheme or flags are unknown; try a newer ese")
        _require(version == VERSION, "version")
        _require(limits.MIN_SECURITY <= security <= limits.MAX_SECURITY, "security level")
        _require(limits.MIN_CHUNK_BYTES <= chunk_bytes <= limits.MAX_CHUNK_BYTES, "chunk size")
        outside = bool(flags & _PUBLIC_FILE)
        _require(SCHEMES[scheme - 1] == PUBLIC_STRING if outside else not any(digest), "public file")
        return cls(
            scheme=SCHEMES[scheme - 1],
            physical_key=bool(flags & _PHYSICAL_KEY),
            security=security,
            chunk_bytes=chunk_bytes,
            file_id=file_id,
            seal_key=_slot(*slot),
            said_physical=bool(flags & _SAID_PHYSICAL),
            public_digest=digest if outside else None,
        )


class Links(NamedTuple):
    """A frame's place in its file. With these a reader can reach any frame from the last one."""

    number: int
    skip_offset: int  # where frame `number & (number - 1)` starts
    public_offset: int  # where the latest earlier frame that adds to X starts
    public_start: int  # how many bytes of X earlier frames add


@dataclass(frozen=True)
class Head:
    """The part of a frame that says what the rest is."""

    links: Links
    last: bool
    source_bytes: int
    packed_bytes: int
    public_bytes: int  # that this frame adds to X
    public_digest: bytes  # stands in for them if they come from a public file; else empty
    field: Field | None
    nonce: bytes
    tag_key: KeyRange
    pad_key: tuple[KeyRange, ...]  # the label's one-time pad, then the chunk's key

    @property
    def carried_bytes(self) -> int:
        """How much of X stands in the frame."""
        return 0 if self.public_digest else self.public_bytes

    @property
    def head_bytes(self) -> int:
        return FIXED_HEAD_BYTES + _rest_bytes(len(self.pad_key), bool(self.public_digest))

    @property
    def frame_bytes(self) -> int:
        sealed = LABEL_BYTES + self.packed_bytes + 2 * TAG_BYTES
        return self.head_bytes + self.carried_bytes + sealed + FRAME_LENGTH.size

    def encode(self) -> bytes:
        field = self.field
        fixed = _HEAD.pack(
            *self.links,
            _LAST_FRAME if self.last else 0,
            self.source_bytes,
            self.packed_bytes,
            self.public_bytes,
            *((0, 0, 0) if field is None else (field.b, field.c, field.stretch)),
            self.nonce,
            self.tag_key.block,
            self.tag_key.offset,
            len(self.pad_key),
        )
        ranges = b"".join(_RANGE.pack(*piece) for piece in self.pad_key)
        return _with_crc(fixed) + _with_crc(ranges + self.public_digest)

    @staticmethod
    def rest_bytes(fixed: bytes, header: Header) -> int:
        """How many bytes of the head follow its fixed part."""
        *_, public, _, _, _, _, _, _, count = _HEAD.unpack(_checked(fixed))
        _require(1 <= count <= limits.MAX_KEY_RANGES, "number of key ranges")
        return _rest_bytes(count, public > 0 and header.public_digest is not None)

    @classmethod
    def decode(cls, fixed: bytes, rest: bytes, header: Header) -> Self:
        """A head whose fields agree with the limits, the header and each other."""
        *links, flags, source, packed, public, b, c, stretch, nonce, block, offset, count = _HEAD.unpack(
            _checked(fixed)
        )
        _require(not flags & ~_LAST_FRAME, "set of flags")
        _require(source <= header.chunk_bytes, "source length")
        _require(min(source, 1) <= packed <= source, "packed length")
        rest, ranges_end = _checked(rest), count * _RANGE.size
        head = cls(
            links=Links(*links),
            last=bool(flags),
            source_bytes=source,
            packed_bytes=packed,
            public_bytes=public,
            public_digest=rest[ranges_end:],
            field=_field(b, c, stretch, header.scheme, packed) if b or c or stretch else None,
            nonce=nonce,
            tag_key=_slot(block, offset),
            pad_key=tuple(map(KeyRange._make, _RANGE.iter_unpack(rest[:ranges_end]))),
        )
        head._check(header)
        return head

    def _check(self, header: Header) -> None:
        _require(self.links.number < limits.MAX_FRAMES, "frame number")
        if self.last:
            _require(self.source_bytes > 0 or self.links.number == 0, "source length")
        else:
            _require(self.source_bytes == header.chunk_bytes, "source length")
        _require(all(piece.length for piece in self.pad_key), "key range")
        padding = schemes.Padding(sum(piece.length for piece in self.pad_key) - LABEL_BYTES, self.field)
        _require(schemes.is_sound(header.scheme, padding, self.packed_bytes, header.security), "key length")
        needed = schemes.public_bytes(header.scheme, self.field)
        _require(self.public_bytes == max(0, needed - self.links.public_start), "length of X")


@lru_cache(maxsize=64)
def _field(b: int, c: int, stretch: int, scheme: str, packed_bytes: int) -> Field:
    least, most = schemes.least_degree(scheme, packed_bytes), limits.max_field_degree(packed_bytes)
    _require(least <= (2 * b + c) * stretch <= most, "field size")
    try:
        return Field(b, c, stretch)
    except UsageError:
        raise damaged("its field certificate is false") from None


def _slot(block: bytes, offset: int) -> KeyRange:
    _require(offset % SLOT_BYTES == 0, "key slot")
    return KeyRange(block, offset, SLOT_BYTES)


def _rest_bytes(ranges: int, has_digest: bool) -> int:
    return ranges * _RANGE.size + has_digest * _PART_DIGEST_BYTES + _CRC.size


def _require(condition: bool, what: str) -> None:
    if not condition:
        raise damaged(f"it states an impossible {what}")


# The tags cannot be checked without key. With a CRC, a damaged key reference does not pass for a wrong pool.
def _with_crc(data: bytes) -> bytes:
    return data + _CRC.pack(zlib.crc32(data))


def _checked(data: bytes) -> bytes:
    fields = data[: -_CRC.size]
    if _with_crc(fields) != data:
        raise damaged("damaged, as a CRC shows")
    return fields
