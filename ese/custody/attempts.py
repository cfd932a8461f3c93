"""Other attempts at a source: failed runs, replaced outputs, and the same source encrypted elsewhere."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from ese.custody.finding import id_spans
from ese.errors import Error
from ese.keyranges import key_bytes
from ese.pool import KeyPool
from ese.pool.history import LeaseRecord, read_leases
from ese.pool.store.ledger import digest, digests_in

# Format 1 logged these as outputs, though all streams share them.
_STREAMS = ("/dev/stdout", "/dev/stderr", "/dev/null", "/dev/fd/", "/proc/")


class Attempt(NamedTuple):
    """The leases of one file. Those of format 1 have no file id, so they are grouped by their output."""

    leases: list[LeaseRecord]

    @property
    def file_id(self) -> str | None:
        return self.leases[0].file_id

    @property
    def time(self) -> datetime:
        return self.leases[0].time

    @property
    def output(self) -> str | None:
        return self.leases[0].output

    @property
    def key_bytes(self) -> int:
        return key_bytes(span for lease in self.leases for span in lease.held)

    @property
    def label(self) -> str:
        return self.file_id or f"lease {id_spans(self.leases)}"


class OthersRemain(Error):
    """What was named is burned, but other `attempts` at the same source can still be decrypted."""

    def __init__(self, message: str, attempts: Sequence[Attempt] = (), burned_bytes: int = 0) -> None:
        super().__init__(message)
        self.attempts = attempts
        self.burned_bytes = burned_bytes


def by_file(leases: Iterable[LeaseRecord]) -> list[Attempt]:
    files = defaultdict(list)
    for lease in sorted({lease.id: lease for lease in leases}.values(), key=lambda lease: lease.id):
        files[lease.file_id or lease.output or lease.id].append(lease)
    return [Attempt(group) for group in files.values()]


def related_leases(pool: KeyPool, named: Sequence[LeaseRecord]) -> list[LeaseRecord]:
    """Those still held that share a source with one of `named`, or an output and perhaps a source."""
    if not named:
        return []
    ids, files = {lease.id for lease in named}, {lease.file_id for lease in named} - {None}
    sources = {mark for lease in named for mark in lease.source or () if mark}
    outputs = {output for lease in named for output in _outputs(lease)}
    of_unknown_source = {output for lease in named if not _has_source(lease) for output in _outputs(lease)}

    def is_related(lease: LeaseRecord) -> bool:
        if not sources.isdisjoint(lease.source or ()):
            return True
        return not (of_unknown_source if _has_source(lease) else outputs).isdisjoint(_outputs(lease))

    return [
        lease
        for lease in read_leases(pool.path)
        if lease.held and lease.id not in ids and lease.file_id not in files and is_related(lease)
    ]


def _has_source(lease: LeaseRecord) -> bool:
    """Without its path, a different status may be that of the same source after an edit."""
    return bool(lease.source and lease.source.path)


def _outputs(lease: LeaseRecord) -> list[bytes]:
    """Digests of where it may have been written, which an erased name still gives."""
    if lease.erased_output:
        return digests_in(lease.erased_output)[:1]
    if not lease.output:
        return []
    if lease.file_id:
        return [digest(lease.output)]
    if lease.output.startswith(_STREAMS):
        return []
    # Where its links lead today is only a hint: enough to ask about a lease, never to burn it unasked.
    return [digest(os.path.normpath(lease.output)), digest(os.path.realpath(lease.output))]
