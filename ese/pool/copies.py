"""Consistent copies of a live pool: backups, and moves that take the stock along."""

import os
import shutil
import sqlite3
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from ese.errors import PoolError, UsageError
from ese.keyranges import SLOT_BYTES, KeyRange
from ese.pool.fed import handover
from ese.pool.pool import KeyPool, keys_of
from ese.pool.store.database import (
    LEDGER,
    LINK_NOTES,
    LOCK,
    MOVED,
    STORE_LOCK,
    TICKET,
    Database,
    corrupt_ledger,
    pool_error,
    pool_errors,
    upgrade,
)
from ese.pool.store.segments import PIECE_BYTES, BadPiece, Piece, Segments, checksum
from ese.pool.store.stock_records import StockRecords
from ese.storage.files import file_errors, is_draft, new_file, sync, sync_directory
from ese.storage.locks import give_to_folders_owner, locked
from ese.storage.names import check_not_url
from ese.system.wiping import wiped
from ese.text import StrPath, shown

_UNFINISHED = "ledger.copy"  # the copy's ledger, until all its key is there

_Pieces = Iterator[tuple[Piece, memoryview]]


class Copied(NamedTuple):
    key_bytes: int
    damaged_bytes: int  # key that the source had lost already


def backup(pool: KeyPool, destination: StrPath) -> Copied:
    """Copy the pool to a new or empty directory. The copy decrypts all that it does, and owns no stock."""

    def disown(ledger: sqlite3.Connection, target: Path) -> None:
        # On another disk, the copy's inode number may by chance be the original's.
        if (stock := StockRecords(ledger, target)).is_fed():
            stock.give_up("it is a backup")

    check_not_url(destination)
    return _copy(pool, destination, disown)


def move(pool: KeyPool, destination: StrPath, to: str | None = None) -> Copied:
    """Copy the pool and release its stock, which the copy can then `adopt`. The old copy only decrypts.

    For another machine or user, `to` is their `own_address`, and no one else can adopt the stock.
    After a fault, call this again.
    """
    check_not_url(destination)
    to = None if to is None else handover.parse_address(to)
    address = handover.prepare_release(keys_of(pool).store, to) if pool.fed else None

    def hand_over(ledger: sqlite3.Connection, target: Path) -> None:
        if address is not None:
            # Only now, so that the pool goes on sending during the long copy.
            ticket = handover.release(keys_of(pool).store, address)
            _snapshot(pool.path, ledger, target)  # with the leases made meanwhile, whose key is copied
            with suppress(FileNotFoundError):
                _write(target / LINK_NOTES, (pool.path / LINK_NOTES).read_bytes())
            _write(target / TICKET, ticket)
        for path in (target, *target.rglob("*")):
            give_to_folders_owner(path, pool.path)

    with _closed_to_new_key(pool):
        return _moved_earlier(pool, Path(destination).absolute()) or _copy(pool, destination, hand_over)


def own_address() -> str:
    """What `move` needs as `to`, to hand stock to this user on this machine."""
    return handover.own_address()


def _moved_earlier(pool: KeyPool, target: Path) -> Copied | None:
    """What `target` holds, if an earlier try at this move got as far as making it a pool."""
    with file_errors(target, "copy the pool to"):
        if not (_is_released(pool) and (target / LEDGER).exists()) or (target / MOVED).exists():
            return None
        sync_directory(target)
    with KeyPool.open(target) as copy:
        if handover.issued_ticket(keys_of(copy).store) != handover.issued_ticket(keys_of(pool).store):
            return None
    with closing(Database(target)) as database, database.transaction(writing=False) as ledger:
        return _read_key(ledger, target, lambda pieces: deque(pieces, 0))


def _is_released(pool: KeyPool) -> bool:
    return pool.fed and handover.is_released(keys_of(pool).store)


@contextmanager
def _closed_to_new_key(pool: KeyPool) -> Iterator[None]:
    """Key that came after the copy would be lost with the old pool. An early failure opens it again."""
    moved = pool.path / MOVED
    closes = os.access(pool.path, os.W_OK) and not moved.exists()
    try:
        if closes:
            with pool_errors(pool.path, writing=True):
                moved.touch(0o600)
                sync_directory(pool.path)
        yield
    except BaseException:
        with suppress(OSError, PoolError):
            if closes and not _is_released(pool):
                moved.unlink()
        raise


def _write(path: Path, data: bytes) -> None:
    with new_file(path, force=True) as file:
        file.write(data)


def adopt(pool: KeyPool) -> None:
    """Make a moved pool the owner of its stock, in this place and on this machine. It may be repeated."""
    with pool_errors(pool.path, writing=True):
        if (pool.path / TICKET).exists():
            handover.adopt(keys_of(pool).store, (pool.path / TICKET).read_bytes()[:SLOT_BYTES])
            (pool.path / TICKET).unlink()
            sync_directory(pool.path)
        elif not (pool.fed and handover.issued_ticket(keys_of(pool).store)) or pool.stock_level().disowned:
            raise pool_error(pool.path, handover.NOTHING_TO_ADOPT)


@contextmanager
def _prepared(pool: KeyPool, destination: StrPath) -> Iterator[Path]:
    """The destination, private and locked. It may hold what an interrupted copy left."""
    target = Path(destination).absolute()
    if target.resolve().is_relative_to(pool.path.resolve()):
        raise UsageError(f"{shown(destination)} is inside the pool; name a directory elsewhere")

    def check_free() -> None:
        names = {entry.name for entry in target.iterdir() if not is_draft(entry.name)} - {LOCK, "lost+found"}
        if names and not (_UNFINISHED in names and names <= {_UNFINISHED, TICKET, LINK_NOTES, "keys"}):
            raise PoolError(f"{shown(destination)} is not empty; name a new or empty directory")

    with file_errors(destination, "copy the pool to"):
        target.mkdir(0o700, exist_ok=True)
        check_free()
        target.chmod(0o700)
        sync_directory(target.parent)
        with locked(target / LOCK):
            check_free()  # another copy may have held the lock
            yield target


def _copy(
    pool: KeyPool, destination: StrPath, set_owner: Callable[[sqlite3.Connection, Path], None]
) -> Copied:
    """`set_owner` decides who owns the stock. Only after that does the copy become a pool."""
    with _prepared(pool, destination) as target, ExitStack() as stack:
        # Fills, imports and burns wait. Leases go on, since they never change key that is recorded.
        if os.access(pool.path, os.W_OK):
            with pool_errors(pool.path, writing=True):
                stack.enter_context(locked(pool.path / STORE_LOCK))
        draft = target / _UNFINISHED
        _discard(target)
        try:
            draft.touch(0o600)
            sync_directory(target)
            with (
                pool_errors(target, writing=True),
                closing(sqlite3.connect(draft, isolation_level=None)) as ledger,
            ):
                ledger.executescript("PRAGMA journal_mode = OFF; PRAGMA fullfsync = ON")
                _snapshot(pool.path, ledger, target)
                copied = _copy_key(ledger, pool.path, target)
                set_owner(ledger, target)
        except BaseException:
            with suppress(OSError):
                _discard(target)
            raise
        draft.rename(target / LEDGER)
        sync_directory(target)
    return copied


def _snapshot(pool: Path, ledger: sqlite3.Connection, target: Path) -> None:
    with closing(Database(pool)) as database, database.transaction(writing=False) as source:
        source.execute("SELECT * FROM totals").fetchall()  # takes SQLite's read lock
        with pool_errors(target, writing=True):
            source.backup(ledger)
    ledger.executescript("DELETE FROM scrap; DELETE FROM drafts; DELETE FROM tails;")
    upgrade(ledger)


def _discard(target: Path) -> None:
    with suppress(FileNotFoundError):
        shutil.rmtree(Segments(target).directory)
    for name in (TICKET, LINK_NOTES, _UNFINISHED):
        (target / name).unlink(missing_ok=True)


def _copy_key(ledger: sqlite3.Connection, pool: Path, target: Path) -> Copied:
    """Only recorded pieces, each checked: the copy gets no key that a burn in it would miss."""
    copy = Segments(target)

    def write(sound: _Pieces) -> None:
        for segment, pieces in groupby(sound, lambda each: each[0].segment):
            copy.path(segment).touch(0o600, exist_ok=False)
            with copy.path(segment).open("r+b") as file:
                for piece, key in pieces:
                    file.seek(piece.position)
                    file.writelines([key, checksum(piece.span, key)])
                file.flush()
                sync(file.fileno())

    copy.directory.mkdir(0o700)
    copied = _read_key(ledger, pool, write)
    sync_directory(copy.directory)
    sync_directory(target)
    return copied


def _read_key(ledger: sqlite3.Connection, pool: Path, take: Callable[[_Pieces], object]) -> Copied:
    """`take` gets each sound piece, with key that is valid until the next."""
    source, buffer = Segments(pool), memoryview(bytearray(PIECE_BYTES))
    sound = damaged = 0

    def pieces() -> _Pieces:
        nonlocal sound, damaged
        for row in ledger.execute("SELECT block, start, length, segment, position FROM pieces ORDER BY 4, 5"):
            piece = _piece(row, pool)
            key = buffer[: piece.span.length]
            try:
                with pool_errors(pool, writing=False):
                    source.read_into(key, piece, piece.span)
            except BadPiece:
                damaged += len(key)
            else:
                sound += len(key)
                yield piece, key

    with wiped(buffer):
        take(pieces())
    return Copied(sound, damaged)


def _piece(row: tuple[bytes, int, int, int, int], pool: Path) -> Piece:
    block, start, length, segment, position = row
    counts = all(isinstance(value, int) and value >= 0 for value in row[1:])
    if not (isinstance(block, bytes) and counts and length <= PIECE_BYTES):
        raise corrupt_ledger(pool)
    return Piece(KeyRange(block, start, length), segment, position)
