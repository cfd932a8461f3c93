"""Leases, several to a commit. Each is all or nothing by itself, and none is handed out before the commit."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ese.errors import PoolExhausted
from ese.keyranges import ID_BYTES, KEY_OFFSET, MASK_OFFSET, SLOT_BYTES, KeyRange, Lease, key_bytes, split
from ese.pool.database import check_not_moved, pool_error, pool_errors
from ese.pool.ledger import Records
from ese.pool.ownership import CannotSend, spending
from ese.pool.store import Store


class HistoryChanged(Exception):
    """Another job has just encrypted some of the same data. Nothing was spent: size the lease again."""


class FingerprintCheck(NamedTuple):
    """The fingerprints of what a lease will encrypt, each with its level."""

    fingerprints: Mapping[int, int]
    sought: Sequence[int]  # these and any others that were looked up
    seen: Mapping[int, int]  # what `seen` said of those, on which the lease's size rests


class Request(NamedTuple):
    slots: int
    pad_bytes: int
    physical_only: bool
    note: Callable[[Records, list[KeyRange]], None]  # records the lease, or raises HistoryChanged first

    @property
    def size(self) -> int:
        return self.slots * SLOT_BYTES + self.pad_bytes


def lease_new_key(store: Store, requests: list[Request]) -> list[Lease | Exception]:
    """Make a block for each request. All the key is synced, and then all the records."""
    check_not_moved(store.path)
    blocks = [KeyRange(os.urandom(ID_BYTES), KEY_OFFSET, request.size) for request in requests]
    outcomes: list[Lease | Exception] = []
    with store.ledger.reading() as records:
        tails = records.tails()
    with pool_errors(store.path, writing=True), store.segments.append(tails) as appender:
        pieces = appender.write_random(*(KeyRange(b.block, MASK_OFFSET, b.end - MASK_OFFSET) for b in blocks))
        with store.ledger.writing() as records:
            check_not_moved(store.path)  # again, now that a move would have to wait for this commit
            for request, leased in zip(requests, blocks, strict=True):
                try:
                    request.note(records, [leased])
                except HistoryChanged as changed:
                    outcomes.append(changed)
                    continue
                records.add_pieces(piece for piece in pieces if piece.span.block == leased.block)
                pad = leased.between(leased.end - request.pad_bytes, leased.end)
                slots = list(split(leased.between(0, pad.offset), SLOT_BYTES))
                outcomes.append(Lease(slots, [pad] if request.pad_bytes else []))
            records.set_tail(appender.segment, appender.end)
    return outcomes


def lease_from_stock(store: Store, requests: list[Request]) -> list[Lease | Exception]:
    """Spend from stock for each request, all or nothing, in one transaction."""
    outcomes: list[Lease | Exception] = []
    try:
        with spending(store) as records:
            for request in requests:
                try:
                    with records.all_or_nothing():
                        outcomes.append(_take(store.path, records, request))
                except (PoolExhausted, HistoryChanged) as refusal:
                    outcomes.append(refusal)
    except CannotSend as error:
        return [error.refusal.error(store.path, request.size) for request in requests]
    return outcomes


def _take(pool: Path, records: Records, request: Request) -> Lease:
    needed, pad_bytes, physical_only = request.size, request.pad_bytes, request.physical_only
    amounts = records.stock.amounts()
    available = amounts.physical if physical_only else amounts.stock
    if available < needed:
        raise exhausted(pool, needed, available, amounts.pending, physical_only=physical_only)
    heads, physical = records.stock.take(needed - pad_bytes, slots=True, physical_only=physical_only)
    pad, physical_pad = records.stock.take(pad_bytes, slots=False, physical_only=physical_only)
    if (taken := key_bytes(heads + pad)) < needed:  # only crumbs are left, and no whole slot
        raise exhausted(pool, needed, taken, amounts.pending, physical_only=physical_only)
    request.note(records, heads + pad)
    whole_slots = [slot for head in heads for slot in split(head, SLOT_BYTES)]
    return Lease(whole_slots, pad, physical and physical_pad)


def exhausted(
    pool: Path, needed: int, available: int, pending: int, physical_only: bool = False
) -> PoolExhausted:
    fix = "add key with `ese pool fill`"
    if available + pending >= needed:
        fix = "enough is pending, so `ese pool confirm` the peer's receipt"
    problem = (
        f"has {available:,} bytes of {physical_only * 'physical '}key in stock, and {needed:,} are "
        f"needed; {fix}, or use --wait"
    )
    return PoolExhausted(str(pool_error(pool, problem)), needed, available)
