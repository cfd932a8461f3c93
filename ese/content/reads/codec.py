"""The FASTQ codec (docs/format.md): blocks that are coded apart, so that threads can share a chunk."""

import struct
from itertools import pairwise
from typing import NamedTuple

from ese import _codecs
from ese.content import zstd
from ese.content.codecs import Context, damaged
from ese.limits import MAX_FASTQ_BLOCKS
from ese.system.threads import side_by_side

BLOCK_BYTES = 8 << 20  # longer blocks find more overlapping reads; shorter ones keep more threads busy

_HEADER = struct.Struct("<4I")  # sizes of the text, its coded records, its odd bytes, and those packed


class PackedReads(NamedTuple):
    data: bytearray
    scores: bytes  # the quality lines
    packed_scores: int  # the bytes of `data` that they take


def pack(chunk: memoryview, context: Context) -> PackedReads:
    """The chunk may start and end anywhere in a file."""
    step = len(chunk) // max(1, -(-len(chunk) // BLOCK_BYTES)) + 1
    cuts = [
        at + _codecs.fastq_first_record(chunk[at : at + step // 2]) for at in range(step, len(chunk), step)
    ]
    texts = [chunk[start:stop] for start, stop in pairwise([0, *cuts, len(chunk)])]
    blocks = side_by_side(lambda text: _pack_block(text, context), texts, context.threads)
    data, scores, packed_scores = zip(*blocks, strict=True)
    return PackedReads(bytearray().join(data), b"".join(scores), sum(packed_scores))


def unpack_into(packed: memoryview, chunk: memoryview, context: Context) -> None:
    blocks: list[tuple[memoryview, memoryview, int, memoryview]] = []
    while packed:
        if len(packed) < _HEADER.size or len(blocks) == MAX_FASTQ_BLOCKS:
            raise damaged()
        size, coded, odd, packed_odd = _HEADER.unpack_from(packed)
        body = packed[_HEADER.size :]
        room = min(len(chunk), _codecs.FASTQ_MAX_BLOCK_BYTES)
        if not odd <= size <= room or coded + packed_odd > len(body):
            raise damaged()
        blocks.append((body[:coded], body[coded : coded + packed_odd], odd, chunk[:size]))
        packed, chunk = body[coded + packed_odd :], chunk[size:]
    if chunk:
        raise damaged()
    side_by_side(lambda block: _unpack_block(*block, context), blocks, context.threads)


def _pack_block(text: memoryview, context: Context) -> PackedReads:
    work = context.buffers.take(len(text) * 7 // 2)
    try:
        # Odd bytes are those outside any record. If the coder declines the text, all of it is odd.
        coded, odd, scores, packed_scores = _codecs.fastq_pack(text, work) or (text[:0], text, text[:0], 0)
        packed_odd = zstd.pack(odd, context._replace(threads=1)) if odd else odd
        header = _HEADER.pack(len(text), len(coded), len(odd), len(packed_odd))
        return PackedReads(bytearray().join([header, coded, packed_odd]), bytes(scores), packed_scores)
    finally:
        context.buffers.give_back(work)


def _unpack_block(
    coded: memoryview, packed_odd: memoryview, size: int, text: memoryview, context: Context
) -> None:
    odd = memoryview(bytearray(size)) if coded else text
    if len(odd) != size or bool(odd) != bool(packed_odd):
        raise damaged()
    if odd:
        zstd.unpack_into(packed_odd, odd, context)
    if coded and not _codecs.fastq_unpack(coded, odd, text):
        raise damaged()
