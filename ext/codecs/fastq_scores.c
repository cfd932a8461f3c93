/* Quality scores. The context of each is the one before it, and the levels of three features:
 * the two scores before that, the read's running mean, and the place in the read. */
#include "fastq_internal.h"

enum { FIRST_SCORE = '!', SCORES = '~' - '!' + 1 };
enum { OLDER, MEAN, PLACE, FEATURES };
enum { VALUES = 256, MOST_LEVELS = 16, MOST_CELLS = 1 << 22 };

typedef struct {
    unsigned first, second, third, mean, place;
} history;

typedef struct {
    unsigned symbols, levels[FEATURES];
    uint8_t used[256], rank[256], score[SCORES], level[FEATURES][VALUES];
    uint32_t offset[FEATURES][VALUES]; /* what each level adds to the number of a context */
} scheme;

INLINE unsigned feature(const history *h, int which) {
    return which == OLDER ? h->second + h->third : which == MEAN ? h->mean >> 8 : h->place;
}

/* The mean is held in 8.8 bits of a scale on which the highest rank is just under 256. */
INLINE void advance(history *h, unsigned rank, unsigned mean_unit) {
    h->third = h->second, h->second = h->first, h->first = rank;
    h->mean = h->place ? (15 * h->mean + rank * mean_unit) >> 4 : rank * mean_unit;
    h->place += h->place < VALUES - 1;
}

static unsigned mean_unit(const scheme *s) { return 65535 / s->symbols; }

static void rank_scores(scheme *s) {
    s->symbols = 0;
    for (unsigned score = FIRST_SCORE; score < FIRST_SCORE + SCORES; score++)
        if (s->used[score]) s->score[s->rank[score] = s->symbols++] = score;
}

/* Cuts each feature into levels that are about equally common. */
static void choose_scheme(scheme *s, const uint8_t *scores, size_t size) {
    for (size_t i = 0; i < size; i++) s->used[scores[i]] = 1;
    rank_scores(s);
    if (!s->symbols) return;
    size_t counts[FEATURES][VALUES] = {0}, total = 0, window = 1 << 12;
    for (size_t start = 0; start < size; start += 32 * window) {
        history h = {0};
        for (size_t i = start; i < LEAST(size, start + window); i++) {
            if (scores[i] == '\n') {
                h = (history){0};
                continue;
            }
            for (int f = 0; f < FEATURES; f++) counts[f][feature(&h, f)]++;
            advance(&h, s->rank[scores[i]], mean_unit(s));
            total++;
        }
    }
    bool long_reads = 3 * counts[PLACE][VALUES - 1] > total;
    const unsigned for_binned[] = {4, 12, 8}, for_long[] = {8, 4, 1}, for_short[] = {4, 4, 12};
    const unsigned *wanted = s->symbols <= 8 ? for_binned : long_reads ? for_long : for_short;
    for (int f = 0; f < FEATURES; f++) {
        size_t left = total, held = 0;
        for (unsigned value = 0, level = 0; value < VALUES; value++) {
            size_t count = counts[f][value];
            if (held && count && level + 1 < wanted[f] && (held + count / 2) * (wanted[f] - level) > left)
                level++, left -= held, held = 0;
            s->level[f][value] = level;
            held += count;
        }
    }
}

static bool code_scheme(rans *coder, scheme *s) {
    rans_model model = rans_new_model(3, 16);
    if (!model.contexts) return false;
    for (unsigned score = FIRST_SCORE, used = 0; score < FIRST_SCORE + SCORES; score++)
        used = s->used[score] = rans_nibble(coder, model, used, s->used[score]) != 0;
    rank_scores(s);
    for (int f = 0; f < FEATURES; f++) {
        unsigned level = 0;
        for (int value = 0; value < VALUES; value++) {
            level += rans_nibble(coder, model, 2, (s->level[f][value] - level) & 15);
            s->level[f][value] = level %= MOST_LEVELS;
            if (level >= s->levels[f]) s->levels[f] = level + 1;
        }
    }
    free(model.contexts);
    return true;
}

INLINE rans_context *context_of(const scheme *s, rans_model model, const history *h) {
    size_t index = h->first + s->offset[OLDER][feature(h, OLDER)] + s->offset[MEAN][feature(h, MEAN)] +
                   s->offset[PLACE][feature(h, PLACE)];
    return rans_context_at(model, index);
}

INLINE void code_lanes(rans *shared, bool reading, const scheme *restrict s, rans_model model,
                       uint32_t (*restrict followers)[SCORES], uint8_t *restrict scores, size_t size) {
    rans coder = rans_in_registers(shared, reading);
    const history start = {0};
    struct {
        history h;
        unsigned rank; /* SCORES at the end of a read */
        rans_context *context;
    } lanes[LANES];
    for (size_t i = 0; i < LANES; i++) lanes[i].h = start, lanes[i].context = context_of(s, model, &start);

    size_t steps = ceil_div(size, LANES);
    unsigned unit = mean_unit(s);
    for (size_t step = 0; step < steps && !coder.failed; step++) {
        for (size_t i = 0, at = step; at < size; i++, at += steps)
            lanes[i].rank = scores[at] == '\n' ? SCORES
                                               : rans_symbol(&coder, lanes[i].context, model.symbols,
                                                             followers[lanes[i].h.first], s->rank[scores[at]]);
        for (size_t i = 0, at = step; at < size; i++, at += steps) {
            history h = lanes[i].h;
            unsigned rank = lanes[i].rank;
            if (rank < SCORES) {
                rans_count(lanes[i].context, model.symbols, rank);
                followers[h.first][rank]++;
                if (reading) scores[at] = s->score[rank];
                advance(&h, rank, unit);
            } else {
                h = start;
            }
            lanes[i].h = h;
            lanes[i].context = context_of(s, model, &h);
            __builtin_prefetch(lanes[i].context);
            __builtin_prefetch(lanes[i].context->cells + model.symbols);
        }
    }
    *shared = coder;
}

bool fastq_code_scores(rans *coder, uint8_t *scores, size_t size) {
    scheme s = {0};
    if (!coder->reading) choose_scheme(&s, scores, size);
    if (!code_scheme(coder, &s)) return false;
    if (!s.symbols) {
        for (size_t i = 0; i < size; i++) coder->failed |= scores[i] != '\n';
        return true;
    }
    size_t contexts = s.symbols;
    for (int f = 0; f < FEATURES; contexts *= s.levels[f++])
        for (int value = 0; value < VALUES; value++) s.offset[f][value] = s.level[f][value] * contexts;
    if (contexts * s.symbols > MOST_CELLS) return coder->failed = true;

    rans_model model = rans_new_model(contexts, s.symbols);
    uint32_t(*followers)[SCORES] = calloc(SCORES, sizeof *followers);
    bool enough = model.contexts && followers;
    if (enough && coder->reading) code_lanes(coder, true, &s, model, followers, scores, size);
    if (enough && !coder->reading) code_lanes(coder, false, &s, model, followers, scores, size);
    free(followers);
    free(model.contexts);
    return enough;
}
