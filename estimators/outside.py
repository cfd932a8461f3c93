"""Compressors that the user names. They run without a shell, and get their input through memory only."""

import ctypes
import os
import shlex
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import IO, BinaryIO, NamedTuple, Self

from ese.errors import Error, UsageError
from ese.estimators.interface import Trial
from ese.system.memory import check_room_for_threads
from ese.system.programs import start_piped
from ese.system.threads import on_stop
from ese.text import shown

_INPUT, _SOURCE, _OUTPUT = _PLACEHOLDERS = ("{input}", "{source}", "{output}")
_CLOSE_ON_EXEC = 1  # Linux's MFD_CLOEXEC
_READ_BYTES = 1 << 20


class Command(NamedTuple):
    words: tuple[str, ...]

    @classmethod
    def parse(cls, command: str | Sequence[str]) -> Self:
        try:
            words = tuple(shlex.split(command) if isinstance(command, str) else map(os.fspath, command))
        except (TypeError, ValueError) as error:
            raise UsageError(f"cannot read the estimator {command!r}: {error}; try 'xz -9e'") from None
        if not words or not shutil.which(words[0]):
            raise UsageError(f"the estimator {command!r} names no program; install it, or give its full path")
        if cls(words)._uses(*_PLACEHOLDERS) and sys.platform != "linux":
            raise UsageError("an estimator can name files only on Linux; use standard input and output")
        return cls(words)

    @property
    def name(self) -> str:
        return shown(Path(self.words[0]).name)

    def on(self, material: bytes | memoryview, source: memoryview) -> Trial:
        return Trial(self.name, partial(self._size, material, source))

    def _uses(self, *placeholders: str) -> bool:
        return any(placeholder in word for word in self.words for placeholder in placeholders)

    def _file_in_memory(self) -> BinaryIO:
        # From the C library, since conda's Python is built without os.memfd_create.
        descriptor = ctypes.CDLL(None, use_errno=True).memfd_create(b"ese", _CLOSE_ON_EXEC)
        if descriptor < 0:
            raise self._failure(f"could not be given a file ({os.strerror(ctypes.get_errno())})")
        return os.fdopen(descriptor, "w+b")

    def _size(self, material: bytes | memoryview, source: memoryview) -> int:
        with ExitStack() as stack:
            words, files = list(self.words), {}
            for placeholder, content in ((_INPUT, material), (_SOURCE, source), (_OUTPUT, b"")):
                if self._uses(placeholder):
                    file = stack.enter_context(self._file_in_memory())
                    file.write(content)
                    file.seek(0)
                    files[placeholder] = file.fileno()
                    words = [word.replace(placeholder, f"/dev/fd/{file.fileno()}") for word in words]
            piped = b"" if self._uses(_INPUT, _SOURCE) else material
            most = 4 * max(len(material), len(source)) + _READ_BYTES
            size = self._run(words, piped, list(files.values()), most)
            if _OUTPUT in files:
                size = os.fstat(files[_OUTPUT]).st_size
        if not size:
            raise self._failure("wrote nothing")
        return size

    def _run(self, words: list[str], piped: bytes | memoryview, files: list[int], most: int) -> int:
        """The bytes that it writes to standard output. Its messages are dropped: they may quote the data."""
        check_room_for_threads(1)
        try:
            process = start_piped(words, pass_fds=files, process_group=0)
        except OSError as error:
            raise self._failure(f"did not start ({error.strerror})") from error
        assert process.stdout is not None
        size = 0
        try:
            threading.Thread(target=_feed, args=(process.stdin, piped), daemon=True).start()
            with on_stop(partial(_kill_group, process)):
                while block := process.stdout.read(_READ_BYTES):
                    size += len(block)
                    if size > most:
                        raise self._failure("wrote far more than it was given")
                if status := process.wait():
                    raise self._failure(f"failed with status {status}")
        finally:
            _kill_group(process)
            process.wait()
            process.stdout.close()
        return size

    def _failure(self, what: str) -> Error:
        return Error(f"the estimator {self.name} {what}; run it by hand to see why, or leave it out")


def _kill_group(process: "subprocess.Popen[bytes]") -> None:
    """The program and all that it started."""
    if process.returncode is None:  # once it is reaped, its number may be another's
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)


def _feed(pipe: IO[bytes], data: bytes | memoryview) -> None:
    with suppress(BrokenPipeError), pipe:  # the exit status tells whether it failed
        pipe.write(data)
