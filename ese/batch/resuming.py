"""Whether an output is finished. The ledger must record it, for an input of this size and time."""

import hashlib
import os
import stat
import struct
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from ese.batch.advice import just_this
from ese.batch.plan import Job
from ese.batch.results import Skip
from ese.container.reader import ContainerReader
from ese.errors import DamagedFile, DamagedKey, FileError, KeyNotFound, PoolError, PublicFileError
from ese.keyranges import KeyRange, union
from ese.outputs import check_not_foreign
from ese.pipeline.decryption import Decryptor
from ese.pool import Keys
from ese.report import Report, named_key
from ese.storage.files import file_errors, is_file
from ese.storage.streams import open_source
from ese.system.memory import Buffers
from ese.system.threads import slices
from ese.system.wiping import wiped
from ese.text import StrPath, shown

_DIGESTS = struct.Struct("32s32s")
_RANGE = struct.Struct("<16sQQ")


class _Stamp(NamedTuple):
    origin: bytes  # a digest of the input's path, size and mtime, and of the container's id
    touches: bytes  # one of what no writer can put back: both files' inodes and ctimes
    key: tuple[KeyRange, ...] = ()  # the container's, if its leases are of format 1 and so have no file id

    def encode(self) -> bytes:
        return self.origin + self.touches + b"".join(_RANGE.pack(*span) for span in self.key)

    @classmethod
    def decode(cls, data: bytes) -> Self:
        origin, touches = _DIGESTS.unpack_from(data)
        return cls(origin, touches, tuple(map(KeyRange._make, _RANGE.iter_unpack(data[_DIGESTS.size :]))))


class Finish(NamedTuple):
    stamp: bytes
    file_id: bytes | None


class _Different(Exception):
    """Ends a comparison at the first difference."""


class Finishes:
    def __init__(
        self, pool: Keys, public: StrPath | None, threads: int | None, *, encrypting: bool, force: bool
    ) -> None:
        self._pool = pool
        self._public = public
        self._threads = threads
        self._encrypting = encrypting
        self._force = force

    def record(self, job: Job) -> None:
        """Call this only once the output is in place and synced."""
        if job.output is None or not stat.S_ISREG(job.status.st_mode):
            return
        with suppress(DamagedFile, FileError):  # it was moved away at once
            if is_file(job.output):
                self._save(job, *self._look(job, job.output))

    def reason_to_skip(self, job: Job) -> Skip | None:
        """None if the job is to be done. Raises if that would replace a file, unless forced."""
        if job.output is None:
            return None
        note = self._pool.recall(_name(job))
        finish = Finish(note[:64] + note[80:], note[64:80] or None) if note else None
        if is_file(job.output):
            return self._judge_present(job, job.output, finish)
        if finish and self._encrypting and not self._force and not Path(job.output).exists():
            return self._judge_absent(job, job.output, finish)
        return None

    def _judge_present(self, job: Job, output: str, finish: Finish | None) -> Skip | None:
        flaw = f"is not on record as made from {shown(job.file)} as it is now"
        advice = "move it away, or "
        try:
            if finish and stat.S_ISREG(job.status.st_mode) and self._matches(job, output, finish):
                return Skip.FINISHED
        except (DamagedFile, DamagedKey, KeyNotFound, PublicFileError) as error:
            if not self._encrypting:
                raise  # the output may be the only good copy, and force could not replace it
            flaw, advice = f"cannot be decrypted ({error})", ""
        check_not_foreign(output, self._pool, on_record=finish is not None and self._encrypting)
        if self._force:
            return None
        raise FileError(
            f"{shown(output)} already exists, and {flaw}; "
            f"{advice}replace just this file by running with {just_this(job.file, output)}"
        )

    def _judge_absent(self, job: Job, output: str, finish: Finish) -> Skip | None:
        advice = f"make just this one again by running with {just_this(job.file, output)}"
        if finish.file_id is None:
            raise FileError(
                f"{shown(output)} is gone, and its record from ese 0.1 cannot show whether "
                f"{shown(job.file)} has changed; put it back for one --resume, or {advice}"
            )
        stamp = _Stamp.decode(finish.stamp)
        if stamp.origin != _origin(job, finish.file_id):
            return None
        try:
            self._pool.check_stored(stamp.key or self._pool.leased_for(finish.file_id))
        except (DamagedKey, KeyNotFound) as error:
            raise FileError(
                f"{shown(output)} was moved away, and cannot be decrypted ({error}); {advice}"
            ) from None
        return Skip.MOVED

    def _matches(self, job: Job, output: str, finish: Finish) -> bool:
        recorded = _Stamp.decode(finish.stamp)
        now, file_id = self._look(job, output)
        if now.origin != recorded.origin:
            return False
        # A decrypted file needs no key any more, and a receiver may well have burned it.
        key = self._stored_key(output) if self._encrypting else []
        if now.touches != recorded.touches:
            try:
                self._compare(*self._container_and_plain(job.file, output))
            except _Different:
                return False
        elif finish.file_id is not None:
            return True
        if key and not self._pool.leased_for(file_id):
            now = now._replace(key=tuple(union(key)))
        with suppress(PoolError):  # it is finished, even if the pool is read-only
            self._save(job, now, file_id)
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

            Decryptor(source, self._pool, self._threads, self._public).run(check, Report())
            if not expected.at_end():
                raise _Different

    def _save(self, job: Job, stamp: _Stamp, file_id: bytes) -> None:
        try:
            self._pool.remember(_name(job), stamp.encode()[:64] + file_id + stamp.encode()[64:])
        except PoolError:
            if self._encrypting:  # a read-only pool still decrypts
                raise

    def _look(self, job: Job, output: str) -> tuple[_Stamp, bytes]:
        """The stamp of the two files as they are, and the container's id."""
        with file_errors(output, "read"):
            read, made = job.status, Path(output).stat()
        with open_source(self._container_and_plain(job.file, output)[0]) as source:
            file_id = ContainerReader(source, Buffers()).header.file_id
        touches = _digest(read.st_ino, read.st_ctime_ns, made.st_ino, made.st_ctime_ns, made.st_size)
        return _Stamp(_origin(job, file_id), touches), file_id


def _name(job: Job) -> bytes:
    return _digest(str(job.real_output))


def _origin(job: Job, file_id: bytes) -> bytes:
    return _digest(job.real_file, job.status.st_size, job.status.st_mtime_ns, file_id.hex())


def _digest(*facts: str | int) -> bytes:
    return hashlib.sha256(os.fsencode("\0".join(map(str, facts)))).digest()
