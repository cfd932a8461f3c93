"""Manifests and receipts, as bytes. Neither holds a secret. docs/qkd.md specifies them."""

import hashlib
import struct
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple
from uuid import UUID

from ese.errors import DamagedFile, UsageError
from ese.keyranges import ID_BYTES
from ese.limits import (
    MAX_KEY_ID_BYTES,
    MAX_LINK_BLOCK_BYTES,
    MAX_LINK_BLOCK_KEYS,
    MAX_MANIFEST_BLOCKS,
    MAX_MANIFEST_BYTES,
)

MANIFEST, RECEIPT = "manifest", "receipt"
SITE_BYTES = 8

_MAGIC = {MANIFEST: b"ese-manifest\r\n", RECEIPT: b"ese-receipts\r\n"}
_VERSION = 2  # version 1 lacks the lists of blocks that follow the records
_HEADER = struct.Struct(f"<14sH{SITE_BYTES}sI")
_BLOCK = struct.Struct("<16sIIB")
_ANSWER = struct.Struct("<16sB16s")
_COUNT = struct.Struct("<I")
_LENGTH = struct.Struct("<H")
_CHECKSUM_BYTES = _UUID_BYTES = _TAG_BYTES = 16
_UUIDS, _UPPER_UUIDS, _TEXTS = range(3)


class Offer(NamedTuple):
    """A block, and the manager's keys that make it when joined in this order."""

    block: bytes
    size: int
    packed_ids: bytes  # left packed until needed: as strings they take six times the memory
    key_count: int
    coding: int

    @classmethod
    def of(cls, block: bytes, size: int, ids: Sequence[str]) -> "Offer":
        try:
            packed = b"".join(UUID(name).bytes for name in ids)
        except ValueError:
            pass
        else:
            for coding in (_UUIDS, _UPPER_UUIDS):
                offer = cls(block, size, packed, len(ids), coding)
                if offer.ids() == list(ids):  # ids are opaque, so their spelling must survive
                    return offer
        texts = b"".join(_LENGTH.pack(len(text)) + text for text in map(str.encode, ids))
        return cls(block, size, texts, len(ids), _TEXTS)

    def record(self) -> bytes:
        return _BLOCK.pack(self.block, self.size, self.key_count, self.coding) + self.packed_ids

    def ids(self) -> list[str]:
        if self.coding == _TEXTS:
            return list(_Reader(self.packed_ids, MANIFEST).texts(self.key_count))
        names = [str(UUID(bytes=raw)) for (raw,) in struct.iter_unpack("16s", self.packed_ids)]
        return names if self.coding == _UUIDS else [name.upper() for name in names]


class Answer(NamedTuple):
    block: bytes
    tag: bytes | None  # None if the receiver cannot get the block's keys


class Manifest(NamedTuple):
    sender: bytes
    offers: list[Offer]
    stocked: list[bytes]  # blocks that earlier receipts confirmed, and that the sender has yet to spend


class Receipt(NamedTuple):
    collector: bytes
    answers: list[Answer]
    missing: list[bytes]  # those of the manifest's stocked blocks that the collector lacks
    held: list[bytes]  # and the others


def write_manifest(sender: bytes, offers: Iterable[bytes], stocked: Sequence[bytes] = ()) -> bytes:
    """As many offers' records as the limits allow. The rest fit once these are confirmed."""
    records: list[bytes] = []
    room = MAX_MANIFEST_BYTES - _HEADER.size - _COUNT.size - ID_BYTES * len(stocked) - _CHECKSUM_BYTES
    for record in offers:
        room -= len(record)
        if room < 0 or len(records) == MAX_MANIFEST_BLOCKS:
            break
        records.append(record)
    return _wrap(MANIFEST, sender, records, stocked)


def write_receipt(
    collector: bytes, answers: Iterable[Answer], missing: Sequence[bytes] = (), held: Sequence[bytes] = ()
) -> bytes:
    records = [_ANSWER.pack(block, tag is not None, tag or b"") for block, tag in answers]
    return _wrap(RECEIPT, collector, records, missing, held)


def read_manifest(data: bytes) -> Manifest:
    reader, sender, count = _unwrap(MANIFEST, data)
    offers = [reader.offer() for _ in range(count)]
    return Manifest(sender, offers, *reader.finish([offer.block for offer in offers], lists=1))


def read_receipt(data: bytes) -> Receipt:
    reader, collector, count = _unwrap(RECEIPT, data)
    answers = [reader.answer() for _ in range(count)]
    return Receipt(collector, answers, *reader.finish([answer.block for answer in answers], lists=2))


def kind_of(data: bytes) -> str | None:
    return next((kind for kind, magic in _MAGIC.items() if data.startswith(magic)), None)


def _checksum(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:_CHECKSUM_BYTES]


def _wrap(kind: str, writer: bytes, records: Sequence[bytes], *lists: Sequence[bytes]) -> bytes:
    body = _HEADER.pack(_MAGIC[kind], _VERSION, writer, len(records)) + b"".join(records)
    body += b"".join(_COUNT.pack(len(blocks)) + b"".join(blocks) for blocks in lists)
    return body + _checksum(body)


def _unwrap(kind: str, data: bytes) -> tuple["_Reader", bytes, int]:
    reader = _Reader(data[:-_CHECKSUM_BYTES], kind)
    found = kind_of(data)
    if found and found != kind:
        step = "collect" if found == MANIFEST else "confirm"
        raise UsageError(f"this is a {found}, not a {kind}; give it to `ese pool {step}`")
    if not found:
        raise DamagedFile(f"this is not a {kind}, or it was copied as text; copy the file again, as binary")
    if len(data) > MAX_MANIFEST_BYTES:
        raise reader.damaged(f"it is over {MAX_MANIFEST_BYTES >> 20} MiB")
    _, reader.version, writer, count = _HEADER.unpack(reader.take(_HEADER.size))
    if not 1 <= reader.version <= _VERSION:
        raise DamagedFile(f"the {kind} has format version {reader.version}; run the same ese at both sites")
    if _checksum(reader.data) != data[-_CHECKSUM_BYTES:]:
        raise reader.damaged("its checksum is wrong")
    return reader, writer, reader.checked(count)


class _Reader:
    version: int

    def __init__(self, data: bytes, kind: str) -> None:
        self.data, self._kind, self._at = data, kind, 0

    def damaged(self, cause: str) -> DamagedFile:
        return DamagedFile(f"the {self._kind} is damaged: {cause}; have the other site write it again")

    def checked(self, count: int) -> int:
        if count > MAX_MANIFEST_BLOCKS:
            raise self.damaged(f"it lists over {MAX_MANIFEST_BLOCKS:,} blocks")
        return count

    def take(self, size: int) -> bytes:
        if self._at + size > len(self.data):
            raise self.damaged("it is cut short")
        self._at += size
        return self.data[self._at - size : self._at]

    def texts(self, count: int) -> Iterator[str]:
        for _ in range(count):
            [length] = _LENGTH.unpack(self.take(_LENGTH.size))
            if not 0 < length <= MAX_KEY_ID_BYTES:
                raise self.damaged(f"a key id is not 1 to {MAX_KEY_ID_BYTES} bytes long")
            try:
                yield self.take(length).decode()
            except UnicodeDecodeError:
                raise self.damaged("a key id is not UTF-8") from None

    def offer(self) -> Offer:
        block, size, count, coding = _BLOCK.unpack(self.take(_BLOCK.size))
        if not 0 < count <= min(size, MAX_LINK_BLOCK_KEYS) or size > MAX_LINK_BLOCK_BYTES or coding > _TEXTS:
            raise self.damaged("a block's size, key count or id coding is out of range")
        start = self._at
        if coding == _TEXTS:
            distinct = len(set(self.texts(count)))
        else:
            distinct = len(set(struct.iter_unpack("16s", self.take(count * _UUID_BYTES))))
        if distinct != count:
            raise self.damaged("a block lists a key twice")
        return Offer(block, size, self.data[start : self._at], count, coding)

    def answer(self) -> Answer:
        block, held, tag = _ANSWER.unpack(self.take(_ANSWER.size))
        if held > 1 or (not held and tag != bytes(_TAG_BYTES)):
            raise self.damaged("a block is neither held nor lost")
        return Answer(block, tag if held else None)

    def finish(self, blocks: Sequence[bytes], lists: int) -> list[list[bytes]]:
        """The lists that follow the records of `blocks`."""
        listed = [self._list() if self.version > 1 else [] for _ in range(lists)]
        if self._at != len(self.data):
            raise self.damaged("bytes follow its last block")
        if len(set(blocks).union(*listed)) != len(blocks) + sum(map(len, listed)):
            raise self.damaged("it lists a block twice")
        return listed

    def _list(self) -> list[bytes]:
        [count] = _COUNT.unpack(self.take(_COUNT.size))
        return [self.take(ID_BYTES) for _ in range(self.checked(count))]
