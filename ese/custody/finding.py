"""Finding leases and exports in the log: by output, by file id, or as other attempts at the same source."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import groupby
from pathlib import Path, PurePath
from typing import NamedTuple

from ese.container.layout import FILE_ID_BYTES
from ese.errors import Error, UsageError
from ese.keyranges import KeyRange, key_bytes, union
from ese.pool import KeyPool
from ese.pool.history import ExportRecord, LeaseRecord, read_exports, read_leases
from ese.pool.store.ledger import digest, digests_in
from ese.text import StrPath, shown

FileIds = str | Iterable[str]

_FILE_ID = re.compile(f"[0-9a-fA-F]{{{2 * FILE_ID_BYTES}}}")
# Format 1 logged these as outputs, though all streams share them.
_STREAMS = ("/dev/stdout", "/dev/stderr", "/dev/null", "/dev/fd/", "/proc/")


class Place:
    """A file or folder that a user names. It need not exist.

    A lease with a file id holds the real path of its day, which is compared as text. One without is of
    format 1, and holds the path as it was given: where a link in that led is no longer known.
    """

    def __init__(self, path: StrPath) -> None:
        if not os.fspath(path) or "\0" in os.fspath(path):
            raise UsageError(f"{shown(path)} names no output; give a path from `ese pool log`, or a folder")
        self._literal = str(Path(path).absolute())
        self._real = os.path.realpath(path)

    def has(self, lease: LeaseRecord) -> bool:
        return self.has_by_name(lease) or self.has_by_real_path(lease)

    def has_by_name(self, lease: LeaseRecord) -> bool:
        if lease.file_id:
            return _is_logged_in(lease, self._literal)
        if not lease.output:
            return _is_logged_in(lease, os.path.normpath(self._literal))
        return self._is_spelled_in(lease.output) and not _has_link(lease.output, below=self._literal)

    def has_by_real_path(self, lease: LeaseRecord) -> bool:
        if lease.file_id or not lease.output:
            return _is_logged_in(lease, self._real)
        return _is_in(os.path.normpath(lease.output), self._real) and not _has_link(lease.output)

    def may_have(self, lease: LeaseRecord) -> bool:
        """Whether only a link, as it stands today, connects a lease of format 1 with this place."""
        if lease.file_id or not lease.output or self.has(lease):
            return False
        return self._is_spelled_in(lease.output) or _is_in(os.path.realpath(lease.output), self._real)

    def _is_spelled_in(self, output: str) -> bool:
        rest = PurePath(output[len(self._literal) :])
        return _is_in(output, self._literal) and os.pardir not in rest.parts


def _is_logged_in(lease: LeaseRecord, place: str) -> bool:
    if lease.erased_output:
        return digest(place) in digests_in(lease.erased_output)
    return lease.output is not None and _is_in(lease.output, place)


def _is_in(path: str, place: str) -> bool:
    return path == place or path.startswith(place.rstrip(os.sep) + os.sep)


def _has_link(path: str, below: str = os.sep) -> bool:
    steps = map(str, (PurePath(path), *PurePath(path).parents))
    return any(map(os.path.islink, (step for step in steps if len(step) > len(below))))


def file_ids(given: FileIds) -> set[str]:
    ids = [given] if isinstance(given, str | bytes) else list(given)
    for each in ids:
        if not (isinstance(each, str) and _FILE_ID.fullmatch(each)):
            raise UsageError(
                f"{each!a} is no file id; give the {2 * FILE_ID_BYTES} hex digits "
                "that `ese inspect` or `ese pool log` shows"
            )
    return {each.lower() for each in ids}


def leases(
    pool: KeyPool, *, output: StrPath | None = None, file_id: FileIds | None = None
) -> Iterator[LeaseRecord]:
    """The pool's leases, oldest first.

    `output` keeps those of the files that were written to that path or beneath it, and `file_id` those
    of the files with that id, or those ids.
    """
    place = None if output is None else Place(output)
    ids = None if file_id is None else file_ids(file_id)
    return (
        lease
        for lease in read_leases(pool.path)
        if (ids is None or lease.file_id in ids) and (place is None or place.has(lease))
    )


def exports(
    pool: KeyPool, *, output: StrPath | None = None, file_id: FileIds | None = None
) -> Iterator[ExportRecord]:
    """The pool's exports, oldest first: one for each file in each key file. The keywords are as `leases`'."""
    ids = None if file_id is None else file_ids(file_id)
    if output is None:
        found: Iterable[ExportRecord] = read_exports(pool.path)
    else:
        found = sorted({export for lease in leases(pool, output=output) for export in lease.exports})
    return (export for export in found if ids is None or export.file_id in ids)


def uncertain_leases(pool: KeyPool, output: StrPath) -> list[LeaseRecord]:
    """The leases that are held, and that `leases` leaves out since a link makes them uncertain."""
    place = Place(output)
    return [lease for lease in read_leases(pool.path) if lease.held and place.may_have(lease)]


def format_ids(leases: Iterable[LeaseRecord]) -> str:
    """Their ids as --lease takes them: 7,9-12."""
    ids = sorted(lease.id for lease in leases)
    runs = ([number for _, number in run] for _, run in groupby(enumerate(ids), lambda at: at[1] - at[0]))
    return ",".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)


class Attempt(NamedTuple):
    """The leases of one file. Those of format 1 have no file id, so they are grouped by their output."""

    file_id: str | None
    time: datetime
    output: str | None
    key_bytes: int  # still held
    leases: list[LeaseRecord]

    @property
    def label(self) -> str:
        return self.file_id or f"lease {format_ids(self.leases)}"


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
    return [
        Attempt(group[0].file_id, group[0].time, group[0].output, key_bytes(held_by(group)), group)
        for group in files.values()
    ]


def held_by(leases: Iterable[LeaseRecord]) -> list[KeyRange]:
    return union(span for lease in leases for span in lease.held)


def related_leases(pool: KeyPool, named: Sequence[LeaseRecord]) -> list[LeaseRecord]:
    """Those still held that share a source with one of `named`, or an output and perhaps a source."""
    if not named:
        return []
    ids, files = {lease.id for lease in named}, {lease.file_id for lease in named} - {None}
    sources = {each for lease in named for each in lease.source or () if each}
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
