"""The key file that carries an export from one pool to another."""

import struct
from collections.abc import Callable, Iterator
from pathlib import Path

from ese.errors import DamagedFile, FileError
from ese.keyranges import MASK_OFFSET, MAX_BLOCK_BYTES, KeyRange, split
from ese.pool.store.segments import CHECKSUM_BYTES, PIECE_BYTES, checksum
from ese.storage.files import file_errors
from ese.system.wiping import wiped
from ese.text import StrPath, shown

MAGIC = b"ese-keys\r\n"
VERSION = 1
_HEADER = struct.Struct("<HQ")  # version, number of records
_RECORD = struct.Struct("<16sQI")  # block, offset, length

Write = Callable[[bytes | memoryview], object]


def write_key_file(write: Write, spans: list[KeyRange], read: Callable[[list[KeyRange]], bytearray]) -> None:
    """Write the disjoint, ordered `spans`, with the key that `read` gives for them."""
    records = [record for span in spans for record in split(span, PIECE_BYTES)]
    write(MAGIC + _HEADER.pack(VERSION, len(records)))
    for record in records:
        with wiped(read([record])) as key:
            write(_RECORD.pack(*record))
            write(memoryview(key))
            write(checksum(record, key))


def read_key_file(path: StrPath) -> Iterator[tuple[KeyRange, bytearray]]:
    """Each checked record in turn. The file is known to be whole only when this ends."""
    damaged = DamagedFile(f"the key file {shown(path)} is cut or altered; copy or export it again")
    with file_errors(path, "read"), Path(path).open("rb") as file:

        def take(count: int) -> bytearray:
            if file.readinto(data := bytearray(count)) != count:
                raise damaged
            return data

        if file.read(len(MAGIC)) != MAGIC:
            raise DamagedFile(f"{shown(path)} is not a key file; give one that `ese pool export` wrote")
        version, count = _HEADER.unpack(take(_HEADER.size))
        if version > VERSION:
            raise FileError(
                f"the key file {shown(path)} has format {version}, and this ese reads format {VERSION}; "
                "upgrade ese"
            )
        if version != VERSION:
            raise damaged
        reached = (b"", 0)
        for _ in range(count):
            span = KeyRange(*_RECORD.unpack(take(_RECORD.size)))
            in_bounds = MASK_OFFSET <= span.offset < span.end <= MAX_BLOCK_BYTES
            if not in_bounds or span.length > PIECE_BYTES or (span.block, span.offset) < reached:
                raise damaged
            key = take(span.length)
            if take(CHECKSUM_BYTES) != checksum(span, key):
                raise damaged
            reached = (span.block, span.end)
            yield span, key
        if file.read(1):
            raise damaged
