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
from ese.container.frames import Content, Frame, build_frame, unpad_frame, unseal_frame
from ese.container.layout import LABEL_BYTES, TAG_BYTES, Head, Header
from ese.container.public import PublicFile, PublicString
from ese.errors import Error
from ese.options import Options
from ese.pipeline.chunks import Chunk
from ese.pipeline.leasing import Outline
from ese.pipeline.packing import SNIFF_BYTES, ChunkPacker, unpack_chunk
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
        return max(1, -(-self.source.status.st_size // self.options.chunk))

    def needs_order(self) -> bool:
        """Whether one task must survey all chunks, as for gzip, which cannot be entered in the middle."""
        return self.chunks > 1 and not self._packer(1, self.options)[1]

    def survey(self, workspace: Workspace, numbers: range) -> list[str]:
        """Pack and assess some chunks. Returns the names of their surveys."""
        packer, _ = self._packer(numbers.start, self.options)
        names = []
        for number in numbers:
            workspace.check_open()
            content, assessment, last = packer.assess(packer.pack(self._chunk(number)))
            outline = Outline(content.source_bytes, len(content.packed), assessment, last)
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
        size = min(self.options.chunk, self.source.status.st_size - offset)
        return Chunk(self.source.read(offset, size), last=number == self.chunks - 1)


def _digest(content: Content) -> bytes:
    return bytes([content.packer]) + content.checksum + xxhash.xxh3_128_digest(content.packed)


class Placed(NamedTuple):
    head: Head
    offset: int  # in the container, just past the head


class Decryption(NamedTuple):
    container: SharedFile
    header: Header
    public_file: Path | None
    output: Path | None  # None to verify only
    threads: int

    def open(self, frame: Placed, carriers: tuple[Placed, ...], key: LocatedKey) -> None:
        """Check one frame and write its chunk. `carriers` are the frames up to it that add to X."""
        head = frame.head
        public = self._public(carriers)
        size = LABEL_BYTES + head.packed_bytes
        rest = self.container.read(frame.offset + head.carried_bytes, size + 2 * TAG_BYTES)
        added = public[head.links.public_start :]
        sealed = Frame(head, added, rest[:LABEL_BYTES], rest[LABEL_BYTES:size], bytes(rest[size:]))
        unseal_frame(self.header, sealed, key)
        public = public[: public_bytes(self.header.scheme, head.field)]
        content = unpad_frame(self.header, sealed, public, key, self.threads)
        chunk = unpack_chunk(content, self.threads, Buffers())
        if self.output:
            # A second run writes the same bytes to the same place.
            with file_errors(self.output, "write"), self.output.open("r+b") as file:
                file.seek(head.links.number * self.header.chunk_bytes)
                file.write(chunk)
                file.flush()
                sync(file.fileno())

    def _public(self, carriers: tuple[Placed, ...]) -> memoryview:
        outside = self.header.public_digest is not None
        public = PublicFile.named_in(self.header, self.public_file) if outside else PublicString()
        for head, offset in carriers:
            public.part_for(head, self.container.read(offset, head.carried_bytes))
        return public.prefix(sum(head.public_bytes for head, _ in carriers))
