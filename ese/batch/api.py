"""The batch functions of the `ese` package."""

from concurrent.futures import Executor
from typing import Unpack

from ese.batch.jobs import Batch, Total
from ese.batch.running import Results
from ese.options import Keywords, Progress, check_options, check_reading
from ese.pipeline.pools import PoolOrPath
from ese.text import StrPath
from ese.walking import Paths


def encrypt_files(
    paths: Paths,
    *,
    pool: PoolOrPath = None,
    recursive: bool = False,
    output: StrPath | None = None,
    output_dir: StrPath | None = None,
    force: bool = False,
    resume: bool = False,
    progress: Progress | None = None,
    total: Total | None = None,
    executor: Executor | None = None,
    **options: Unpack[Keywords],
) -> Results:
    """Encrypt each file to FILE.ese, as this is iterated, and yield a `FileResult` for each, in order.

    A pool that fails or runs dry raises; other errors are results. `recursive` takes the files in
    folders, and `output_dir` mirrors the outputs under a folder; `output` names that of a single file.
    `resume` skips each file whose output the pool records as made from it, at its present size and
    modification time, even if that output has been moved away, and never replaces another pool's container.

    `progress(input_bytes, key_bytes)` is told, from any thread, of each further step, and
    `total(input_bytes)` of the size of all inputs. With an `executor`, its workers pack and seal the
    chunks; they must share this machine's storage. The other keywords are those of `encrypt_file`.
    """
    batch = Batch(paths, pool, recursive, progress, total, executor, output, output_dir, force, resume)
    return batch.encrypt(check_options(**options))


def decrypt_files(
    paths: Paths,
    *,
    pool: PoolOrPath = None,
    public: StrPath | None = None,
    threads: int | None = None,
    recursive: bool = False,
    output: StrPath | None = None,
    output_dir: StrPath | None = None,
    force: bool = False,
    resume: bool = False,
    progress: Progress | None = None,
    total: Total | None = None,
    executor: Executor | None = None,
) -> Results:
    """Decrypt each FILE.ese to FILE, in the manner of `encrypt_files`. To find no container is an error."""
    batch = Batch(paths, pool, recursive, progress, total, executor, output, output_dir, force, resume)
    return batch.decrypt(check_reading(public, threads))


def verify_files(
    paths: Paths,
    *,
    pool: PoolOrPath = None,
    public: StrPath | None = None,
    threads: int | None = None,
    recursive: bool = False,
    progress: Progress | None = None,
    total: Total | None = None,
    executor: Executor | None = None,
) -> Results:
    """Verify each container, in the manner of `decrypt_files`, and write nothing."""
    return Batch(paths, pool, recursive, progress, total, executor).verify(check_reading(public, threads))
