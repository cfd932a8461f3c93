/* Products of any two lengths: the long operand goes block by block, and the results overlap and add. */
#pragma once

#include "plan.h"
#include "team.h"

/* Where a polynomial goes. Its first low_len bytes go to `low`, plus `addend` unless that is NULL.
 * The rest go to `high`. So a pad is XORed into its data without ever being stored. */
typedef struct {
    uint8_t *low;
    const uint8_t *addend;
    size_t low_len;
    uint8_t *high;
} destination;

/* Writes x_len + key_len bytes. Neither operand is empty, and either may be the longer. */
int multiply_into(const ese_options *options, destination to, const uint8_t *x, size_t x_len, const uint8_t *key,
                  size_t key_len);
