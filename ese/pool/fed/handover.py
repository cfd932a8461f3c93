"""Hands a pool's stock to one copy, at one address. Each step can be repeated after a fault.

The old ledger stops sending and issues a ticket for an address. Any number of copies may carry that ticket,
and the state directory at that address lets only one of them use it.
"""

import hashlib
import os
import zlib
from pathlib import Path

from ese.errors import UsageError
from ese.keyranges import ID_BYTES
from ese.pool.fed.ownership import Refusal, examine, machine_id, ready_to_fill, transaction
from ese.pool.fed.stamps import NAME_BYTES, Stamp, Stamps, StampStatus
from ese.pool.fed.state import Claims, has_claims, open_claims, state_errors, state_path, state_paths
from ese.pool.store import Store
from ese.pool.store.database import TICKET, pool_error, pool_errors
from ese.pool.store.stock_records import Owner

NOTHING_TO_ADOPT = "has no stock to adopt; name the copy that `ese pool move` made"

_ADDRESS_DIGITS = 16
_ADDRESS_TOKEN = bytes(NAME_BYTES)
_MOVED, _ADOPTING = "it was moved", "its adoption broke off"


def own_address(state: Path | None = None) -> str:
    """Names a state directory on this machine, until it is restored and so may have forgotten an adoption."""
    state = state or state_path()
    with open_claims(state) as claims:
        if current := _current_address(claims):
            return _address(current[0])
        _stamp_address(claims, secret := os.urandom(NAME_BYTES), None)
    return _address(secret)


def parse_address(text: str) -> str:
    """Stock that is released to a mistyped address could never be adopted."""
    address = text.strip().lower()
    if not address.isascii() or address != _with_check(address[:_ADDRESS_DIGITS]):
        raise UsageError(f"{text!r} is not an address; give what `ese pool address` prints at the new place")
    return address


def prepare_release(store: Store, to: str | None) -> str:
    """Refuses now whatever `release` would. Returns the address, which without `to` is the pool's own."""
    with store.reading() as records:
        owner = records.stock.owner()
    if not (owner and owner.reason == _MOVED and owner.ticket) or (store.path / TICKET).exists():
        owner = ready_to_fill(store)
        with pool_errors(store.path, writing=True):
            (store.path / TICKET).unlink(missing_ok=True)  # left by a fault at the end of its own adoption
    elif isinstance(refusal := examine(store.path, owner), Refusal):
        if refusal.final:  # a copy of the old pool, or one that format 1 released
            raise pool_error(
                store.path, "has handed over its stock already; run `ese pool adopt` in the new copy"
            )
        raise refusal.error(store.path)
    address = to or own_address(state_paths(owner.state)[0])
    _ticket_digest(store.path, owner, address)
    return address


def release(store: Store, address: str) -> bytes:
    """Stop this copy from sending. With the ticket, a copy of the ledger as it is now can `adopt`."""
    with transaction(store) as change:
        owner = change.records.stock.owner()
        if not owner or owner.reason not in (None, _MOVED):
            raise pool_error(store.path, "gave up its stock while it was being copied; move it again")
        if isinstance(stamps := examine(store.path, owner), Refusal):
            raise stamps.error(store.path)
        change.stamp(owner._replace(reason=_MOVED, ticket=_ticket_digest(store.path, owner, address)), stamps)
    return _ticket(owner)


def issued_ticket(store: Store) -> bytes | None:
    """The digest of the ticket that this ledger has issued, or has been handed."""
    with store.reading() as records:
        return owner.ticket if (owner := records.stock.owner()) else None


def is_released(store: Store) -> bool:
    with store.reading() as records:
        return bool((owner := records.stock.owner()) and owner.reason == _MOVED)


def adopt(store: Store, ticket: bytes) -> None:
    """Own the stock that `release` gave up."""
    with transaction(store) as change:
        if not (owner := change.records.stock.owner()) or not owner.ticket:
            raise pool_error(store.path, NOTHING_TO_ADOPT)
        if not owner.reason:
            if isinstance(stamps := examine(store.path, owner), Refusal):
                raise stamps.error(store.path)
            change.stamp(owner, stamps)  # the first stamp may be left, and would let a rival take over
            return
        digest, state = owner.ticket, _state_addressed(store.path, owner, ticket)
        # The token is saved before it claims the ticket, so that a second try is not taken for a rival.
        if owner.reason != _ADOPTING or isinstance(examine(store.path, owner), Refusal):
            change.start_owner(state, _ADOPTING, digest)
    with transaction(store) as change:
        owner = change.records.stock.owner()
        if not owner or isinstance(stamps := examine(store.path, owner), Refusal):
            raise pool_error(store.path, "changed while it was being adopted; adopt it again")
        with open_claims(state) as claims:
            current = _current_address(claims)
            inherited = change.records.stock.sent_ids()
            # A rival whose adoption broke off may be on a disk that has failed.
            rival = claims.holder(digest[:ID_BYTES])
            if rival and rival != owner.token and Stamps(state, rival).revoke_if_unused():
                claims.forget(digest[:ID_BYTES])
            if not current or not claims.claim([digest[:ID_BYTES]], owner.token, inherited):
                raise pool_error(store.path, "has stock that another copy adopted; send with that copy")
            _stamp_address(claims, *current)
        change.stamp(owner._replace(reason=None), stamps)


def _state_addressed(pool: Path, owner: Owner, ticket: bytes) -> Path:
    for state in state_paths(owner.state):
        if has_claims(state) or state == state_path():
            with open_claims(state) as claims:
                current = _current_address(claims)
            if current and _digest(ticket, _address(current[0])) == owner.ticket:
                return state
    raise pool_error(
        pool,
        "has no stock for this user on this machine; adopt it where `move --to` sent it, "
        "with the HOME that printed the address",
    )


def _stamp_address(claims: Claims, secret: bytes, current: Stamp | None) -> None:
    new = claims.after_commit.enter_context(Stamps(claims.state, _ADDRESS_TOKEN).replacing(current))
    claims.set_address(secret, new.name, new.serial, new.identity)


def _current_address(claims: Claims) -> tuple[bytes, Stamp] | None:
    """The address's secret and its stamp, unless there is none or it was restored."""
    stamps = Stamps(claims.state, _ADDRESS_TOKEN)
    with state_errors(claims.state):
        row = claims.address() or (name := stamps.format_1_name(), name)  # in format 1, that was the secret
        secret, stamp = row[0], Stamp(*row[1:])
        return (secret, stamp) if stamps.find(stamp) == StampStatus.LATEST else None


def _address(secret: bytes) -> str:
    name = hashlib.blake2s(machine_id().encode(), key=secret, person=b"address").hexdigest()
    return _with_check(name[:_ADDRESS_DIGITS])


def _with_check(name: str) -> str:
    return f"{name}{zlib.crc32(name.encode()) & 0xFFFF:04x}"


def _ticket(owner: Owner) -> bytes:
    """The same at each try. It need not be secret, since it serves only once and at one address."""
    return hashlib.sha256(b"ticket" + owner.token).digest()


def _ticket_digest(pool: Path, owner: Owner, address: str) -> bytes:
    digest = _digest(_ticket(owner), address)
    if owner.reason and owner.ticket != digest:
        raise pool_error(
            pool, "has released its stock to another address; move it with the same --to as then"
        )
    return digest


def _digest(ticket: bytes, address: str) -> bytes:
    return hashlib.sha256(ticket + address.encode()).digest()
