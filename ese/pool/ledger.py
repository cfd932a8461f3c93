"""The ledger's tables: what was spent, held and burned, and where. No key byte or hash of one is here."""

import hashlib
import os
import sqlite3
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ese.keyranges import SLOT_BYTES, KeyRange, key_bytes
from ese.pool.database import Database, corrupt_ledger
from ese.pool.names import ERASED, SourceDigests, erased_name
from ese.pool.segments import PIECE_BYTES, SEGMENT_BYTES, Piece
from ese.pool.stock_records import StockRecords

SCHEMA = """
CREATE TABLE totals (leases INTEGER, spent INTEGER, imported INTEGER, burned INTEGER);
INSERT INTO totals VALUES (0, 0, 0, 0);
CREATE TABLE leases (id INTEGER PRIMARY KEY, time INTEGER, output BLOB, nonce BLOB);
CREATE TABLE spent (block BLOB, start INTEGER, length INTEGER, lease INTEGER,
                    PRIMARY KEY (block, start)) WITHOUT ROWID;
CREATE INDEX spent_by_lease ON spent (lease);
CREATE TABLE pieces (block BLOB, start INTEGER, length INTEGER, segment INTEGER, position INTEGER,
                     PRIMARY KEY (block, start)) WITHOUT ROWID;
CREATE TABLE burned (block BLOB, start INTEGER, length INTEGER, time INTEGER,
                     PRIMARY KEY (block, start, length)) WITHOUT ROWID;
CREATE TABLE tails (segment INTEGER PRIMARY KEY, size INTEGER);
CREATE TABLE scrap (segment INTEGER, position INTEGER, length INTEGER);
CREATE TABLE drafts (segment INTEGER PRIMARY KEY);
CREATE TABLE fingerprints (digest INTEGER PRIMARY KEY, level INTEGER);
CREATE TABLE recent_fingerprints (digest INTEGER PRIMARY KEY, level INTEGER);
CREATE TABLE finished (output BLOB PRIMARY KEY, stamp BLOB) WITHOUT ROWID;
CREATE TABLE fingerprint_secret (secret BLOB);
INSERT INTO fingerprint_secret VALUES (randomblob(32));
"""

# Takes a ledger of format 1, as the schemas above make it, to format 2.
_UPGRADE = """
ALTER TABLE leases ADD COLUMN file_id BLOB;
ALTER TABLE leases ADD COLUMN source BLOB;
CREATE INDEX leases_by_file ON leases (file_id);
CREATE TABLE exports (id INTEGER PRIMARY KEY, time INTEGER, destination BLOB, file BLOB, file_id BLOB);
CREATE TABLE exported (block BLOB, start INTEGER, export INTEGER,
                       PRIMARY KEY (block, start, export)) WITHOUT ROWID;
CREATE INDEX exported_by_export ON exported (export);
ALTER TABLE feed ADD COLUMN state BLOB;
CREATE TABLE withheld (block BLOB UNIQUE, low INTEGER, high INTEGER, physical INTEGER, time INTEGER);
ALTER TABLE owner ADD COLUMN state BLOB;
ALTER TABLE owner ADD COLUMN serial INTEGER;
ALTER TABLE owner ADD COLUMN identity BLOB;
PRAGMA user_version = 2
"""

_PARAMETERS_A_QUERY = 500
_RECENT_FINGERPRINTS = 1 << 14


def is_upgraded(connection: sqlite3.Connection) -> bool:
    """A ledger of format 1 is read as it is, since it may be read-only. The first write upgrades it."""
    return bool(connection.execute("PRAGMA user_version").fetchone()[0] > 1)


def upgrade(connection: sqlite3.Connection) -> None:
    if not is_upgraded(connection):
        for statement in _UPGRADE.split(";"):  # a script would commit the transaction
            connection.execute(statement)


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
        self._sql = connection
        self._pool = pool
        self.stock = StockRecords(connection, pool)

    def _numbers(self, query: str, *parameters: object) -> list[Any]:
        """Rows of counts. SQLite does not notice a damaged value, so check the little we can."""
        rows = self._sql.execute(query, parameters).fetchall()
        if not all(isinstance(value, int) and value >= 0 for row in rows for value in row):
            raise corrupt_ledger(self._pool)
        return rows

    def _overlapping(self, table: Literal["pieces", "spent"], columns: str, span: KeyRange) -> list[Any]:
        # Rows never overlap each other, so the scan starts at the last one that begins by `span`.
        return self._numbers(
            f"""SELECT {columns} FROM {table} WHERE block = ? AND start < ? AND start + length > ?
                AND start >= coalesce((SELECT max(start) FROM {table} WHERE block = ? AND start <= ?), 0)
                ORDER BY start""",
            *(span.block, span.end, span.offset, span.block, span.offset),
        )

    def is_upgraded(self) -> bool:
        return is_upgraded(self._sql)

    def totals(self) -> tuple[int, int, int, int]:
        """The number of leases, then the bytes spent, imported and burned."""
        rows = self._numbers("SELECT leases, spent, imported, burned FROM totals")
        if len(rows) != 1:
            raise corrupt_ledger(self._pool)
        leases, spent, imported, burned = rows[0]
        return leases, spent, imported, burned

    def pieces(self, span: KeyRange) -> list[Piece]:
        """The pieces that hold any of `span`, in order."""
        rows = self._overlapping("pieces", "start, length, segment, position", span)
        if any(length > PIECE_BYTES for _, length, _, _ in rows):
            raise corrupt_ledger(self._pool)
        return [Piece(KeyRange(span.block, start, length), *place) for start, length, *place in rows]

    def leased(self, span: KeyRange) -> list[KeyRange]:
        """The ranges of this pool's leases that include any of `span`."""
        return [KeyRange(span.block, *row) for row in self._overlapping("spent", "start, length", span)]

    def lease_ids(self, spans: Iterable[KeyRange]) -> set[int]:
        """The leases that spent any of `spans`."""
        return {lease for span in spans for (lease,) in self._overlapping("spent", "lease", span)}

    def leased_for(self, file_id: bytes) -> list[KeyRange]:
        query = "SELECT block, start, length FROM leases CROSS JOIN spent ON lease = id WHERE file_id = ?"
        return (
            [KeyRange(*row) for row in self._sql.execute(query, (file_id,))] if is_upgraded(self._sql) else []
        )

    def nonce_of(self, span: KeyRange) -> bytes | None:
        """The nonce of the frame for which this pool leased `span`."""
        for (lease,) in self._overlapping("spent", "lease", span):
            for (nonce,) in self._sql.execute("SELECT nonce FROM leases WHERE id = ?", (lease,)):
                return nonce if isinstance(nonce, bytes) else None
        return None

    def was_burned(self, span: KeyRange) -> bool:
        query = "SELECT 1 FROM burned WHERE block = ? AND start < ? AND start + length > ? LIMIT 1"
        return bool(self._numbers(query, span.block, span.end, span.offset))

    def tails(self) -> list[tuple[int, int]]:
        """Each segment with room for more leases, and its size."""
        return self._numbers("SELECT segment, size FROM tails ORDER BY size DESC")

    def scrap(self) -> list[tuple[int, int, int]]:
        """The segment, position and length of burned pieces that are not yet overwritten."""
        return self._numbers("SELECT segment, position, length FROM scrap ORDER BY segment, position")

    def drafts(self) -> list[int]:
        """Segments begun by an import or a burn that has not finished."""
        return [segment for (segment,) in self._numbers("SELECT segment FROM drafts")]

    def _digests(self, fingerprints: Iterable[int]) -> dict[int, int]:
        """From each digest to its fingerprint. Being keyed, the digests of two pools cannot be matched."""
        rows = self._sql.execute("SELECT secret FROM fingerprint_secret").fetchall()
        if len(rows) != 1 or not isinstance(secret := rows[0][0], bytes) or len(secret) != 32:
            raise corrupt_ledger(self._pool)
        keyed, named = hashlib.blake2b(key=secret, digest_size=8), {}
        for number in fingerprints:
            (digest := keyed.copy()).update(number.to_bytes(8))
            named[int.from_bytes(digest.digest()) >> 1] = number
        return named

    def seen(self, fingerprints: Collection[int]) -> dict[int, int]:
        named = self._digests(fingerprints)
        digests = list(named)
        seen: dict[int, int] = {}
        for start in range(0, len(digests), _PARAMETERS_A_QUERY):
            some = digests[start : start + _PARAMETERS_A_QUERY]
            for table in ("recent_fingerprints", "fingerprints"):  # the older level stands
                query = f"SELECT digest, level FROM {table} WHERE digest IN ({','.join('?' * len(some))})"
                seen |= {named[digest]: level for digest, level in self._numbers(query, *some)}
        return seen

    def add_fingerprints(self, levels: Mapping[int, int]) -> None:
        rows = sorted((digest, levels[number]) for digest, number in self._digests(levels).items())
        # In a long history each digest would rewrite a page of its own, so they go there in bulk.
        self._sql.executemany("INSERT OR IGNORE INTO recent_fingerprints VALUES (?, ?)", rows)
        if self._numbers("SELECT count(*) FROM recent_fingerprints")[0][0] >= _RECENT_FINGERPRINTS:
            self._sql.execute("INSERT OR IGNORE INTO fingerprints SELECT * FROM recent_fingerprints")
            self._sql.execute("DELETE FROM recent_fingerprints")

    def add_pieces(self, pieces: Iterable[Piece]) -> None:
        rows = ((*piece.span, piece.segment, piece.position) for piece in pieces)
        self._sql.executemany("INSERT INTO pieces VALUES (?, ?, ?, ?, ?)", rows)

    def set_tail(self, segment: int, size: int) -> None:
        if size < SEGMENT_BYTES:
            self._sql.execute("INSERT OR REPLACE INTO tails VALUES (?, ?)", (segment, size))
        else:
            self._sql.execute("DELETE FROM tails WHERE segment = ?", (segment,))

    def add_lease(
        self,
        spans: list[KeyRange],
        output: str | None,
        nonce: bytes | None,
        file_id: bytes | None,
        source: SourceDigests | None,
    ) -> None:
        lease = self._sql.execute(
            "INSERT INTO leases (time, output, nonce, file_id, source) VALUES (?, ?, ?, ?, ?)",
            (int(time.time()), _stored(output), nonce, file_id, source.encode() if source else None),
        )
        self._sql.executemany("INSERT INTO spent VALUES (?, ?, ?, ?)", ((*s, lease.lastrowid) for s in spans))
        self._sql.execute("UPDATE totals SET leases = leases + 1, spent = spent + ?", (key_bytes(spans),))

    def note(self, name: bytes) -> bytes | None:
        row = self._sql.execute("SELECT stamp FROM finished WHERE output = ?", (name,)).fetchone()
        return row[0] if row else None

    def add_notes(self, notes: Iterable[tuple[bytes, bytes]]) -> None:
        self._sql.executemany("INSERT OR REPLACE INTO finished VALUES (?, ?)", notes)

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """A part of the transaction that an error undoes alone."""
        self._sql.execute("SAVEPOINT part")
        try:
            yield
        except Exception:
            if self._sql.in_transaction:  # on a full disk, SQLite may have undone everything
                self._sql.execute("ROLLBACK TO part")
            raise
        self._sql.execute("RELEASE part")

    def add_import(self, size: int) -> None:
        self._sql.execute("UPDATE totals SET imported = imported + ?", (size,))

    def add_exports(self, destination: str | None, files: Iterable[ExportedFile]) -> None:
        now = int(time.time())
        for file in files:
            export = self._sql.execute(
                "INSERT INTO exports (time, destination, file, file_id) VALUES (?, ?, ?, ?)",
                (now, _stored(destination), _stored(file.path), file.file_id),
            )
            rows = ((slot.block, slot.offset, export.lastrowid) for slot in file.slots)
            self._sql.executemany("INSERT OR IGNORE INTO exported VALUES (?, ?, ?)", rows)

    def export_ids(self, spans: Iterable[KeyRange]) -> set[int]:
        """The exports of the files that use `spans`."""
        if not is_upgraded(self._sql):
            return set()
        query = "SELECT export FROM exported WHERE block = ? AND start >= ? AND start < ?"
        return {export for s in spans for (export,) in self._numbers(query, s.block, s.offset, s.end)}

    def add_burn(self, spans: list[KeyRange], pieces: Iterable[Piece]) -> None:
        """Record `spans` as burned, and turn the `pieces` that held them into scrap."""
        now = int(time.time())
        self._sql.executemany("INSERT OR REPLACE INTO burned VALUES (?, ?, ?, ?)", ((*s, now) for s in spans))
        self._sql.execute("UPDATE totals SET burned = burned + ?", (key_bytes(spans),))
        for piece in pieces:
            self._sql.execute("DELETE FROM pieces WHERE block = ? AND start = ?", piece.span[:2])
            self._sql.execute(
                "INSERT INTO scrap VALUES (?, ?, ?)", (piece.segment, piece.position, piece.stored_bytes)
            )

    def erase_names(self, spans: list[KeyRange]) -> None:
        """Leave only digests of the names in the leases and exports of the burned `spans`."""
        self._sql.execute("PRAGMA journal_size_limit = 0")  # or the journal would keep the old pages
        for lease in self.lease_ids(spans):
            for (name,) in self._sql.execute("SELECT output FROM leases WHERE id = ?", (lease,)).fetchall():
                self._sql.execute("UPDATE leases SET output = ? WHERE id = ?", (_erased(name), lease))
        # While a chunk of the file is left, the burn of that chunk must still be able to name the export.
        for export in filter(self._is_all_burned, self.export_ids(spans)):
            query = "SELECT destination, file FROM exports WHERE id = ?"
            for names in self._sql.execute(query, (export,)).fetchall():
                row = (*map(_erased, names), export)
                self._sql.execute("UPDATE exports SET destination = ?, file = ? WHERE id = ?", row)

    def _is_all_burned(self, export: int) -> bool:
        slots = self._sql.execute("SELECT block, start FROM exported WHERE export = ?", (export,)).fetchall()
        return all(self.was_burned(KeyRange(block, start, SLOT_BYTES)) for block, start in slots)

    def add_draft(self, segment: int) -> None:
        self._sql.execute("INSERT INTO drafts VALUES (?)", (segment,))

    def clear_drafts(self) -> None:
        self._sql.execute("DELETE FROM drafts")

    def clear_scrap(self) -> None:
        self._sql.execute("DELETE FROM scrap")


class Ledger:
    def __init__(self, pool: Path) -> None:
        self._pool = pool
        self._database = Database(pool)

    @contextmanager
    def reading(self) -> Iterator[Records]:
        with self._database.transaction(writing=False) as connection:
            yield Records(connection, self._pool)

    @contextmanager
    def writing(self) -> Iterator[Records]:
        with self._database.transaction(writing=True) as connection:
            upgrade(connection)
            yield Records(connection, self._pool)

    def close(self) -> None:
        self._database.close()
