"""The command's standard streams, which may be closed, full, or unable to spell a name."""

import errno
import io
import os
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


class OutputFailed(Exception):
    """No `OSError` and no `Error`, so that nothing on the way blames it on a file or a pool."""

    def __init__(self, error: OSError) -> None:
        cause = "it is closed" if error.errno == errno.EBADF else str(error.strerror).lower()
        super().__init__(f"cannot write standard output: {cause}; check where the output goes")
        self.reader_left = error.errno == errno.EPIPE


class _Output(io.FileIO):
    """Fails once and then drops what it is given, so that the flush at exit has nothing to add."""

    _failed = False

    def write(self, data: "ReadableBuffer", /) -> int:
        rest = memoryview(data).cast("B")
        while rest and not self._failed:
            try:
                rest = rest[os.write(self.fileno(), rest) :]
            except OSError as error:
                self._failed = True
                if self.fileno() == 1:  # a lost message is no reason to stop the work
                    raise OutputFailed(error) from error
        return memoryview(data).nbytes


def prepare_standard_streams() -> None:
    for descriptor in (0, 1, 2):
        try:
            os.fstat(descriptor)
        except OSError:
            _occupy(descriptor)
    sys.stdout, sys.stderr = _text(1, sys.stdout), _text(2, sys.stderr)


def _occupy(descriptor: int) -> None:
    """Fill the lowest free descriptor with one that still acts as closed, or a key file might take it."""
    if hasattr(os, "O_PATH"):
        with suppress(OSError):
            # The link itself, so that /dev/stdin does not open either, and pass for an empty file.
            os.open("/proc/self", os.O_PATH | os.O_NOFOLLOW)
            return
    os.open(os.devnull, os.O_WRONLY if descriptor == 0 else os.O_RDONLY)


def _text(descriptor: int, original: TextIO | None) -> TextIO:
    # With no buffer between: after a signal in mid-write, one would send the same line again.
    output = _Output(descriptor, "w", closefd=False)
    encoding = original.encoding if original else "utf-8"
    return io.TextIOWrapper(output, encoding, errors="backslashreplace", line_buffering=True)
