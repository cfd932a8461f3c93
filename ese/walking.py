"""The one rule for which files a folder holds. A walk keeps only the listings of the folders it is in."""

import os
from collections.abc import Callable, Iterable, Iterator
from enum import StrEnum
from pathlib import Path, PurePath
from typing import NamedTuple

from ese.container.layout import MAGIC
from ese.pool import looks_like_pool
from ese.storage.files import file_errors, is_draft, is_folder
from ese.storage.names import check_not_url, joined, looks_like_url
from ese.text import StrPath

SUFFIX = ".ese"

Paths = StrPath | Iterable[StrPath]


def listed(paths: Paths) -> list[str]:
    names = [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    for name in names:
        check_not_url(name)
    # The files in a folder named `s3:` would look like URLs.
    return [joined(name) if looks_like_url(f"{name}/") else name for name in names]


class Skip(StrEnum):
    """Why something was passed over."""

    FINISHED = "finished earlier"
    MOVED = "finished earlier and moved away"
    ENCRYPTED = "encrypted already"
    NOT_ENCRYPTED = "not named .ese"
    REPEATED = "met before in this run"
    LINK = "a symbolic link"
    SPECIAL = "not a regular file"
    DRAFT = "an unfinished output"
    POOL = "a key pool"
    OUTPUT_FOLDER = "the output folder"


class Found(NamedTuple):
    path: str
    skip: Skip | None  # None for a regular file that is the user's


def walk(
    top: str, skip_pools: bool, is_output: Callable[[str], bool] = lambda folder: False
) -> Iterator[Found | OSError]:
    """What a folder holds at any depth, by name and files first. No link is followed.

    A search for plaintext skips pools, whose key must stay out of archives. One for containers must miss
    none, wherever it lies. What cannot be listed or looked at gives its error, and the walk goes on.
    """
    waiting = [top]
    while waiting:
        folder, folders = waiting.pop(), []
        try:
            if skip_pools and looks_like_pool(folder):
                yield Found(folder, Skip.POOL)
                continue
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            yield error
            continue
        for entry in entries:
            try:
                if not entry.is_dir(follow_symlinks=False):
                    yield Found(entry.path, _skip_reason(entry))
                elif is_output(entry.path):
                    yield Found(entry.path, Skip.OUTPUT_FOLDER)
                else:
                    folders.append(entry.path)
            except OSError as error:
                yield error
        waiting += reversed(folders)


def _skip_reason(entry: os.DirEntry[str]) -> Skip | None:
    if entry.is_symlink():
        return Skip.LINK
    if not entry.is_file():
        return Skip.SPECIAL
    return Skip.DRAFT if is_draft(entry.name) else None


def walk_or_raise(top: str, skip_pools: bool) -> Iterator[Found]:
    for found in walk(top, skip_pools):
        if isinstance(found, OSError):
            with file_errors(found.filename, "read"):
                raise found
        yield found._replace(path=joined(found.path))


def files_in(path: StrPath) -> list[str]:
    """The file itself, or those that `encrypt -r` takes in a folder: no link, draft, container or pool."""
    [path] = listed(path)
    if not is_folder(path):
        return [path]
    return [file for file, skip in walk_or_raise(path, skip_pools=True) if not (skip or is_encrypted(file))]


def has_suffix(file: str) -> bool:
    return PurePath(file).name[1:].lower().endswith(SUFFIX)


def is_encrypted(file: str) -> bool:
    # The name is not enough: other data that ends in .ese would be missing from the archive.
    if not has_suffix(file):
        return False
    with file_errors(file, "read"), Path(file).open("rb") as stream:
        return stream.read(len(MAGIC)) == MAGIC
