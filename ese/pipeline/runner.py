"""Opens, checks and writes one file. Every way to encrypt or decrypt a whole source comes through here."""

from collections.abc import Iterator
from contextlib import contextmanager

from ese.options import Options, Progress, ReadOptions
from ese.pipeline.decryption import Decryptor
from ese.pipeline.encryption import ContainerWriter, Encryptor
from ese.pipeline.outputs import open_output
from ese.pipeline.ranges import RangeDecryptor
from ese.pool import Keys
from ese.report import EncryptionReport, Inspection, Report
from ese.storage.streams import PathOrStream, Sink, Source, open_source
from ese.text import StrPath


class Runner:
    """Works on this machine. A cluster replaces only the last two methods."""

    workers_write_output = False  # then an unfinished output needs a name

    def __init__(self, pool: Keys, progress: Progress | None = None, force: bool = False) -> None:
        self._pool = pool
        self._progress = progress
        self._force = force

    def encrypt(self, src: PathOrStream, dst: PathOrStream, options: Options) -> EncryptionReport:
        with self._ends(src, dst, options.public) as (source, sink):
            writer = ContainerWriter(source, sink, self._pool, options, self._progress)
            self._write_frames(source, writer, options)
        return writer.report

    def decrypt(self, src: PathOrStream, dst: PathOrStream, options: ReadOptions) -> Report:
        with self._ends(src, dst, options.public, self.workers_write_output) as (source, sink):
            self._read_frames(source, sink, options, report := Report())
        return report

    def decrypt_range(
        self, src: PathOrStream, dst: PathOrStream, options: ReadOptions, start: int, stop: int
    ) -> Report:
        with self._ends(src, dst, options.public) as (source, sink):
            return RangeDecryptor(source, self._pool, options, self._progress).run_range(
                start, stop, sink.write
            )

    def verify(self, src: PathOrStream, options: ReadOptions) -> Inspection:
        with open_source(src) as source:
            self._read_frames(source, None, options, report := Inspection())
        return report

    @contextmanager
    def _ends(
        self, src: PathOrStream, dst: PathOrStream, public: StrPath | None, named: bool = False
    ) -> Iterator[tuple[Source, Sink]]:
        with (
            open_source(src) as source,
            open_output(dst, self._pool, public, self._force, source, named) as sink,
        ):
            yield source, sink

    def _write_frames(self, source: Source, writer: ContainerWriter, options: Options) -> None:
        Encryptor(writer, self._pool, options).run(source)

    def _read_frames(self, source: Source, sink: Sink | None, options: ReadOptions, report: Report) -> None:
        write = sink.write if sink else lambda chunk: None
        Decryptor(source, self._pool, options, self._progress).run(write, report)
