"""The two ends of a job: the `Source` that it reads and the `Sink` that it writes."""

import errno
import io
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from copy import copy
from pathlib import Path
from typing import BinaryIO, cast

from ese.errors import FileError, UsageError
from ese.storage.files import Version, check_target, file_errors, new_file
from ese.storage.names import OPEN_FILES, check_not_url, descriptor_named
from ese.system.memory import Buffers
from ese.system.threads import SLICE_BYTES, slices
from ese.text import shown

Stream = BinaryIO | io.RawIOBase | io.BufferedIOBase
PathOrStream = str | os.PathLike[str] | Stream

_TRANSFER_BYTES = 32 << 20  # each call then waits up to 5 ms for the GIL, which Poly1305 holds
_FIRST_BUFFER_BYTES = 64 << 10
_GROWTH = 8


def buffer_size(wanted: int, proven: int) -> int:
    """How much to allocate for `wanted` bytes from an input that is known to hold `proven` bytes."""
    return min(wanted, max(_FIRST_BUFFER_BYTES, _GROWTH * proven))


class Source:
    """A file or pipe, read from front to back unless it is told to seek.

    Positions and `size` count from where the stream stood at first. Only a regular file has a `version`,
    and only that or a buffer has a `size`.
    """

    def __init__(self, stream: Stream, name: str) -> None:
        self.name = name
        self.position = 0
        self.version = version_of(stream)
        self.size: int | None = None
        self._stream = cast(io.RawIOBase, stream)
        self._peeked = b""
        self._start = 0
        self._private_offset: int | None = None  # if set, the stream's own position is left alone
        if self.version or isinstance(stream, io.BytesIO):
            with file_errors(name, "read"):
                stream.flush()  # it may have just been written
                self._start, self.version = stream.tell(), version_of(stream)
            end = self.version.size if self.version else len(cast(io.BytesIO, stream).getvalue())
            self.size = max(0, end - self._start)

    def again(self) -> "Source | None":
        """The same data from its start, for any process, if reading it will not disturb this one."""
        # A subclass of FileIO may read in a way of its own.
        if self.size is None or (self.version and type(beneath(self._stream)) is not io.FileIO):
            return None
        twin = copy(self)
        twin.position, twin._peeked, twin._private_offset = 0, b"", self._start
        return twin

    def read(self, size: int, buffers: Buffers) -> memoryview:
        """The next `size` bytes, or fewer at the end. Memory follows what the input holds, not `size`."""
        if self.size is not None and self.size > self.position:
            buffer = buffers.take(min(size, self.size - self.position))
        else:
            buffer = buffers.take(buffer_size(size, self.position))
        filled = self._fill(buffer)
        while filled == len(buffer) < size and not self.at_end():
            buffer = buffers.grow(buffer, buffer_size(size, self.position))
            filled += self._fill(buffer[filled:])
        return buffer[:filled]

    def read_at(self, position: int, size: int) -> memoryview:
        """Exactly `size` bytes, of a file that is known to hold them."""
        self.seek(position)
        if len(data := self.read(size, Buffers())) < size:
            raise self._changed()
        return data

    def skip(self, size: int, buffers: Buffers) -> None:
        """Pass over `size` bytes. If there were fewer, the next read finds nothing."""
        if self.size is not None:
            self.seek(self.position + size)
        else:
            while size and (skipped := len(self.read(min(size, SLICE_BYTES), buffers))):
                size -= skipped

    def can_seek(self) -> bool:
        try:
            return self._stream.seekable()
        except AttributeError:  # as from a member of a tar stream
            return False

    def seek(self, position: int) -> None:
        if self._private_offset is not None:
            self._private_offset = self._start + position
        else:
            with file_errors(self.name, "read"):
                self._stream.seek(position - self.position - len(self._peeked), os.SEEK_CUR)
        self.position, self._peeked = position, b""

    def measure(self) -> int:
        """The size of any source that can seek. This may move its position."""
        if self.size is not None:
            return self.size
        with file_errors(self.name, "read"):
            start = self._stream.tell() - self.position - len(self._peeked)
            self._stream.seek(0, os.SEEK_END)
            self.position, self._peeked = self._stream.tell() - start, b""
        return self.position

    def at_end(self) -> bool:
        if not self._peeked:
            byte = bytearray(1)
            self._peeked = bytes(byte[: self._read_into(memoryview(byte))])
        return not self._peeked

    def check_unchanged(self, since: Version | None = None) -> None:
        """By default, since it was opened."""
        if (before := since or self.version) and before.has_changed(version_of(self._stream)):
            raise self._changed()

    def _changed(self) -> FileError:
        return FileError(f"{shown(self.name)} changed while it was read; try again once it is complete")

    def _fill(self, buffer: memoryview) -> int:
        filled = 0
        if self._peeked and buffer:
            buffer[:1], self._peeked, filled = self._peeked, b"", 1
        while filled < len(buffer) and (count := self._read_into(buffer[filled : filled + _TRANSFER_BYTES])):
            filled += count
        self.position += filled
        return filled

    def _read_into(self, buffer: memoryview) -> int:
        with file_errors(self.name, "read"):
            if self._private_offset is None:
                return _transferred(self._stream.readinto(buffer))
            if self.version:
                count = os.preadv(self._stream.fileno(), [buffer], self._private_offset)
            else:
                position = self._stream.tell()
                self._stream.seek(self._private_offset)
                count = _transferred(self._stream.readinto(buffer))
                self._stream.seek(position)
            self._private_offset += count
            return count


class Sink:
    """A file or pipe to write to. `path` is where a file will stand once it is complete."""

    def __init__(self, stream: Stream, name: str, path: str | None = None) -> None:
        self.name = name
        self.path = path
        self._stream = stream

    @property
    def draft(self) -> str:
        """Where a sink that was opened as `named` stands until it is complete. Empty if it has no draft."""
        name = getattr(self._stream, "name", None)
        return name if self.path is not None and isinstance(name, str) else ""

    def write(self, data: bytes | memoryview) -> None:
        with file_errors(self.name, "write"):
            for rest in slices(memoryview(data), _TRANSFER_BYTES):
                while rest:
                    rest = rest[_transferred(self._stream.write(rest)) :]


@contextmanager
def open_source(src: PathOrStream) -> Iterator[Source]:
    name = name_of(src)
    with ExitStack() as stack:
        if isinstance(src, str | os.PathLike):
            check_not_url(src)
            with file_errors(name, "read"):
                src = stack.enter_context(io.FileIO(name))
        yield Source(src, name)


@contextmanager
def open_sink(
    dst: PathOrStream, *, force: bool, source: Source | None = None, named: bool = False
) -> Iterator[Sink]:
    """A path gets a new file, which appears only if the block ends cleanly. A stream stays open.

    A name for a descriptor counts as a stream.
    """
    name = name_of(dst)
    if source is not None:
        check_not_source(dst, source.version)
    if isinstance(dst, str | os.PathLike):
        with new_file(name, force=force, named=named) as file:
            if descriptor_named(name):  # unbuffered, so that its reader gets each chunk at once
                yield Sink(cast("io.BufferedWriter[io.FileIO]", file).raw, name)
            else:
                yield Sink(file, name, str(Path(name).absolute()))
    else:
        yield Sink(dst, name)
        with file_errors(name, "write"):
            dst.flush()


def check_names(src: PathOrStream | None = None, dst: PathOrStream | None = None) -> None:
    """Refuse URLs and closed descriptors. Do so first: the next file that is opened takes a free number."""
    for end in (src, dst):
        if isinstance(end, str | os.PathLike):
            check_not_url(end)
    if isinstance(src, str | os.PathLike) and descriptor_named(src):
        with file_errors(src, "read"):
            Path(src).stat()
    if isinstance(dst, str | os.PathLike) and descriptor_named(dst):
        check_target(dst, force=False)


def check_not_source(dst: PathOrStream, source: Version | None) -> None:
    if source and source.is_same_file(version_of(dst)):
        raise UsageError(f"{shown(name_of(dst))} is both the input and the output; name another output")


def place_of(end: PathOrStream) -> str | None:
    """A path that leads to the file, if it is one."""
    if isinstance(end, str | os.PathLike):
        return os.fspath(end)
    return str(OPEN_FILES / str(end.fileno())) if version_of(end) else None


def name_of(end: PathOrStream) -> str:
    name = end if isinstance(end, str | os.PathLike) else getattr(end, "name", None)
    return os.fspath(name) if isinstance(name, str | os.PathLike) else "the data"


def version_of(end: PathOrStream) -> Version | None:
    """None unless it is a regular file."""
    with suppress(OSError):
        if isinstance(end, str | os.PathLike):
            return Version.of(Path(end).stat())
        # Not any `fileno`: a gzip stream gives that of the file beneath it.
        if isinstance(raw := beneath(end), io.FileIO):
            return Version.of(os.fstat(raw.fileno()))
    return None


def beneath(stream: Stream) -> Stream:
    """The stream without its buffer."""
    return getattr(stream, "raw", stream)


def _transferred(count: int | None) -> int:
    if count is None:  # must not pass for the end of the input
        raise BlockingIOError(errno.EAGAIN, "it is in non-blocking mode")
    return count
