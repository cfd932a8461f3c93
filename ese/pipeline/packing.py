"""Pack and estimate: all that happens to a chunk before key is needed, and the way back."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import xxhash

from ese import _kernels
from ese.container.frames import Content
from ese.container.public import start_digest
from ese.content import recognise
from ese.content.codecs import Context, Packed, Packer, unpack
from ese.content.kind import Examined, Kind
from ese.content.reads import SNIFF_BYTES as SNIFF_BYTES
from ese.errors import DamagedFile
from ese.estimators.credit import Assessment, as_asserted, assess
from ese.estimators.repeats import opening_of
from ese.options import Options
from ese.pipeline.chunks import Chunk
from ese.system.memory import Buffers
from ese.system.threads import Pipeline


class Outline(NamedTuple):
    """All that a chunk's lease depends on."""

    source_bytes: int
    packed_bytes: int
    assessment: Assessment
    start_digest: bytes
    last: bool


class PackedChunk(NamedTuple):
    content: Content
    outline: Outline


class _Staged(NamedTuple):
    chunk: Chunk
    examined: Examined
    first: bool


class ChunkPacker:
    """Packs the chunks of one file, in order, and assesses the entropy of each."""

    def __init__(self, options: Options, buffers: Buffers) -> None:
        self._options = options
        asserted = options.asserted_bits(options.chunk) > 0
        self._context = Context(options.threads or _kernels.default_threads(), buffers)
        self._assesses = options.entropy is None or asserted
        self._credit_general = options.credit_general or asserted
        self._kind: Kind | None = None
        self._offset = 0

    def skip(self, earlier: Iterable[memoryview], offset: int) -> bool:
        """Start at `offset`. `earlier` is the file up to there, and is read only as far as packing needs.

        Returns whether chunks can be assessed that way too, or only packed.
        """
        position, self._offset = 0, offset
        for data in earlier:
            if self._kind_of(data).skim(data, position):
                break
            position += len(data)
        return not (self._options.entropy is None and self._kind and self._kind.in_order)

    def run(self, chunks: Iterable[Chunk], take: Callable[[PackedChunk], object]) -> None:
        """Pack and assess the next chunks, with no stage after that."""
        with Pipeline(self.pack, self.assess, take) as pipeline:
            for chunk in chunks:
                pipeline.put(chunk, len(chunk.data))
            pipeline.drain()

    def pack(self, chunk: Chunk) -> _Staged:
        examined = Examined(Packed(Packer.STORED, chunk.data))
        # An estimate needs the packed size even if the chunk is stored as it is.
        if self._options.entropy is None or not self._options.no_pack:
            examined = self._kind_of(chunk.data).examine(chunk.data, self._offset, chunk.last)
        staged = _Staged(chunk, examined, first=self._offset == 0)
        self._offset += len(chunk.data)
        return staged

    def assess(self, staged: _Staged) -> PackedChunk:
        """This uses up the chunk's buffer."""
        options = self._options
        chunk, (shortest, evidence), first = staged
        content = self.content(staged)

        if options.entropy is not None:
            assessment = as_asserted(options.asserted_bits(len(content.packed)), evidence)
        else:
            outside = [command.on(evidence.material, chunk.data) for command in options.estimators]
            assessment = assess(
                evidence, len(shortest.data), options.margin, options.profile, outside, self._context.threads
            )
        if first and self._assesses and (assessment.entropy_bits or not chunk.last):
            assessment = assessment._replace(opening=opening_of(chunk.data))

        outline = Outline(
            len(chunk.data), len(content.packed), assessment, start_digest(chunk.data), chunk.last
        )
        unused = shortest.data if options.no_pack else chunk.data
        if unused is not content.packed:
            self._context.buffers.give_back(unused)
        return PackedChunk(content, outline)

    def content(self, staged: _Staged) -> Content:
        chunk, (shortest, _), _ = staged
        kept = Packed(Packer.STORED, chunk.data) if self._options.no_pack else shortest
        return Content(kept.data, kept.packer, len(chunk.data), _checksum(chunk.data))

    def _kind_of(self, start: memoryview) -> Kind:
        self._kind = self._kind or recognise(start, self._context, self._assesses, self._credit_general)
        return self._kind


def unpack_chunk(content: Content, threads: int | None, buffers: Buffers) -> memoryview:
    """The source bytes, checked. This uses up the content's buffer."""
    context = Context(threads or _kernels.default_threads(), buffers)
    chunk = unpack(Packed(content.packer, content.packed), content.source_bytes, context)
    if len(chunk) != content.source_bytes or _checksum(chunk) != content.checksum:
        raise DamagedFile("its checksum is wrong; the pool's key may be corrupt, so try a backup of the pool")
    return chunk


def _checksum(chunk: memoryview) -> bytes:
    return xxhash.xxh3_128_digest(chunk)
