"""Locks between threads, processes and machines, which the system frees when their holder dies."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def flocked(descriptor: int, operation: int) -> Iterator[None]:
    fcntl.flock(descriptor, operation)
    try:
        yield
    finally:
        # Closing would not free the lock while a forked child holds a copy of the descriptor.
        fcntl.flock(descriptor, fcntl.LOCK_UN)


@contextmanager
def locked(path: Path, operation: int = fcntl.LOCK_EX) -> Iterator[None]:
    """Hold the lock file `path`. A shared lock works on read-only media too."""
    access = os.O_RDONLY if operation == fcntl.LOCK_SH else os.O_RDWR
    descriptor = os.open(path, access | os.O_CREAT, 0o600)
    try:
        with suppress(OSError):
            give_to_folders_owner(path)
        with flocked(descriptor, operation):
            yield
    finally:
        os.close(descriptor)


def give_to_folders_owner(path: Path, folder: Path | None = None) -> None:
    """What a command makes under sudo would otherwise be closed to the pool's own user."""
    if os.geteuid() == 0 and (owned := (folder or path.parent).stat()).st_uid != path.lstat().st_uid:
        with suppress(PermissionError):  # a file server may not trust root
            os.lchown(path, owned.st_uid, owned.st_gid)
