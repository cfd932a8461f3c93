"""What runs on workers. A task may run anywhere and more than once, and never opens the ledger."""

import os
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import xxhash

from ese.cluster import cache
from ese.cluster.dask import worker_address
from ese.cluster.storage import SharedFile, Survey, Workspace, read_at
from ese.container.frames import Content, build_frame
from ese.container.layout import Head, Header
from ese.container.reader import ContainerReader
from ese.errors import Error
from ese.options import Options, ReadOptions
from ese.pipeline.chunks import Chunk
from ese.pipeline.decryption import FrameOpener
from ese.pipeline.packing import SNIFF_BYTES, ChunkPacker
from ese.pool import LocatedKey
from ese.schemes import public_bytes
from ese.storage.files import file_errors, sync
from ese.system.memory import Buffers, allocate
from ese.text import shown


class Encryption(NamedTuple):
    source: SharedFile
    options: Options

    @property
    def chunks(self) -> int:
        return max(1, -(-self.source.version.size // self.options.chunk))

    def needs_order(self) -> bool:
        """Whether one task must survey all chunks, as for gzip, which cannot be entered in the middle."""
        return self.chunks > 1 and not self._packer(1, self.options)[1]

    def survey(self, workspace: Workspace, numbers: range) -> list[str]:
        """Pack and assess some chunks. Returns the names of their surveys."""
        packer, _ = self._packer(numbers.start, self.options)
        names = []
        for number in numbers:
            workspace.check_open()
            content, outline = packer.assess(packer.pack(self._chunk(number)))
            names.append(name := f"{os.urandom(16).hex()}.survey")
            workspace.save(name, Survey(outline, _digest(content), worker_address()))
            cache.keep(name, content)
        return names

    def seal(self, workspace: Workspace, survey: str, header: Header, head: Head, key: LocatedKey) -> bool:
        """Whether the frame has been delivered. If not, its lease is lost."""
        workspace.check_open()
        # Packed before the claim, so that a worker that dies at it costs no key.
        content = cache.take(survey) or self._pack_again(head.links.number, workspace.load(survey))
        size = public_bytes(header.scheme, head.field)
        public = read_at(workspace.public, 0, size) if size else allocate(0)
        if not workspace.claim(head.nonce):
            return workspace.is_delivered(head.nonce)
        frame = build_frame(header, head, content, public, key, self.options.threads)
        return workspace.deliver(head.nonce, frame.parts())

    def _pack_again(self, number: int, survey: Survey) -> Content:
        packer, _ = self._packer(number, replace(self.options, entropy=Fraction(0)))  # assesses nothing
        content = packer.content(packer.pack(self._chunk(number)))
        if _digest(content) != survey.digest:
            raise Error(
                f"two workers packed {shown(self.source.path)} differently; "
                "install the same versions of ese and its libraries on all of them"
            )
        return content

    def _packer(self, number: int, options: Options) -> tuple[ChunkPacker, bool]:
        packer = ChunkPacker(options, Buffers())
        offset, step = number * options.chunk, min(options.chunk, SNIFF_BYTES)
        earlier = (self.source.read(at, min(step, offset - at)) for at in range(0, offset, step))
        return packer, packer.skip(earlier, offset)

    def _chunk(self, number: int) -> Chunk:
        offset = number * self.options.chunk
        size = min(self.options.chunk, self.source.version.size - offset)
        return Chunk(self.source.read(offset, size), last=number == self.chunks - 1)


def _digest(content: Content) -> bytes:
    return bytes([content.packer]) + content.checksum + xxhash.xxh3_128_digest(content.packed)


class Placed(NamedTuple):
    head: Head
    offset: int  # in the container, just past the head


class Decryption(NamedTuple):
    container: SharedFile
    name: str  # as the user gave it
    options: ReadOptions
    output: Path | None  # None to verify only

    def open(self, place: Placed, carriers: tuple[Placed, ...], key: LocatedKey) -> None:
        """Check one frame and write its chunk. `carriers` are the earlier frames that add to X."""
        buffers = Buffers()
        with self.container.open() as source:
            reader = ContainerReader(source, buffers)
            opener = FrameOpener(self.name, reader.header, self.options)
            for head, offset in carriers:
                opener.public.part_for(head, source.read_at(offset, head.carried_bytes))
            source.seek(place.offset)
            frame = reader.read_rest(place.head)
        opener.unseal(frame, key)
        chunk = opener.unpack(frame.head, opener.unpad(frame, key), buffers)
        if self.output:
            # A second run writes the same bytes to the same place.
            with file_errors(self.output, "write"), self.output.open("r+b") as file:
                file.seek(frame.head.links.number * reader.header.chunk_bytes)
                file.write(chunk)
                file.flush()
                sync(file.fileno())
