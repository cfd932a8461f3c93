"""The files that hold key bytes. Reading one takes only a `Piece`, not the ledger."""

import fcntl
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import xxhash

from ese.keyranges import KeyRange, split
from ese.storage.files import sync, sync_directory
from ese.storage.locks import flocked, give_to_folders_owner
from ese.system.wiping import wiped

PIECE_BYTES = 256 << 10  # the most that reading one slot costs, and that one flipped bit spoils
SEGMENT_BYTES = 256 << 20  # a segment this long takes no further lease
CHECKSUM_BYTES = 8

Bytes = bytes | bytearray | memoryview


class Piece(NamedTuple):
    """Where a range of key is stored. Its checksum follows it, so burning destroys both."""

    span: KeyRange
    segment: int
    position: int

    @property
    def stored_bytes(self) -> int:
        return self.span.length + CHECKSUM_BYTES


class BadPiece(Exception):
    """A piece is missing from its segment, or fails its checksum."""

    def __init__(self, piece: Piece) -> None:
        super().__init__(piece)
        self.piece = piece


def checksum(span: KeyRange, key: Bytes) -> bytes:
    """Covers the key's address too, so one block's bytes never pass for another's."""
    digest = xxhash.xxh3_64(span.block + span.offset.to_bytes(8, "little"))
    digest.update(key)
    return digest.digest()


def bytes_of(part: KeyRange, span: KeyRange, key: Bytes) -> memoryview:
    """Those of `part`, where `key` holds all of `span`."""
    return memoryview(key)[part.offset - span.offset : part.end - span.offset]


def new_segment() -> int:
    return int.from_bytes(os.urandom(8)) >> 1  # SQLite's integers are signed


def _write_at(descriptor: int, data: Bytes, position: int) -> None:
    rest = memoryview(data)
    while rest:
        written = os.pwrite(descriptor, rest, position)
        rest, position = rest[written:], position + written


class Appender:
    """Adds pieces to the end of one segment."""

    def __init__(self, descriptor: int, segment: int, end: int) -> None:
        self._descriptor = descriptor
        self.segment = segment
        self.end = end

    def write(self, parts: Iterable[tuple[KeyRange, Bytes]]) -> list[Piece]:
        """Store and sync `parts`."""
        pieces = []
        position = self.end
        for span, key in parts:
            pieces.append(Piece(span, self.segment, position))
            _write_at(self._descriptor, key, position)
            _write_at(self._descriptor, checksum(span, key), position + span.length)
            position += pieces[-1].stored_bytes
        sync(self._descriptor)
        self.end = position
        return pieces

    def write_random(self, *spans: KeyRange) -> list[Piece]:
        """Make key for `spans`. A failure gives the space back, since nothing has used that key."""
        try:
            return self.write(
                (part, os.urandom(part.length)) for s in spans for part in split(s, PIECE_BYTES)
            )
        except BaseException:
            with suppress(OSError):
                os.ftruncate(self._descriptor, self.end)
            raise


class Segments:
    """A pool's `keys` directory."""

    def __init__(self, pool: Path) -> None:
        self.directory = pool / "keys"

    def path(self, segment: int) -> Path:
        return self.directory / f"{segment:016x}.key"

    @contextmanager
    def _opened(self, segment: int, flags: int) -> Iterator[int]:
        descriptor = os.open(self.path(segment), flags, 0o600)
        try:
            yield descriptor
        finally:
            os.close(descriptor)

    @contextmanager
    def create(self, segment: int) -> Iterator[Appender]:
        self.directory.mkdir(0o700, exist_ok=True)  # some backup tools drop an empty folder
        with self._opened(segment, os.O_RDWR | os.O_CREAT | os.O_EXCL) as descriptor:
            give_to_folders_owner(self.directory)
            give_to_folders_owner(self.path(segment))
            sync_directory(self.directory)
            sync_directory(self.directory.parent)
            with flocked(descriptor, fcntl.LOCK_EX):
                yield Appender(descriptor, segment, 0)

    @contextmanager
    def append(self, tails: Iterable[tuple[int, int]]) -> Iterator[Appender]:
        """The first of the (segment, recorded end) `tails` that no one is writing, or a new segment."""
        for segment, recorded_end in tails:
            with ExitStack() as stack:
                try:
                    descriptor = stack.enter_context(self._opened(segment, os.O_RDWR))
                    stack.enter_context(flocked(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB))
                except (BlockingIOError, FileNotFoundError):
                    continue
                # In a restored pool either the file or the ledger may be the newer one.
                yield Appender(descriptor, segment, max(recorded_end, os.fstat(descriptor).st_size))
                return
        with self.create(new_segment()) as appender:
            yield appender

    def reaches(self, piece: Piece) -> bool:
        """Whether the piece's segment exists, and is long enough to hold it."""
        with suppress(FileNotFoundError):
            return self.path(piece.segment).stat().st_size >= piece.position + piece.stored_bytes
        return False

    def read_into(self, out: memoryview, piece: Piece, part: KeyRange) -> None:
        """Fill `out` with `part` of `piece`, having checked the whole piece."""
        span = piece.span
        if part != span:
            with wiped(memoryview(bytearray(span.length))) as whole:
                self.read_into(whole, piece, span)
                out[:] = bytes_of(part, span, whole)
            return
        stored = bytearray(CHECKSUM_BYTES)
        try:
            with self._opened(piece.segment, os.O_RDONLY) as descriptor:
                count = os.preadv(descriptor, [out, stored], piece.position)
        except FileNotFoundError:
            raise BadPiece(piece) from None
        if count != piece.stored_bytes or stored != checksum(span, out):
            raise BadPiece(piece)

    def erase(self, segment: int, extents: Iterable[tuple[int, int]]) -> None:
        """Overwrite each (position, length) with zeros, in place, and sync."""
        with suppress(FileNotFoundError), self._opened(segment, os.O_RDWR) as descriptor:
            size = os.fstat(descriptor).st_size
            for position, length in extents:
                end = min(size, position + length)
                for start in range(position, end, PIECE_BYTES):
                    _write_at(descriptor, bytes(min(PIECE_BYTES, end - start)), start)
            sync(descriptor)

    def destroy(self, segment: int) -> None:
        """Overwrite a whole segment, then remove it."""
        with suppress(FileNotFoundError):
            self.erase(segment, [(0, self.path(segment).stat().st_size)])
            self.path(segment).unlink()
