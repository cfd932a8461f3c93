/* Fingerprints stay few, in order and within the data. The first byte says how many distinct ones are allowed. */
#include "estimate/estimate.h"
#include "exact.h"

static void check(__typeof__(ese_fingerprint_lines) *find, size_t most_distinct, const uint8_t *data, size_t size)
{
    ese_fingerprint_sample *sample = calloc(1, sizeof *sample);
    sample->most_distinct = most_distinct;
    find(sample, data, size);
    assert(sample->distinct <= most_distinct && sample->distinct <= sample->count);
    for (size_t i = 0; i < sample->count; i++) {
        assert(sample->listed[i].end <= size && sample->listed[i].rank >= sample->level);
        assert(!i || sample->listed[i - 1].end < sample->listed[i].end);
    }
    free(sample);
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size)
{
    if (!size)
        return 0;
    size_t most_distinct = input[0] * ESE_MOST_DISTINCT_FINGERPRINTS / 255;
    check(ese_fingerprint_windows, most_distinct, input + 1, size - 1);
    check(ese_fingerprint_lines, most_distinct, input + 1, size - 1);
    assert(ese_order0_bits(input, size) <= 17 * size);
    return 0;
}
