"""Writing the key of some files to a key file, and logging that."""

import errno
import io
import os
import sqlite3
import warnings
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ese.custody.verifying import VerifiedFile, containers, ranges_of, verified
from ese.errors import PoolError, UsageError
from ese.pipeline.outputs import open_output
from ese.pipeline.pools import PoolOrPath, using_pool
from ese.pool import KeyPool, keys_of
from ese.pool.store.ledger import ExportedFile, real_name
from ese.storage.streams import PathOrStream, check_names
from ese.text import StrPath, shown
from ese.walking import Paths

_READ_ONLY, _FULL = "is read-only", "is on a full disk"
_SYSTEM_OBSTACLES = {
    errno.EROFS: _READ_ONLY,
    errno.EACCES: _READ_ONLY,
    errno.EPERM: _READ_ONLY,
    errno.ENOSPC: _FULL,
    errno.EDQUOT: _FULL,
}
_SQLITE_OBSTACLES = {
    sqlite3.SQLITE_READONLY: _READ_ONLY,
    sqlite3.SQLITE_CANTOPEN: _READ_ONLY,  # its journal, since the ledger has just been read
    sqlite3.SQLITE_FULL: _FULL,
}


class ExportNotLogged(UserWarning):
    """Key was exported from a pool that cannot be written."""


def export_key(
    paths: Paths,
    dst: PathOrStream,
    *,
    pool: PoolOrPath = None,
    public: StrPath | None = None,
    force: bool = False,
) -> int:
    """Write a key file that decrypts these files and folders and nothing else. Returns its bytes of key.

    The export is logged first. A pool that is read-only or on a full disk warns instead.
    """
    check_names(dst=dst)
    paths = containers(paths)
    if _is_terminal(dst):
        raise UsageError("will not write key to a terminal; name a file, or use a pipe")
    with using_pool(pool) as pool:
        if isinstance(dst, str | os.PathLike):
            _check_not_a_container(dst, paths)
        with open_output(dst, keys_of(pool), public, force) as sink:
            destination = real_name(sink.path)
            files = verified(paths, pool, public)
            _log(pool, destination, files)
            return keys_of(pool).export_ranges(ranges_of(files), sink.write)


def _log(pool: KeyPool, destination: str | None, files: list[VerifiedFile]) -> None:
    logged = [ExportedFile(real_name(os.fspath(f.path)), bytes.fromhex(f.file_id), f.slots) for f in files]
    try:
        keys_of(pool).log_exports(destination, logged)
    except PoolError as error:
        if not (obstacle := _obstacle(error.__cause__)):
            raise
        warnings.warn(
            f"the key pool {shown(pool.path)} {obstacle}, so it could not log this export; "
            "keep a note of it, since no burn will name it",
            ExportNotLogged,
            stacklevel=3,
        )


def _obstacle(cause: BaseException | None) -> str | None:
    """Why a sound pool takes no write. Its key must still be able to leave."""
    if isinstance(cause, OSError):
        return _SYSTEM_OBSTACLES.get(cause.errno or 0)
    return _SQLITE_OBSTACLES.get(getattr(cause, "sqlite_errorcode", 0) & 0xFF)


def _is_terminal(dst: PathOrStream) -> bool:
    if not isinstance(dst, str | os.PathLike):
        return hasattr(dst, "isatty") and dst.isatty()
    with suppress(OSError):  # opening it to write reports that
        if Path(dst).is_char_device():
            with io.FileIO(os.open(dst, os.O_WRONLY | os.O_NOCTTY | os.O_NONBLOCK), "w") as device:
                return device.isatty()
    return False


def _check_not_a_container(destination: StrPath, paths: Iterable[StrPath]) -> None:
    for path in paths:
        with suppress(OSError):
            if Path(destination).samefile(path):
                raise UsageError(f"{shown(destination)} is one of the encrypted files; name another output")
