/* What the libFuzzer targets share. */
#pragma once

#include <assert.h>
#include <stdlib.h>

#include "common.h"

/* A buffer with no slack, so that AddressSanitizer sees any overrun. It copies `bytes` unless that is NULL. */
static inline uint8_t *exact(const uint8_t *bytes, size_t size)
{
    uint8_t *buffer = malloc(size);
    assert(buffer);
    return bytes ? memcpy(buffer, bytes, size) : buffer;
}
