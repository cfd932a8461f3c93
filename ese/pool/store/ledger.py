"""The ledger's rows: what was spent, held and burned, and for which file. No key or hash of key is here."""

import hashlib
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath
from typing import Any, Literal, NamedTuple, Self

from ese.keyranges import SLOT_BYTES, KeyRange, key_bytes
from ese.pool.store.database import corrupt_ledger, is_upgraded
from ese.pool.store.segments import PIECE_BYTES, SEGMENT_BYTES, Piece
from ese.pool.store.stock_records import StockRecords

ERASED = b"\0"  # starts what a burn leaves of a name, and no path
_DIGEST_BYTES = 16
_UNKNOWN = bytes(_DIGEST_BYTES)


def real_name(path: str | None) -> str | None:
    """Where a file that is written to `path` now will lie. A pipe or a device has no such place."""
    if path is None:
        return None
    with suppress(OSError):
        if Path(path).exists() and not Path(path).is_file():
            return None
    return os.path.realpath(path)


def digest(text: str) -> bytes:
    return hashlib.sha256(os.fsencode(text)).digest()[:_DIGEST_BYTES]


def erased_name(logged: str) -> bytes:
    """What a burn leaves of a name: enough to find it by its path or a folder above, not to read it."""
    path = PurePath(os.path.normpath(logged))  # not resolved: a link may lead elsewhere by now
    return ERASED + b"".join(digest(str(each)) for each in (path, *path.parents))


def digests_in(erased: bytes) -> list[bytes]:
    """That of the path, then those of its folders. Format 1 kept only the first."""
    return [erased[at : at + _DIGEST_BYTES] for at in range(len(ERASED), len(erased), _DIGEST_BYTES)]


class SourceDigests(NamedTuple):
    """Recognises a source after an edit (`path`) or a rename (`status`). Neither depends on its content."""

    path: bytes | None  # None for a file that came open, such as standard input
    status: bytes

    @classmethod
    def of(cls, real_path: str | None, version: str) -> Self:
        return cls(None if real_path is None else digest(real_path), digest(version))

    @classmethod
    def decode(cls, stored: bytes) -> Self:
        path = stored[:_DIGEST_BYTES]
        return cls(None if path == _UNKNOWN else path, stored[_DIGEST_BYTES:])

    def encode(self) -> bytes:
        return (self.path or _UNKNOWN) + self.status


class Purpose(NamedTuple):
    """What a lease is for."""

    output: str | None
    nonce: bytes | None
    file_id: bytes | None
    source: SourceDigests | None


class ExportedFile(NamedTuple):
    """A file whose key leaves the pool."""

    path: str | None
    file_id: bytes
    slots: list[KeyRange]  # each frame has one, so they tie the export to each of the file's leases


def _stored(name: str | None) -> bytes | None:
    return None if name is None else os.fsencode(name)


def _erased(name: bytes | None) -> bytes | None:
    return erased_name(os.fsdecode(name)) if isinstance(name, bytes) and not name.startswith(ERASED) else name


class Records:
    """The ledger within one transaction."""

    def __init__(self, connection: sqlite3.Connection, pool: Path) -> None:
        self.sql = connection
        self.pool = pool
        self.stock = StockRecords(connection, pool)

    def numbers(self, query: str, *parameters: object) -> list[Any]:
        """Rows of counts. SQLite does not notice a damaged value, so check the little we can."""
        rows = self.sql.execute(query, parameters).fetchall()
        if not all(isinstance(value, int) and value >= 0 for row in rows for value in row):
            raise corrupt_ledger(self.pool)
        return rows

    def _overlapping(self, table: Literal["pieces", "spent"], columns: str, span: KeyRange) -> list[Any]:
        # Rows never overlap each other, so the scan starts at the last one that begins by `span`.
        return self.numbers(
            f"""SELECT {columns} FROM {table} WHERE block = ? AND start < ? AND start + length > ?
                AND start >= coalesce((SELECT max(start) FROM {table} WHERE block = ? AND start <= ?), 0)
                ORDER BY start""",
            *(span.block, span.end, span.offset, span.block, span.offset),
        )

    def totals(self) -> tuple[int, int, int, int]:
        """The number of leases, then the bytes spent, imported and burned."""
        rows = self.numbers("SELECT leases, spent, imported, burned FROM totals")
        if len(rows) != 1:
            raise corrupt_ledger(self.pool)
        leases, spent, imported, burned = rows[0]
        return leases, spent, imported, burned

    def pieces(self, span: KeyRange) -> list[Piece]:
        """The pieces that hold any of `span`, in order."""
        rows = self._overlapping("pieces", "start, length, segment, position", span)
        if any(length > PIECE_BYTES for _, length, _, _ in rows):
            raise corrupt_ledger(self.pool)
        return [Piece(KeyRange(span.block, start, length), *place) for start, length, *place in rows]

    def leased(self, span: KeyRange) -> list[KeyRange]:
        """The ranges of this pool's leases that include any of `span`."""
        return [KeyRange(span.block, *row) for row in self._overlapping("spent", "start, length", span)]

    def lease_ids(self, spans: Iterable[KeyRange]) -> set[int]:
        """The leases that spent any of `spans`."""
        return {lease for span in spans for (lease,) in self._overlapping("spent", "lease", span)}

    def leased_for(self, file_id: bytes) -> list[KeyRange]:
        query = "SELECT block, start, length FROM leases CROSS JOIN spent ON lease = id WHERE file_id = ?"
        return [KeyRange(*r) for r in self.sql.execute(query, (file_id,))] if is_upgraded(self.sql) else []

    def nonce_of(self, span: KeyRange) -> bytes | None:
        """The nonce of the frame for which this pool leased `span`."""
        for (lease,) in self._overlapping("spent", "lease", span):
            for (nonce,) in self.sql.execute("SELECT nonce FROM leases WHERE id = ?", (lease,)):
                return nonce if isinstance(nonce, bytes) else None
        return None

    def was_burned(self, span: KeyRange) -> bool:
        query = "SELECT 1 FROM burned WHERE block = ? AND start < ? AND start + length > ? LIMIT 1"
        return bool(self.numbers(query, span.block, span.end, span.offset))

    def tails(self) -> list[tuple[int, int]]:
        """Each segment with room for more leases, and its size."""
        return self.numbers("SELECT segment, size FROM tails ORDER BY size DESC")

    def unerased(self) -> list[tuple[int, int, int]]:
        """The segment, position and length of burned pieces not yet overwritten, from the table `scrap`."""
        return self.numbers("SELECT segment, position, length FROM scrap ORDER BY segment, position")

    def drafts(self) -> list[int]:
        """Segments begun by an import or a burn that has not finished."""
        return [segment for (segment,) in self.numbers("SELECT segment FROM drafts")]

    def add_pieces(self, pieces: Iterable[Piece]) -> None:
        rows = ((*piece.span, piece.segment, piece.position) for piece in pieces)
        self.sql.executemany("INSERT INTO pieces VALUES (?, ?, ?, ?, ?)", rows)

    def set_tail(self, segment: int, size: int) -> None:
        if size < SEGMENT_BYTES:
            self.sql.execute("INSERT OR REPLACE INTO tails VALUES (?, ?)", (segment, size))
        else:
            self.sql.execute("DELETE FROM tails WHERE segment = ?", (segment,))

    def add_lease(self, spans: list[KeyRange], purpose: Purpose) -> None:
        output, nonce, file_id, source = purpose
        lease = self.sql.execute(
            "INSERT INTO leases (time, output, nonce, file_id, source) VALUES (?, ?, ?, ?, ?)",
            (int(time.time()), _stored(output), nonce, file_id, source.encode() if source else None),
        )
        self.sql.executemany("INSERT INTO spent VALUES (?, ?, ?, ?)", ((*s, lease.lastrowid) for s in spans))
        self.sql.execute("UPDATE totals SET leases = leases + 1, spent = spent + ?", (key_bytes(spans),))

    def note(self, name: bytes) -> bytes | None:
        row = self.sql.execute("SELECT stamp FROM finished WHERE output = ?", (name,)).fetchone()
        return row[0] if row else None

    def add_notes(self, notes: Iterable[tuple[bytes, bytes]]) -> None:
        self.sql.executemany("INSERT OR REPLACE INTO finished VALUES (?, ?)", notes)

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """A part of the transaction that an error undoes alone."""
        self.sql.execute("SAVEPOINT part")
        try:
            yield
        except Exception:
            if self.sql.in_transaction:  # on a full disk, SQLite may have undone everything
                self.sql.execute("ROLLBACK TO part")
            raise
        self.sql.execute("RELEASE part")

    def add_import(self, size: int) -> None:
        self.sql.execute("UPDATE totals SET imported = imported + ?", (size,))

    def add_exports(self, destination: str | None, files: Iterable[ExportedFile]) -> None:
        now = int(time.time())
        for file in files:
            export = self.sql.execute(
                "INSERT INTO exports (time, destination, file, file_id) VALUES (?, ?, ?, ?)",
                (now, _stored(destination), _stored(file.path), file.file_id),
            )
            rows = ((slot.block, slot.offset, export.lastrowid) for slot in file.slots)
            self.sql.executemany("INSERT OR IGNORE INTO exported VALUES (?, ?, ?)", rows)

    def export_ids(self, spans: Iterable[KeyRange]) -> set[int]:
        """The exports of the files that use `spans`."""
        if not is_upgraded(self.sql):
            return set()
        query = "SELECT export FROM exported WHERE block = ? AND start >= ? AND start < ?"
        return {export for s in spans for (export,) in self.numbers(query, s.block, s.offset, s.end)}

    def add_burn(self, spans: list[KeyRange], pieces: Iterable[Piece]) -> None:
        """Record `spans` as burned, and list the `pieces` that held them to be overwritten."""
        now = int(time.time())
        self.sql.executemany("INSERT OR REPLACE INTO burned VALUES (?, ?, ?, ?)", ((*s, now) for s in spans))
        self.sql.execute("UPDATE totals SET burned = burned + ?", (key_bytes(spans),))
        for piece in pieces:
            self.sql.execute("DELETE FROM pieces WHERE block = ? AND start = ?", piece.span[:2])
            self.sql.execute(
                "INSERT INTO scrap VALUES (?, ?, ?)", (piece.segment, piece.position, piece.stored_bytes)
            )

    def erase_names(self, spans: list[KeyRange]) -> None:
        """Leave only digests of the names in the leases and exports of the burned `spans`."""
        self.sql.execute("PRAGMA journal_size_limit = 0")  # or the journal would keep the old pages
        for lease in self.lease_ids(spans):
            for (name,) in self.sql.execute("SELECT output FROM leases WHERE id = ?", (lease,)).fetchall():
                self.sql.execute("UPDATE leases SET output = ? WHERE id = ?", (_erased(name), lease))
        # While a chunk of the file is left, the burn of that chunk must still be able to name the export.
        for export in filter(self._is_all_burned, self.export_ids(spans)):
            query = "SELECT destination, file FROM exports WHERE id = ?"
            for names in self.sql.execute(query, (export,)).fetchall():
                row = (*map(_erased, names), export)
                self.sql.execute("UPDATE exports SET destination = ?, file = ? WHERE id = ?", row)

    def _is_all_burned(self, export: int) -> bool:
        slots = self.sql.execute("SELECT block, start FROM exported WHERE export = ?", (export,)).fetchall()
        return all(self.was_burned(KeyRange(block, start, SLOT_BYTES)) for block, start in slots)

    def add_draft(self, segment: int) -> None:
        self.sql.execute("INSERT INTO drafts VALUES (?)", (segment,))

    def clear_drafts(self) -> None:
        self.sql.execute("DELETE FROM drafts")

    def clear_unerased(self) -> None:
        self.sql.execute("DELETE FROM scrap")
