"""The two ends of a job: the `Source` that it reads and the `Sink` that it writes."""

import errno
import io
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, cast

from ese.errors import FileError, UsageError
from ese.storage.files import check_target, file_errors, has_changed, new_file
from ese.storage.names import OPEN_FILES, check_not_url, descriptor_named
from ese.system.memory import Buffers
from ese.system.threads import SLICE_BYTES, slices
from ese.text import shown

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

Stream = BinaryIO | io.RawIOBase | io.BufferedIOBase
PathOrStream = str | os.PathLike[str] | Stream

_TRANSFER_BYTES = 32 << 20  # each call then waits up to 5 ms for the GIL, which Poly1305 holds
_FIRST_BUFFER_BYTES = 64 << 10
_GROWTH = 8


def buffer_size(wanted: int, proven: int) -> int:
    """How much to allocate for `wanted` bytes from an input that is known to hold `proven` bytes."""
    return min(wanted, max(_FIRST_BUFFER_BYTES, _GROWTH * proven))


class Source:
    """A file or pipe, read from front to back unless it is told to seek."""

    def __init__(self, stream: Stream, name: str) -> None:
        self.name = name
        self.position = 0
        self.status = _regular_file_status(stream)
        self._stream = cast(io.RawIOBase, stream)
        self._peeked = b""

    def read(self, size: int, buffers: Buffers) -> memoryview:
        """The next `size` bytes, or fewer at the end. Memory follows what the input holds, not `size`."""
        if self.status is not None and self.status.st_size > self.position:
            buffer = buffers.take(min(size, self.status.st_size - self.position))
        else:
            buffer = buffers.take(buffer_size(size, self.position))
        filled = self._fill(buffer)
        while filled == len(buffer) < size and not self.at_end():
            buffer = buffers.grow(buffer, buffer_size(size, self.position))
            filled += self._fill(buffer[filled:])
        return buffer[:filled]

    def skip(self, size: int, buffers: Buffers) -> None:
        """Pass over `size` bytes. If there were fewer, the next read finds nothing."""
        if self.status is not None and not self._peeked:
            with file_errors(self.name, "read"):
                self._stream.seek(size, os.SEEK_CUR)
            self.position += size
        else:
            while size and (skipped := len(self.read(min(size, SLICE_BYTES), buffers))):
                size -= skipped

    def can_seek(self) -> bool:
        try:
            return self._stream.seekable()
        except AttributeError:  # as from a member of a tar stream
            return False

    def seek(self, position: int) -> None:
        """Positions count from where the stream stood at first."""
        with file_errors(self.name, "read"):
            self._stream.seek(position - self.position - len(self._peeked), os.SEEK_CUR)
        self.position, self._peeked = position, b""

    def measure(self) -> int:
        """Seek to the end, and return that position."""
        with file_errors(self.name, "read"):
            start = self._stream.tell() - self.position - len(self._peeked)
            self._stream.seek(0, os.SEEK_END)
            self.position, self._peeked = self._stream.tell() - start, b""
        return self.position

    def known_size(self) -> int | None:
        """The bytes left of an unread file or buffer. None for a stream that can be read only once."""
        if self.status is not None:
            return self.status.st_size - self._stream.tell()
        if isinstance(stream := cast(object, self._stream), io.BytesIO):
            return len(stream.getvalue()) - stream.tell()
        return None

    @contextmanager
    def previewed(self) -> Iterator[Stream]:
        """Lends out an unread stream of known size, and winds it back."""
        start = self._stream.tell()
        yield self._stream
        self._stream.seek(start)

    def at_end(self) -> bool:
        if not self._peeked:
            byte = bytearray(1)
            self._peeked = bytes(byte[: self._read_into(memoryview(byte))])
        return not self._peeked

    def check_unchanged(self) -> None:
        before, now = self.status, _regular_file_status(self._stream)
        if before and now and has_changed(before, now):
            raise FileError(f"{shown(self.name)} changed while it was read; try again once it is complete")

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
            return _transferred(self._stream.readinto(buffer))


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


class CountedFile(io.FileIO):
    """A file that tells `progress` how much is read from it."""

    def __init__(
        self, file: str, progress: Callable[[int, int], object] | None, descriptor: int | None = None
    ) -> None:
        with file_errors(file, "read"):
            super().__init__(file if descriptor is None else descriptor, closefd=descriptor is None)
        self._progress = progress

    def readinto(self, buffer: "WriteableBuffer", /) -> int:
        count = super().readinto(buffer)
        if self._progress and count:
            self._progress(count, 0)
        return count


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
        check_not_source(dst, source.status)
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


def check_not_source(dst: PathOrStream, source: os.stat_result | None) -> None:
    if source is not None and (status := status_of(dst)) is not None and os.path.samestat(status, source):
        raise UsageError(f"{shown(name_of(dst))} is both the input and the output; name another output")


def place_of(end: PathOrStream) -> str | None:
    """A path that leads to the file, if it is one."""
    if isinstance(end, str | os.PathLike):
        return os.fspath(end)
    return str(OPEN_FILES / str(end.fileno())) if _regular_file_status(end) else None


def name_of(end: PathOrStream) -> str:
    name = end if isinstance(end, str | os.PathLike) else getattr(end, "name", None)
    return os.fspath(name) if isinstance(name, str | os.PathLike) else "the data"


def status_of(end: PathOrStream) -> os.stat_result | None:
    """None unless it is a regular file."""
    with suppress(OSError):
        status = Path(end).stat() if isinstance(end, str | os.PathLike) else _regular_file_status(end)
        return status if status and stat.S_ISREG(status.st_mode) else None
    return None


def _regular_file_status(stream: Stream) -> os.stat_result | None:
    # Not any `fileno`: a gzip stream gives that of the file beneath it.
    raw = getattr(stream, "raw", stream)
    if isinstance(raw, io.FileIO) and stat.S_ISREG((status := os.fstat(raw.fileno())).st_mode):
        return status
    return None


def _transferred(count: int | None) -> int:
    if count is None:  # must not pass for the end of the input
        raise BlockingIOError(errno.EAGAIN, "it is in non-blocking mode")
    return count


if TYPE_CHECKING:
    from _typeshed import WriteableBuffer


class PrivateOffset(io.FileIO):
    """A view of a regular file, for `readinto`, `seek` and `tell`. The file stays open, and does not move."""

    def __init__(self, file: io.FileIO, offset: int) -> None:
        super().__init__(file.fileno(), closefd=False)
        self._file = file  # asked each time: once it is closed, its number may be another file's
        self._offset = offset

    def readinto(self, buffer: "WriteableBuffer", /) -> int:
        count = os.preadv(self._file.fileno(), [buffer], self._offset)
        self._offset += count
        return count

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        if whence == os.SEEK_END:
            offset += os.fstat(self._file.fileno()).st_size
        elif whence == os.SEEK_CUR:
            offset += self._offset
        self._offset = offset
        return offset

    def tell(self) -> int:
        return self._offset
