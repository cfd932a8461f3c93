"""What an output must not be: part of the pool, the public file, or another pool's container."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ese.container.layout import HEADER_BYTES, MAGIC, Header
from ese.errors import DamagedFile, UsageError
from ese.pool import Keys
from ese.storage.files import NameTaken, file_errors, is_file, real_path
from ese.storage.names import descriptor_named
from ese.storage.streams import PathOrStream, Sink, Source, open_sink, place_of
from ese.text import StrPath, shown


@contextmanager
def open_output(
    dst: PathOrStream,
    pool: Keys,
    public: StrPath | None,
    force: bool,
    source: Source | None = None,
    named: bool = False,
) -> Iterator[Sink]:
    """`open_sink`, which knows no pool, after the checks that need one."""
    check_output(dst, pool, public, force)
    with open_sink(dst, force=force, source=source, named=named) as sink:
        yield sink


def check_output(dst: PathOrStream, pool: Keys | None, public: StrPath | None, force: bool) -> None:
    """Without a pool, every container is another's."""
    if (place := place_of(dst)) is None:
        return
    is_path = isinstance(dst, str | os.PathLike) and not descriptor_named(dst)
    real = real_path(place)
    if pool is not None:
        pool.check_output(place if is_path else real)
    # Replacing a public file would lose every file that was encrypted with it.
    if public is not None and os.path.realpath(public) == real:
        name = shown(place if is_path else real)
        raise UsageError(f"{name} is both the public file and the output; name another output")
    if is_path and not force:
        check_not_foreign(place, pool)


def check_not_foreign(path: str, pool: Keys | None, on_record: bool = False) -> None:
    """Refuse a container that `pool` did not make. One with a damaged header passes only if `on_record`."""
    if not is_file(path):
        return
    with file_errors(path, "check the existing file"), Path(path).open("rb") as file:
        start = file.read(HEADER_BYTES)
    if not start.startswith(MAGIC):
        return
    try:
        seal_key = Header.decode(start).seal_key
        if pool is not None and pool.has_leased(seal_key):
            return
        problem = "was made with another pool"
    except DamagedFile:
        if on_record:
            return
        problem = "is a container that cannot be read, perhaps of another pool"
    raise NameTaken(
        f"{shown(path)} already exists, and {problem}; name that pool with --pool or ESE_POOL, "
        "run with the HOME that holds it, or choose another output"
    )
