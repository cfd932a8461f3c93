"""Leases, several to a commit. Each is all or nothing by itself, and none is handed out before the commit."""

import os
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Generic, NamedTuple, TypeVar

from ese.errors import PoolExhausted
from ese.keyranges import ID_BYTES, KEY_OFFSET, MASK_OFFSET, SLOT_BYTES, KeyRange, Lease, key_bytes, split
from ese.pool.fed.ownership import CannotSend, spending
from ese.pool.fed.stock import Stock
from ese.pool.fingerprints import FingerprintCheck, HistoryChanged, record_fingerprints
from ese.pool.store import Store
from ese.pool.store.database import check_not_moved, pool_errors
from ese.pool.store.ledger import Purpose, Records

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class GroupCommit(Generic[_Item, _Result]):
    """Threads that write at the same time share one round of syncs.

    `commit` makes a list of requests durable, and gives the result or the refusal of each.
    """

    def __init__(self, commit: Callable[[list[_Item]], Sequence[_Result | Exception]]) -> None:
        self._commit = commit
        # By process, since a fork copies the lock and the queue without the threads that use them.
        self._queues: dict[int, tuple[threading.Lock, deque[tuple[_Item, Future[_Result]]]]] = {}

    def submit(self, request: _Item) -> _Result:
        """Returns once the request is durable. Whoever finds the way free commits for all who wait."""
        turn, waiting = self._queues.setdefault(os.getpid(), (threading.Lock(), deque()))
        mine: Future[_Result] = Future()
        waiting.append((request, mine))
        with turn:
            if not mine.done() and (group := [waiting.popleft() for _ in range(len(waiting))]):
                outcomes = self._outcomes(group)
                for (_, future), outcome in zip(group, outcomes, strict=True):
                    if isinstance(outcome, Exception):
                        future.set_exception(outcome)
                    else:
                        future.set_result(outcome)
        # Unanswered if an interrupt ended another thread's commit. Any key that it leased stays unused.
        return mine.result() if mine.done() else self.submit(request)

    def _outcomes(self, group: list[tuple[_Item, Future[_Result]]]) -> Sequence[_Result | Exception]:
        try:
            return self._commit([request for request, _ in group])
        except Exception as error:
            return [error] * len(group)


class LeaseRequest(NamedTuple):
    slots: int
    pad_bytes: int
    physical_only: bool
    check: FingerprintCheck | None
    purpose: Purpose

    @property
    def size(self) -> int:
        return self.slots * SLOT_BYTES + self.pad_bytes

    def record(self, records: Records, spans: list[KeyRange]) -> None:
        """May raise HistoryChanged, before it writes anything."""
        if self.check and self.check.sought:
            record_fingerprints(records, self.check)
        records.add_lease(spans, self.purpose)


def lease_new_key(store: Store, requests: list[LeaseRequest]) -> list[Lease | Exception]:
    """Make a block for each request. All the key is synced, and then all the records."""
    check_not_moved(store.path)
    blocks = [KeyRange(os.urandom(ID_BYTES), KEY_OFFSET, request.size) for request in requests]
    outcomes: list[Lease | Exception] = []
    with store.reading() as records:
        tails = records.tails()
    with pool_errors(store.path, writing=True), store.segments.append(tails) as appender:
        pieces = appender.write_random(*(KeyRange(b.block, MASK_OFFSET, b.end - MASK_OFFSET) for b in blocks))
        with store.writing() as records:
            check_not_moved(store.path)  # again, now that a move would have to wait for this commit
            for request, leased in zip(requests, blocks, strict=True):
                try:
                    request.record(records, [leased])
                except HistoryChanged as changed:
                    outcomes.append(changed)
                    continue
                records.add_pieces(piece for piece in pieces if piece.span.block == leased.block)
                pad = leased.between(leased.end - request.pad_bytes, leased.end)
                slots = list(split(leased.between(0, pad.offset), SLOT_BYTES))
                outcomes.append(Lease(slots, [pad] if request.pad_bytes else []))
            records.set_tail(appender.segment, appender.end)
    return outcomes


def lease_from_stock(store: Store, requests: list[LeaseRequest]) -> list[Lease | Exception]:
    """Spend from stock for each request, all or nothing, in one transaction."""
    outcomes: list[Lease | Exception] = []
    try:
        with spending(store) as records:
            for request in requests:
                try:
                    with records.all_or_nothing():
                        outcomes.append(_take(store, records, request))
                except (PoolExhausted, HistoryChanged) as refusal:
                    outcomes.append(refusal)
    except CannotSend as error:
        return [error.refusal.error(store.path, request.size) for request in requests]
    return outcomes


def _take(store: Store, records: Records, request: LeaseRequest) -> Lease:
    needed, pad_bytes, physical_only = request.size, request.pad_bytes, request.physical_only
    amounts = records.stock.amounts()
    available = amounts.physical if physical_only else amounts.stock
    if available < needed:
        raise Stock(store).exhausted(needed, available, amounts.pending, physical_only)
    heads, physical = records.stock.take(needed - pad_bytes, slots=True, physical_only=physical_only)
    pad, physical_pad = records.stock.take(pad_bytes, slots=False, physical_only=physical_only)
    if (taken := key_bytes(heads + pad)) < needed:  # no aligned 32-byte slot remains
        raise Stock(store).exhausted(needed, taken, amounts.pending, physical_only)
    request.record(records, heads + pad)
    whole_slots = [slot for head in heads for slot in split(head, SLOT_BYTES)]
    return Lease(whole_slots, pad, physical and physical_pad)
