"""The file objects behind `ese.open`."""

from __future__ import annotations

import io
import os
import sys
import threading
import warnings
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any

from ese.errors import Error, UsageError
from ese.options import Options, ReadOptions
from ese.pipeline.chunks import ChunkCollector
from ese.pipeline.encryption import ContainerWriter, Encryptor
from ese.pipeline.outputs import open_output
from ese.pipeline.pools import PoolOrPath, using_keys
from ese.pipeline.ranges import RangeDecryptor
from ese.storage.files import file_errors
from ese.storage.streams import PathOrStream, Source, beneath, name_of, open_source
from ese.system.forks import after_fork
from ese.text import shown

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, WriteableBuffer

_READER_INHERITED = (
    "a forked process cannot read a container that its parent opened on a pipe or another stream; "
    "open it after the fork, or give ese.open a path"
)
_WRITER_INHERITED = "a forked process cannot write to a container that its parent opened; open one of its own"


class _RawReader(io.RawIOBase):
    def __init__(self, decryptor: RangeDecryptor, position: int = 0) -> None:
        self._decryptor = decryptor
        self._position = position
        self.failure: Exception | None = None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._decryptor.size is not None

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._decryptor.size}
        if (origin := origins.get(whence)) is None:
            raise io.UnsupportedOperation(f"cannot seek with whence {whence}")
        if origin + offset < 0:
            raise _NegativeSeek("cannot seek to before the start of the file; give a later position")
        self._position = origin + offset
        return self._position

    def readinto(self, buffer: WriteableBuffer) -> int:
        if self.failure is not None:
            raise self.failure
        try:
            unread = self._decryptor.bytes_from(self._position)
        except BaseException as error:
            interrupted = Error("an earlier read was interrupted; open the file again")
            self.failure = error if isinstance(error, Exception) else interrupted
            raise
        room = memoryview(buffer).cast("B")
        count = min(len(room), len(unread))
        room[:count] = unread[:count]
        self._position += count
        return count

    def close(self) -> None:
        if not self.closed:
            super().close()
            self._decryptor.close()

    def forget(self) -> None:
        """Count as closed, so that nothing waits for a read that another process has under way."""
        super().close()


class _NegativeSeek(UsageError, OSError):
    """Also an OSError, as from a real file: `zipfile` relies on that."""


class Reader(io.BufferedIOBase):
    """Gives verified bytes only. Once a read has failed, so does every later one.

    It is no `io.BufferedReader` and has no name, or pydicom's deferred reads would open the container itself.
    """

    def __init__(self, src: PathOrStream, pool: PoolOrPath, options: ReadOptions) -> None:
        self._resources = ExitStack()
        self._buffered: io.BufferedReader[_RawReader] | None = None  # None in a fork, until it reads
        with ExitStack() as resources:
            keys = resources.enter_context(using_keys(pool))
            source = resources.enter_context(open_source(src))
            self._decrypt = partial(RangeDecryptor, pool=keys, options=options)
            self._source = source
            self._start(source.again() or source, 0)
            self._resources = resources.pop_all()
        self._starting = threading.Lock()
        after_fork(self, Reader._inherit)

    def _start(self, source: Source, position: int) -> io.BufferedReader[_RawReader]:
        self._raw = _RawReader(self._decrypt(source), position)
        self._buffered = io.BufferedReader(self._raw)
        return self._buffered

    def _inherit(self) -> None:
        """A thread of the parent may be in mid-read, so a fork keeps only the position."""
        self._starting = threading.Lock()
        if self._buffered is not None and not self._raw.closed:
            self._inherited_position = self._buffered.tell()
            self._raw.forget()
            self._buffered = None

    @property
    def _file(self) -> io.BufferedReader[_RawReader]:
        if self._buffered is not None:
            return self._buffered
        if self.closed:
            raise ValueError("I/O operation on closed file")
        if (source := self._source.again()) is None:
            raise UsageError(_READER_INHERITED)
        if self._raw.failure is not None:
            raise self._raw.failure
        with self._starting:
            return self._buffered or self._start(source, self._inherited_position)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._file.seekable()

    def tell(self) -> int:
        return self._file.tell()

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def read(self, size: int | None = -1) -> bytes:
        return self._file.read(size)

    def read1(self, size: int = -1) -> bytes:
        return self._file.read1(size)

    def readinto(self, buffer: WriteableBuffer) -> int:
        return self._file.readinto(buffer)

    def readline(self, size: int | None = -1) -> bytes:
        return self._file.readline(size)

    def peek(self, size: int = 0) -> bytes:
        return self._file.peek(size)

    def close(self) -> None:
        super().close()
        with self._resources:
            if self._buffered is not None:
                self._buffered.close()


class Writer(io.BufferedIOBase):
    """Only a clean `close` writes the last frame and puts the file in place."""

    def __init__(self, dst: PathOrStream, pool: PoolOrPath, options: Options, force: bool) -> None:
        self._resources = ExitStack()
        self._name: str | None = None  # until it is open
        self._inherited = False
        self._dst = dst  # or its collection would close the file beneath it
        if isinstance(dst, io.BufferedIOBase) and type(dst) in (io.BufferedWriter, io.BufferedRandom):
            with file_errors(name_of(dst), "write"):
                dst.flush()
            dst = beneath(dst)  # a fork would write a second time whatever we left in the buffer
        with ExitStack() as resources:
            keys = resources.enter_context(using_keys(pool))
            sink = resources.enter_context(open_output(dst, keys, options.public, force))
            self._encryptor = Encryptor(ContainerWriter(None, sink, keys, options, None), keys, options)
            resources.enter_context(self._encryptor.pipeline)
            self._resources = resources.pop_all()
        self._collector = ChunkCollector(options.chunk, self._encryptor.buffers)
        self._name = name_of(dst)
        self._failed = self._wrapper_is_dying = False
        self._handled_at_open = sys.exception()
        after_fork(self, Writer._inherit)

    def _inherit(self) -> None:
        """A fork lets go of the output at once, so that nothing it does later can touch it."""
        self._inherited = True
        self._resources.__exit__(UsageError, UsageError(_WRITER_INHERITED), None)

    def writable(self) -> bool:
        return True

    def write(self, buffer: ReadableBuffer) -> int:
        if self.closed:
            raise ValueError("write to closed file")
        data = _as_bytes(buffer)
        if self._inherited:
            if self._wrapper_is_dying:  # with text that the parent will write
                return len(data)
            raise UsageError(_WRITER_INHERITED)
        try:
            for chunk in self._collector.add(data):
                self._encryptor.add(chunk)
        except BaseException as error:
            self._failed = True
            self._abandon(error)
            raise
        return len(data)

    def _dealloc_warn(self, wrapper: object) -> None:
        """The `io` wrappers call this just before the `close` that comes from their being collected."""
        self._wrapper_is_dying = True

    def close(self) -> None:
        if self._wrapper_is_dying:  # garbage collection does not mean that the data is complete
            self._wrapper_is_dying = False
            return
        # A wrapper's `with` block, like a `finally`, closes this even when the data is incomplete.
        error = sys.exception()
        if not self.closed and error is not None and error is not self._handled_at_open:
            self._abandon(error)
            error.add_note("The encrypted file was not written, because it was closed during this exception.")
            raise error
        self._finish()

    def _finish(self) -> None:
        if self._inherited and not self.closed:
            super().close()
            raise UsageError(_WRITER_INHERITED)
        if self._failed:
            self._failed = False
            raise Error("the file was not written, because an earlier write failed")
        if not self.closed:
            super().close()
            with self._resources:
                self._encryptor.add(self._collector.last_chunk())

    def __exit__(self, kind: object, error: BaseException | None, traceback: Any) -> None:
        if error is None:
            self._finish()
        else:
            self._abandon(error)

    def __del__(self) -> None:
        forgotten = not (self.closed or self._inherited)
        self._abandon(Error("never closed"))
        if forgotten and self._name is not None:
            message = f"{shown(self._name)} was not written, because it was never closed; use a `with` block"
            warnings.warn(message, RuntimeWarning, stacklevel=2)

    def _abandon(self, error: BaseException) -> None:
        super().close()
        self._resources.__exit__(type(error), error, error.__traceback__)


def _as_bytes(buffer: ReadableBuffer) -> memoryview:
    view = memoryview(buffer)
    return view.cast("B") if view.c_contiguous and view.nbytes else memoryview(view.tobytes())
