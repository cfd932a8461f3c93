"""The way in: read → pack → estimate → lease → pad → seal → tag → write."""

from collections.abc import Callable
from typing import NamedTuple

from ese.container.chain import Chain
from ese.container.frames import Content, Frame, build_frame
from ese.container.layout import Head
from ese.estimators.credit import Credit
from ese.keyranges import key_bytes
from ese.options import Options
from ese.pipeline.chunks import Chunk, read_chunks
from ese.pipeline.leasing import Leaser, Outline
from ese.pipeline.packing import ChunkPacker, PackedChunk
from ese.pipeline.supplies import check_supplies
from ese.pool import Keys
from ese.report import EncryptionReport, named_key
from ese.storage.streams import Sink, Source
from ese.system.memory import Buffers
from ese.system.threads import Pipeline

Progress = Callable[[int, int], object]  # is told of further bytes of input, and of key


def encrypt_stream(
    source: Source, sink: Sink, pool: Keys, options: Options, progress: Progress | None = None
) -> EncryptionReport:
    encryptor = Encryptor(sink, pool, options, source)
    encryptor.progress = progress
    check_supplies(source, pool, options)
    with encryptor.pipeline:
        for chunk in read_chunks(source, options.chunk, encryptor.buffers):
            encryptor.add(chunk)
    return encryptor.report


class _Leased(NamedTuple):
    head: Head
    content: Content
    public: memoryview


class Encryptor:
    """Writes one container. Add its chunks in order, inside `with encryptor.pipeline`."""

    progress: Progress | None = None

    def __init__(self, sink: Sink, pool: Keys, options: Options, source: Source | None = None) -> None:
        self._leaser = Leaser(pool, options, sink.path, source)
        self._sink = sink
        self._pool = pool
        self._options = options
        self._chain = Chain()
        self._credit = Credit()  # the latest chunk's
        self.report = EncryptionReport()
        self.buffers = Buffers()
        packer = ChunkPacker(options, self.buffers)
        self.pipeline = Pipeline(packer.pack, packer.assess, self._lease, self._build, self._write)

    def add(self, chunk: Chunk) -> None:
        """Take over a chunk's buffer. After the last chunk, the container is complete."""
        self._leaser.check_not_public(chunk.data)
        self.pipeline.put(chunk, len(chunk.data))
        if chunk.last:
            self.pipeline.drain()

    def _lease(self, chunk: PackedChunk) -> _Leased:
        content = chunk.content
        outline = Outline(content.source_bytes, len(content.packed), chunk.assessment, chunk.last)
        head, self._credit = self._leaser.lease(outline, self._chain.links, self._credit)
        self._chain.advance(head)
        self.report.count(self._leaser.header, head)
        self.report.count_credit(chunk.assessment, self._credit)
        return _Leased(head, content, self._leaser.public_for(head))

    def _build(self, leased: _Leased) -> Frame:
        return build_frame(self._leaser.header, *leased, self._pool, self._options.threads)

    def _write(self, frame: Frame) -> None:
        if frame.head.links.number == 0:
            self._sink.write(self._leaser.header.encode())
        for part in frame.parts():
            self._sink.write(part)
        self.buffers.give_back(frame.body)
        if self.progress:
            self.progress(frame.head.source_bytes, key_bytes(named_key(self._leaser.header, frame.head)))
