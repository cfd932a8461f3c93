"""The command's signals, and its standard streams, which may be closed, full, or unable to spell a name."""

import errno
import io
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, TextIO

from ese.cli.common import complain

_KILLED_BY = 128  # plus the signal's number, as shells report it
_CLEAN_UP_SECONDS = 1


@contextmanager
def leaving_on_signals() -> Iterator[None]:
    """A signal unwinds the block, so that partial output is removed on the way, and then ends the process."""
    received: signal.Signals | None = None
    received_at = 0.0

    def unwind(number: int, frame: object) -> None:
        nonlocal received, received_at
        # Signals often come in pairs, and the second must not cut the clean-up short.
        if received is None or time.monotonic() > received_at + _CLEAN_UP_SECONDS:
            received, received_at = signal.Signals(number), time.monotonic()
            raise SystemExit(_KILLED_BY + number)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, unwind)
    try:
        yield
    finally:
        if received is not None:
            with suppress(OSError, ValueError):
                complain("interrupted" if received == signal.SIGINT else f"stopped by {received.name}")
            # A normal exit would wait for threads that still compute, or unload their libraries.
            os._exit(_KILLED_BY + received)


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
