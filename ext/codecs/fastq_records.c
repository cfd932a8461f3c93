/* Finds records anywhere in a text, with no state and in linear time. */
#include "fastq_internal.h"

static bool printable(const uint8_t *at, size_t size) {
    uint8_t outside = 0;
    for (size_t i = 0; i < size; i++) outside |= (uint8_t)(at[i] - '!') > '~' - '!';
    return !outside;
}

/* Steps over a line end, or gives NULL. */
static const uint8_t *past_line_end(const uint8_t *at, const uint8_t *end, bool crlf) {
    return end - at > crlf && at[crlf] == '\n' && (!crlf || *at == '\r') ? at + crlf + 1 : NULL;
}

/* Steps over a line of `size` printable bytes, or gives NULL. */
static const uint8_t *past_line(const uint8_t *at, const uint8_t *end, size_t size, bool crlf) {
    return size < (size_t)(end - at) && printable(at, size) ? past_line_end(at + size, end, crlf) : NULL;
}

/* Gives SIZE_MAX if no line ends within `most` bytes. */
static size_t line_size(const uint8_t *at, const uint8_t *end, size_t most, bool crlf) {
    const uint8_t *feed = memchr(at, '\n', LEAST((size_t)(end - at), most));
    return feed && feed - at >= crlf ? (size_t)(feed - at - crlf) : SIZE_MAX;
}

static const uint8_t *past_bases(const uint8_t *at, const uint8_t *end, fastq_record *record) {
    size_t lines = 0, width = 0, size = 0;
    record->length = 0;
    do {
        /* Stopping at the next name keeps the search linear. Only the last line may be short. */
        if (at == end || *at == '@' || size != width) return NULL;
        size = line_size(at, end, SIZE_MAX, record->crlf);
        if (!lines++) width = size;
        if (size > width || (!size && lines > 1) || !(at = past_line(at, end, size, record->crlf))) return NULL;
        record->length += size;
    } while (at == end || *at != '+');
    record->bases_width = lines > 1 ? width : 0;
    return at;
}

static const uint8_t *past_scores(const uint8_t *at, const uint8_t *end, fastq_record *record) {
    size_t left = record->length, width = line_size(at, end, left + 1 + record->crlf, record->crlf);
    if (width > left || (left && !width)) return NULL;
    record->scores_width = width < left ? width : 0;
    do {
        size_t size = LEAST(left, width);
        at = past_line(at, end, size, record->crlf);
        left -= size;
    } while (at && left);
    return at;
}

static bool parse(const uint8_t *start, const uint8_t *feed, const uint8_t *end, fastq_record *record) {
    record->start = start;
    record->crlf = feed[-1] == '\r';
    record->name_size = feed - record->crlf - start - 1;
    record->bases = feed + 1;
    if (memchr(start, '\r', 1 + record->name_size)) return false;
    const uint8_t *at = past_bases(record->bases, end, record);
    if (!at) return false;
    at++; /* the plus sign */
    record->name_repeated = !past_line_end(at, end, record->crlf);
    if (record->name_repeated) {
        if ((size_t)(end - at) < record->name_size || memcmp(at, start + 1, record->name_size)) return false;
        at += record->name_size;
    }
    record->scores = past_line_end(at, end, record->crlf);
    return record->scores && (record->end = past_scores(record->scores, end, record));
}

bool fastq_next_record(const uint8_t *at, const uint8_t *end, fastq_record *record) {
    for (const uint8_t *feed; at < end && (feed = memchr(at, '\n', end - at)); at = feed + 1)
        if (*at == '@' && parse(at, feed, end, record)) return true;
    return false;
}

void fastq_unwrap(uint8_t *to, const uint8_t *lines, size_t length, size_t width, bool crlf) {
    for (; width && length > width; length -= width, to += width, lines += width + 1 + crlf)
        memcpy(to, lines, width);
    memcpy(to, lines, length);
}

size_t ese_fastq_first_record(const uint8_t *text, size_t size) {
    fastq_record record;
    return fastq_next_record(text, text + size, &record) ? (size_t)(record.start - text) : size;
}

size_t ese_fastq_scores(const uint8_t *text, size_t size, uint8_t *scores, size_t *used) {
    size_t filled = 0;
    fastq_record record;
    for (*used = 0; fastq_next_record(text + *used, text + size, &record); *used = record.end - text) {
        fastq_unwrap(scores + filled, record.scores, record.length, record.scores_width, record.crlf);
        filled += record.length;
        scores[filled++] = '\n';
    }
    return filled;
}
