"""Consistent copies of a live pool: backups, and moves that take the stock along."""

import os
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from ese.errors import PoolError, UsageError
from ese.pool import titles
from ese.pool.database import (
    CUSTODY_LOCK,
    LEDGER,
    LINK_MEMORY,
    LOCK,
    MOVED,
    Database,
    corrupt_ledger,
    pool_error,
    pool_errors,
)
from ese.pool.ledger import upgrade
from ese.pool.locks import locked
from ese.pool.ownership import ledger_inode
from ese.pool.pool import KeyPool
from ese.pool.ranges import SLOT_BYTES, KeyRange
from ese.pool.segments import PIECE_BYTES, BadPiece, Piece, Segments, checksum
from ese.pool.stock_records import StockRecords
from ese.system.files import StrPath, file_errors, new_file, shown, sync, sync_directory
from ese.system.wiping import wiped

_UNFINISHED = "ledger.copy"  # the copy's ledger, until all its key is there
_TICKET = "move.ticket"  # lets a moved copy adopt the stock
_ORIGIN = "origin"


class Copied(NamedTuple):
    key_bytes: int
    damaged_bytes: int  # key that the source had lost already


def backup(pool: KeyPool, destination: StrPath) -> Copied:
    """Copy the pool to a new or empty directory. The copy decrypts all that it does, and owns no stock."""

    def disown(ledger: sqlite3.Connection, target: Path) -> None:
        # On another disk, the copy's inode number may by chance be the original's.
        stock = StockRecords(ledger, target)
        stock.disown()
        if owner := stock.owner():
            stock.set_owner(owner._replace(reason="it is a backup", ticket=None))

    return _copy(pool, destination, disown)


def move(pool: KeyPool, destination: StrPath, to: str | None = None) -> Copied:
    """Copy the pool and give up its stock, which the copy can then `adopt`. The old copy only decrypts.

    For another machine or user, `to` is their `own_address`, and no one else can adopt the stock.
    """
    address = None if to is None else titles.parse_address(to)

    def hand_over(ledger: sqlite3.Connection, target: Path) -> None:
        if not pool.fed:
            return
        # Only now, so that a full disk or a crash in the long copy leaves the stock where it was.
        ticket = titles.release(pool._store, address or titles.own_address())
        _snapshot(pool.path, ledger, target)  # with the leases made meanwhile, whose key is copied
        if ticket:
            with suppress(FileNotFoundError):
                _write(target / LINK_MEMORY, (pool.path / LINK_MEMORY).read_bytes())
            _write(target / _TICKET, ticket + first_inode(pool.path).encode())

    with _closed_to_new_key(pool.path):
        return _copy(pool, destination, hand_over)


@contextmanager
def _closed_to_new_key(pool: Path) -> Iterator[None]:
    """Key that came after the copy would be lost with the old pool. A failed move opens it again."""
    with ExitStack() as undo:
        if os.access(pool, os.W_OK) and not (pool / MOVED).exists():
            with pool_errors(pool, writing=True):
                (pool / MOVED).touch(0o600)
                undo.callback((pool / MOVED).unlink)
                sync_directory(pool)
        yield
        undo.pop_all()


def _write(path: Path, data: bytes) -> None:
    with new_file(path, force=True) as file:
        file.write(data)


def first_inode(pool: Path) -> str:
    """The ledger's inode before any move. Unlike a move, a copy or a restore changes this."""
    inode = ledger_inode(pool)
    with suppress(FileNotFoundError, ValueError):
        adopted, first = (pool / _ORIGIN).read_text().split()
        if adopted == inode:
            return first
    return inode


def awaits_adoption(pool: KeyPool) -> bool:
    return (pool.path / _TICKET).exists()


def adopt(pool: KeyPool) -> None:
    """Make a moved pool the owner of its stock, in this place and on this machine."""
    if not awaits_adoption(pool):
        raise pool_error(pool.path, "has no stock to adopt; name the copy that `ese pool move` made")
    with pool_errors(pool.path, writing=True):
        ticket = (pool.path / _TICKET).read_bytes()
        titles.adopt(pool._store, ticket[:SLOT_BYTES])
        _write(pool.path / _ORIGIN, f"{ledger_inode(pool.path)} ".encode() + ticket[SLOT_BYTES:])
        (pool.path / _TICKET).unlink()
        sync_directory(pool.path)


@contextmanager
def _prepared(pool: KeyPool, destination: StrPath) -> Iterator[Path]:
    """The destination, private and locked. It may hold what an interrupted copy left."""
    target = Path(destination).absolute()
    if target.resolve().is_relative_to(pool.path.resolve()):
        raise UsageError(f"{shown(destination)} is inside the pool; name a directory elsewhere")

    def check_free() -> None:
        names = {entry.name for entry in target.iterdir()} - {LOCK, "lost+found"}
        if names and not (_UNFINISHED in names and names <= {_UNFINISHED, _TICKET, LINK_MEMORY, "keys"}):
            raise PoolError(f"{shown(destination)} is not empty; name a new or empty directory")

    with file_errors(destination, "copy the pool to"):
        target.mkdir(0o700, exist_ok=True)
        check_free()
        target.chmod(0o700)
        sync_directory(target.parent)
        with locked(target / LOCK):
            check_free()  # another copy may have held the lock
            yield target


def _copy(pool: KeyPool, destination: StrPath, settle: Callable[[sqlite3.Connection, Path], None]) -> Copied:
    """`settle` decides who owns the stock. Only after that does the copy become a pool."""
    with _prepared(pool, destination) as target, ExitStack() as stack:
        # Fills, imports and burns wait. Leases go on, since they never change key that is recorded.
        if os.access(pool.path, os.W_OK):
            with pool_errors(pool.path, writing=True):
                stack.enter_context(locked(pool.path / CUSTODY_LOCK))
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
                settle(ledger, target)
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
    for name in (_TICKET, LINK_MEMORY, _UNFINISHED):
        (target / name).unlink(missing_ok=True)


def _copy_key(ledger: sqlite3.Connection, pool: Path, target: Path) -> Copied:
    """Only recorded pieces, each checked: the copy gets no key that a burn in it would miss."""
    source, copy = Segments(pool), Segments(target)
    copy.directory.mkdir(0o700)
    rows = ledger.execute("SELECT block, start, length, segment, position FROM pieces ORDER BY 4, 5")
    buffer = memoryview(bytearray(PIECE_BYTES))
    copied = damaged = 0
    for segment, pieces in groupby((_piece(row, pool) for row in rows), lambda piece: piece.segment):
        copy.path(segment).touch(0o600, exist_ok=False)
        with wiped(buffer), copy.path(segment).open("r+b") as file:
            for piece in pieces:
                key = buffer[: piece.span.length]
                try:
                    with pool_errors(pool, writing=False):
                        source.read_into(key, piece, piece.span)
                except BadPiece:
                    damaged += len(key)
                    continue
                file.seek(piece.position)
                file.writelines([key, checksum(piece.span, key)])
                copied += len(key)
            file.flush()
            sync(file.fileno())
    sync_directory(copy.directory)
    sync_directory(target)
    return Copied(copied, damaged)


def _piece(row: tuple[bytes, int, int, int, int], pool: Path) -> Piece:
    block, start, length, segment, position = row
    counts = all(isinstance(value, int) and value >= 0 for value in row[1:])
    if not (isinstance(block, bytes) and counts and length <= PIECE_BYTES):
        raise corrupt_ledger(pool)
    return Piece(KeyRange(block, start, length), segment, position)
