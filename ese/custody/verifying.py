"""From the files and folders that a user names to the key that they use.

The key ranges in a file are only a claim, so each file is verified in full before its key is touched.
"""

from collections.abc import Iterable, Sequence
from os.path import realpath
from pathlib import Path
from typing import NamedTuple

from ese.api import verify
from ese.container.layout import MAGIC
from ese.errors import DamagedFile, UsageError
from ese.keyranges import SLOT_BYTES, KeyRange, key_bytes, union
from ese.pool import KeyPool, keys_of
from ese.pool.history import ExportRecord
from ese.storage.files import file_errors, is_file
from ese.text import StrPath, shown
from ese.walking import Paths, Skip, has_suffix, listed, walk_or_raise


class VerifiedFile(NamedTuple):
    """The key that a verified file uses."""

    path: StrPath
    ranges: list[KeyRange]
    file_id: str
    slots: list[KeyRange]
    exports: Sequence[ExportRecord] = ()  # looked up only for a burn

    @property
    def key_bytes(self) -> int:
        return key_bytes(self.ranges)


def containers(paths: Paths) -> list[StrPath]:
    """Each named file, and the encrypted files in each named folder."""
    found: list[StrPath] = []
    links: list[str] = []
    for path in listed(paths):
        if not Path(path).is_dir():
            found.append(path)
            continue
        inside = [
            file
            for file, skip in walk_or_raise(path, skip_pools=False)
            if skip in (None, Skip.LINK) and _is_container(file)
        ]
        if not inside:
            raise UsageError(f"there are no encrypted files in {shown(path)}; name another folder")
        for file in inside:
            (links if Path(file).is_symlink() else found).append(file)
    # Following one would reach key that was not named, and skipping it would leave out what seems to be.
    named = set(map(realpath, found))
    for link in links:
        if realpath(link) not in named:
            raise UsageError(
                f"{shown(link)} is a link to a file outside the folder; name it too, or remove the link"
            )
    return found


def _is_container(path: str) -> bool:
    if not is_file(path):  # as a link may not be
        return False
    # The suffix counts too, so that a file with a damaged start is reported and not passed over.
    with file_errors(path, "read"), Path(path).open("rb") as file:
        return has_suffix(path) or file.read(len(MAGIC)) == MAGIC


def verified(paths: Iterable[StrPath], pool: KeyPool, public: StrPath | None) -> list[VerifiedFile]:
    files = []
    for path in dict.fromkeys(paths):
        report = verify(path, pool=pool, public=public)
        ranges = union(report.key_ranges)
        if not keys_of(pool).are_whole_leases(ranges):
            raise DamagedFile(
                f"{shown(path)} names part of another file's key, so it is forged; leave it out"
            )
        slots = [span for span in report.key_ranges if span.length == SLOT_BYTES]
        files.append(VerifiedFile(path, ranges, report.file_id, slots))
    return files


def ranges_of(files: Iterable[VerifiedFile]) -> list[KeyRange]:
    return union(each for file in files for each in file.ranges)
