"""What a batch does with each file, here or on a cluster."""

import stat
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ese.api import decrypt_file, verify
from ese.batch.advice import just_this
from ese.batch.plan import DECRYPTING, ENCRYPTING, VERIFYING, Job, Naming, Plan
from ese.batch.resuming import Finishes
from ese.batch.running import SIDE_BY_SIDE, Results, run
from ese.container.reader import ContainerReader
from ese.errors import Error
from ese.options import Options, check_public, check_threads
from ese.outputs import check_not_foreign, check_output
from ese.pipeline.encryption import Progress, encrypt_stream
from ese.pipeline.pools import PoolOrPath, using_pool
from ese.pool import KeyPool, keys_of
from ese.report import Report
from ese.storage.files import NameTaken, file_errors, is_folder, make_folder, sweep_drafts
from ese.storage.streams import CountedFile, open_sink, open_source
from ese.system.memory import Buffers
from ese.text import StrPath, shown
from ese.walking import Paths

if TYPE_CHECKING:
    from ese.cluster import Cluster

_Work = Callable[[Job, KeyPool, "Cluster | None"], Report]

_FILES_ON_A_CLUSTER = 64  # at most; each has a thread here, and an open input


@dataclass(frozen=True)
class Batch:
    """The fields are the arguments of `encrypt_files`, and the command's -o."""

    paths: Paths
    pool: PoolOrPath
    recursive: bool
    progress: Progress | None
    executor: Executor | None
    output_dir: StrPath | None = None
    force: bool = False
    resume: bool = False
    output: str | None = None

    def encrypt(self, options: Options) -> Results:
        def work(job: Job, pool: KeyPool, cluster: "Cluster | None") -> Report:
            output = str(job.output)
            if cluster:
                return cluster.encrypt(job.file, output, self.force, options)
            with open_source(job.file) as source, open_sink(output, force=self.force, source=source) as sink:
                return encrypt_stream(source, sink, keys_of(pool), options, self.progress)

        return self._run(ENCRYPTING, work, options.public, options.threads)

    def decrypt(self, public: StrPath | None, threads: int | None) -> Results:
        def work(job: Job, pool: KeyPool, cluster: "Cluster | None") -> Report:
            output = str(job.output)
            if cluster:
                return cluster.decrypt(job.file, output, self.force, public, threads)
            with CountedFile(job.file, self.progress) as src:
                return decrypt_file(src, output, pool=pool, force=self.force, public=public, threads=threads)

        return self._run(DECRYPTING, work, check_public(public), check_threads(threads))

    def verify(self, public: StrPath | None, threads: int | None) -> Results:
        def work(job: Job, pool: KeyPool, cluster: "Cluster | None") -> Report:
            if cluster:
                return cluster.verify(job.file, public, threads)
            with CountedFile(job.file, self.progress) as src:
                return verify(src, pool=pool, public=public, threads=threads)

        return self._run(VERIFYING, work, check_public(public), check_threads(threads))

    def _run(self, naming: Naming, work: _Work, public: StrPath | None, threads: int | None) -> Results:
        encrypting = naming is ENCRYPTING
        swept: set[Path] = set()

        def do(job: Job) -> Report:
            if job.output is not None:
                if self.output is not None:
                    check_output(self.output, keys_of(pool), public, self.force)
                folder = Path(job.output).parent
                # A plain run on one file does not pay for listing a large folder.
                if (self.recursive or self.resume) and folder not in swept:
                    swept.add(folder)
                    sweep_drafts(folder)
                if self.output_dir is not None and not is_folder(folder):
                    keys_of(pool).check_output(job.output)
                    with file_errors(folder, "make the folder"):
                        make_folder(folder)
            try:
                report = work(job, pool, cluster)
            except NameTaken:
                output = str(job.output)
                check_not_foreign(output, keys_of(pool))
                if self.output is not None:
                    raise
                raise NameTaken(
                    f"{shown(output)} already exists; skip what is finished with --resume, "
                    f"or replace just this file by running with {just_this(job.file, output)}"
                ) from None
            finishes.record(job)
            return report

        with using_pool(self.pool) as pool:
            finishes = Finishes(keys_of(pool), public, threads, encrypting=encrypting, force=self.force)
            finished = finishes.reason_to_skip if self.resume else None
            plan = Plan(self.paths, naming, pool.path, self.recursive, self.output_dir, self.output, finished)
            if self.output_dir is not None:
                keys_of(pool).check_output(str(self.output_dir))
            cluster = self._cluster(pool)
            if cluster:  # its chunks take no memory here
                yield from run(plan, do, lambda job: 0, _FILES_ON_A_CLUSTER)
            elif self.output is not None:  # in this thread, where a signal unwinds it at once
                yield from run(plan, do, lambda job: None)
            else:
                weigh = _size if encrypting else _unpacked_size
                yield from run(plan, do, weigh, min(threads or SIDE_BY_SIDE, SIDE_BY_SIDE))

    def _cluster(self, pool: KeyPool) -> "Cluster | None":
        if self.executor is None:
            return None
        from ese.cluster import Cluster

        return Cluster(self.executor, keys_of(pool), self.progress)


def _size(job: Job) -> int | None:
    return job.status.st_size if stat.S_ISREG(job.status.st_mode) else None


def _unpacked_size(job: Job) -> int | None:
    """A small container may hold large chunks."""
    if (size := _size(job)) is None:
        return None
    try:
        with open_source(job.file) as source:
            reader = ContainerReader(source, Buffers())
            head = next(iter(reader.heads()))
    except Error:
        return size  # the job will say what is wrong
    return max(size, head.source_bytes if head.last else 2 * reader.header.chunk_bytes)
