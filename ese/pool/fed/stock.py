"""A fed pool's stock: key that arrives ahead of use, and that one copy of one pool may spend once."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from hmac import compare_digest
from typing import Literal, NamedTuple

from ese.errors import DamagedFile, KeyNotFound, KeySeenBefore, PoolExhausted, UsageError
from ese.keyranges import ID_BYTES, MASK_OFFSET, SLOT_BYTES, KeyRange, key_bytes, split
from ese.pool.fed.ownership import Report, ready_to_fill, refusal_of, stop_sending
from ese.pool.fed.state import claim_ids
from ese.pool.store import Store
from ese.pool.store.database import is_upgraded, pool_error
from ese.pool.store.ledger import Records
from ese.pool.store.segments import PIECE_BYTES, Bytes, Piece, bytes_of
from ese.pool.store.stock_records import BlockState, Owner, PendingBlock, StockedBlock
from ese.text import shown

Role = Literal["send", "pending", "receive"]
STATES = {"send": BlockState.OWNED, "pending": BlockState.PENDING, "receive": BlockState.RECEIVED}
OVERHEAD_BYTES = ID_BYTES + 2 * SLOT_BYTES  # of a manager's material: the id, the receipt slot and the mask

_MADE_ELSEWHERE = "it has verified a file that was made elsewhere with its key, so that key is in two places"


class StockLevel(NamedTuple):
    """What `KeyPool.stock_level` gives."""

    stock_bytes: int  # that can encrypt now
    physical_bytes: int  # the part of those that is from a physical source
    pending_bytes: int  # that wait for a receipt
    received_bytes: int  # ever added for decrypting only
    fill_rate: float  # bytes a second, over the last day at most
    spend_rate: float
    seconds_to_empty: float | None  # at that spend rate if filling stopped; None if nothing is being spent
    disowned: str | None  # why the pool cannot send, as in "it is a copy"
    fix: str | None  # what to do about that


def pieces_of(block: bytes, mask_and_key: Bytes) -> Iterator[tuple[KeyRange, Bytes]]:
    whole = KeyRange(block, MASK_OFFSET, len(mask_and_key))
    return ((span, bytes_of(span, whole, mask_and_key)) for span in split(whole, PIECE_BYTES))


class Stock:
    """Adds, confirms and drops blocks. Leases spend them."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._path = store.path

    @property
    def settings(self) -> str | None:
        """The source's settings, as JSON that the pool does not read."""
        with self.store.reading() as records:
            return records.stock.settings()

    def level(self) -> StockLevel:
        with self.store.reading() as records:
            stock, physical, pending, received, _ = records.stock.amounts()
            filling, spending = records.stock.rates()
            if refusal := refusal_of(self._path, records):
                stock = physical = pending = 0
        lasts = stock / spending if spending else None
        cause, fix = (refusal.cause, refusal.fix) if refusal else (None, None)
        return StockLevel(stock, physical, pending, received, filling, spending, lasts, cause, fix)

    def make_ready(self, report: Report) -> None:
        """Call this before drawing key that would be lost if the pool could not take it."""
        with self.store.reading() as records:
            refusal = refusal_of(self._path, records)
        if refusal:
            ready_to_fill(self.store, report)

    def add(self, material: Bytes, role: Role, *, physical: bool, key_ids: bytes = b"") -> bytes:
        """Store and sync one block of a manager's key, and return its id.

        `material` is the id, the receipt slot, the mask, then key. `key_ids` is kept while it is pending.
        Receiving a block again changes nothing; any other repeat raises KeySeenBefore.
        """
        from cryptography.hazmat.primitives.poly1305 import Poly1305

        view = memoryview(material)
        if len(view) <= OVERHEAD_BYTES:
            raise UsageError(f"a block needs over {OVERHEAD_BYTES} bytes of key; ask the source for more")
        name, slot, rest = bytes(view[:ID_BYTES]), view[ID_BYTES:][:SLOT_BYTES], view[ID_BYTES + SLOT_BYTES :]
        # The slot is not stored, so it can never tag anything else.
        mac = Poly1305(slot)
        mac.update(name)
        mac.update(rest)
        block = StockedBlock(name, STATES[role], len(view) - OVERHEAD_BYTES, physical, mac.finalize())
        with self.store.adding():
            with self.store.reading() as records:
                known, tails = records.stock.block(name), records.tails()
                imported = records.pieces(KeyRange(name, MASK_OFFSET, len(rest)))
            if known and known.state == block.state == BlockState.RECEIVED and known.tag == block.tag:
                return name
            if known or (imported and role != "receive"):
                raise self.seen_before(f"block {name.hex()}", here=True)
            owner = None if role == "receive" else ready_to_fill(self.store)
            with self.store.segments.append(tails) as appender:
                pieces = appender.write(self.store.not_held(pieces_of(name, rest)))
                with self.recording(pieces, [name], owner, f"block {name.hex()}") as records:
                    records.set_tail(appender.segment, appender.end)
                    records.stock.add_block(block, key_bytes(piece.span for piece in pieces), key_ids)
        return name

    def pending(self) -> list[PendingBlock]:
        """Oldest first."""
        with self.store.reading() as records:
            return records.stock.pending()

    def confirmed(self) -> list[bytes]:
        """The unspent blocks that came by a receipt. The newest in stock is last."""
        with self.store.reading() as records:
            return (records.stock.withheld() if is_upgraded(records.sql) else []) + records.stock.confirmed()

    def follow_peer(self, missing: Iterable[bytes], held: Iterable[bytes]) -> tuple[int, int]:
        """Send only with blocks that the peer holds. Returns the bytes withheld, and those put back."""
        with self.store.writing() as records:
            return sum(map(records.stock.withhold, missing)), sum(map(records.stock.put_back, held))

    def not_received(self, blocks: Iterable[bytes]) -> list[bytes]:
        with self.store.reading() as records:
            known = ((block, records.stock.block(block)) for block in blocks)
            return [block for block, found in known if not found or found.state != BlockState.RECEIVED]

    def is_tag_of(self, block: bytes, tag: bytes | None) -> bool:
        with self.store.reading() as records:
            return _has_tag(records.stock.block(block), tag)

    def role(self, block: bytes) -> str | None:
        """One of "owned", "pending", "received", "disowned" and "dropped", or None if it was never added."""
        with self.store.reading() as records:
            known = records.stock.block(block)
        return known.state.name.lower() if known else None

    def receipt_tag(self, block: bytes) -> bytes:
        """Proves to the sender that this pool holds the same block. Only a received block has one to give."""
        with self.store.reading() as records:
            known = records.stock.block(block)
        if not known or known.state != BlockState.RECEIVED or known.tag is None:
            raise KeyNotFound(f"the pool {shown(self._path)} lacks block {block.hex()}; collect it first")
        return known.tag

    def confirm(self, block: bytes, tag: bytes) -> bool:
        """Make a pending block spendable. False if it is not pending; DamagedFile if the tag is wrong."""
        with self.store.writing() as records:
            known = records.stock.block(block)
            if not known or known.state != BlockState.PENDING:
                return False
            if not _has_tag(known, tag):
                raise DamagedFile(
                    f"the receipt for block {block.hex()} is forged, or the peer holds other key under "
                    "that id; check that both key managers serve the same link"
                )
            records.stock.end_pending(known, BlockState.OWNED)
        return True

    def drop(self, block: bytes) -> bool:
        """Destroy a pending block. False if it is not pending."""
        with self.store.exclusive(), self.store.writing() as records:
            known = records.stock.block(block)
            if not known or known.state != BlockState.PENDING:
                return False
            records.stock.end_pending(known, BlockState.DROPPED)
            records.add_burn([], records.pieces(KeyRange(block, MASK_OFFSET, SLOT_BYTES + known.key_bytes)))
        return True

    def exhausted(
        self, needed: int, available: int, pending: int, physical_only: bool = False
    ) -> PoolExhausted:
        fix = "add key with `ese pool fill`"
        if available + pending >= needed:
            fix = "enough is pending, so `ese pool confirm` the peer's receipt"
        problem = (
            f"has {available:,} bytes of {physical_only * 'physical '}key in stock, and {needed:,} are "
            f"needed; {fix}, or use --wait"
        )
        return PoolExhausted(str(pool_error(self._path, problem)), needed, available)

    def disable_if_key_reused(self, tag_key: KeyRange, nonce: bytes, others: Sequence[KeyRange]) -> None:
        """Stop sending if a frame that has just verified used owned key, and was not made by this pool."""
        with self.store.reading() as records:
            # Released stock is left as it is, for the copy that adopts it.
            owner = records.stock.owner()
            if not owner or owner.reason or not _made_elsewhere(records, tag_key, nonce, others):
                return
        stop_sending(self.store, _MADE_ELSEWHERE)

    @contextmanager
    def recording(
        self, pieces: Iterable[Piece], ids: list[bytes], owner: Owner | None, what: str
    ) -> Iterator[Records]:
        """The transaction that adds synced key. Key to send is first claimed outside the pool."""
        with self.store.writing() as records:
            if owner:
                now = records.stock.owner()
                if not now or now.reason or now.token != owner.token:
                    raise pool_error(self._path, "lost its stock while it was being filled; fill it again")
                if not claim_ids(ids, owner):
                    raise self.seen_before(what, here=False)
            records.add_pieces(pieces)
            yield records

    def seen_before(self, what: str, *, here: bool) -> KeySeenBefore:
        where = f"the pool {shown(self._path)} has had" if here else "was stocked for sending on this machine"
        return KeySeenBefore(
            f"{what} holds key that {where} before; key must never serve twice, so use new key"
        )


def _has_tag(block: StockedBlock | None, tag: bytes | None) -> bool:
    return bool(block and block.tag and tag and compare_digest(block.tag, tag))


def _made_elsewhere(records: Records, tag_key: KeyRange, nonce: bytes, others: Sequence[KeyRange]) -> bool:
    if records.nonce_of(tag_key) == nonce:
        return False
    blocks = map(records.stock.block, {span.block for span in (tag_key, *others)})
    return any(block and block.state in (BlockState.OWNED, BlockState.PENDING) for block in blocks)
