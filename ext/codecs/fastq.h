/* The FASTQ packer's block coder (docs/format.md).
 *
 * "Scores" are the quality lines of a text's whole records, unwrapped, each ended by a line feed.
 * "Odd" bytes are all that belongs to no whole record.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define ESE_FASTQ_MAX_BLOCK_BYTES ((size_t)1 << 24)

enum { ESE_FASTQ_DONE, ESE_FASTQ_FAILED, ESE_FASTQ_NO_MEMORY };

typedef struct {
    size_t coded, odd, scores;
    size_t coded_scores; /* the part of `coded` that the scores take */
} ese_fastq_sizes;

/* Where the first whole record starts, or `size` if there is none. */
size_t ese_fastq_first_record(const uint8_t *text, size_t size);

/* `scores` has room for size / 2 bytes. Returns their size, and sets `used` to the last record's end. */
size_t ese_fastq_scores(const uint8_t *text, size_t size, uint8_t *scores, size_t *used);

/* `coded`, `odd` and `copy` have room for `size` bytes, and `scores` for half.
 * Fails if the text does not shrink, or is not rebuilt exactly in `copy`. */
int ese_fastq_pack(const uint8_t *text, size_t size, uint8_t *coded, uint8_t *odd, uint8_t *scores,
                   uint8_t *copy, ese_fastq_sizes *sizes);

/* Safe on any input. Fails unless it gives exactly `size` bytes. */
int ese_fastq_unpack(const uint8_t *coded, size_t coded_size, const uint8_t *odd, size_t odd_size,
                     uint8_t *text, size_t size);
