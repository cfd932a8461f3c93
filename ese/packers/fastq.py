"""The FASTQ packer (docs/format.md): blocks that are coded apart, so that threads can share a chunk."""

import struct
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from ese import _codecs, _kernels
from ese.limits import MAX_FASTQ_BLOCKS
from ese.packers import zstd
from ese.system.memory import Buffers
from ese.system.threads import side_by_side

BLOCK_BYTES = 8 << 20  # longer blocks find more overlapping reads; shorter ones keep more threads busy

_HEADER = struct.Struct("<4I")  # the sizes of the text, its coded records, its odd bytes, and those packed


class Block(NamedTuple):
    packed: bytes
    scores: bytes  # its quality lines
    packed_scores: int  # the part of `packed` that they take


def pack(chunk: memoryview, threads: int | None, buffers: Buffers) -> list[Block]:
    """Blocks that, joined, unpack to the chunk. It may start and end anywhere in a file."""
    step = len(chunk) // max(1, -(-len(chunk) // BLOCK_BYTES)) + 1
    cuts = [
        at + _codecs.fastq_first_record(chunk[at : at + step // 2]) for at in range(step, len(chunk), step)
    ]
    texts = [chunk[start:stop] for start, stop in pairwise([0, *cuts, len(chunk)])]
    return side_by_side(partial(_pack_block, buffers=buffers), texts, threads or _kernels.default_threads())


def unpack_into(packed: memoryview, chunk: memoryview, threads: int | None) -> None:
    jobs: list[tuple[memoryview, memoryview, int, memoryview]] = []
    while packed:
        if len(packed) < _HEADER.size or len(jobs) == MAX_FASTQ_BLOCKS:
            raise zstd.damaged()
        size, coded, odd, packed_odd = _HEADER.unpack_from(packed)
        body = packed[_HEADER.size :]
        room = min(len(chunk), _codecs.FASTQ_MAX_BLOCK_BYTES)
        if not odd <= size <= room or coded + packed_odd > len(body):
            raise zstd.damaged()
        jobs.append((body[:coded], body[coded : coded + packed_odd], odd, chunk[:size]))
        packed, chunk = body[coded + packed_odd :], chunk[size:]
    if chunk:
        raise zstd.damaged()
    side_by_side(lambda job: _unpack_block(*job), jobs, threads or _kernels.default_threads())


def _pack_block(text: memoryview, buffers: Buffers) -> Block:
    work = buffers.take(len(text) * 7 // 2)
    try:
        if parts := _codecs.fastq_pack(text, work):
            coded, odd, scores, packed_scores = parts
            return Block(_frame(len(text), coded, odd), bytes(scores), packed_scores)
        return Block(_frame(len(text), text[:0], text), b"", 0)
    finally:
        buffers.give_back(work)


def _frame(size: int, coded: memoryview, odd: memoryview) -> bytes:
    packed_odd = zstd.pack(odd, 1) if odd else odd
    return b"".join([_HEADER.pack(size, len(coded), len(odd), len(packed_odd)), coded, packed_odd])


def _unpack_block(coded: memoryview, packed_odd: memoryview, odd_bytes: int, text: memoryview) -> None:
    odd = memoryview(bytearray(odd_bytes)) if coded else text
    if len(odd) != odd_bytes or bool(odd) != bool(packed_odd):
        raise zstd.damaged()
    if odd:
        zstd.unpack_into(packed_odd, odd)
    if coded and not _codecs.fastq_unpack(coded, odd, text):
        raise zstd.damaged()
