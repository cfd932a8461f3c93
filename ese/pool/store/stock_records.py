"""The ledger's tables for a fed pool: its blocks, what is left of them, and who may spend that."""

import sqlite3
import time
from collections.abc import Iterator
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

from ese.keyranges import KEY_OFFSET, SLOT_BYTES, KeyRange
from ese.pool.store.database import corrupt_ledger

_RATE_MINUTES = 24 * 60
_WITHHELD_SECONDS = 7 * 24 * 3600


class BlockState(IntEnum):
    OWNED = 0  # this pool sends with it
    PENDING = 1  # it will, once the peer's receipt has come
    RECEIVED = 2  # the peer sends with it
    DISOWNED = 3  # given up, so it only decrypts
    DROPPED = 4  # destroyed while pending


class StockedBlock(NamedTuple):
    id: bytes
    state: BlockState
    key_bytes: int
    physical: bool
    tag: bytes | None  # of its receipt; raw key has none


class PendingBlock(NamedTuple):
    """A block that waits for the peer's receipt."""

    id: bytes
    key_bytes: int
    physical: bool
    time: int
    key_ids: bytes  # as they were given to `Stock.add`


class Owner(NamedTuple):
    token: bytes  # names its stamps in the state directory
    machine: str
    inode: str
    stamp: bytes
    previous: bytes  # only in format 1
    reason: str | None = None  # why the stock may not be spent
    ticket: bytes | None = None  # the digest of the ticket that moves it, or that brought it
    state: bytes | None = None  # the state directory; format 1 lacks this and the rest
    serial: int | None = None
    identity: bytes | None = None


class Amounts(NamedTuple):
    stock: int
    physical: int  # the part of the stock that is from a physical source
    pending: int
    received: int
    stocked: int  # all that was added and not dropped


class StockRecords:
    """These tables within one transaction. No query that a lease or a status makes grows with the stock."""

    def __init__(self, connection: sqlite3.Connection, pool: Path) -> None:
        self._sql = connection
        self._pool = pool

    def _row(self, query: str, *parameters: object) -> Any:
        return self._sql.execute(query, parameters).fetchone()

    def _column(self, query: str, *parameters: object) -> list[bytes]:
        return [value for (value,) in self._sql.execute(query, parameters)]

    def _add_to_sums(self, **changes: int) -> None:
        sums = ", ".join(f"{name} = {name} + :{name}" for name in changes)
        self._sql.execute(f"UPDATE feed SET {sums}", changes)

    def is_fed(self) -> bool:
        return self._row("SELECT 1 FROM feed") is not None

    def settings(self) -> str | None:
        settings: str | None = self._row("SELECT settings FROM feed")[0]
        return settings

    def set_settings(self, settings: str | None) -> None:
        self._sql.execute("UPDATE feed SET settings = ?", (settings,))

    def amounts(self) -> Amounts:
        row = self._row("SELECT stock, physical, pending, received, stocked FROM feed")
        if not row or not all(isinstance(value, int) and value >= 0 for value in row):
            raise corrupt_ledger(self._pool)
        return Amounts(*row)

    def owner(self) -> Owner | None:
        row = self._row("SELECT * FROM owner")
        return Owner(*row) if row else None

    def set_owner(self, owner: Owner) -> None:
        self.remove_owner()
        self._sql.execute(f"INSERT INTO owner VALUES ({', '.join('?' * len(owner))})", owner)
        self._sql.execute("UPDATE feed SET state = ?", (owner.state,))

    def last_state(self) -> bytes | None:
        """The latest owner's state directory, which outlasts that owner."""
        state: bytes | None = self._row("SELECT state FROM feed")[0]
        return state

    def remove_owner(self) -> None:
        self._sql.execute("DELETE FROM owner")

    def block(self, block: bytes) -> StockedBlock | None:
        row = self._row("SELECT state, length, physical, tag FROM blocks WHERE block = ?", block)
        return StockedBlock(block, BlockState(row[0]), row[1], bool(row[2]), row[3]) if row else None

    def public_ids(self, *, with_imports: bool) -> list[bytes]:
        """The block ids and end bytes of all key that was ever added."""
        query = "SELECT block FROM blocks UNION SELECT mark FROM end_marks"
        return self._column(query + with_imports * " UNION SELECT block FROM pieces")

    def sent_ids(self) -> list[bytes]:
        """Those of key that was added for sending."""
        query = "SELECT block FROM blocks WHERE state != ? UNION SELECT mark FROM end_marks WHERE sent"
        return self._column(query, BlockState.RECEIVED)

    def add_end_bytes(self, end: bytes, sent: bool) -> None:
        self._sql.execute("INSERT INTO end_marks VALUES (?, ?)", (end, sent))

    def add_block(self, block: StockedBlock, new_bytes: int, key_ids: bytes = b"") -> None:
        """`new_bytes` leaves out what an import has brought already."""
        self._sql.execute("INSERT INTO blocks VALUES (?, ?, ?, ?, ?)", block)
        self._add_to_sums(stocked=new_bytes)
        if block.state == BlockState.OWNED:
            self._add_to_stock(block)
        elif block.state == BlockState.PENDING:
            self._sql.execute("INSERT INTO pending VALUES (?, ?, ?)", (block.id, int(time.time()), key_ids))
            self._add_to_sums(pending=block.key_bytes)
        else:
            self._add_to_sums(received=block.key_bytes)

    def _add_to_stock(self, block: StockedBlock) -> None:
        row = (block.id, KEY_OFFSET, KEY_OFFSET + block.key_bytes, block.physical)
        self._sql.execute("INSERT INTO stock VALUES (?, ?, ?, ?)", row)
        self._add_to_sums(stock=block.key_bytes, physical=block.key_bytes * block.physical)
        self._note_activity(filled=block.key_bytes)

    def pending(self) -> list[PendingBlock]:
        rows = self._sql.execute(
            """SELECT block, length, physical, time, key_ids FROM pending CROSS JOIN blocks USING (block)
               ORDER BY pending.rowid"""
        )
        return [PendingBlock(block, size, bool(physical), *rest) for block, size, physical, *rest in rows]

    def end_pending(self, block: StockedBlock, state: BlockState) -> None:
        """Make a pending block owned or dropped."""
        self._sql.execute("DELETE FROM pending WHERE block = ?", (block.id,))
        self._sql.execute("UPDATE blocks SET state = ? WHERE block = ?", (state, block.id))
        self._add_to_sums(pending=-block.key_bytes)
        if state == BlockState.OWNED:
            self._add_to_stock(block)
        else:
            self._add_to_sums(stocked=-block.key_bytes)

    def unspent_bytes(self) -> int:
        amounts = self.amounts()
        return amounts.stock + amounts.pending

    def give_up(self, reason: str) -> int:
        """Keep all key for decrypting only, and return the bytes of it that were unspent."""
        lost = self.unspent_bytes()
        self._sql.execute(
            "UPDATE blocks SET state = ? WHERE state IN (?, ?)",
            (BlockState.DISOWNED, BlockState.OWNED, BlockState.PENDING),
        )
        self._sql.execute("DELETE FROM stock")
        self._sql.execute("DELETE FROM withheld")
        self._sql.execute("DELETE FROM pending")
        self._sql.execute("UPDATE feed SET stock = 0, physical = 0, pending = 0")
        self._sql.execute("UPDATE owner SET reason = ?, ticket = NULL", (reason,))
        return lost

    def confirmed(self) -> list[bytes]:
        """The blocks in stock that came by a receipt, oldest first."""
        return self._column(
            "SELECT block FROM stock CROSS JOIN blocks USING (block) WHERE tag NOT NULL ORDER BY stock.rowid"
        )

    def withheld(self) -> list[bytes]:
        """Blocks that the peer has lately said it lacks."""
        return self._column("SELECT block FROM withheld WHERE time > ?", time.time() - _WITHHELD_SECONDS)

    def withhold(self, block: bytes) -> int:
        """Take what is left of a confirmed block out of stock, and return its bytes."""
        query = """SELECT low, high, stock.physical FROM stock CROSS JOIN blocks USING (block)
                   WHERE block = ? AND tag NOT NULL"""
        low, high, physical = row = self._row(query, block) or (0, 0, False)
        if size := int(high - low):
            self._sql.execute("INSERT INTO withheld VALUES (?, ?, ?, ?, ?)", (block, *row, int(time.time())))
            self._sql.execute("DELETE FROM stock WHERE block = ?", (block,))
            self._add_to_sums(stock=-size, physical=-size * physical)
        return size

    def put_back(self, block: bytes) -> int:
        """Undo `withhold`."""
        query = "SELECT low, high, physical FROM withheld WHERE block = ?"
        low, high, physical = row = self._row(query, block) or (0, 0, False)
        if size := int(high - low):
            self._sql.execute("INSERT INTO stock VALUES (?, ?, ?, ?)", (block, *row))
            self._sql.execute("DELETE FROM withheld WHERE block = ?", (block,))
            self._add_to_sums(stock=size, physical=size * physical)
        return size

    def is_unspent(self, span: KeyRange) -> bool:
        """Whether any of `span` is in stock or pending."""
        query = """SELECT 1 FROM stock WHERE block = :block AND low < :end AND high > :start
                   UNION ALL SELECT 1 FROM pending WHERE block = :block"""
        names = {"block": span.block, "start": span.offset, "end": span.end}
        return self._sql.execute(query, names).fetchone() is not None

    def _remainders(self, physical_only: bool) -> Iterator[tuple[KeyRange, bool]]:
        """What is left of each block, oldest first."""
        query = f"""SELECT rowid, block, low, high, physical FROM stock
                    WHERE rowid > ? {physical_only * "AND physical = 1"} ORDER BY rowid LIMIT 1"""
        place = 0
        while row := self._row(query, place):
            place, block, low, high, physical = row
            if not (isinstance(low, int) and isinstance(high, int) and KEY_OFFSET <= low < high):
                raise corrupt_ledger(self._pool)
            yield KeyRange(block, low, high - low), bool(physical)

    def take(self, size: int, *, slots: bool, physical_only: bool) -> tuple[list[KeyRange], bool]:
        """Up to `size` bytes, and whether all are physical.

        Slots come from a block's start and pad from its end, so slots stay aligned and no byte is skipped.
        """
        taken, all_physical = [], True
        remainders = self._remainders(physical_only)
        while size and (remainder := next(remainders, None)):
            left, physical = remainder
            count = min(size, left.length - slots * (left.length % SLOT_BYTES))
            if not count:
                continue
            low, high = (left.offset + count, left.end) if slots else (left.offset, left.end - count)
            taken.append(KeyRange(left.block, left.offset if slots else high, count))
            if low < high:
                self._sql.execute(
                    "UPDATE stock SET low = ?, high = ? WHERE block = ?", (low, high, left.block)
                )
            else:
                self._sql.execute("DELETE FROM stock WHERE block = ?", (left.block,))
            self._add_to_sums(stock=-count, physical=-count * physical)
            self._note_activity(spent=count)
            all_physical &= physical
            size -= count
        return taken, all_physical

    def _note_activity(self, filled: int = 0, spent: int = 0) -> None:
        minute = int(time.time()) // 60
        self._sql.execute("DELETE FROM activity WHERE minute <= ?", (minute - _RATE_MINUTES,))
        self._sql.execute(
            """INSERT INTO activity VALUES (?, ?, ?) ON CONFLICT (minute)
               DO UPDATE SET filled = filled + excluded.filled, spent = spent + excluded.spent""",
            (minute, filled, spent),
        )

    def rates(self) -> tuple[float, float]:
        """The bytes a second filled and spent, since the first activity of the last day."""
        now = time.time()
        first, filled, spent = self._row(
            "SELECT min(minute), total(filled), total(spent) FROM activity WHERE minute > ?",
            int(now) // 60 - _RATE_MINUTES,
        )
        seconds = max(60, now - 60 * (first or 0))
        return filled / seconds, spent / seconds
