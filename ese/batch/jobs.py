"""What a batch does with each file, here or on a cluster."""

import threading
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ese.batch.choosing import DECRYPTING, ENCRYPTING, VERIFYING, FileChooser, FileJob, Naming
from ese.batch.results import FileResult
from ese.batch.resuming import FinishedOutputs
from ese.batch.running import SIDE_BY_SIDE, Results, raising, run
from ese.container.reader import ContainerReader
from ese.errors import Error
from ese.options import Options, Progress, ReadOptions
from ese.pipeline.outputs import check_not_foreign
from ese.pipeline.pools import PoolOrPath, using_keys
from ese.pipeline.runner import Runner
from ese.pool import Keys
from ese.report import Report
from ese.storage.files import NameTaken, file_errors, is_folder, make_folder, sweep_drafts
from ese.storage.streams import open_source
from ese.system.memory import Buffers, check_room_for_threads
from ese.text import StrPath, shown
from ese.walking import Paths, listed

Total = Callable[[int], object]
_Work = Callable[[Runner, str, str], Report]  # takes a file and its output

_FILES_ON_A_CLUSTER = 64  # at most; each has a thread here, and an open input


@dataclass(frozen=True)
class Batch:
    """The fields are the arguments of `encrypt_files`."""

    paths: Paths
    pool: PoolOrPath
    recursive: bool
    progress: Progress | None
    total: Total | None
    executor: Executor | None
    output: StrPath | None = None
    output_dir: StrPath | None = None
    force: bool = False
    resume: bool = False

    def encrypt(self, options: Options) -> Results:
        return raising(self._run(ENCRYPTING, lambda on, *ends: on.encrypt(*ends, options), options.reading))

    def decrypt(self, options: ReadOptions) -> Results:
        return raising(self._run(DECRYPTING, lambda on, *ends: on.decrypt(*ends, options), options))

    def verify(self, options: ReadOptions) -> Results:
        return raising(self._run(VERIFYING, lambda on, file, _: on.verify(file, options), options))

    def _run(self, naming: Naming, work: _Work, options: ReadOptions) -> Results:
        encrypting = naming is ENCRYPTING
        swept: set[Path] = set()

        def do(job: FileJob) -> Report:
            output = str(job.output)
            if job.output is not None:
                folder = Path(output).parent
                # A plain run on one file does not pay for listing a large folder.
                if (self.recursive or self.resume) and folder not in swept:
                    swept.add(folder)
                    sweep_drafts(folder)
                if self.output_dir is not None and not is_folder(folder):
                    pool.check_output(output)
                    with file_errors(folder, "make the folder"):
                        make_folder(folder)
            try:
                report = work(runner, job.file, output)
            except NameTaken:
                check_not_foreign(output, pool)
                if self.output is not None:
                    raise
                raise NameTaken(
                    f"{shown(output)} already exists; skip what is finished with --resume, "
                    f"or replace just this file by running with {FileResult(job.file, output).redo_advice()}"
                ) from None
            finished.record(job)
            return report

        with using_keys(self.pool) as pool:
            finished = FinishedOutputs(pool, options, encrypting=encrypting, force=self.force)
            choose = partial(
                FileChooser, listed(self.paths), naming, self.recursive, self.output_dir, self.output
            )
            jobs = choose(finished.reason_to_skip if self.resume else None)
            if self.output_dir is not None:
                pool.check_output(str(self.output_dir))
            if total := self.total:  # work starts at once, while this is counted on the side
                check_room_for_threads(1)
                threading.Thread(target=lambda: total(choose().input_bytes()), daemon=True).start()
            runner = self._runner(pool)
            if self.executor is not None:  # its chunks take no memory here
                yield from run(jobs, do, lambda job: 0, _FILES_ON_A_CLUSTER)
            elif self.output is not None:  # in this thread, where a signal unwinds it at once
                yield from run(jobs, do, lambda job: None)
            else:
                bytes_held = _size if encrypting else _unpacked_size
                yield from run(jobs, do, bytes_held, min(options.threads or SIDE_BY_SIDE, SIDE_BY_SIDE))

    def _runner(self, pool: Keys) -> Runner:
        if self.executor is None:
            return Runner(pool, self.progress, self.force)
        from ese.cluster.coordinator import Cluster

        return Cluster(self.executor, pool, self.progress, self.force)


def _size(job: FileJob) -> int | None:
    return job.version.size if job.version else None


def _unpacked_size(job: FileJob) -> int | None:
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
