# cython: language_level=3, auto_pickle=False, binding=False
"""The binding of estimate.h."""

include "../buffers.pxi"


cdef extern from "estimate/estimate.h" nogil:
    const size_t ESE_MOST_DISTINCT_MARKS
    ctypedef struct ese_mark:
        uint64_t end, fingerprint
        unsigned rank
    ctypedef struct ese_marks:
        size_t most_distinct, count
        unsigned level
        ese_mark *marks

    void ese_mark_windows(ese_marks *, const uint8_t *, size_t)
    void ese_mark_lines(ese_marks *, const uint8_t *, size_t)
    uint64_t ese_weigh(const uint8_t *, size_t)
    double ese_fastq_score_bits(const uint8_t *, size_t)


def find_marks(data, size_t most_distinct, bint lines):
    """The sample's level, and the end, fingerprint and rank of each mark, in order."""
    cdef Bytes held = readable(data, "data")
    cdef Bytes room = writable(bytearray(sizeof(ese_marks)), "room")
    cdef ese_marks *sample = <ese_marks *>room.start
    sample.most_distinct = min(most_distinct, ESE_MOST_DISTINCT_MARKS)
    with nogil:
        if lines:
            ese_mark_lines(sample, held.start, held.size)
        else:
            ese_mark_windows(sample, held.start, held.size)
    return sample.level, [(mark.end, mark.fingerprint, mark.rank) for mark in sample.marks[:sample.count]]


def weigh(data):
    cdef Bytes held = readable(data, "data")
    cdef uint64_t bits
    with nogil:
        bits = ese_weigh(held.start, held.size)
    return bits


def fastq_score_bits(scores):
    cdef Bytes source = readable(scores, "scores")
    cdef double bits
    with nogil:
        bits = ese_fastq_score_bits(source.start, source.size)
    if bits < 0:
        raise MemoryError("no memory for the model of quality scores")
    return bits
