"""What the rest of the package does with a pool: leasing, reading and burning key by its ranges."""

import os
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ese import _kernels
from ese.errors import UsageError
from ese.keyranges import (
    KEY_OFFSET,
    MAX_BLOCK_BYTES,
    SLOT_BYTES,
    KeyRange,
    Lease,
    check_nameable,
    check_slot,
    key_bytes,
    mask_of,
    union,
)
from ese.pool.fed.stock import Stock
from ese.pool.fingerprints import FingerprintCheck, look_up
from ese.pool.leases import GroupCommit, LeaseRequest, lease_from_stock, lease_new_key
from ese.pool.store import Parts, Store, damaged_key, read_parts
from ese.pool.store.database import pool_error
from ese.pool.store.keyfile import Write, write_key_file
from ese.pool.store.ledger import ExportedFile, Purpose, SourceDigests
from ese.pool.store.segments import BadPiece
from ese.system.wiping import wiped
from ese.text import shown


class KeyReader(ABC):
    @abstractmethod
    def _read(self, spans: list[KeyRange]) -> bytearray:
        """Ranges are taken as given here, masks included."""

    def read(self, ranges: Iterable[KeyRange]) -> bytearray:
        """The key in `ranges`, joined, in a buffer that the caller may wipe."""
        return self._read(nameable(ranges))

    def read_slot(self, slot: KeyRange) -> bytearray:
        check_slot(slot)
        return self.read([slot])

    def read_tag_key(self, slot: KeyRange) -> bytearray:
        """The slot XOR its block's mask, so that naming known pad bytes gives a forger no known key."""
        check_slot(slot)
        key = bytearray(SLOT_BYTES)
        with wiped(memoryview(self._read([*nameable([slot]), mask_of(slot.block)]))) as both:
            _kernels.xor(both[:SLOT_BYTES], both[SLOT_BYTES:], key)
        return key


@dataclass(frozen=True)
class LocatedKey(KeyReader):
    """Where one frame's key lies in a pool's files. It holds no key, so it may travel."""

    pool: Path
    places: Mapping[KeyRange, Parts]

    def _read(self, spans: list[KeyRange]) -> bytearray:
        try:
            return read_parts(self.pool, [part for span in spans for part in self.places[span]])
        except BadPiece as bad:
            raise damaged_key(self.pool, bad.piece) from None


def nameable(ranges: Iterable[KeyRange]) -> list[KeyRange]:
    spans = list(ranges)
    for span in spans:
        check_nameable(span)
    return spans


class Keys(KeyReader):
    """The internal side of a KeyPool, which `keys_of` gives. It gives out key, and trusts ranges."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.path = store.path
        with store.reading() as records:
            self.fed = records.stock.is_fed()
        self._leases = GroupCommit(partial(lease_from_stock if self.fed else lease_new_key, store))
        self._notes = GroupCommit(self._commit_notes)

    @property
    def stock(self) -> Stock:
        self.check_fed()
        return Stock(self.store)

    def check_fed(self) -> None:
        if not self.fed:
            raise pool_error(self.path, "is local, so it takes no stock; make one with `ese pool init --fed`")

    def disable_if_key_reused(self, tag_key: KeyRange, nonce: bytes, others: Sequence[KeyRange]) -> None:
        """Call this for each frame that has verified."""
        if self.fed:
            self.stock.disable_if_key_reused(tag_key, nonce, others)

    def check_output(self, path: str | None) -> None:
        """Refuse an output in the pool's directory, where it could replace key or the ledger."""
        if path is not None and Path(os.path.realpath(path)).is_relative_to(os.path.realpath(self.path)):
            raise UsageError(f"{shown(path)} is inside the pool; write the output elsewhere")

    def seen(self, fingerprints: Collection[int]) -> Mapping[int, int]:
        """Those that an earlier lease recorded, each with its level."""
        if not fingerprints:
            return {}
        with self.store.reading() as records:
            return look_up(records, fingerprints)

    def lease(
        self,
        *,
        slots: int = 0,
        pad_bytes: int = 0,
        output: str | None = None,
        check: FingerprintCheck | None = None,
        nonce: bytes | None = None,
        file_id: bytes | None = None,
        source: SourceDigests | None = None,
        physical_only: bool = False,
    ) -> Lease:
        """Spend `slots` aligned slots and `pad_bytes` more. The key, then its record, are synced first.

        A local lease is a new random block, so no copy or rollback of the pool can hand it out again.
        A fed pool may raise PoolExhausted. It knows its own frames by their `nonce`.
        """
        size = slots * SLOT_BYTES + pad_bytes
        if min(slots, pad_bytes) < 0 or KEY_OFFSET + size > MAX_BLOCK_BYTES:
            raise UsageError(f"cannot lease {slots} slots and {pad_bytes} bytes; ask for 0 bytes to 256 TiB")
        if not size:
            return Lease([], [])

        return self._leases.submit(
            LeaseRequest(slots, pad_bytes, physical_only, check, Purpose(output, nonce, file_id, source))
        )

    def _read(self, spans: list[KeyRange]) -> bytearray:
        return self.store.read(spans)

    def locate(self, tag_key: KeyRange, others: Iterable[KeyRange]) -> LocatedKey:
        """Where a frame's key lies, for a process that must not open the ledger."""
        spans = [*nameable([*others, tag_key]), mask_of(tag_key.block)]
        return LocatedKey(self.path, self.store.places(spans))

    def note(self, name: bytes) -> bytes | None:
        with self.store.reading() as records:
            return records.note(name)

    def keep_note(self, name: bytes, value: bytes) -> None:
        """Keep a note in the ledger, which backups and moves take along. The pool never reads it."""
        self._notes.submit((name, value))

    def _commit_notes(self, notes: list[tuple[bytes, bytes]]) -> list[None]:
        with self.store.writing() as records:
            records.add_notes(notes)
        return [None] * len(notes)

    def has_leased(self, span: KeyRange) -> bool:
        """Whether this pool spent any of `span` itself, though it may have been burned since."""
        with self.store.reading() as records:
            return any(map(records.leased, nameable([span])))

    def lease_ids(self, ranges: Iterable[KeyRange]) -> set[int]:
        """The leases that spent any of `ranges`. Key that this pool only received has none."""
        with self.store.reading() as records:
            return records.lease_ids(nameable(ranges))

    def leased_for(self, file_id: bytes) -> list[KeyRange]:
        """All key that this pool spent on a container. Leases of format 1 name none."""
        with self.store.reading() as records:
            return records.leased_for(file_id)

    def check_stored(self, ranges: Iterable[KeyRange]) -> None:
        """Raise as `read` would if key is absent or burned, or its file is missing or cut. Reads none."""
        self.store.check_stored(nameable(ranges))

    def are_whole_leases(self, ranges: Iterable[KeyRange]) -> bool:
        """Whether `ranges` take all of each lease that they touch, and no stock, as every honest file's do.

        The holder of one export can forge a file that also names a few guessed bytes of another
        file's key. This keeps those bytes from being exported or burned.
        """
        with self.store.reading() as records:
            spans = union(nameable(ranges))
            return not any(map(records.stock.is_unspent, spans)) and all(
                span.offset <= lease.offset and lease.end <= span.end
                for span in spans
                for lease in records.leased(span)
            )

    def held(self, ranges: Iterable[KeyRange]) -> list[KeyRange]:
        """The parts of `ranges` that the pool has key for."""
        with self.store.reading() as records:
            spans = nameable(ranges)
            return union(p.span.between(s.offset, s.end) for s in spans for p in records.pieces(s))

    def log_exports(self, destination: str | None, files: Iterable[ExportedFile]) -> None:
        with self.store.writing() as records:
            records.add_exports(destination, files)

    def export_ids(self, ranges: Iterable[KeyRange]) -> set[int]:
        """The logged exports of the files that use `ranges`."""
        with self.store.reading() as records:
            return records.export_ids(nameable(ranges))

    def export_ranges(self, ranges: Iterable[KeyRange], write: Write) -> int:
        """Write a key file with `ranges` and their blocks' masks. Returns the bytes of key, less masks.

        `write` must not keep its argument, which is wiped.
        """
        spans = union(nameable(ranges))
        write_key_file(write, union([*spans, *(mask_of(span.block) for span in spans)]), self.store.read)
        return key_bytes(spans)

    def burn_ranges(self, ranges: Iterable[KeyRange]) -> None:
        """Overwrite the key in `ranges` for good."""
        self.store.burn(nameable(ranges))
