"""The key that a pool holds: reading it, adding to it and destroying it, safely across crashes."""

import fcntl
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from hmac import compare_digest
from itertools import chain, groupby
from pathlib import Path

from ese import _kernels
from ese.errors import DamagedFile, DamagedKey, KeyNotFound, PoolError
from ese.keyranges import KEY_OFFSET, MAX_BLOCK_BYTES, KeyRange, gaps, key_bytes, mask_of, union
from ese.pool.store.database import STORE_LOCK, Database, check_not_moved, pool_error, pool_errors, upgrade
from ese.pool.store.ledger import Records
from ese.pool.store.segments import BadPiece, Bytes, Piece, Segments, bytes_of, new_segment
from ese.storage.locks import locked
from ese.system.wiping import wiped, wiped_in_turn
from ese.text import shown

Parts = list[tuple[Piece, KeyRange]]  # each piece, and what is wanted of it


class Store:
    """A ledger and its segments. Ranges are taken as given here, masks included."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.database = Database(path)
        self.segments = Segments(path)

    @contextmanager
    def reading(self) -> Iterator[Records]:
        with self.database.transaction(writing=False) as connection:
            yield Records(connection, self.path)

    @contextmanager
    def writing(self) -> Iterator[Records]:
        with self.database.transaction(writing=True) as connection:
            upgrade(connection)
            yield Records(connection, self.path)

    def read(self, spans: list[KeyRange]) -> bytearray:
        parts = self._locate(spans)
        while True:
            try:
                return read_parts(self.path, parts)
            except BadPiece as bad:
                # A burn may have destroyed the piece, or moved what it left of it, since the look-up.
                parts = self._locate(spans)
                if any(piece == bad.piece for piece, _ in parts):
                    raise damaged_key(self.path, bad.piece) from None

    def check_stored(self, spans: list[KeyRange]) -> None:
        for piece, _ in self._locate(spans):
            with pool_errors(self.path, writing=False):
                if not self.segments.reaches(piece):
                    raise damaged_key(self.path, piece)

    def _locate(self, spans: list[KeyRange]) -> Parts:
        places = self.places(spans)
        return [part for span in spans for part in places[span]]

    def places(self, spans: list[KeyRange]) -> dict[KeyRange, Parts]:
        with self.reading() as records:
            return {
                span: [
                    (piece, piece.span.between(span.offset, span.end))
                    for piece in (self._covering(records, span) if span.length else [])
                ]
                for span in spans
            }

    def _covering(self, records: Records, span: KeyRange) -> list[Piece]:
        pieces = records.pieces(span)
        for gap in gaps(span, (piece.span for piece in pieces)):
            if records.was_burned(gap):
                raise KeyNotFound(
                    f"the file's key was burned from the pool {shown(self.path)}; "
                    "only an earlier export or backup can decrypt it"
                )
            raise KeyNotFound(
                f"the file's key (block {span.block.hex()}) is not in the pool {shown(self.path)}; name the "
                "right pool with --pool, or have its sender run `ese pool export` for `ese pool import` here"
            )
        return pieces

    def add(self, parts: Iterable[tuple[KeyRange, Bytes]]) -> int:
        """Keep all that is new in `parts`, which must not overlap, or nothing. Returns the new bytes."""
        with self.adding():
            pieces = self.write_draft(self.not_held(parts))
            added = key_bytes(piece.span for piece in pieces)
            with self.writing() as records:
                records.add_pieces(pieces)
                records.add_import(added)
                records.clear_drafts()
        return added

    def not_held(self, parts: Iterable[tuple[KeyRange, Bytes]]) -> Iterator[tuple[KeyRange, Bytes]]:
        """What is new in `parts`. The rest must agree with the key that is held."""
        for span, key in parts:
            with self.reading() as records:
                held = [piece.span.between(span.offset, span.end) for piece in records.pieces(span)]
            for part in held:
                with wiped(self.read([part])) as own:
                    if not compare_digest(own, bytes_of(part, span, key)):
                        raise DamagedFile(
                            f"the key file contradicts key that the pool holds for block {span.block.hex()}, "
                            "so nothing was imported; ask for a new export"
                        )
            yield from ((gap, bytes_of(gap, span, key)) for gap in gaps(span, held))

    def burn(self, spans: list[KeyRange]) -> None:
        """Destroy `spans`, and the mask of each block that they leave without key.

        No piece is edited in place, since a crash would then spoil the key beside the burned bytes.
        What survives of a piece is copied first, and then the whole piece is overwritten.
        """
        with self.exclusive():
            destroyed: set[Piece] = set()
            survivors: list[KeyRange] = []
            with self.reading() as records:
                for block, group in groupby(union(spans), lambda span: span.block):
                    burning = list(group)
                    touched = {piece for span in burning for piece in self._covering(records, span)}
                    held = records.pieces(KeyRange(block, KEY_OFFSET, MAX_BLOCK_BYTES))
                    if not any(key_bytes(_left_of(piece.span, burning)) for piece in held):
                        burning.insert(0, mask_of(block))
                        touched.update(records.pieces(mask_of(block)))
                    destroyed |= touched
                    survivors += (part for piece in touched for part in _left_of(piece.span, burning))
            moved = self.write_draft(wiped_in_turn((part, self.read([part])) for part in survivors))
            with self.writing() as records:
                records.add_burn(union(spans), destroyed)
                records.erase_names(spans)
                records.add_pieces(moved)
                records.clear_drafts()

    def write_draft(self, parts: Iterator[tuple[KeyRange, Bytes]]) -> list[Piece]:
        """Write a new segment. It is destroyed as a leftover, unless its pieces are recorded first."""
        first = next(parts, None)
        if first is None:
            return []
        segment = new_segment()
        with self.writing() as records:
            records.add_draft(segment)
        with self.segments.create(segment) as appender:
            return appender.write(chain([first], parts))

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Keeps out all others who add or destroy stored key, and erases leftovers before and after."""
        with pool_errors(self.path, writing=True), locked(self.path / STORE_LOCK):
            self._erase_leftovers()
            try:
                yield
            except BaseException:
                with suppress(OSError, PoolError):
                    self._erase_leftovers()
                raise
            self._erase_leftovers()

    @contextmanager
    def adding(self) -> Iterator[None]:
        """As `exclusive`, but a pool that was moved refuses."""
        with self.exclusive():
            check_not_moved(self.path)
            yield

    def recover(self) -> None:
        """Finish the overwriting that a crashed burn or import left, if the pool can be written."""
        with self.reading() as records:
            unfinished = records.unerased() or records.drafts()
        if unfinished:
            with (
                suppress(OSError, PoolError),
                locked(self.path / STORE_LOCK, fcntl.LOCK_EX | fcntl.LOCK_NB),
            ):
                self._erase_leftovers()

    def _erase_leftovers(self) -> None:
        """Overwrite burned pieces, and the drafts of unfinished imports and burns."""
        with self.reading() as records:
            unerased, drafts = records.unerased(), records.drafts()
        for segment, rows in groupby(unerased, lambda row: row[0]):
            self.segments.erase(segment, (row[1:] for row in rows))
        for segment in drafts:
            self.segments.destroy(segment)
        if unerased or drafts:
            with self.writing() as records:
                records.clear_unerased()
                records.clear_drafts()


def read_parts(pool: Path, parts: Parts) -> bytearray:
    """The key in `parts`, joined. This needs no ledger, and may raise BadPiece."""
    key = bytearray(sum(part.length for _, part in parts))
    segments, rest = Segments(pool), memoryview(key)
    try:
        with pool_errors(pool, writing=False):
            for piece, part in parts:
                segments.read_into(rest[: part.length], piece, part)
                rest = rest[part.length :]
    except BaseException:
        _kernels.wipe(key)
        raise
    return key


def damaged_key(pool: Path, piece: Piece) -> PoolError:
    name = Segments(pool).path(piece.segment).name
    problem = f"has damaged or missing key in keys/{name}; restore the pool from a backup"
    return DamagedKey(*pool_error(pool, problem).args)


def _left_of(span: KeyRange, burning: list[KeyRange]) -> Iterator[KeyRange]:
    """`span` without the disjoint, ordered ranges `burning`."""
    first = bisect_right(burning, span.offset, key=lambda each: each.end)
    last = bisect_right(burning, span.end, key=lambda each: each.offset)
    return gaps(span, burning[first:last])
