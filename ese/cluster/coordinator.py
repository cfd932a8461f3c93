"""Sends the frames of one file at a time, for each calling thread, to an executor's workers."""

from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path

from ese.cluster.decrypting import open_frames
from ese.cluster.encrypting import ClusterEncryptor
from ese.cluster.storage import SharedFile, Workspace
from ese.cluster.tasks import Decryption, Encryption
from ese.cluster.workers import Workers
from ese.container.reader import ContainerReader
from ese.errors import UsageError
from ese.options import Options, Progress, ReadOptions
from ese.pipeline.decryption import FrameOpener, count_frame
from ese.pipeline.encryption import ContainerWriter
from ese.pipeline.runner import Runner
from ese.pool import Keys
from ese.report import Report
from ese.storage.streams import Sink, Source
from ese.system.memory import Buffers
from ese.text import shown

# Workers are the parallelism, and zstd's output must not depend on a machine's cores.
_THREADS = 1


class Cluster(Runner):
    workers_write_output = True

    def __init__(self, executor: Executor, pool: Keys, progress: Progress | None, force: bool) -> None:
        super().__init__(pool, progress, force)
        self._workers = Workers(executor)

    def _write_frames(self, source: Source, writer: ContainerWriter, options: Options) -> None:
        portable = replace(options, wait=False, public=None, threads=options.threads or _THREADS)
        job = Encryption(SharedFile.of(source), portable)
        with (
            self._workers.sharing(1 if job.needs_order() else job.chunks),
            Workspace.inside(self._pool.path) as workspace,
        ):
            ClusterEncryptor(job, workspace, self._workers, self._pool, writer).run(source, options)

    def _read_frames(self, source: Source, sink: Sink | None, options: ReadOptions, report: Report) -> None:
        if sink and not Path(sink.draft).is_file():
            raise UsageError(f"{shown(sink.name)} is not a file that workers can write; use no cluster")
        shared = SharedFile.of(source)
        reader = ContainerReader(source, Buffers())
        FrameOpener(source.name, reader.header, options)  # refuses a wrong public file by the user's name
        public = None if options.public is None else Path(options.public).resolve()
        portable = ReadOptions(public, options.threads or _THREADS)
        job = Decryption(shared, source.name, portable, Path(sink.draft) if sink else None)
        with self._workers.sharing(1 + shared.version.size // reader.header.chunk_bytes):
            for head in open_frames(job, reader, self._workers, self._pool):
                count_frame(reader.header, head, report, self._progress)
