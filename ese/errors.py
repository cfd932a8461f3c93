"""Every error that `ese` raises. Each message is one line: the cause, then the fix."""

from collections.abc import Sequence
from copy import copy
from typing import Any, Self


class Error(Exception):
    """Base of all `ese` errors. `exit_status` is what the command exits with."""

    exit_status = 1
    results: Sequence[Any] = ()  # if it stopped a batch, the `FileResult` of each file that met it

    def about(self, name: str) -> Self:
        """With the name of the file that met it, which a pool's errors lack."""
        if not isinstance(self, PoolError | PoolExhausted):
            return self
        named = copy(self)  # files that share a commit may share its error
        named.args = (f"{name}: {self}",)
        return named


class UsageError(Error, ValueError):
    """An argument or option makes no sense."""

    exit_status = 2


class DamagedFile(Error):
    """A file is cut, altered, forged or not what it should be."""

    exit_status = 3


class KeyNotFound(Error):
    """The key that a file names is not in this pool, or was burned."""

    exit_status = 4


class PoolError(Error):
    """A pool is missing, unreadable or corrupt."""


class DamagedKey(PoolError):
    """Some of a pool's key is damaged. Files that use other key are sound."""


class PoolExhausted(Error):
    """A fed pool has too little key in stock. `needed` and `available` are bytes."""

    exit_status = 5

    def __init__(self, message: str, needed: int = 0, available: int = 0, disowned: bool = False) -> None:
        super().__init__(message)
        self.needed = needed
        self.available = available
        self.disowned = disowned  # the pool has stock, but no right to spend it


class KeySeenBefore(Error):
    """Key that is offered to a pool has been stocked before, or repeats itself."""


class FileError(Error):
    """A file cannot be read or written."""


class PublicFileError(Error):
    """The public file is not given, too short, plainly not random, or not the one used to encrypt."""
