"""What the rest of the package does with a pool: leasing, reading and burning key by its ranges."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from ese.errors import PoolError, UsageError
from ese.keyranges import KEY_OFFSET, MAX_BLOCK_BYTES, SLOT_BYTES, KeyRange, Lease, key_bytes, mask_of, union
from ese.pool.database import pool_error
from ese.pool.grouping import GroupCommit
from ese.pool.keyfile import Write, write_key_file
from ese.pool.leasing import FingerprintCheck, HistoryChanged, Request, lease_from_stock, lease_new_key
from ese.pool.ledger import ExportedFile, Records
from ese.pool.names import SourceDigests
from ese.pool.reading import KeyReader, LocatedKey, nameable
from ese.pool.stock import Stock
from ese.pool.store import Store
from ese.text import shown


class Keys(KeyReader):
    """The part of a KeyPool that is no public API. It hands out raw key, and takes ranges on trust."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.path = store.path
        self._leases = GroupCommit(self._commit_leases)
        self._notes = GroupCommit(self._commit_notes)
        with store.ledger.reading() as records:
            self.fed = records.stock.is_fed()

    @property
    def stock(self) -> Stock:
        if not self.fed:
            raise self._not_fed()
        return Stock(self._store)

    def disable_if_key_reused(self, tag_key: KeyRange, nonce: bytes, others: Sequence[KeyRange]) -> None:
        """Call this for each frame that has verified."""
        if self.fed:
            self.stock.disable_if_key_reused(tag_key, nonce, others)

    def _not_fed(self) -> PoolError:
        return pool_error(self.path, "is local, so it takes no stock; make one with `ese pool init --fed`")

    def check_output(self, path: str | None) -> None:
        """Refuse an output in the pool's directory, where it could replace key or the ledger."""
        if path is not None and Path(os.path.realpath(path)).is_relative_to(os.path.realpath(self.path)):
            raise UsageError(f"{shown(path)} is inside the pool; write the output elsewhere")

    def seen(self, fingerprints: Collection[int]) -> Mapping[int, int]:
        """Those that an earlier lease recorded, each with its level."""
        if not fingerprints:
            return {}
        with self._store.ledger.reading() as records:
            return records.seen(fingerprints)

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

        def note(records: Records, spans: list[KeyRange]) -> None:
            if check and check.sought:
                if records.seen(check.sought) != check.seen:
                    raise HistoryChanged
                records.add_fingerprints(check.fingerprints)
            records.add_lease(spans, output, nonce, file_id, source)

        return self._leases.submit(Request(slots, pad_bytes, physical_only, note))

    def _commit_leases(self, requests: list[Request]) -> list[Lease | Exception]:
        return (lease_from_stock if self.fed else lease_new_key)(self._store, requests)

    def _read(self, spans: list[KeyRange]) -> bytearray:
        return self._store.read(spans)

    def locate(self, tag_key: KeyRange, others: Iterable[KeyRange]) -> LocatedKey:
        """Where a frame's key lies, for a process that must not open the ledger."""
        spans = [*nameable([*others, tag_key]), mask_of(tag_key.block)]
        return LocatedKey(self.path, self._store.places(spans))

    def recall(self, name: bytes) -> bytes | None:
        with self._store.ledger.reading() as records:
            return records.note(name)

    def remember(self, name: bytes, value: bytes) -> None:
        """Keep a note in the ledger, which backups and moves take along. The pool never reads it."""
        self._notes.submit((name, value))

    def _commit_notes(self, notes: list[tuple[bytes, bytes]]) -> list[None]:
        with self._store.ledger.writing() as records:
            records.add_notes(notes)
        return [None] * len(notes)

    def has_leased(self, span: KeyRange) -> bool:
        """Whether this pool spent any of `span` itself, though it may have been burned since."""
        with self._store.ledger.reading() as records:
            return any(map(records.leased, nameable([span])))

    def lease_ids(self, ranges: Iterable[KeyRange]) -> set[int]:
        """The leases that spent any of `ranges`. Key that this pool only received has none."""
        with self._store.ledger.reading() as records:
            return records.lease_ids(nameable(ranges))

    def leased_for(self, file_id: bytes) -> list[KeyRange]:
        """All key that this pool spent on a container. Leases of format 1 name none."""
        with self._store.ledger.reading() as records:
            return records.leased_for(file_id)

    def check_stored(self, ranges: Iterable[KeyRange]) -> None:
        """Raise as `read` would if key is absent or burned, or its file is missing or cut. Reads none."""
        self._store.check_stored(nameable(ranges))

    def are_whole_leases(self, ranges: Iterable[KeyRange]) -> bool:
        """Whether `ranges` take all of each lease that they touch, and no stock, as every honest file's do.

        The holder of one export can forge a file that also names a few guessed bytes of another
        file's key. This keeps those bytes from being exported or burned.
        """
        with self._store.ledger.reading() as records:
            spans = union(nameable(ranges))
            return not any(map(records.stock.is_unspent, spans)) and all(
                span.offset <= lease.offset and lease.end <= span.end
                for span in spans
                for lease in records.leased(span)
            )

    def held(self, ranges: Iterable[KeyRange]) -> list[KeyRange]:
        """The parts of `ranges` that the pool has key for."""
        with self._store.ledger.reading() as records:
            spans = nameable(ranges)
            return union(p.span.between(s.offset, s.end) for s in spans for p in records.pieces(s))

    def log_exports(self, destination: str | None, files: Iterable[ExportedFile]) -> None:
        with self._store.ledger.writing() as records:
            records.add_exports(destination, files)

    def export_ids(self, ranges: Iterable[KeyRange]) -> set[int]:
        """The logged exports of the files that use `ranges`."""
        with self._store.ledger.reading() as records:
            return records.export_ids(nameable(ranges))

    def export_ranges(self, ranges: Iterable[KeyRange], write: Write) -> int:
        """Write a key file with `ranges` and their blocks' masks. Returns the bytes of key, less masks.

        `write` must not keep its argument, which is wiped.
        """
        spans = union(nameable(ranges))
        write_key_file(write, union([*spans, *(mask_of(span.block) for span in spans)]), self._store.read)
        return key_bytes(spans)

    def burn_ranges(self, ranges: Iterable[KeyRange]) -> None:
        """Overwrite the key in `ranges` for good."""
        self._store.burn(nameable(ranges))
