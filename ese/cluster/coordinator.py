"""Encrypts, decrypts and verifies one file at a time for each calling thread, on an executor's workers."""

from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from ese.cluster.decrypting import open_frames
from ese.cluster.encrypting import SpreadEncryptor
from ese.cluster.storage import SharedFile, Workspace
from ese.cluster.tasks import Decryption, Encryption
from ese.cluster.workers import Workers
from ese.container.public import PublicFile, check_not_output
from ese.container.reader import ContainerReader, located
from ese.errors import UsageError
from ese.options import Options
from ese.pipeline.encryption import Progress
from ese.pipeline.leasing import Leaser
from ese.pipeline.supplies import check_supplies
from ese.pool import Keys
from ese.report import EncryptionReport, Inspection, Report
from ese.storage.streams import Source, open_sink, open_source
from ese.system.memory import Buffers
from ese.text import StrPath, shown

_Report = TypeVar("_Report", bound=Report)

# Workers are the parallelism, and zstd's output must not depend on a machine's cores.
_THREADS = 1


class Cluster:
    def __init__(self, executor: Executor, pool: Keys, progress: Progress | None) -> None:
        self._progress = progress
        self._workers = Workers(executor)
        self._pool = pool

    def encrypt(self, src: str, dst: str, force: bool, options: Options) -> EncryptionReport:
        portable = replace(options, wait=False, public=None, threads=options.threads or _THREADS)
        with open_source(src) as source:
            job = Encryption(SharedFile.of(source), portable)
            with (
                self._workers.sharing(1 if job.needs_order() else job.chunks),
                open_sink(dst, force=force, source=source) as sink,
                Workspace.inside(self._pool.path) as workspace,
            ):
                leaser = Leaser(self._pool, options, sink.path, source)
                check_supplies(source, self._pool, options)
                return SpreadEncryptor(
                    job, workspace, self._workers, self._pool, leaser, sink, self._progress
                ).run()

    def decrypt(self, src: str, dst: str, force: bool, public: StrPath | None, threads: int | None) -> Report:
        with open_source(src) as source, open_sink(dst, force=force, source=source, named=True) as sink:
            self._pool.check_output(sink.path)
            check_not_output(public, sink.path)
            if not Path(sink.draft).is_file():
                raise UsageError(f"{shown(dst)} is not a file that workers can write; use no cluster")
            return self._open(source, Path(sink.draft), Report(), public, threads)

    def verify(self, src: str, public: StrPath | None, threads: int | None) -> Inspection:
        with open_source(src) as source:
            return self._open(source, None, Inspection(), public, threads)

    def _open(
        self,
        source: Source,
        output: Path | None,
        report: _Report,
        public: StrPath | None,
        threads: int | None,
    ) -> _Report:
        shared = SharedFile.of(source)
        reader = ContainerReader(source, Buffers())
        if reader.header.public_digest is not None:
            with located(source.name):
                PublicFile.named_in(reader.header, public)
        public_file = None if public is None else Path(public).resolve()
        job = Decryption(shared, reader.header, public_file, output, threads or _THREADS)
        with self._workers.sharing(1 + shared.status.st_size // reader.header.chunk_bytes):
            for head in open_frames(job, reader.heads(), source.name, self._workers, self._pool):
                report.count(reader.header, head)
                if self._progress:
                    self._progress(head.frame_bytes, 0)
        return report
