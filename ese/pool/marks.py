"""The record, outside any pool, of the key that a user has stocked and the tickets that they have used."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from pathlib import Path

from ese.errors import PoolError
from ese.pool.stamps import Stamp
from ese.pool.state import state_errors, state_path, state_paths
from ese.pool.stock_records import Owner
from ese.storage.files import make_folder
from ese.storage.locks import give_to_folders_owner, locked

_FILE = "marks.sqlite"
_SCHEMA = """
PRAGMA journal_mode = PERSIST; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
CREATE TABLE IF NOT EXISTS marks (mark BLOB PRIMARY KEY, token BLOB) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS address (secret BLOB, name BLOB, serial INTEGER, identity BLOB);
"""
# Release 0.1 kept digests of key here, which outlived a burn. The journal may hold copies of them.
_ERASE_SAMPLES = """
PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 0;
BEGIN; DROP TABLE IF EXISTS samples; DROP TABLE sample_secret; COMMIT; VACUUM;
"""


class Marks:
    """One transaction on that record."""

    def __init__(self, state: Path, connection: sqlite3.Connection, after_commit: ExitStack) -> None:
        self.state = state
        self._sql = connection
        self._after_commit = after_commit

    def of_others(self, token: bytes) -> list[bytes]:
        return [mark for (mark,) in self._sql.execute("SELECT mark FROM marks WHERE token != ?", (token,))]

    def claim(self, marks: Iterable[bytes], token: bytes, inherited: Iterable[bytes] = ()) -> bool:
        """Record all `marks` under `token`, or none if another token has one.

        The same token may claim again. A ledger that is the latest and lacks a block never spent from it,
        so a fill that crashed after its claim can be repeated.
        """
        rows = [(mark, token) for mark in marks]
        query = "SELECT 1 FROM marks WHERE mark = ? AND token != ?"
        if any(self._sql.execute(query, row).fetchone() for row in rows):
            return False
        rows += ((mark, token) for mark in inherited)
        self._sql.executemany("INSERT OR IGNORE INTO marks VALUES (?, ?)", rows)
        return True

    def holder(self, mark: bytes) -> bytes | None:
        row = self._sql.execute("SELECT token FROM marks WHERE mark = ?", (mark,)).fetchone()
        return row[0] if row else None

    def forget(self, mark: bytes) -> None:
        self._sql.execute("DELETE FROM marks WHERE mark = ?", (mark,))

    def address(self) -> tuple[bytes, Stamp] | None:
        row = self._sql.execute("SELECT * FROM address").fetchone()
        return (row[0], Stamp(*row[1:])) if row else None

    def stamp_address(self, secret: bytes, replacing: AbstractContextManager[Stamp]) -> None:
        stamp = self._after_commit.enter_context(replacing)
        self._sql.execute("DELETE FROM address")
        self._sql.execute("INSERT INTO address VALUES (?, ?, ?, ?)", (secret, *stamp[:3]))


@contextmanager
def opened_marks(state: Path) -> Iterator[Marks]:
    with state_errors(state):
        make_folder(state)
        with locked(state / "marks.lock"), ExitStack() as after_commit:
            (state / _FILE).touch(0o600)
            give_to_folders_owner(state / _FILE)
            with closing(sqlite3.connect(state / _FILE)) as connection, connection:
                connection.executescript(_SCHEMA)
                if connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'sample_secret'").fetchall():
                    connection.executescript(_ERASE_SAMPLES)
                yield Marks(state, connection, after_commit)


def has_marks(state: Path) -> bool:
    return os.access(state / _FILE, os.W_OK)


def erase_samples() -> None:
    """Opening the record does that."""
    if has_marks(state := state_path()):
        with suppress(PoolError), opened_marks(state):
            pass


def marks_of_others(owner: Owner) -> list[bytes]:
    """The public bytes of all key that this user has stocked for sending in other pools."""
    found = []
    for state in filter(has_marks, state_paths(owner.state)):
        with opened_marks(state) as marks:
            found += marks.of_others(owner.token)
    return found


def claim_marks(marks: list[bytes], owner: Owner) -> bool:
    """Claim them where the pool's record lies and, if it can be written, where a new pool's would."""
    own, *others = state_paths(owner.state)
    for state in others:
        with suppress(PoolError), opened_marks(state) as record:
            if not record.claim(marks, owner.token):
                return False
    with opened_marks(own) as record:
        return record.claim(marks, owner.token)
