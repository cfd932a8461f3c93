/* Content-defined fingerprints: a small sample of places in some data, the same wherever that data recurs. */
#include "estimate.h"

/* Lengths count changes of byte value, so that a window over binned qualities is still unlikely to recur. */
enum { WINDOW_CHANGES = 128, LONGEST_WINDOW = 8192, LINE_CHANGES = 24, LEAST_WINDOW_LEVEL = 4 };

static const uint64_t GOLDEN = 0x9e3779b97f4a7c15;

static uint64_t mix(uint64_t word)
{
    for (int round = 0; round < 2; round++)
        word = (word ^ word >> 32) * GOLDEN;
    return word ^ word >> 32;
}

static uint64_t hash(const uint8_t *data, size_t size)
{
    uint64_t state = size, tail = 0;
    for (; size >= 8; data += 8, size -= 8) {
        state = (state ^ load_word(data)) * GOLDEN;
        state ^= state >> 29;
    }
    memcpy(&tail, data, size);
    return mix(mix(state) ^ tail);
}

static unsigned rank_of(uint64_t word) { return __builtin_clzll(word | 1); }

static void raise_level(ese_marks *sample)
{
    size_t count = 0, distinct = 0;
    sample->level++;
    for (size_t i = 0; i < sample->count; i++)
        if (sample->marks[i].rank >= sample->level)
            sample->marks[count++] = sample->marks[i];
    for (size_t i = 0; i < sample->distinct; i++)
        if (sample->known[i].mark.rank >= sample->level)
            sample->known[distinct++] = sample->known[i];
    sample->count = count, sample->distinct = distinct;
}

/* A mark that recurs is listed again, but only once between two new ones: that is enough to show the repeat. */
static void add(ese_marks *sample, ese_mark mark)
{
    for (size_t i = 0; i < sample->distinct; i++) {
        if (sample->known[i].mark.fingerprint != mark.fingerprint)
            continue;
        if (sample->known[i].listed_at != sample->arrivals &&
            sample->count - sample->distinct < ESE_MOST_MARKS - ESE_MOST_DISTINCT_MARKS - 1)
            sample->marks[sample->count++] = mark;
        sample->known[i].listed_at = sample->arrivals;
        return;
    }
    if (sample->count == ESE_MOST_MARKS)
        return;
    sample->marks[sample->count++] = mark;
    sample->known[sample->distinct].mark = mark;
    sample->known[sample->distinct++].listed_at = sample->arrivals++;
    while (sample->distinct > sample->most_distinct)
        raise_level(sample);
}

static void add_window(ese_marks *sample, const uint8_t *data, size_t end, unsigned rank)
{
    size_t start = end - 1, changes = 0;
    for (; changes < WINDOW_CHANGES && start && end - start < LONGEST_WINDOW; start--)
        changes += data[start] != data[start - 1];
    if (changes == WINDOW_CHANGES)
        add(sample, (ese_mark){end, hash(data + start, end - start), rank});
}

void ese_mark_windows(ese_marks *sample, const uint8_t *data, size_t size)
{
    uint64_t gear[256], rolling = 0, previous = 0;
    for (unsigned byte = 0; byte < 256; byte++)
        gear[byte] = mix((byte + 1) * GOLDEN);
    sample->level = LEAST_WINDOW_LEVEL;
    uint64_t limit = UINT64_MAX >> sample->level;
    for (size_t i = 1; i < size; i++) {
        /* A gear hash that ages only at a change, so it spans the last 64 runs. */
        uint64_t change = data[i] != data[i - 1];
        rolling = rolling + gear[data[i]] + (rolling & -change);
        if (__builtin_expect(rolling <= limit, 0) && change && rolling != previous) {
            previous = rolling; /* or a patterned background would offer every pixel */
            add_window(sample, data, i + 1, rank_of(rolling));
            limit = sample->level < 64 ? UINT64_MAX >> sample->level : 0;
        }
    }
}

void ese_mark_lines(ese_marks *sample, const uint8_t *data, size_t size)
{
    const uint8_t *line = data, *end;
    for (; size && (end = memchr(line, '\n', data + size - line)); line = end + 1) {
        uint64_t fingerprint = hash(line, end - line);
        unsigned rank = rank_of(mix(fingerprint + GOLDEN));
        if (rank < sample->level)
            continue;
        size_t changes = 0;
        for (const uint8_t *at = line + 1; at < end && changes < LINE_CHANGES; at++)
            changes += at[0] != at[-1];
        if (changes == LINE_CHANGES)
            add(sample, (ese_mark){end - data, fingerprint, rank});
    }
}
