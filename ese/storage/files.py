"""Files that appear whole or not at all, and file errors in one line."""

import errno
import fcntl
import io
import os
import re
import stat
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from ese.errors import FileError, UsageError
from ese.storage.names import OPEN_FILES, check_not_url, descriptor_named
from ese.text import StrPath, shown

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


_FIXES = {
    errno.ENOENT: "check the path",
    errno.ENOTDIR: "check the path",
    errno.EISDIR: "name a file, not a folder",
    errno.EACCES: "check its permissions and its folder's",
    errno.EPERM: "check its permissions and its folder's",
    errno.EROFS: "choose a place that can be written",
    errno.ENOSPC: "free some space on that disk",
    errno.EDQUOT: "free some space or raise the quota",
    errno.EFBIG: "use a file system or a limit that allows larger files",
    errno.ENAMETOOLONG: "choose a shorter name",
    errno.ELOOP: "check its symbolic links",
    errno.EPIPE: "check the program that reads it",
    errno.EMFILE: "raise the limit with ulimit -n",
    errno.ENOMEM: "allow more memory (see ulimit -v)",
    errno.EBADF: "check the redirections",
    errno.ECHILD: "write it in the process that opened it",
}
_UNSUPPORTED = {errno.EPERM, errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP}
_DRAFT = re.compile(r"\.ese-[0-9a-f]{8,24}\.tmp")


class NameTaken(FileError):
    """The output exists, and may not be replaced."""


class _Tried(Exception):
    """Leaves a block so that its file is dropped."""


class Version(NamedTuple):
    """Which file this is, and how it stood at one moment."""

    device: int
    inode: int
    size: int
    modified: int  # in nanoseconds. A writer can put this back,
    touched: int  # but not this
    links: int

    @classmethod
    def of(cls, status: os.stat_result) -> "Version | None":
        """None unless it is a regular file."""
        if not stat.S_ISREG(status.st_mode):
            return None
        times = status.st_mtime_ns, status.st_ctime_ns
        return cls(status.st_dev, status.st_ino, status.st_size, *times, status.st_nlink)

    def is_same_file(self, other: "Version | None") -> bool:
        return other is not None and (self.device, self.inode) == (other.device, other.inode)

    def has_changed(self, now: "Version | None") -> bool:
        """Whether the file may have been written to."""
        if now is None:
            return True
        # Deleting or replacing a file also touches it, and then the open file may be the last copy.
        touched = self.touched != now.touched and self.links == now.links
        return touched or (self.size, self.modified) != (now.size, now.modified)


def explain(error: OSError) -> str:
    """The cause of `error`, then its fix."""
    cause = error.strerror or str(error) or "unknown error"
    if cause == os.strerror(errno.EBADF):
        cause = "it is not open"
    fix = _FIXES.get(error.errno or 0, "check the file and its disk")
    return f"{cause[0].lower()}{cause[1:]}; {fix}"


@contextmanager
def file_errors(path: StrPath, action: str) -> Iterator[None]:
    """Turn an OSError into a FileError that reads "cannot ACTION PATH: cause; fix"."""
    try:
        yield
    except OSError as error:
        raise FileError(f"cannot {action} {shown(path)}: {explain(error)}") from error


def is_folder(path: StrPath) -> bool:
    """False also if it cannot be looked at. Opening it then says why, where `Path.is_dir` would raise."""
    return os.path.isdir(path)  # noqa: PTH112


def is_file(path: StrPath) -> bool:
    """Like `is_folder`, for a regular file."""
    return os.path.isfile(path)  # noqa: PTH113


def real_path(path: StrPath) -> str:
    with file_errors(path, "find"):
        return os.path.realpath(path)


def check_not_terminal(descriptor: int) -> None:
    if os.isatty(descriptor):
        raise UsageError("will not write binary data to a terminal; redirect it, or name a file with -o")


def sync(descriptor: int) -> None:
    """Return once the file's bytes would survive a power cut."""
    if hasattr(fcntl, "F_FULLFSYNC"):  # macOS's fsync stops at the drive's cache
        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def sync_directory(directory: Path) -> None:
    """Make the directory's entries durable, unless it is write-only or its file system cannot."""
    try:
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            sync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno not in _UNSUPPORTED | {errno.EACCES}:
            raise


def make_folder(path: Path) -> None:
    """Make it and any missing parents, private and durable."""
    for folder in reversed([place for place in (path, *path.parents) if not place.exists()]):
        folder.mkdir(0o700, exist_ok=True)
        sync_directory(folder.parent)


class _Unshared(io.FileIO):
    """A file that a forked child cannot write. It leaves its descriptor open, as a wrapper may close it."""

    def __init__(self, descriptor: int) -> None:
        super().__init__(descriptor, "w", closefd=False)
        self._process = os.getpid()

    def is_inherited(self) -> bool:
        return os.getpid() != self._process

    def check_not_inherited(self) -> None:
        if self.is_inherited():
            raise OSError(errno.ECHILD, "it was opened before a fork")

    def write(self, data: "ReadableBuffer", /) -> int:
        self.check_not_inherited()
        return super().write(data)


@contextmanager
def new_file(
    path: StrPath, *, force: bool = False, mode: int = 0o600, named: bool = False
) -> Iterator[BinaryIO]:
    """A file to write, which is synced and takes the name `path` only if the block ends cleanly.

    A descriptor, device or FIFO is written in place, and a symbolic link is followed. An OSError raised
    in the block passes unchanged, because it may concern another file: see `file_errors`.
    With `named`, other processes can open the unfinished file by its `.name`.
    """
    in_place = check_target(path, force)
    with _in_place(path) if in_place else _drafted(path, force, mode, named) as raw:
        file = io.BufferedWriter(raw)
        yield file
        with file_errors(path, "write"):
            raw.check_not_inherited()
            file.close()


def check_target(path: StrPath, force: bool) -> bool:
    """Refuse what `new_file` must not write. True for what it writes in place."""
    check_not_url(path)
    with file_errors(path, "write"):
        if descriptor := descriptor_named(path):
            descriptor.check_writable()
            return True
        if os.fspath(path).endswith(os.sep) or Path(path).is_dir():
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
        try:
            kind = Path(path).stat().st_mode
        except FileNotFoundError:
            if not Path(path).is_symlink():
                return False
            kind = stat.S_IFREG
    if not (force or stat.S_ISCHR(kind) or stat.S_ISFIFO(kind)):
        raise _already_there(path)
    return not stat.S_ISREG(kind)


def check_readable(path: StrPath) -> None:
    """Raise as opening it would. A FIFO is not opened, as its writer would notice."""
    with file_errors(path, "read"):
        if not Path(path).is_fifo():
            io.FileIO(path).close()


def check_writable(path: StrPath, force: bool) -> None:
    """Raise as `new_file` would, and leave nothing."""
    if not check_target(path, force):
        with suppress(_Tried), new_file(path, force=force):
            raise _Tried


@contextmanager
def _writing(descriptor: int) -> Iterator[_Unshared]:
    try:
        with _Unshared(descriptor) as raw:  # closing a buffer on it would wait for a FIFO that nobody reads
            yield raw
    finally:
        with suppress(OSError):
            os.close(descriptor)


@contextmanager
def _in_place(path: StrPath) -> Iterator[_Unshared]:
    with file_errors(path, "write"):
        named = descriptor_named(path)
        descriptor = named.duplicate() if named else os.open(path, os.O_WRONLY | os.O_NOCTTY)
    with _writing(descriptor) as raw:
        check_not_terminal(descriptor)
        yield raw


@contextmanager
def _drafted(path: StrPath, force: bool, mode: int, named: bool) -> Iterator[_Unshared]:
    with file_errors(path, "write"):
        target = Path(os.path.realpath(path))
        draft = target.parent / f"{_draft_prefix(target)}{os.urandom(8).hex()}.tmp"
        descriptor = None if named else _open_unnamed(target.parent, mode)
        unnamed = descriptor is not None
        if descriptor is None:
            _remove_dead(old for old in _drafts_at_first(target.parent) if _is_draft_of(old, target))
            descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    with _writing(descriptor) as raw:
        try:
            if named:
                raw.name = str(draft)
            with suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_EX)  # shows that its writer is alive
            yield raw
            with file_errors(path, "write"):
                sync(descriptor)
                try:
                    if unnamed:
                        _name_unnamed(descriptor, draft, target, force)
                    else:
                        _rename(draft, target, force)
                except FileExistsError:
                    raise _already_there(path) from None
                sync_directory(target.parent)
        finally:
            if not raw.is_inherited():
                with suppress(OSError):
                    draft.unlink()


def is_draft(name: str) -> bool:
    return bool(_DRAFT.fullmatch(name))


def sweep_drafts(folder: Path) -> None:
    """Remove the unfinished outputs of writers that were killed."""
    _remove_dead(_drafts(folder))


def _draft_prefix(target: Path) -> str:
    return f".ese-{zlib.crc32(os.fsencode(target.name)):08x}"


def _is_draft_of(draft: Path, target: Path) -> bool:
    return draft.name.startswith(_draft_prefix(target))


def _drafts(folder: Path) -> list[Path]:
    with suppress(OSError), os.scandir(folder) as listing:
        return [Path(entry) for entry in listing if is_draft(entry.name)]
    return []


_drafts_at_first = lru_cache(_drafts)  # or a batch would list a folder for each file in it


def _remove_dead(drafts: Iterable[Path]) -> None:
    for draft in drafts:
        with suppress(OSError):
            if draft.lstat().st_size:  # an empty one may be about to get its lock, and gives nothing away
                _remove_unless_locked(draft)


def _already_there(path: StrPath) -> NameTaken:
    return NameTaken(f"{shown(path)} already exists; choose another name, or replace it with --force")


def _open_unnamed(directory: Path, mode: int) -> int | None:
    """A file that vanishes with the process, where the system has such files."""
    if hasattr(os, "O_TMPFILE") and OPEN_FILES.is_dir():
        with suppress(OSError):  # a real obstacle stops the named draft too, and is reported there
            return os.open(directory, os.O_WRONLY | os.O_TMPFILE, mode)
    return None


def _name_unnamed(descriptor: int, draft: Path, target: Path, force: bool) -> None:
    def link(name: Path) -> None:
        # The unused src_dir_fd makes Python call linkat, the only call that follows this link.
        os.link(OPEN_FILES / str(descriptor), name, src_dir_fd=descriptor, follow_symlinks=True)

    try:
        link(target)
        return
    except FileExistsError:
        if not force:
            raise
    # No call links over a file, so this takes two. A crash between them leaves a name that a retry can find.
    spare = target.parent / f"{_draft_prefix(target)}.tmp"
    with suppress(OSError):
        _remove_unless_locked(spare)
    try:
        try:
            link(spare)
        except FileExistsError:
            link(spare := draft)
        spare.replace(target)
    finally:
        with suppress(OSError):
            if os.path.samestat(spare.stat(), os.fstat(descriptor)):
                spare.unlink()


def _remove_unless_locked(path: Path) -> None:
    with io.FileIO(os.open(path, os.O_RDWR | os.O_NONBLOCK | os.O_NOFOLLOW)) as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        path.unlink()


def _rename(draft: Path, target: Path, force: bool) -> None:
    if force:
        draft.replace(target)
        return
    try:
        os.link(draft, target)
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise
        # No hard links here: win the name with an empty file, then replace that.
        target.touch(0o600, exist_ok=False)
        try:
            draft.replace(target)
        except OSError:
            target.unlink()
            raise
    else:
        draft.unlink()
