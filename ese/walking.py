"""The one walk through folders. It holds only the listings of the folders that it is in."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePath

from ese.container.layout import MAGIC
from ese.pool import looks_like_pool
from ese.storage.files import file_errors, is_draft, is_folder
from ese.storage.names import check_not_url, joined, looks_like_url
from ese.text import StrPath

SUFFIX = ".ese"

Entry = os.DirEntry[str]
Paths = StrPath | Iterable[StrPath]


def listed(paths: Paths) -> list[str]:
    names = [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    for name in names:
        check_not_url(name)
    # The files in a folder named `s3:` would look like URLs.
    return [joined(name) if looks_like_url(f"{name}/") else name for name in names]


def walk(top: str, enter: Callable[[Entry], bool] = lambda folder: True) -> Iterator[Entry | OSError]:
    """All that is under `top`, by name and files first, but for the folders entered. No link is followed.

    A folder that cannot be listed gives its error, and the walk goes on.
    """
    waiting = [top]
    while waiting:
        try:
            with os.scandir(waiting.pop()) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            yield error
            continue
        folders = []
        for entry in entries:
            if entry.is_dir(follow_symlinks=False) and enter(entry):
                folders.append(entry.path)
            else:
                yield entry
        waiting += reversed(folders)


def files_in(
    path: str,
    wanted: Callable[[Entry], bool] = lambda entry: Path(entry).is_file(),
    enter: Callable[[Entry], bool] = lambda folder: True,
) -> Iterator[str]:
    """The path itself, or a folder's files at any depth, by name. Links to folders are not followed."""
    check_not_url(path)
    if not is_folder(path):
        yield path
        return
    for entry in walk(path, enter):
        with file_errors(entry.filename if isinstance(entry, OSError) else entry, "read"):
            if isinstance(entry, OSError):
                raise entry
            is_wanted = wanted(entry)
        if is_wanted:
            yield joined(entry)


def sources_in(path: str) -> Iterator[str]:
    """Those of `files_in` that `encrypt -r` would take: no link, draft, container or key pool."""

    def wanted(entry: Entry) -> bool:
        return entry.is_file(follow_symlinks=False) and not (is_draft(entry.name) or is_encrypted(entry.path))

    return files_in(path, wanted, enter=lambda folder: not looks_like_pool(folder.path))


def has_suffix(file: str) -> bool:
    return PurePath(file).name[1:].lower().endswith(SUFFIX)


def is_encrypted(file: str) -> bool:
    # The name is not enough: other data that ends in .ese would be missing from the archive.
    if not has_suffix(file):
        return False
    with file_errors(file, "read"), Path(file).open("rb") as stream:
        return stream.read(len(MAGIC)) == MAGIC
