"""The ledger's SQLite file: its schema, its transactions and its errors."""

import errno
import fcntl
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from ese.errors import PoolError
from ese.storage.files import explain, sync_directory
from ese.storage.locks import locked
from ese.system.forks import after_fork, no_fork
from ese.text import shown

LEDGER = "ledger.sqlite"
LOCK = "ledger.lock"
STORE_LOCK = "custody.lock"  # one import, fill, burn or copy at a time; leases and reads go on
DRAFT = "ledger.new"
MOVED = "moved"  # in the old copy, from the start of a move
TICKET = "move.ticket"  # in the new copy, until it has adopted the stock
LINK_NOTES = "link.json"
VERSION = 2
_APPLICATION_ID = int.from_bytes(b"eseP")
_LEAST_SQLITE = (3, 24)  # for ON CONFLICT DO UPDATE; Python itself accepts 3.7
_BUSY_SECONDS = 30  # only for other programs: our own processes queue on LOCK
_CLOSE_SECONDS = 0.1

# Format 1. docs/pools.md says what each table holds.
_SCHEMA = """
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
CREATE TABLE feed (settings TEXT, stock INTEGER, physical INTEGER, pending INTEGER, received INTEGER,
                   stocked INTEGER);
CREATE TABLE owner (token BLOB, machine TEXT, inode TEXT, stamp BLOB, previous BLOB, reason TEXT,
                    ticket BLOB);
CREATE TABLE blocks (block BLOB PRIMARY KEY, state INTEGER, length INTEGER, physical INTEGER, tag BLOB)
                    WITHOUT ROWID;
CREATE TABLE end_marks (mark BLOB PRIMARY KEY, sent INTEGER) WITHOUT ROWID;
CREATE TABLE pending (block BLOB UNIQUE, time INTEGER, key_ids BLOB);
CREATE TABLE stock (block BLOB UNIQUE, low INTEGER, high INTEGER, physical INTEGER);
CREATE INDEX stock_by_source ON stock (physical);
CREATE TABLE activity (minute INTEGER PRIMARY KEY, filled INTEGER, spent INTEGER);
"""
_FED = "INSERT INTO feed VALUES (NULL, 0, 0, 0, 0, 0);"

# Takes a ledger of format 1 to format 2.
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

_READ_ONLY = "is read-only, so it can only decrypt; make it writable, or name another with --pool"
_FULL = "is on a full disk; free some space and try again"
_CORRUPT = "has a corrupt ledger; restore the pool from a backup"
_SQLITE_PROBLEMS = {
    sqlite3.SQLITE_READONLY: _READ_ONLY,
    sqlite3.SQLITE_FULL: _FULL,
    sqlite3.SQLITE_CORRUPT: _CORRUPT,
    sqlite3.SQLITE_NOTADB: _CORRUPT,
    sqlite3.SQLITE_ERROR: _CORRUPT,  # a table or column is missing
    sqlite3.SQLITE_CONSTRAINT: _CORRUPT,
    sqlite3.SQLITE_BUSY: "has its ledger locked by another program; close that program",
    sqlite3.SQLITE_CANTOPEN: "has a ledger that cannot be opened; check its permissions and its disk",
}


def pool_error(pool: Path, problem: str) -> PoolError:
    return PoolError(f"the key pool {shown(pool)} {problem}")


def corrupt_ledger(pool: Path) -> PoolError:
    return pool_error(pool, _CORRUPT)


def check_not_moved(pool: Path) -> None:
    if (pool / MOVED).exists():
        raise pool_error(
            pool, "was moved, so it only decrypts; use the new one or, if the move broke off, run it again"
        )


@contextmanager
def pool_errors(pool: Path, *, writing: bool) -> Iterator[None]:
    """Turn the system's and SQLite's errors into a PoolError."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise pool_error(pool, _FULL) from error
        if writing and error.errno in (errno.EROFS, errno.EACCES, errno.EPERM):
            raise pool_error(pool, _READ_ONLY) from error
        raise pool_error(pool, f"cannot be {'written' if writing else 'read'}: {explain(error)}") from error
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT)
        if code == sqlite3.SQLITE_READONLY_ROLLBACK:
            problem = "is read-only and was left in mid-write; copy it to a writable disk and use the copy"
        else:
            problem = _SQLITE_PROBLEMS.get(code & 0xFF, f"has a failing ledger ({error}); check its disk")
        raise pool_error(pool, problem) from error


def is_upgraded(connection: sqlite3.Connection) -> bool:
    """A ledger of format 1 is read as it is, since it may be read-only. The first write upgrades it."""
    return bool(connection.execute("PRAGMA user_version").fetchone()[0] > 1)


def upgrade(connection: sqlite3.Connection) -> None:
    if not is_upgraded(connection):
        for statement in _UPGRADE.split(";"):  # a script would commit the transaction
            connection.execute(statement)


def create_database(pool: Path, fed: bool) -> None:
    """Put a complete ledger in place. The caller holds LOCK."""
    draft = pool / DRAFT
    draft.unlink(missing_ok=True)
    draft.touch(0o600)
    with no_fork, closing(sqlite3.connect(draft, isolation_level=None)) as connection:
        connection.executescript(
            f"""PRAGMA journal_mode = OFF; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; BEGIN;
            PRAGMA application_id = {_APPLICATION_ID}; PRAGMA user_version = 1; {_SCHEMA} {fed * _FED}"""
        )
        upgrade(connection)
        connection.commit()
    draft.rename(pool / LEDGER)
    sync_directory(pool)


class Database:
    """One connection to a pool's ledger, shared by threads and made anew after a fork."""

    def __init__(self, pool: Path) -> None:
        if sqlite3.sqlite_version_info < _LEAST_SQLITE:  # its syntax errors would pass for a corrupt ledger
            raise PoolError(f"this Python has SQLite {sqlite3.sqlite_version}; use one with 3.24 or later")
        self._pool = pool
        self._connection: sqlite3.Connection | None = None
        self._closed = False
        after_fork(self, Database.disconnect)  # SQLite forbids using a connection on both sides of a fork

    def disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def close(self) -> None:
        self._closed = True
        # A thread that an interrupt left behind may be queueing for LOCK. It disconnects when it is done.
        if no_fork.acquire(timeout=_CLOSE_SECONDS):
            try:
                self.disconnect()
            finally:
                no_fork.release()

    @contextmanager
    def transaction(self, *, writing: bool) -> Iterator[sqlite3.Connection]:
        """A consistent view. Its writes are durable when the block ends, or undone if it fails."""
        with pool_errors(self._pool, writing=writing), no_fork, ExitStack() as stack:
            if self._closed:
                raise pool_error(self._pool, "is closed; open it again with KeyPool.open")
            # SQLite's own locks keep the ledger safe, but it polls for them and starves some waiters.
            if writing:
                stack.enter_context(locked(self._pool / LOCK))
            else:
                with suppress(OSError):
                    stack.enter_context(locked(self._pool / LOCK, fcntl.LOCK_SH))
            connection = self._connection = self._connection or self._connect()
            try:
                connection.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
                yield connection
                connection.commit()
            finally:
                connection.rollback()
                if self._closed:
                    self.disconnect()

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            f"{(self._pool / LEDGER).as_uri()}?mode=rw",  # SQLite opens it read-only if it must
            uri=True,
            timeout=_BUSY_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )
        try:
            (application,) = connection.execute("PRAGMA application_id").fetchone()
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            if application != _APPLICATION_ID or version < 1:
                raise corrupt_ledger(self._pool)
            if version > VERSION:
                raise pool_error(
                    self._pool, f"has format {version}, and this ese reads format {VERSION}; upgrade ese"
                )
            # A write-ahead log would sync less, but it corrupts a ledger that two machines share.
            connection.executescript(
                "PRAGMA journal_mode = PERSIST; PRAGMA journal_size_limit = 1048576;"
                "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA cell_size_check = ON;"
                "PRAGMA secure_delete = ON;"
            )
        except BaseException:
            connection.close()
            raise
        return connection
