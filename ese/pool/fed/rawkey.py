"""Stocking a pool from a file of raw key, which both sites cut into the same blocks.

The blocks' ids and the file's 16 end bytes are never used as key, so they can be kept in the clear as its
public ids. Finding one anywhere in a later file shows that the two share key.
"""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ese import limits
from ese.errors import FileError, KeySeenBefore, UsageError
from ese.keyranges import ID_BYTES, SLOT_BYTES, KeyRange, key_bytes
from ese.pool.fed.ownership import ready_to_fill
from ese.pool.fed.state import ids_of_others
from ese.pool.fed.stock import STATES, Stock, pieces_of
from ese.pool.store import keyfile
from ese.pool.store.segments import Bytes
from ese.pool.store.stock_records import StockedBlock
from ese.storage.files import file_errors
from ese.system.randomness import RandomnessCheck
from ese.text import StrPath, format_size, shown

BLOCK_BYTES = 64 << 10
_READ_BYTES = 8 * BLOCK_BYTES
_HEAD_BYTES = ID_BYTES + SLOT_BYTES  # the id and the mask
_LEAST_FILE_BYTES = 128
_FILTER_MASK = (1 << 24) - 1
_ANCHOR_MASK = (1 << 10) - 1  # one place in 1,024 is sampled for repeats


def fill_from(stock: Stock, path: StrPath, role: str, physical: bool) -> int:
    if role not in ("send", "receive"):
        raise UsageError(f"role must be 'send' or 'receive', not {role!r}")
    store, name = stock.store, shown(path)
    with file_errors(path, "read"):
        file = Path(path).open("rb")  # noqa: SIM115
    with file, store.adding():
        owner = ready_to_fill(store) if role == "send" else None
        with store.reading() as records:
            own = set(records.stock.public_ids(with_imports=bool(owner)))
        finder = _RepeatFinder(own.union(ids_of_others(owner) if owner else ()))
        blocks: list[StockedBlock] = []

        def checked() -> Iterator[bytes]:
            for data in _read(file, path):
                if known := finder.known_id(data):
                    raise stock.seen_before(name, here=known in own)
                yield data

        def parts() -> Iterator[tuple[KeyRange, Bytes]]:
            for material in _cut(checked()):
                block = material[:ID_BYTES]
                blocks.append(StockedBlock(block, STATES[role], len(material) - _HEAD_BYTES, physical, None))
                yield from pieces_of(block, material[ID_BYTES:])

        pieces = store.write_draft(store.not_held(parts()))
        if finder.repeats() or len({block.id for block in blocks}) < len(blocks):
            raise KeySeenBefore(f"{name} repeats itself; key must never serve twice, so use new key")
        ids = [finder.end_bytes, *(block.id for block in blocks)]
        with stock.recording(pieces, ids, owner, name) as records:
            new_bytes = key_bytes(piece.span for piece in pieces)
            for block in blocks:
                records.stock.add_block(block, new_bytes)
                new_bytes = 0  # only the sum is kept
            records.stock.add_end_bytes(finder.end_bytes, sent=bool(owner))
            records.clear_drafts()
    return sum(block.key_bytes for block in blocks)


def _read(file: BinaryIO, path: StrPath) -> Iterator[bytes]:
    """The file in pieces, as long as it may be random key."""
    check, size = RandomnessCheck(), 0
    while True:
        with file_errors(path, "read"):
            data = file.read(_READ_BYTES)
        if not data:
            break
        if not size and data.startswith(keyfile.MAGIC):
            raise FileError(f"{shown(path)} is an export, not raw key; add it with `ese pool import`")
        if flaw := check.flaw(memoryview(data)):
            raise FileError(f"{shown(path)} is not random key: {flaw}; give a file of raw random bytes")
        if (size := size + len(data)) > limits.MAX_RAW_KEY_BYTES:
            most = format_size(limits.MAX_RAW_KEY_BYTES)
            raise FileError(f"{shown(path)} is over {most}; split it, in the same way at both sites")
        yield data
    if size < _LEAST_FILE_BYTES:
        raise FileError(f"{shown(path)} holds {size} bytes; give {_LEAST_FILE_BYTES} or more of raw key")


def _cut(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """Each block's material. The end bytes are left out, and so is a last block that would hold no key."""
    rest = b""
    for data in pieces:
        rest += data
        while len(rest) >= BLOCK_BYTES + ID_BYTES:
            yield rest[:BLOCK_BYTES]
            rest = rest[BLOCK_BYTES:]
    if len(rest) > _HEAD_BYTES + ID_BYTES:
        yield rest[:-ID_BYTES]


class _RepeatFinder:
    """Looks at every offset of a stream for known ids, and for bytes that came earlier in it."""

    def __init__(self, ids: Collection[bytes]) -> None:
        self._ids = ids
        self._starts = np.sort(np.frombuffer(b"".join(known[:8] for known in ids), "<u8"))
        self._filter = np.zeros(_FILTER_MASK + 1, bool)
        self._filter[self._starts & _FILTER_MASK] = True
        self._samples = bytearray()  # these are key, so they stay in memory
        self._overlap = b""
        self.end_bytes = b""

    def known_id(self, data: bytes) -> bytes | None:
        window = self._overlap + data
        self._overlap, self.end_bytes = window[1 - ID_BYTES :], window[-ID_BYTES:]
        if len(window) < ID_BYTES:
            return None
        words = np.ndarray(len(window) - ID_BYTES + 1, "<u8", window, strides=(1,))
        anchors = np.flatnonzero(words & _ANCHOR_MASK == 0).tolist()
        self._samples += b"".join(window[at : at + ID_BYTES] for at in anchors)
        places = np.flatnonzero(self._filter[words & _FILTER_MASK])
        # Not np.isin, which would sort the ids again for each piece.
        nearest = self._starts.take(self._starts.searchsorted(words[places]), mode="clip")
        found = (window[at : at + ID_BYTES] for at in places[nearest == words[places]].tolist())
        return next((known for known in found if known in self._ids), None)

    def repeats(self) -> bool:
        samples = np.frombuffer(self._samples, f"S{ID_BYTES}")
        samples.sort()
        return bool((samples[1:] == samples[:-1]).any())
