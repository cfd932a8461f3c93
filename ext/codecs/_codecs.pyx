# cython: language_level=3, auto_pickle=False, binding=False
"""The binding of fastq.h."""

include "../buffers.pxi"


cdef extern from "codecs/fastq.h" nogil:
    const size_t ESE_FASTQ_MAX_BLOCK_BYTES
    enum:
        ESE_FASTQ_DONE
        ESE_FASTQ_NO_MEMORY
    ctypedef struct ese_fastq_sizes:
        size_t coded, odd, scores, coded_scores

    size_t ese_fastq_first_record(const uint8_t *, size_t)
    size_t ese_fastq_scores(const uint8_t *, size_t, uint8_t *, size_t *)
    int ese_fastq_pack(const uint8_t *, size_t, uint8_t *, uint8_t *, uint8_t *, uint8_t *, ese_fastq_sizes *)
    int ese_fastq_unpack(const uint8_t *, size_t, const uint8_t *, size_t, uint8_t *, size_t)


FASTQ_MAX_BLOCK_BYTES = ESE_FASTQ_MAX_BLOCK_BYTES


cdef bint fastq_done(int status) except -1:
    if status == ESE_FASTQ_NO_MEMORY:
        raise MemoryError("no memory for the FASTQ coder")
    return status == ESE_FASTQ_DONE


def fastq_first_record(text):
    """Where the first whole record starts, or the text's length if there is none."""
    cdef Bytes source = readable(text, "text")
    cdef size_t start
    with nogil:
        start = ese_fastq_first_record(source.start, source.size)
    return start


def fastq_scores(text):
    """The quality lines of the whole records, and where the last of those records ends."""
    cdef Bytes source = readable(text, "text"), scores = output(None, source.size // 2)
    cdef size_t size, used
    with nogil:
        size = ese_fastq_scores(source.start, source.size, scores.start, &used)
    return scores.owner[:size], used


def fastq_pack(text, work):
    """The coded block, the bytes outside whole records, the quality lines, and their coded size; or None.

    The first three are views of `work`, which is 3.5 times as long as the text.
    """
    cdef Bytes source = readable(text, "text"), room = writable(work, "work")
    cdef size_t n = source.size
    cdef ese_fastq_sizes sizes
    cdef int status
    if n > ESE_FASTQ_MAX_BLOCK_BYTES or room.size < 3 * n + n // 2:
        raise UsageError("a FASTQ block is too long, or its work space too short")
    source = unaliased(source, room)
    with nogil:
        status = ese_fastq_pack(
            source.start, n, room.start, room.start + n, room.start + 3 * n, room.start + 2 * n, &sizes)
    if not fastq_done(status):
        return None
    view = memoryview(work)
    return view[:sizes.coded], view[n:][:sizes.odd], view[3 * n:][:sizes.scores], sizes.coded_scores


def fastq_unpack(coded, odd, out):
    """Whether the block was valid, and so has filled `out`."""
    cdef Bytes to = writable(out, "out")
    cdef Bytes main = unaliased(readable(coded, "coded"), to), rest = unaliased(readable(odd, "odd"), to)
    cdef int status
    if to.size > ESE_FASTQ_MAX_BLOCK_BYTES:
        return False
    with nogil:
        status = ese_fastq_unpack(main.start, main.size, rest.start, rest.size, to.start, to.size)
    return fastq_done(status)
