"""Decryption: read → check both tags → unseal → unpad → unpack → check the checksum → write."""

from collections.abc import Callable, Generator, Iterable

from ese.container.frames import Content, Frame, FrameKeys, unpad_frame, unseal_frame
from ese.container.layout import HEADER_BYTES, Head, Header
from ese.container.public import PublicFile, PublicString
from ese.container.reader import ContainerReader, located
from ese.errors import DamagedFile
from ese.options import Progress, ReadOptions
from ese.pipeline.packing import unpack_chunk
from ese.pool import Keys
from ese.report import Report
from ese.schemes import public_bytes
from ese.storage.streams import Source
from ese.system.memory import Buffers
from ese.system.threads import Pipeline


class FrameOpener:
    """Checks and decrypts the frames of one container, here or on a worker. Errors say where they arose."""

    def __init__(self, name: str, header: Header, options: ReadOptions) -> None:
        self._name = name
        self._header = header
        self._threads = options.threads
        with located(name):
            outside = header.public_digest is not None
            self.public = PublicFile.named_in(header, options.public) if outside else PublicString()

    def unseal(self, frame: Frame, key: FrameKeys) -> None:
        head = frame.head
        with located(self._name, head.links.number):
            unseal_frame(self._header, frame._replace(public=self.public.part_for(head, frame.public)), key)

    def unpad(self, frame: Frame, key: FrameKeys) -> Content:
        with located(self._name, frame.head.links.number):
            public = self.public.prefix(public_bytes(self._header.scheme, frame.head.field))
            return unpad_frame(self._header, frame, public, key, self._threads)

    def unpack(self, head: Head, content: Content, buffers: Buffers) -> memoryview:
        with located(self._name, head.links.number):
            return unpack_chunk(content, self._threads, buffers)


def count_frame(header: Header, head: Head, report: Report, progress: Progress | None) -> None:
    report.count(header, head)
    if progress:
        progress(head.frame_bytes + (0 if head.links.number else HEADER_BYTES), 0)


def check_key_was_not_reused(header: Header, head: Head, pool: Keys) -> None:
    """Call this for each frame that has verified."""
    pool.disable_if_key_reused(head.tag_key, head.nonce, [header.seal_key, *head.pad_key])


class Decryptor:
    """Reads one container. No byte of a chunk is released before its whole frame has passed every check."""

    def __init__(
        self, source: Source, pool: Keys, options: ReadOptions, progress: Progress | None = None
    ) -> None:
        self._pool = pool
        self._progress = progress
        self._buffers = Buffers()
        self._reader = ContainerReader(source, self._buffers)
        self._opener = FrameOpener(source.name, self._reader.header, options)

    def run(self, write: Callable[[memoryview], object], report: Report) -> None:
        """Pass every chunk to `write`, which must not keep it, and count the frames in `report`."""

        def write_and_reuse(chunk: memoryview) -> None:
            write(chunk)
            self._buffers.give_back(chunk)

        with Pipeline(self._open, self._unpack, write_and_reuse) as pipeline:
            self._feed(pipeline, self._reader.frames(), report)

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
                count_frame(self._reader.header, frame.head, report, self._progress)
                pipeline.put(frame, frame.head.source_bytes)
        except DamagedFile:
            pipeline.drain()  # a fault in an earlier frame comes first, whichever thread is quicker
            raise
        pipeline.drain()

    def _unseal(self, frame: Frame) -> None:
        self._opener.unseal(frame, self._pool)
        check_key_was_not_reused(self._reader.header, frame.head, self._pool)

    def _open(self, frame: Frame) -> tuple[Head, Content]:
        self._unseal(frame)
        return frame.head, self._opener.unpad(frame, self._pool)

    def _unpack(self, opened: tuple[Head, Content]) -> memoryview:
        return self._opener.unpack(*opened, self._buffers)
