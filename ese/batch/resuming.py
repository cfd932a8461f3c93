"""Whether an output is finished. The ledger must record it, for an input of this size and time."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ese.batch.plan import Job
from ese.container.layout import Header
from ese.container.reader import ContainerReader
from ese.errors import DamagedFile, DamagedKey, FileError, KeyNotFound, PoolError, PublicFileError
from ese.flow.decryption import Decryptor
from ese.pool import KeyPool
from ese.pool.ledger import Finish
from ese.report import Report
from ese.system.buffers import Buffers
from ese.system.files import StrPath, file_errors, shown
from ese.system.pipeline import slices
from ese.system.streams import open_source


class _State(NamedTuple):
    name: bytes  # a digest of the output's path
    origin: bytes  # one of the input's path, size and mtime, and of the container's id
    touches: bytes  # one of what no writer can put back: both files' inodes and ctimes
    header: Header


class _Different(Exception):
    """Ends a comparison at the first difference."""


class Finishes:
    def __init__(
        self, pool: KeyPool, public: StrPath | None, threads: int | None, *, encrypting: bool, force: bool
    ) -> None:
        self._pool = pool
        self._public = public
        self._threads = threads
        self._encrypting = encrypting
        self._force = force

    def record(self, job: Job) -> None:
        """Call this only once the output is in place and synced."""
        with suppress(DamagedFile, FileError):  # it was moved away at once, so there is nothing to skip
            if state := self._look(job):
                self._save(state)

    def has(self, job: Job) -> bool:
        """Whether the output holds the input as it is now. One that does not is an error, unless forced."""
        if job.output is None or not Path(job.output).is_file():
            return False
        flaw = f"is not on record as made from {shown(job.file)} as it is now"
        try:
            state = self._look(job)
            if state and (stamp := (self._pool.finished(state.name) or Finish(b"")).stamp).startswith(
                state.origin
            ):
                burned = self._encrypting and not self._pool.held([state.header.seal_key])
                if burned or not stamp.endswith(state.touches):
                    self._compare(*self._container_and_plain(job.file, job.output))
                    self._save(state)
                return True
        except _Different:
            pass
        except (DamagedFile, DamagedKey, KeyNotFound, PublicFileError) as error:
            flaw = f"cannot be compared ({error})"
        if self._force:
            return False
        raise FileError(
            f"{shown(job.output)} already exists, and {flaw}; "
            "move it away, or replace just such outputs with --resume --force"
        )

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

    def _save(self, state: _State) -> None:
        try:
            self._pool.record_finished(state.name, Finish(state.origin + state.touches, state.header.file_id))
        except PoolError:
            if self._encrypting:  # a read-only pool still decrypts
                raise

    def _look(self, job: Job) -> _State | None:
        output = job.real_output
        if output is None or not (Path(output).is_file() and Path(job.file).is_file()):
            return None
        with file_errors(output, "read"):
            made = Path(output).stat()
        with open_source(self._container_and_plain(job.file, output)[0]) as source:
            header = ContainerReader(source, Buffers()).header
        read = job.status
        origin = _digest(job.real_file, read.st_size, read.st_mtime_ns, header.file_id.hex())
        touches = _digest(read.st_ino, read.st_ctime_ns, made.st_ino, made.st_ctime_ns, made.st_size)
        return _State(_digest(output), origin, touches, header)


def _digest(*facts: str | int) -> bytes:
    return hashlib.sha256(os.fsencode("\0".join(map(str, facts)))).digest()
