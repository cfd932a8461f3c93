/* Measurements for the entropy estimate: fingerprints that reveal repeats, and code lengths. */
#pragma once

#include "../common.h"

#define ESE_MOST_DISTINCT_MARKS 1024
#define ESE_MOST_MARKS 8192

typedef struct {
    uint64_t end, fingerprint;
    unsigned rank; /* one place in 2^r has rank r or more */
} ese_mark;

typedef struct {
    size_t most_distinct;
    unsigned level; /* the least rank that is kept; it rises until the marks are few enough */
    size_t count, distinct, arrivals;
    ese_mark marks[ESE_MOST_MARKS];
    struct {
        ese_mark mark;
        size_t listed_at; /* the value of `arrivals` when it was last listed */
    } known[ESE_MOST_DISTINCT_MARKS + 1];
} ese_marks;

/* Each fills a zeroed sample whose `most_distinct` is set. */
void ese_mark_windows(ese_marks *sample, const uint8_t *data, size_t size);
void ese_mark_lines(ese_marks *sample, const uint8_t *data, size_t size);

/* Bits that would suffice to code the data: few for a flat background, and generous for all else. */
uint64_t ese_weigh(const uint8_t *data, size_t size);

/* The bits that a context-mixing compressor would take for lines of quality scores, or -1 if memory is short. */
double ese_fastq_score_bits(const uint8_t *scores, size_t size);
