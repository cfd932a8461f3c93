# cython: language_level=3, auto_pickle=False, binding=False
"""The binding of estimate.h."""

include "../buffers.pxi"


cdef extern from "estimate/estimate.h" nogil:
    const size_t ESE_MOST_DISTINCT_FINGERPRINTS
    ctypedef struct ese_fingerprint:
        uint64_t end, hash
        unsigned rank
    ctypedef struct ese_fingerprint_sample:
        size_t most_distinct, count
        unsigned level
        ese_fingerprint *listed

    void ese_fingerprint_windows(ese_fingerprint_sample *, const uint8_t *, size_t)
    void ese_fingerprint_lines(ese_fingerprint_sample *, const uint8_t *, size_t)
    uint64_t ese_order0_bits(const uint8_t *, size_t)
    double ese_quality_bits(const uint8_t *, size_t)


def find_fingerprints(data, size_t most_distinct, bint lines):
    """The sample's level, and the end, hash and rank of each fingerprint, in order."""
    cdef Bytes held = readable(data, "data")
    cdef Bytes room = writable(bytearray(sizeof(ese_fingerprint_sample)), "room")
    cdef ese_fingerprint_sample *sample = <ese_fingerprint_sample *>room.start
    sample.most_distinct = min(most_distinct, ESE_MOST_DISTINCT_FINGERPRINTS)
    with nogil:
        if lines:
            ese_fingerprint_lines(sample, held.start, held.size)
        else:
            ese_fingerprint_windows(sample, held.start, held.size)
    return sample.level, [(each.end, each.hash, each.rank) for each in sample.listed[:sample.count]]


def order0_bits(data):
    """An upper bound on the bits needed to code the data, which is low for a flat background."""
    cdef Bytes held = readable(data, "data")
    cdef uint64_t bits
    with nogil:
        bits = ese_order0_bits(held.start, held.size)
    return bits


def fastq_score_bits(scores):
    """The bits that a context-mixing compressor would take for lines of quality scores."""
    cdef Bytes source = readable(scores, "scores")
    cdef double bits
    with nogil:
        bits = ese_quality_bits(source.start, source.size)
    if bits < 0:
        raise MemoryError("no memory for the model of quality scores")
    return bits
