"""Decides which copy of a pool may spend its stock.

The ledger must be the same file on the same machine, and hold the latest stamp. If that cannot be shown,
the pool refuses and changes nothing. It gives up stock only on proof of a later spend, or when told to.
"""

import hmac
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ese.errors import PoolError, PoolExhausted
from ese.pool.fed.stamps import NAME_BYTES, Stamp, Stamps, StampStatus
from ese.pool.fed.state import has_claims, state_path, state_paths
from ese.pool.store import Store
from ese.pool.store.database import LEDGER, MOVED, TICKET, corrupt_ledger, pool_error
from ese.pool.store.ledger import Records
from ese.pool.store.stock_records import Owner
from ese.text import shown

Report = Callable[[str], object]
warn: Report = logging.getLogger("ese").warning

_REFILL = "its stock is given up, so fill it with new key to send"


class Refusal(NamedTuple):
    """Why a pool may not send, as in "it is a copy", and what to do."""

    cause: str
    fix: str
    final: bool = False  # the stock is given up, or is known to be spent

    def error(self, pool: Path, needed: int = 0) -> "CannotSend":
        error = CannotSend(
            str(pool_error(pool, f"cannot send, since {self.cause}; {self.fix}")), needed, 0, True
        )
        error.refusal = self
        return error


class CannotSend(PoolExhausted):
    refusal: Refusal


@cache
def machine_id() -> str:
    import machineid

    try:
        # Not the library's own hash, which has changed before: a change would stop every fed pool.
        return hmac.new(machineid.id().encode(), b"ese", "sha256").hexdigest()
    except machineid.MachineIdNotFound:  # as in some containers, where the other checks must do
        return ""


def _ledger_inode(pool: Path) -> str:
    return str((pool / LEDGER).stat().st_ino)  # as text, since it may not fit SQLite's integers


def _stamp_of(owner: Owner) -> Stamp:
    return Stamp(owner.stamp, owner.serial or 0, owner.identity or b"", owner.previous)


def _unproven(cause: str, fix: str) -> Refusal:
    """For a pool that may well own its stock, but cannot show it."""
    return Refusal(cause, f"nothing was changed, so {fix}, or give up its stock with `ese pool abandon`")


def examine(pool: Path, owner: Owner) -> Stamps | Refusal:
    """The stamps that show this ledger to be the latest, or what speaks against it. This writes nothing."""
    found = _find_stamps(owner)
    if isinstance(found, Refusal) and found.final:
        return found
    if owner.machine != machine_id():
        return _unproven("it was stocked under another machine's id", "use it on that machine")
    if owner.inode != _ledger_inode(pool):
        return _unproven("it is a copy, or was restored from a backup", "send with the original")
    return found


def _find_stamps(owner: Owner) -> Stamps | Refusal:
    refusals = []
    for state in state_paths(owner.state):
        stamps, record = Stamps(state, owner.token), f"its record of spent key in {shown(state)}"
        try:
            status = stamps.find(_stamp_of(owner))
        except PermissionError:
            refusals.append(_unproven(f"this user may not read {record}", "run as the user who filled it"))
            continue
        except OSError as error:
            refusals.append(_unproven(f"{record} cannot be read ({error.strerror})", "check that disk"))
            continue
        if status == StampStatus.LATEST:
            return stamps
        if status == StampStatus.OUTDATED:
            cause = "key was spent after its ledger was saved, as with a restored backup or a copy"
            refusals.insert(0, Refusal(cause, _REFILL, final=True))
        elif status == StampStatus.RESTORED:
            refusals.append(_unproven(f"{record} was restored or altered", "put the original back"))
        else:
            fix = "mount that directory" if owner.state else "use it once with the HOME that filled it"
            refusals.append(_unproven(f"{record} is missing", fix))
    return refusals[0]


def _stamps_or_refusal(pool: Path, owner: Owner) -> Stamps | Refusal:
    if not owner.reason:
        return examine(pool, owner)
    if owner.ticket and (pool / TICKET).exists():
        return Refusal("it has not adopted its stock", "run `ese pool adopt`")
    if owner.ticket:
        return Refusal(owner.reason, "use the new copy or, if the move broke off, run it again")
    return Refusal(owner.reason, _REFILL, final=True)


def refusal_of(pool: Path, records: Records) -> Refusal | None:
    """Why the pool may not spend its stock, if so. This writes nothing."""
    found = (owner := records.stock.owner()) and _stamps_or_refusal(pool, owner)
    return found if isinstance(found, Refusal) else None


class Transaction(NamedTuple):
    """A write to the ledger that may also replace its stamp."""

    pool: Path
    records: Records
    after_commit: ExitStack

    def stamp(self, owner: Owner, stamps: Stamps) -> Owner:
        """Commit `owner` with a new stamp. Once the transaction has ended, no earlier ledger can send."""
        new = self.after_commit.enter_context(stamps.replacing(_stamp_of(owner) if owner.stamp else None))
        owner = owner._replace(
            stamp=new.name,
            previous=b"",
            serial=new.serial,
            identity=new.identity,
            state=os.fsencode(stamps.state),
        )
        self.records.stock.set_owner(owner)
        return owner

    def start_owner(self, state: Path, reason: str | None = None, ticket: bytes | None = None) -> Owner:
        owner = Owner(
            os.urandom(NAME_BYTES), machine_id(), _ledger_inode(self.pool), b"", b"", reason, ticket
        )
        return self.stamp(owner, Stamps(state, owner.token))


@contextmanager
def transaction(store: Store) -> Iterator[Transaction]:
    with ExitStack() as after_commit, store.writing() as records:
        yield Transaction(store.path, records, after_commit)


@contextmanager
def spending(store: Store) -> Iterator[Records]:
    """A transaction in which stock may be taken. Use that key only once this has ended. Raises CannotSend."""
    with transaction(store) as change:
        if not (owner := change.records.stock.owner()):
            if change.records.stock.amounts().stock:
                raise corrupt_ledger(store.path)
            yield change.records
            return
        found = _stamps_or_refusal(store.path, owner)
        if isinstance(found, Stamps):
            before = change.records.stock.amounts().stock
            yield change.records
            if change.records.stock.amounts().stock != before:
                change.stamp(owner, found)
            return
        if owner.reason or not found.final:
            raise found.error(store.path)
        change.records.stock.give_up(found.cause)
    raise found.error(store.path)


def ready_to_fill(store: Store, report: Report = warn) -> Owner:
    """The owner of key that is added now. Raises CannotSend unless old stock is usable or given up."""
    with transaction(store) as change:
        stock, lost = change.records.stock, 0
        if owner := stock.owner():
            found = _stamps_or_refusal(store.path, owner)
            if isinstance(found, Stamps):
                is_current = owner.state == os.fsencode(found.state)
                return owner if is_current else change.stamp(owner, found)
            if not found.final:
                raise found.error(store.path)
            lost = stock.give_up(found.cause)
        # Where the record of its earlier key lies, unless that is out of reach, as on a new machine.
        owner = change.start_owner(next(filter(has_claims, state_paths(stock.last_state())), state_path()))
    if lost and isinstance(found, Refusal):
        report(_gave_up(store.path, lost, found.cause))
    return owner


def abandon(store: Store) -> int:
    """Give up all stock and pending key, and return its bytes."""
    with store.writing() as records:
        _remove_own_stamps(store.path, records)
        lost = records.stock.give_up("its stock was abandoned")
        records.stock.remove_owner()
        for name in (MOVED, TICKET):  # with no stock, there is no move to finish
            (store.path / name).unlink(missing_ok=True)
    return lost


def stop_sending(store: Store, cause: str) -> None:
    """Give up stock that is known to be in use elsewhere. A read-only pool must still decrypt."""
    lost = 0
    with suppress(PoolError), store.reading() as records:
        if _remove_own_stamps(store.path, records):  # which is enough to stop it
            lost = records.stock.unspent_bytes()
    with suppress(PoolError), store.writing() as records:
        lost = records.stock.give_up(cause)
    if lost:
        warn(_gave_up(store.path, lost, cause))


def _remove_own_stamps(pool: Path, records: Records) -> bool:
    """So that no backup of this ledger can send. A copy leaves the original's stamps alone."""
    stamps = (owner := records.stock.owner()) and examine(pool, owner)
    if isinstance(stamps, Stamps):
        stamps.remove()
    return isinstance(stamps, Stamps)


def _gave_up(pool: Path, lost: int, cause: str) -> str:
    return str(pool_error(pool, f"gave up {lost:,} bytes of stock, since {cause}; only new key can send"))
