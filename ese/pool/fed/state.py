"""The user's state directory, which stays behind when a pool is copied, and its record of claimed key."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from ese.errors import PoolError
from ese.pool.store.stock_records import Owner
from ese.storage.files import explain, make_folder, sync_directory
from ese.storage.locks import give_to_folders_owner, locked
from ese.text import shown


def state_path() -> Path:
    """The one that this process's environment names."""
    import platformdirs

    return platformdirs.user_state_path("ese").absolute()


def state_paths(remembered: bytes | None) -> list[Path]:
    """Where to look: first where a ledger says, so that another HOME does no harm."""
    paths = [Path(os.fsdecode(remembered))] if remembered else []
    return list(dict.fromkeys([*paths, state_path()]))


@contextmanager
def state_errors(state: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        cause = explain(error) if isinstance(error, OSError) else f"{error}; check its disk"
        raise PoolError(f"cannot keep the record of spent key in {shown(state)}: {cause}") from error


def note_fed_pool() -> None:
    with state_errors(state := state_path()):
        make_folder(state)
        (state / "fed").touch(0o600)
        sync_directory(state)


def has_fed_pool() -> bool:
    with state_errors(state := state_path()):
        return (state / "fed").exists()


_FILE = "marks.sqlite"  # on disk, a claimed id is called a mark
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


class Claims:
    """One transaction on the record of which pool, known by its token, has claimed each id.

    An id is 16 public bytes: a block's id, the end bytes of raw key, or the start of a ticket's digest.
    """

    def __init__(self, state: Path, connection: sqlite3.Connection, after_commit: ExitStack) -> None:
        self.state = state
        self.after_commit = after_commit
        self._sql = connection

    def of_others(self, token: bytes) -> list[bytes]:
        return [each for (each,) in self._sql.execute("SELECT mark FROM marks WHERE token != ?", (token,))]

    def claim(self, ids: Iterable[bytes], token: bytes, inherited: Iterable[bytes] = ()) -> bool:
        """Record all `ids` under `token`, or none if another token has one.

        The same token may claim again. A ledger that is the latest and lacks a block never spent from it,
        so a fill that crashed after its claim can be repeated.
        """
        rows = [(each, token) for each in ids]
        query = "SELECT 1 FROM marks WHERE mark = ? AND token != ?"
        if any(self._sql.execute(query, row).fetchone() for row in rows):
            return False
        rows += ((each, token) for each in inherited)
        self._sql.executemany("INSERT OR IGNORE INTO marks VALUES (?, ?)", rows)
        return True

    def holder(self, claimed: bytes) -> bytes | None:
        row = self._sql.execute("SELECT token FROM marks WHERE mark = ?", (claimed,)).fetchone()
        return row[0] if row else None

    def forget(self, claimed: bytes) -> None:
        self._sql.execute("DELETE FROM marks WHERE mark = ?", (claimed,))

    def address(self) -> Any:
        """The secret behind this directory's address, then its stamp's name, serial and identity; or None."""
        return self._sql.execute("SELECT * FROM address").fetchone()

    def set_address(self, secret: bytes, name: bytes, serial: int, identity: bytes) -> None:
        self._sql.execute("DELETE FROM address")
        self._sql.execute("INSERT INTO address VALUES (?, ?, ?, ?)", (secret, name, serial, identity))


@contextmanager
def open_claims(state: Path) -> Iterator[Claims]:
    with state_errors(state):
        make_folder(state)
        with locked(state / "marks.lock"), ExitStack() as after_commit:
            (state / _FILE).touch(0o600)
            give_to_folders_owner(state / _FILE)
            with closing(sqlite3.connect(state / _FILE)) as connection, connection:
                connection.executescript(_SCHEMA)
                if connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'sample_secret'").fetchall():
                    connection.executescript(_ERASE_SAMPLES)
                yield Claims(state, connection, after_commit)


def has_claims(state: Path) -> bool:
    return os.access(state / _FILE, os.W_OK)


def erase_samples() -> None:
    """Erase the digests of key that release 0.1 kept. Opening the record does that."""
    if has_claims(state := state_path()):
        with suppress(PoolError), open_claims(state):
            pass


def ids_of_others(owner: Owner) -> list[bytes]:
    """The ids of all key that this user has stocked for sending in other pools."""
    found = []
    for state in filter(has_claims, state_paths(owner.state)):
        with open_claims(state) as claims:
            found += claims.of_others(owner.token)
    return found


def claim_ids(ids: list[bytes], owner: Owner) -> bool:
    """Claim them in the pool's state directory and, if it can be written, in the one a new pool would use."""
    own, *others = state_paths(owner.state)
    for state in others:
        with suppress(PoolError), open_claims(state) as claims:
            if not claims.claim(ids, owner.token):
                return False
    with open_claims(own) as claims:
        return claims.claim(ids, owner.token)
