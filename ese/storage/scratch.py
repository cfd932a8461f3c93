"""Folders that last as long as one job, and that are swept up if it is killed."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ese.storage.files import file_errors
from ese.storage.locks import locked

_LOCK = "work.lock"  # shared by all who have a folder


@contextmanager
def work_folder(pool: Path) -> Iterator[Path]:
    path = pool / f"work-{os.urandom(8).hex()}"
    with ExitStack() as stack:
        with file_errors(path, "make"):
            stack.enter_context(locked(pool / _LOCK, fcntl.LOCK_SH))
            stack.callback(_remove, path)
            path.mkdir(0o700)
        yield path


def sweep_work_folders(pool: Path) -> None:
    """Remove what killed coordinators left, unless one is at work or the pool is read-only."""
    with suppress(OSError):
        if folders := list(pool.glob("work-" + "[0-9a-f]" * 16 + "*")):
            with locked(pool / _LOCK, fcntl.LOCK_EX | fcntl.LOCK_NB):
                for folder in folders:
                    _remove(folder)


def _remove(folder: Path) -> None:
    # Renamed first, or a late task could claim a lease whose claim has just been removed.
    with suppress(OSError):
        shutil.rmtree(folder.rename(folder.with_suffix(".old")))
