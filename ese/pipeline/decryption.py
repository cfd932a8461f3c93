"""The way out: read → check both tags → unseal → unpad → unpack → check the checksum → write."""

from collections.abc import Callable, Generator, Iterable
from typing import TypeVar

from ese.container.frames import Content, Frame, unpad_frame, unseal_frame
from ese.container.layout import Head
from ese.container.public import PublicFile, PublicString
from ese.container.reader import ContainerReader, located
from ese.errors import DamagedFile
from ese.options import check_public
from ese.pipeline.packing import unpack_chunk
from ese.pool import Keys
from ese.report import Report
from ese.schemes import public_bytes
from ese.storage.streams import Source
from ese.system.memory import Buffers
from ese.system.threads import Pipeline
from ese.text import StrPath

_Report = TypeVar("_Report", bound=Report)


class Decryptor:
    """Reads one container. No byte of a chunk is released before its whole frame has passed every check."""

    def __init__(self, source: Source, pool: Keys, threads: int | None, public: StrPath | None) -> None:
        check_public(public)
        self._name = source.name
        self._pool = pool
        self._threads = threads
        self._buffers = Buffers()
        self._reader = ContainerReader(source, self._buffers)
        header = self._reader.header
        with located(self._name):
            self._public = (
                PublicString() if header.public_digest is None else PublicFile.named_in(header, public)
            )

    def run(self, write: Callable[[memoryview], object], report: _Report) -> _Report:
        """Pass every chunk to `write`, which must not keep it, and count the frames in `report`."""

        def write_and_reuse(chunk: memoryview) -> None:
            write(chunk)
            self._buffers.give_back(chunk)

        with Pipeline(self._open, self._unpack, write_and_reuse) as pipeline:
            self._feed(pipeline, self._reader.frames(), report)
        return report

    def chunks(self) -> Generator[memoryview, None, None]:
        """Decrypt each chunk when it is asked for. It is valid until the next one is."""
        ready: list[memoryview] = []
        with Pipeline(self._open, self._unpack, ready.append) as pipeline:
            for frame in self._reader.frames():
                pipeline.put(frame, frame.head.source_bytes)
                pipeline.drain()
                yield ready[0]
                self._buffers.give_back(ready.pop())

    def _feed(self, pipeline: Pipeline, frames: Iterable[Frame], report: Report) -> None:
        try:
            for frame in frames:
                report.count(self._reader.header, frame.head)
                pipeline.put(frame, frame.head.source_bytes)
        except DamagedFile:
            pipeline.drain()  # a fault in an earlier frame comes first, whichever thread is quicker
            raise
        pipeline.drain()

    def _unseal(self, frame: Frame) -> None:
        header, head = self._reader.header, frame.head
        with located(self._name, head.links.number):
            unseal_frame(header, frame._replace(public=self._public.part_for(head, frame.public)), self._pool)
        self._pool.disable_if_key_reused(head.tag_key, head.nonce, [header.seal_key, *head.pad_key])

    def _open(self, frame: Frame) -> tuple[Head, Content]:
        header, head = self._reader.header, frame.head
        self._unseal(frame)
        with located(self._name, head.links.number):
            public = self._public.prefix(public_bytes(header.scheme, head.field))
            return head, unpad_frame(header, frame, public, self._pool, self._threads)

    def _unpack(self, opened: tuple[Head, Content]) -> memoryview:
        head, content = opened
        with located(self._name, head.links.number):
            return unpack_chunk(content, self._threads, self._buffers)
