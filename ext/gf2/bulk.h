/* Zeroes, copies and XORs long buffers, on a team's threads. */
#pragma once

#include "backend.h"
#include "team.h"

void bulk_zero(thread_team *team, uint8_t *out, size_t len);

/* out = a XOR b, or a copy of a if b is NULL. */
void bulk_xor(const ese_backend *backend, thread_team *team, uint8_t *out, const uint8_t *a, const uint8_t *b,
              size_t len);

/* A run of bits to XOR into another that it does not overlap. It repeats every `period` bytes, and
 * its source counts as zero from `end_bit` on. */
typedef struct {
    uint8_t *to;
    size_t to_bit;
    const uint8_t *from;
    size_t from_bit, bits;
    size_t period, repeats, end_bit;
} bit_run;

INLINE bit_run single_run(uint8_t *to, size_t to_bit, const uint8_t *from, size_t from_bit, size_t bits)
{
    return (bit_run){to, to_bit, from, from_bit, bits, 0, 1, SIZE_MAX};
}

void bulk_xor_bits(const ese_backend *backend, thread_team *team, bit_run run);
