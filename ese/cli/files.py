"""From FILE arguments to inputs and outputs, and the loop over them."""

from __future__ import annotations

import errno
import io
import json
import os
import stat
import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ese import Error, PoolError, UsageError
from ese.cli.common import ERRORS, complain
from ese.storage.names import Descriptor, descriptor_named

if TYPE_CHECKING:
    from ese.storage.streams import PathOrStream

STANDARD = "-"


Failed = Callable[[str, Error], object]


def for_each(files: Sequence[str], work: Callable[[str], None], failed: Failed | None = None) -> None:
    """Go on past a bad file, and exit with the status of the first."""
    click.get_current_context().exit(try_each(files, work, failed))


def try_each(files: Sequence[str], work: Callable[[str], None], failed: Failed | None = None) -> int:
    if sum(map(is_standard_input, files)) > 1:
        raise UsageError("standard input can be read only once; name - once")
    status = 0
    for file in files:
        try:
            work(file)
        except Error as error:
            if failed:
                failed(file, error)
            if isinstance(error, PoolError):
                raise  # the other files would fare no better
            complain(str(error))
            status = status or error.exit_status
    return status


def failure_as_json(file: str, error: Error, output: str | None = None, **more: object) -> str:
    names = {"file": file} | ({} if output is None else {"output": output})
    return json.dumps({**names, "error": str(error), "exit_status": error.exit_status, **more})


def is_standard_input(file: str) -> bool:
    return file == STANDARD or descriptor_named(file) == Descriptor(0)


def is_stream(output: str) -> bool:
    return output == STANDARD or descriptor_named(output) is not None


def input_for(file: str) -> PathOrStream:
    return _standard_stream(0, "r", "standard input") if is_standard_input(file) else file


def input_name(file: str) -> str:
    return "standard input" if is_standard_input(file) else file


def output_for(file: str) -> PathOrStream:
    """What to open for an output. From here on, the command's text keeps out of it."""
    from ese.storage.files import check_not_terminal, file_errors

    name = "standard output" if file == STANDARD else file
    descriptor = Descriptor(1) if file == STANDARD else descriptor_named(file)
    if descriptor:
        with file_errors(name, "write"):
            if descriptor.elsewhere is None:
                _check_inherited(descriptor.number)
                check_not_terminal(descriptor.number)
            descriptor.check_writable()
    with suppress(OSError):
        _keep_text_out_of(os.fstat(1) if file == STANDARD else Path(file).stat())
    return _standard_stream(1, "w", name) if file == STANDARD else file


def _keep_text_out_of(data: os.stat_result) -> None:
    """Until the command ends, text takes whichever standard stream the data does not, if any."""

    def carries_data(descriptor: int) -> bool:
        with suppress(OSError):
            return os.path.samestat(os.fstat(descriptor), data)
        return False

    context = click.get_current_context()
    if carries_data(2) and not stat.S_ISCHR(data.st_mode):  # /dev/null may take both
        context.meta.setdefault(ERRORS, sys.stderr)
        context.with_resource(redirect_stderr(io.StringIO() if carries_data(1) else sys.stdout))
    if carries_data(1):
        context.with_resource(redirect_stdout(sys.stderr))


def _check_inherited(descriptor: int) -> None:
    """A number that was closed at the start may since have gone to one of ese's own files."""
    at_start = dict(enumerate([sys.__stdin__, sys.__stdout__, sys.__stderr__]))
    if at_start.get(descriptor, True) is None or not os.get_inheritable(descriptor):
        raise OSError(errno.EBADF, os.strerror(errno.EBADF))


def _standard_stream(descriptor: int, mode: str, name: str) -> io.FileIO:
    from ese.storage.files import file_errors

    # Unbuffered: a thread that is stuck on a full pipe then holds no lock that exiting needs.
    with file_errors(name, "open"):
        _check_inherited(descriptor)
        stream = io.FileIO(descriptor, mode, closefd=False)
    stream.name = name
    return stream
