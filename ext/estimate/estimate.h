/* Measurements for the entropy estimate: fingerprints that reveal repeats, and code lengths. */
#pragma once

#include "../common.h"

#define ESE_MOST_DISTINCT_FINGERPRINTS 1024
#define ESE_MOST_FINGERPRINTS 8192

typedef struct {
    uint64_t end, hash;
    unsigned rank; /* one place in 2^r has rank r or more */
} ese_fingerprint;

typedef struct {
    size_t most_distinct;
    unsigned level; /* the least rank that is kept; it rises until the fingerprints are few enough */
    size_t count, distinct; /* entries in `listed` and in `known` */
    size_t distinct_seen;   /* also counts those that a higher level has since dropped */
    ese_fingerprint listed[ESE_MOST_FINGERPRINTS];
    struct {
        ese_fingerprint fingerprint;
        size_t listed_at; /* the value of `distinct_seen` when it was last listed */
    } known[ESE_MOST_DISTINCT_FINGERPRINTS + 1];
} ese_fingerprint_sample;

/* Each fills a zeroed sample whose `most_distinct` is set. */
void ese_fingerprint_windows(ese_fingerprint_sample *sample, const uint8_t *data, size_t size);
void ese_fingerprint_lines(ese_fingerprint_sample *sample, const uint8_t *data, size_t size);

/* Bits that would suffice to code the data: few for a flat background, and generous for all else. */
uint64_t ese_order0_bits(const uint8_t *data, size_t size);

/* The bits that a context-mixing compressor would take for lines of quality scores, or -1 if memory is short. */
double ese_quality_bits(const uint8_t *scores, size_t size);
