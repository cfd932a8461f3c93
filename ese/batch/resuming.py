"""Whether an output is finished. The ledger must record it, for an input of this size and time."""

import hashlib
import os
import struct
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from ese.batch.choosing import FileJob
from ese.batch.results import FileResult
from ese.container.reader import ContainerReader
from ese.errors import DamagedFile, DamagedKey, FileError, KeyNotFound, PoolError, PublicFileError
from ese.keyranges import KeyRange, union
from ese.options import ReadOptions
from ese.pipeline.decryption import Decryptor
from ese.pipeline.outputs import check_not_foreign
from ese.pool import Keys
from ese.report import Report, named_key
from ese.storage.files import Version, file_errors, is_file
from ese.storage.streams import open_source
from ese.system.memory import Buffers
from ese.system.threads import slices
from ese.system.wiping import wiped
from ese.text import shown
from ese.walking import Skip

_RANGE = struct.Struct("<16sQQ")


class _Record(NamedTuple):
    """What the pool keeps of a finished output."""

    origin: bytes  # a digest of the input's path, size and mtime, and of the container's id
    inode_digest: bytes  # of what no writer can put back: both files' inodes and ctimes
    file_id: bytes  # empty if release 0.1 made the record
    key: tuple[KeyRange, ...] = ()  # the container's, if its leases are of format 1 and so have no file id

    def encode(self) -> bytes:
        return (
            self.origin + self.inode_digest + self.file_id + b"".join(_RANGE.pack(*span) for span in self.key)
        )

    @classmethod
    def decode(cls, data: bytes) -> Self:
        key = tuple(map(KeyRange._make, _RANGE.iter_unpack(data[80:])))
        return cls(data[:32], data[32:64], data[64:80], key)


class _Different(Exception):
    """Ends a comparison at the first difference."""


class FinishedOutputs:
    def __init__(self, pool: Keys, options: ReadOptions, *, encrypting: bool, force: bool) -> None:
        self._pool = pool
        self._options = options
        self._encrypting = encrypting
        self._force = force

    def record(self, job: FileJob) -> None:
        """Call this only once the output is in place and synced."""
        if job.output is None or job.version is None:
            return
        with suppress(DamagedFile, FileError):  # it was moved away at once
            if is_file(job.output):
                self._save(job, self._look(job, job.output))

    def reason_to_skip(self, job: FileJob) -> Skip | None:
        """None if the job is to be done. Raises if that would replace a file, unless forced."""
        if job.output is None:
            return None
        note = self._pool.note(_name(job))
        record = _Record.decode(note) if note else None
        if is_file(job.output):
            return self._judge_present(job, job.output, record)
        if record and self._encrypting and not self._force and not Path(job.output).exists():
            return self._judge_absent(job, job.output, record)
        return None

    def _judge_present(self, job: FileJob, output: str, record: _Record | None) -> Skip | None:
        flaw = f"is not on record as made from {shown(job.file)} as it is now"
        advice = "move it away, or "
        try:
            if record and job.version and self._matches(job, output, record):
                return Skip.FINISHED
        except (DamagedFile, DamagedKey, KeyNotFound, PublicFileError) as error:
            if not self._encrypting:
                raise  # the output may be the only good copy, and force could not replace it
            flaw, advice = f"cannot be decrypted ({error})", ""
        check_not_foreign(output, self._pool, on_record=record is not None and self._encrypting)
        if self._force:
            return None
        raise FileError(
            f"{shown(output)} already exists, and {flaw}; "
            f"{advice}replace just this file by running with {FileResult(job.file, output).redo_advice()}"
        )

    def _judge_absent(self, job: FileJob, output: str, record: _Record) -> Skip | None:
        advice = f"make just this one again by running with {FileResult(job.file, output).redo_advice()}"
        if not record.file_id:
            raise FileError(
                f"{shown(output)} is gone, and its record from ese 0.1 cannot show whether "
                f"{shown(job.file)} has changed; put it back for one --resume, or {advice}"
            )
        if record.origin != _origin(job, record.file_id):
            return None
        try:
            self._pool.check_stored(record.key or self._pool.leased_for(record.file_id))
        except (DamagedKey, KeyNotFound) as error:
            raise FileError(
                f"{shown(output)} was moved away, and cannot be decrypted ({error}); {advice}"
            ) from None
        return Skip.MOVED

    def _matches(self, job: FileJob, output: str, record: _Record) -> bool:
        now = self._look(job, output)
        if now.origin != record.origin:
            return False
        # A decrypted file needs no key any more, and a receiver may well have burned it.
        key = self._stored_key(output) if self._encrypting else []
        if now.inode_digest != record.inode_digest:
            try:
                self._compare(*self._container_and_plain(job.file, output))
            except _Different:
                return False
        elif record.file_id:
            return True
        if key and not self._pool.leased_for(now.file_id):
            now = now._replace(key=tuple(union(key)))
        with suppress(PoolError):  # it is finished, even if the pool is read-only
            self._save(job, now)
        return True

    def _stored_key(self, container: str) -> list[KeyRange]:
        """All key that the container names. Raises unless the pool still holds it."""
        key: list[KeyRange] = []
        with open_source(container) as source:
            reader = ContainerReader(source, Buffers())
            for head in reader.heads():
                key += named_key(reader.header, head)
                with wiped(self._pool.read_tag_key(head.tag_key)):  # this needs the block's mask too
                    pass
        self._pool.check_stored(union(key))
        return key

    def _container_and_plain(self, file: str, output: str) -> tuple[str, str]:
        return (output, file) if self._encrypting else (file, output)

    def _compare(self, container: str, plain: str) -> None:
        with open_source(container) as source, open_source(plain) as expected:
            buffers = Buffers()

            def check(chunk: memoryview) -> None:
                for piece in slices(chunk):
                    if bytes(piece) != bytes(expected.read(len(piece), buffers)):
                        raise _Different

            Decryptor(source, self._pool, self._options).run(check, Report())
            if not expected.at_end():
                raise _Different

    def _save(self, job: FileJob, record: _Record) -> None:
        try:
            self._pool.keep_note(_name(job), record.encode())
        except PoolError:
            if self._encrypting:  # a read-only pool still decrypts
                raise

    def _look(self, job: FileJob, output: str) -> _Record:
        """The record of the two files as they are."""
        with file_errors(output, "read"):
            read, made = job.version, Version.of(Path(output).stat())
        if not (read and made):
            raise FileError(f"{shown(output)} or its input is no longer a regular file; try again")
        with open_source(self._container_and_plain(job.file, output)[0]) as source:
            file_id = ContainerReader(source, Buffers()).header.file_id
        inode_digest = _digest(read.inode, read.touched, made.inode, made.touched, made.size)
        return _Record(_origin(job, file_id), inode_digest, file_id)


def _name(job: FileJob) -> bytes:
    return _digest(str(job.real_output))


def _origin(job: FileJob, file_id: bytes) -> bytes:
    size, modified = (job.version.size, job.version.modified) if job.version else (-1, -1)
    return _digest(job.real_file, size, modified, file_id.hex())


def _digest(*facts: str | int) -> bytes:
    return hashlib.sha256(os.fsencode("\0".join(map(str, facts)))).digest()
