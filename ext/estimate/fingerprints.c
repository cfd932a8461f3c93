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

static uint64_t hash_bytes(const uint8_t *data, size_t size)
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

static void raise_level(ese_fingerprint_sample *sample)
{
    size_t count = 0, distinct = 0;
    sample->level++;
    for (size_t i = 0; i < sample->count; i++)
        if (sample->listed[i].rank >= sample->level)
            sample->listed[count++] = sample->listed[i];
    for (size_t i = 0; i < sample->distinct; i++)
        if (sample->known[i].fingerprint.rank >= sample->level)
            sample->known[distinct++] = sample->known[i];
    sample->count = count, sample->distinct = distinct;
}

/* A recurring fingerprint is listed again, but only once between two new ones: enough to show the repeat. */
static void add(ese_fingerprint_sample *sample, ese_fingerprint fingerprint)
{
    for (size_t i = 0; i < sample->distinct; i++) {
        if (sample->known[i].fingerprint.hash != fingerprint.hash)
            continue;
        if (sample->known[i].listed_at != sample->distinct_seen &&
            sample->count - sample->distinct < ESE_MOST_FINGERPRINTS - ESE_MOST_DISTINCT_FINGERPRINTS - 1)
            sample->listed[sample->count++] = fingerprint;
        sample->known[i].listed_at = sample->distinct_seen;
        return;
    }
    if (sample->count == ESE_MOST_FINGERPRINTS)
        return;
    sample->listed[sample->count++] = fingerprint;
    sample->known[sample->distinct].fingerprint = fingerprint;
    sample->known[sample->distinct++].listed_at = sample->distinct_seen++;
    while (sample->distinct > sample->most_distinct)
        raise_level(sample);
}

static void add_window(ese_fingerprint_sample *sample, const uint8_t *data, size_t end, unsigned rank)
{
    size_t start = end - 1, changes = 0;
    for (; changes < WINDOW_CHANGES && start && end - start < LONGEST_WINDOW; start--)
        changes += data[start] != data[start - 1];
    if (changes == WINDOW_CHANGES)
        add(sample, (ese_fingerprint){end, hash_bytes(data + start, end - start), rank});
}

void ese_fingerprint_windows(ese_fingerprint_sample *sample, const uint8_t *data, size_t size)
{
    uint64_t gear[256], rolling = 0, previous = 0;
    for (unsigned byte = 0; byte < 256; byte++)
        gear[byte] = mix((byte + 1) * GOLDEN);
    sample->level = LEAST_WINDOW_LEVEL;
    uint64_t limit = UINT64_MAX >> sample->level;
    for (size_t i = 1; i < size; i++) {
        /* A gear hash that shifts only where the byte value changes, so it covers the last 64 runs. */
        uint64_t change = data[i] != data[i - 1];
        rolling = rolling + gear[data[i]] + (rolling & -change);
        if (__builtin_expect(rolling <= limit, 0) && change && rolling != previous) {
            previous = rolling; /* or a patterned background would yield one for every pixel */
            add_window(sample, data, i + 1, rank_of(rolling));
            limit = sample->level < 64 ? UINT64_MAX >> sample->level : 0;
        }
    }
}

void ese_fingerprint_lines(ese_fingerprint_sample *sample, const uint8_t *data, size_t size)
{
    const uint8_t *line = data, *end;
    for (; size && (end = memchr(line, '\n', data + size - line)); line = end + 1) {
        uint64_t hash = hash_bytes(line, end - line);
        unsigned rank = rank_of(mix(hash + GOLDEN));
        if (rank < sample->level)
            continue;
        size_t changes = 0;
        for (const uint8_t *at = line + 1; at < end && changes < LINE_CHANGES; at++)
            changes += at[0] != at[-1];
        if (changes == LINE_CHANGES)
            add(sample, (ese_fingerprint){end - data, hash, rank});
    }
}
