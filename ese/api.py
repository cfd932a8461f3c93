"""The functions of the `ese` package. Wherever one takes a path, it takes an open binary file too."""

from __future__ import annotations

import io
import os
from typing import TYPE_CHECKING, Literal, Unpack, overload

from ese.container.public import VettedPublicFile
from ese.container.reader import ContainerReader
from ese.errors import UsageError
from ese.options import Keywords, Progress, check_options, check_reading
from ese.pipeline.fileobjects import Reader, Writer
from ese.pipeline.outputs import check_output
from ese.pipeline.pools import PoolOrPath, using_keys
from ese.pipeline.runner import Runner
from ese.report import EncryptionReport, Inspection, Report
from ese.storage.files import check_readable, check_writable
from ese.storage.streams import PathOrStream, check_names, check_not_source, open_source, version_of
from ese.system.memory import Buffers
from ese.text import ByteRange, StrPath, parse_range

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


def encrypt(data: ReadableBuffer, *, pool: PoolOrPath = None, **options: Unpack[Keywords]) -> bytes:
    """Encrypt `data`, and return the container. The keywords are those of `encrypt_file`."""
    memoryview(data)  # BytesIO would take None for no data
    container = io.BytesIO()
    encrypt_file(io.BytesIO(data), container, pool=pool, **options)
    return container.getvalue()


def decrypt(
    container: ReadableBuffer,
    *,
    pool: PoolOrPath = None,
    public: StrPath | None = None,
    threads: int | None = None,
) -> bytes:
    """Return the data in a container. The keywords and errors are those of `decrypt_file`."""
    data = io.BytesIO()
    decrypt_file(io.BytesIO(container), data, pool=pool, public=public, threads=threads)
    return data.getvalue()


def encrypt_file(
    src: PathOrStream,
    dst: PathOrStream,
    *,
    pool: PoolOrPath = None,
    force: bool = False,
    progress: Progress | None = None,
    **options: Unpack[Keywords],
) -> EncryptionReport:
    """Encrypt `src` to `dst`, each a path or an open binary file, and report what that spent.

    A path `dst` appears only when it is complete, and replaces a file only with `force`.
    `pool` is a `KeyPool` or its path. It defaults to $ESE_POOL, then to the command's default pool,
    which must exist. A fed pool that lacks the key raises `PoolExhausted`, unless `wait` is set.
    `progress(input_bytes, key_bytes)` is told, from any thread, of each further step.

    The other keywords are the options of `ese encrypt`: `chunk`, `scheme`, `public`, `physical`,
    `security`, `threads`, `entropy`, `credit_general`, `profile`, `estimators` (a list), `margin`,
    `no_pack` and `wait`.
    """
    checked = check_options(**options)
    check_names(src, dst)
    with using_keys(pool) as keys:
        return Runner(keys, progress, force).encrypt(src, dst, checked)


def check_encryption(
    src: PathOrStream | None = None,
    dst: PathOrStream | None = None,
    *,
    force: bool = False,
    **options: Unpack[Keywords],
) -> None:
    """Raise as `encrypt_file` would, with a new pool, before it reads anything. This leaves no trace."""
    checked = check_options(**options)
    check_names(src, dst)
    if isinstance(src, str | os.PathLike):
        check_readable(src)
    if src is not None and checked.public is not None:
        VettedPublicFile(checked.public)
    if dst is not None:
        check_not_source(dst, None if src is None else version_of(src))
        check_output(dst, None, checked.public, force)
    if isinstance(dst, str | os.PathLike):
        check_writable(dst, force)


def decrypt_file(
    src: PathOrStream,
    dst: PathOrStream,
    *,
    pool: PoolOrPath = None,
    force: bool = False,
    public: StrPath | None = None,
    threads: int | None = None,
    range: ByteRange | None = None,
    progress: Progress | None = None,
) -> Report:
    """Decrypt `src` to `dst`. These, `pool`, `force` and `progress` are as for `encrypt_file`.

    `public` is the public file that was given to encrypt, if any. `range` picks source bytes, as
    `"1M:2M"` or `(start, stop)`, with the stop excluded. Raises `DamagedFile` or `KeyNotFound`;
    then a path `dst` does not appear, and an open file has had only verified bytes.
    """
    span = None if range is None else parse_range(range)
    options = check_reading(public, threads)
    check_names(src, dst)
    with using_keys(pool) as keys:
        runner = Runner(keys, progress, force)
        return runner.decrypt_range(src, dst, options, *span) if span else runner.decrypt(src, dst, options)


def verify(
    src: PathOrStream,
    *,
    pool: PoolOrPath = None,
    public: StrPath | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Inspection:
    """Decrypt and unpack all of `src`, and keep nothing. Raises as `decrypt_file` does unless it is sound."""
    options = check_reading(public, threads)
    check_names(src)
    with using_keys(pool) as keys:
        return Runner(keys, progress).verify(src, options)


def inspect(src: PathOrStream) -> Inspection:
    """What the container `src` says about itself. This needs no key, and so proves nothing."""
    inspection = Inspection()
    with open_source(src) as source:
        reader = ContainerReader(source, Buffers())
        for head in reader.heads():
            inspection.count(reader.header, head)
    return inspection


@overload
def open(
    path: PathOrStream,
    mode: Literal["rb"] = "rb",
    *,
    pool: PoolOrPath = None,
    public: StrPath | None = None,
    threads: int | None = None,
) -> Reader: ...
@overload
def open(
    path: PathOrStream,
    mode: Literal["wb"],
    *,
    pool: PoolOrPath = None,
    force: bool = False,
    **options: Unpack[Keywords],
) -> Writer: ...
def open(
    path: PathOrStream,
    mode: str = "rb",
    *,
    pool: PoolOrPath = None,
    force: bool = False,
    **options: Unpack[Keywords],
) -> io.BufferedIOBase:
    """Open a container as a binary file. The keywords are those of `encrypt_file`.

    With "rb" it decrypts as it is read, can seek, and gives verified bytes only. Once a read has
    failed, so does every later one.

    With "wb" it encrypts as it is written, and the file appears only on a clean `close`. It is dropped
    if its `with` block raises, if it is closed during an exception, or, with a warning, if it is
    never closed. The same holds inside an `io.TextIOWrapper`.
    """
    checked = check_options(**options)
    if mode == "rb":
        check_names(path)
        return Reader(path, pool, checked.reading)
    if mode == "wb":
        check_names(dst=path)
        return Writer(path, pool, checked, force)
    raise UsageError(f"mode must be 'rb' or 'wb', not {mode!r}; for text, wrap the file in io.TextIOWrapper")
