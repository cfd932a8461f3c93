"""Names that are not plain paths: URLs, which ese cannot open, and open descriptors such as /dev/stdout."""

import errno
import fcntl
import os
import re
import stat
from contextlib import suppress
from pathlib import Path, PurePath
from typing import NamedTuple

from ese.errors import UsageError

# One slash is enough, because `Path` turns s3://bucket into s3:/bucket.
_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*)(:[A-Za-z0-9+.-]*)*:/")


def check_not_url(path: str | os.PathLike[str]) -> None:
    """Call this on a path as the user gave it: `Path` drops the ./ that marks a folder named `s3:`."""
    if url := _URL.match(os.fsdecode(path)):  # only the scheme is shown, as the rest may hold a password
        raise UsageError(
            f"{url[1]}://... is a URL, which ese cannot open; "
            "name a local path or use a pipe, and put ./ before a folder that has such a name"
        )


def looks_like_url(path: str | os.PathLike[str]) -> bool:
    return bool(_URL.match(os.fsdecode(path)))


def joined(*parts: str | os.PathLike[str]) -> str:
    """As `Path` joins and tidies them, but never so that the result looks like a URL."""
    path = str(PurePath(*parts))
    return f"./{path}" if looks_like_url(f"{path}/") else path


OPEN_FILES = Path("/proc/self/fd")

_FOLDER = re.compile(r"/dev/fd|(/proc/\d+)(/task/\d+)?/fd")
_NUMBER = re.compile(r"[0-9]{1,9}")
_STANDARD = {"stdin": 0, "stdout": 1, "stderr": 2}
_MOST_LINKS = 40


class Descriptor(NamedTuple):
    number: int
    elsewhere: Path | None = None  # its entry in /proc, if another process holds it

    def check_writable(self) -> None:
        if self.elsewhere is None:
            writable = fcntl.fcntl(self.number, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY
        else:
            writable = bool(self.elsewhere.lstat().st_mode & stat.S_IWUSR)
        if not writable:
            raise OSError(errno.EBADF, "it is not open for writing")

    def duplicate(self) -> int:
        """A new descriptor that writes where this one does."""
        self.check_writable()
        if self.elsewhere is None:
            return os.dup(self.number)
        # Ours most likely came from theirs, and then shares its offset.
        theirs = self.elsewhere.stat()
        for number in (self.number, *(int(entry.name) for entry in OPEN_FILES.iterdir())):
            with suppress(OSError):
                if os.get_inheritable(number) and os.path.samestat(os.fstat(number), theirs):
                    return Descriptor(number).duplicate()
        return os.open(self.elsewhere, os.O_WRONLY | os.O_APPEND | os.O_NOCTTY)


def descriptor_named(path: str | os.PathLike[str]) -> Descriptor | None:
    """The descriptor, open or not, that `path` or a chain of links from it names."""
    place = os.fspath(path)
    with suppress(OSError):  # as from the first name that is no link
        for _ in range(_MOST_LINKS):
            folder, name = os.path.split(place)
            if name in _STANDARD and os.path.realpath(folder) == "/dev":
                return Descriptor(_STANDARD[name])
            if _NUMBER.fullmatch(name) and (found := _FOLDER.fullmatch(os.path.realpath(folder))):
                ours = found[1] is None or found[1] == os.path.realpath(OPEN_FILES.parent)
                return Descriptor(int(name), None if ours else Path(found[0], name))
            place = str(Path(folder, Path(place).readlink()))
    return None
