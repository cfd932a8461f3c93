"""Lease: from a chunk's sizes and assessment to its key and its frame's head. This sees no data."""

import os

from ese import limits
from ese.container.layout import FILE_ID_BYTES, LABEL_BYTES, NONCE_BYTES, Head, Header, Links
from ese.container.public import PublicString, VettedPublicFile
from ese.errors import PoolExhausted, UsageError
from ese.estimators.credit import Credit
from ese.keyranges import KeyRange, Lease
from ese.options import Options
from ese.pipeline.packing import Outline
from ese.pool import FingerprintCheck, HistoryChanged, Keys, SourceDigests, real_name
from ese.schemes import Padding, choose_padding, public_bytes
from ese.storage.streams import Source, version_of
from ese.system.threads import pause

_POLL_SECONDS = 0.2


class Leaser:
    """Spends the key of one container."""

    header: Header  # made anew with each lease for frame 0

    def __init__(self, pool: Keys, options: Options, output: str | None, source: Source | None) -> None:
        self._pool = pool
        self._options = options
        self._output = real_name(output)
        self._source = _digests(source)
        self._file_id = os.urandom(FILE_ID_BYTES)
        self._scheme = options.scheme
        self._public_file = None if options.public is None else VettedPublicFile(options.public)
        self._public = self._public_file or PublicString()

    def public_for(self, head: Head) -> memoryview:
        """X from its start, as long as the frame's field."""
        return self._public.prefix(public_bytes(self._scheme, head.field))

    def lease(self, chunk: Outline, links: Links, before: Credit) -> tuple[Head, Credit]:
        """Key for one attempt at one frame. `before` is the previous chunk's credit."""
        if links.number >= limits.MAX_FRAMES:
            raise UsageError(f"a file holds at most {limits.MAX_FRAMES} chunks; use a larger --chunk")
        if self._public_file:
            self._public_file.check_not_input(chunk.start_digest)
        first = links.number == 0
        nonce = os.urandom(NONCE_BYTES)
        padding, lease, credit = self._spend(chunk, before, nonce, first)
        more_public = max(0, public_bytes(self._scheme, padding.field) - links.public_start)
        outside = self._public_file
        if len(lease.pad) > limits.MAX_KEY_RANGES:
            raise UsageError("this chunk's key lies in too many pieces; use a smaller --chunk")
        if first:
            # The header speaks for chunks to come, which must then find physical key too.
            physical = lease.physical and (chunk.last or not self._has_other_stock())
            self.header = self._new_header(lease.slots[0], physical)
        head = Head(
            links=links,
            last=chunk.last,
            source_bytes=chunk.source_bytes,
            packed_bytes=chunk.packed_bytes,
            public_bytes=more_public,
            public_digest=outside.part_digest(links.public_start, more_public) if outside else b"",
            field=padding.field,
            nonce=nonce,
            tag_key=lease.slots[-1],
            pad_key=tuple(lease.pad),
        )
        return head, credit

    def _spend(
        self, chunk: Outline, before: Credit, nonce: bytes, first: bool
    ) -> tuple[Padding, Lease, Credit]:
        """Lease the key that the chunk needs, given all that the pool has encrypted up to that moment."""
        levels, sought = chunk.assessment.levels(), chunk.assessment.sought()
        while True:
            seen = self._pool.seen(sought)
            credit = chunk.assessment.credit(seen, before)
            padding = choose_padding(
                self._scheme, chunk.packed_bytes, credit.entropy_bits, self._options.security
            )
            # Before the lease, so that a bad public file costs no key.
            self._public.grow_to(public_bytes(self._scheme, padding.field))
            if self._public_file:
                self._public_file.check_unchanged()
            try:
                lease = self._pool.lease(
                    slots=2 if first else 1,
                    pad_bytes=LABEL_BYTES + padding.key_bytes,
                    output=self._output,
                    check=FingerprintCheck(levels, sought, seen),
                    nonce=nonce,
                    file_id=self._file_id,
                    source=self._source,
                    physical_only=not first and self.header.physical_key,
                )
            except HistoryChanged:  # `seen` only grows, so this ends
                continue
            except PoolExhausted as dry:
                if not (wait := self._options.wait) or dry.disowned:
                    raise
                if callable(wait):
                    wait(dry.needed, dry.available)
                pause(_POLL_SECONDS)
            else:
                return padding, lease, credit

    def _has_other_stock(self) -> bool:
        level = self._pool.stock.level()
        return level.stock_bytes > level.physical_bytes

    def _new_header(self, seal_key: KeyRange, physical: bool) -> Header:
        return Header(
            scheme=self._scheme,
            physical_key=physical,
            security=self._options.security,
            chunk_bytes=self._options.chunk,
            file_id=self._file_id,
            seal_key=seal_key,
            said_physical=self._options.physical,
            public_digest=self._public_file.digest() if self._public_file else None,
        )


def _digests(source: Source | None) -> SourceDigests | None:
    if not (source and (version := source.version)):
        return None
    path = os.path.realpath(source.name) if version.is_same_file(version_of(source.name)) else None
    return SourceDigests.of(path, f"{version.inode} {version.size} {version.modified}")
