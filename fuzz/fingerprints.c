/* Marks stay few, in order and within the data. The first byte says how many distinct ones are allowed. */
#include "estimate/estimate.h"
#include "exact.h"

static void check(__typeof__(ese_mark_lines) *mark, size_t most_distinct, const uint8_t *data, size_t size)
{
    ese_marks *sample = calloc(1, sizeof *sample);
    sample->most_distinct = most_distinct;
    mark(sample, data, size);
    assert(sample->distinct <= most_distinct && sample->distinct <= sample->count);
    for (size_t i = 0; i < sample->count; i++) {
        assert(sample->marks[i].end <= size && sample->marks[i].rank >= sample->level);
        assert(!i || sample->marks[i - 1].end < sample->marks[i].end);
    }
    free(sample);
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size)
{
    if (!size)
        return 0;
    size_t most_distinct = input[0] * ESE_MOST_DISTINCT_MARKS / 255;
    check(ese_mark_windows, most_distinct, input + 1, size - 1);
    check(ese_mark_lines, most_distinct, input + 1, size - 1);
    assert(ese_weigh(input, size) <= 17 * size);
    return 0;
}
