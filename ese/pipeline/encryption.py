"""Encryption: read → pack → estimate → lease → pad → seal → tag → write."""

from collections import deque
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from ese.container.chain import Chain
from ese.container.frames import Frame, build_frame
from ese.container.layout import Head
from ese.estimators.credit import Credit
from ese.keyranges import key_bytes
from ese.options import Options, Progress
from ese.pipeline.chunks import Chunk, read_chunks
from ese.pipeline.leasing import Leaser
from ese.pipeline.packing import ChunkPacker, Outline, PackedChunk
from ese.pipeline.supplies import check_supplies
from ese.pool import Keys
from ese.report import EncryptionReport, named_key
from ese.storage.streams import Sink, Source
from ese.system.memory import Buffers
from ese.system.threads import Pipeline


class ContainerWriter:
    """Puts sealed frames in a sink, in order, and counts them. Its `leaser` spends their key."""

    def __init__(
        self, source: Source | None, sink: Sink, pool: Keys, options: Options, progress: Progress | None
    ) -> None:
        self.leaser = Leaser(pool, options, sink.path, source)
        self.report = EncryptionReport()
        self._sink = sink
        self._progress = progress

    def write(self, head: Head, parts: Iterable[bytes | memoryview], chunk: Outline, credit: Credit) -> None:
        header = self.leaser.header
        if head.links.number == 0:
            self._sink.write(header.encode())
        for part in parts:
            self._sink.write(part)
        self.report.count(header, head)
        self.report.count_credit(chunk.assessment, credit)
        if self._progress:
            self._progress(head.source_bytes, key_bytes(named_key(header, head)))


class _Leased(NamedTuple):
    chunk: PackedChunk
    head: Head
    credit: Credit
    public: memoryview


class Encryptor:
    """Makes one container on this machine: from a source, or from chunks added inside `with pipeline`."""

    def __init__(self, writer: ContainerWriter, pool: Keys, options: Options) -> None:
        self._writer = writer
        self._pool = pool
        self._options = options
        self._chain = Chain()
        self._credit = Credit()  # the latest chunk's
        self.buffers = Buffers()
        self._packer = packer = ChunkPacker(options, self.buffers)
        self.pipeline = Pipeline(packer.pack, packer.assess, self._lease, self._build, self._write)

    def run(self, source: Source) -> None:
        chunks = read_chunks(source, self._options.chunk, self.buffers)
        ahead: deque[PackedChunk] = deque()

        def pack_ahead(count: int) -> list[Outline]:
            self._packer.run(islice(chunks, count), ahead.append)
            return [chunk.outline for chunk in ahead]

        with self.pipeline:
            check_supplies(source, self._pool, self._options, pack_ahead)
            while ahead:
                size = ahead[0].outline.source_bytes
                self.pipeline.put(ahead.popleft(), size, first_stage=2)
            for chunk in chunks:
                self.add(chunk)
            self.pipeline.drain()

    def add(self, chunk: Chunk) -> None:
        """Take over a chunk's buffer. After the last chunk, the container is complete."""
        self.pipeline.put(chunk, len(chunk.data))
        if chunk.last:
            self.pipeline.drain()

    def _lease(self, chunk: PackedChunk) -> _Leased:
        leaser = self._writer.leaser
        head, self._credit = leaser.lease(chunk.outline, self._chain.links, self._credit)
        self._chain.advance(head)
        return _Leased(chunk, head, self._credit, leaser.public_for(head))

    def _build(self, leased: _Leased) -> tuple[Frame, _Leased]:
        chunk, head, _, public = leased
        header = self._writer.leaser.header
        return build_frame(header, head, chunk.content, public, self._pool, self._options.threads), leased

    def _write(self, built: tuple[Frame, _Leased]) -> None:
        frame, (chunk, head, credit, _) = built
        self._writer.write(head, frame.parts(), chunk.outline, credit)
        self.buffers.give_back(frame.body)
