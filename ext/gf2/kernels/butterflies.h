/* The layers of the additive FFT over GF(2^64). */

INLINE vec field_product(vec a, vec b)
{
    /* x^64 = (1 + x)(1 + x^3). The table folds the three bits that overflow again. */
    static const uint8_t overflow[16] = {0x00, 0x1b, 0x36, 0x2d, 0x6c, 0x77, 0x5a, 0x41};
    vec low = carryless_even(a, b), high = carryless_odd(a, b);
    TRADE_RUNS(low, high, 1);
    high ^= high + high;
    return low ^ high ^ high << 3 ^ look_up(overflow, high >> 61);
}

/* radix_log layers on 2^radix_log values. Block j of the layer at depth d has twiddles[2^d + j]. */
INLINE void butterflies(vec *x, const vec *twiddles, int radix_log, direction way)
{
    UNROLLED for (int layer = 0; layer < radix_log; layer++) {
        const int depth = IN_ORDER(way, layer, radix_log), half = 1 << (radix_log - 1 - depth);
        UNROLLED for (int pair = 0; pair < 1 << (radix_log - 1); pair++) {
            vec *low = x + pair / half * half + pair, *high = low + half;
            if (way == INVERSE)
                *high ^= *low;
            *low ^= field_product(*high, twiddles[(1 << depth) + pair / half]);
            if (way == FORWARD)
                *high ^= *low;
        }
    }
}

/* Twiddles are linear in a block's number: each is its layer's first, plus a small Cantor element. */
INLINE void list_twiddles(vec *twiddles, const vec *firsts, size_t number, int radix_log)
{
    UNROLLED for (int depth = 0; depth < radix_log; depth++)
        UNROLLED for (size_t j = 0; j < two_to((unsigned)depth); j++)
            twiddles[two_to((unsigned)depth) + j] = firsts[depth] ^ cantor_table[0][2 * ((number << depth) + j)];
}

INLINE void list_top_twiddles(vec *twiddles, uint64_t top, int radix_log)
{
    vec firsts[MAX_RADIX_LOG];
    UNROLLED for (int depth = 0; depth < radix_log; depth++) firsts[depth] = broadcast(cantor_element(top << depth));
    list_twiddles(twiddles, firsts, 0, radix_log);
}

INLINE void columns(vec *p, size_t stride, size_t count, const vec *twiddles, int radix_log, direction way)
{
    UNROLL(1) for (vec *end = p + count; p < end; p++) {
        vec x[1 << MAX_RADIX_LOG];
        UNROLLED for (size_t i = 0; i < two_to((unsigned)radix_log); i++) x[i] = p[i * stride];
        butterflies(x, twiddles, radix_log, way);
        UNROLLED for (size_t i = 0; i < two_to((unsigned)radix_log); i++) p[i * stride] = x[i];
    }
}

INLINE void layers_of_radix(vec *p, size_t stride, size_t count, int radix_log, uint64_t twiddle, direction way)
{
    vec twiddles[1 << MAX_RADIX_LOG];
    list_top_twiddles(twiddles, twiddle, radix_log);
    if (way == FORWARD)
        columns(p, stride, count, twiddles, radix_log, FORWARD);
    else
        columns(p, stride, count, twiddles, radix_log, INVERSE);
}

static void layers(uint64_t *points, size_t stride, size_t count, unsigned radix_log, uint64_t twiddle,
                   direction way)
{
    switch (radix_log) {
    case 1: layers_of_radix((vec *)points, stride / LANES, count / LANES, 1, twiddle, way); break;
    case 2: layers_of_radix((vec *)points, stride / LANES, count / LANES, 2, twiddle, way); break;
    default: layers_of_radix((vec *)points, stride / LANES, count / LANES, 3, twiddle, way);
    }
}

/* In a leaf each lane holds a group of its own, so that its eight layers need no shuffle. This does
 * the layers between the groups, and moves the groups into the lanes or out of them. */
INLINE void trade_lanes(vec *points, vec *groups, const vec *twiddles, direction way)
{
    for (size_t v = 0; v < GROUP_POINTS / LANES; v++) {
        vec x[LANES];
        if (way == FORWARD) {
            UNROLLED for (size_t i = 0; i < LANES; i++) x[i] = points[i * GROUP_POINTS / LANES + v];
            butterflies(x, twiddles, LANES_LOG, way);
            transpose_words(x);
            UNROLLED for (size_t i = 0; i < LANES; i++) groups[point_in_group(v, i)] = x[i];
        } else {
            UNROLLED for (size_t i = 0; i < LANES; i++) x[i] = groups[point_in_group(v, i)];
            transpose_words(x);
            butterflies(x, twiddles, LANES_LOG, way);
            UNROLLED for (size_t i = 0; i < LANES; i++) points[i * GROUP_POINTS / LANES + v] = x[i];
        }
    }
}

INLINE void group_layers(vec *groups, const vec firsts[GROUP_LOG], direction way)
{
    static const int depths[3] = {0, 2, 5}, radix_logs[3] = {2, 3, 3};
    UNROLLED for (int pass = 0; pass < 3; pass++) {
        const int depth = depths[IN_ORDER(way, pass, 3)], radix_log = radix_logs[IN_ORDER(way, pass, 3)];
        const size_t size = GROUP_POINTS >> depth, stride = size >> radix_log;
        UNROLL(1) for (size_t number = 0; number < two_to((unsigned)depth); number++) {
            vec twiddles[1 << MAX_RADIX_LOG];
            list_twiddles(twiddles, firsts + depth, number, radix_log);
            columns(groups + number * size, stride, stride, twiddles, radix_log, way);
        }
    }
}

static void leaf(uint64_t *points, const uint64_t *values, const uint64_t *factor, uint64_t origin)
{
    vec groups[GROUP_POINTS], between[LANES], firsts[GROUP_LOG];
    list_top_twiddles(between, origin >> (GROUP_LOG + LANES_LOG - 1), LANES_LOG);
    for (int depth = 0; depth < GROUP_LOG; depth++) {
        vec lane_offsets = {0};
        UNROLLED for (size_t lane = 0; lane < LANES; lane++) {
            size_t offset = lane << (depth + 1);
            lane_offsets[lane] = cantor_table[0][offset & 255] ^ cantor_table[1][offset >> 8];
        }
        firsts[depth] = lane_offsets ^ cantor_element(origin >> (GROUP_LOG - 1 - depth));
    }

    if (!values) {
        trade_lanes((vec *)points, groups, between, FORWARD);
        convert_256((uint8_t *)groups, sizeof(vec), FORWARD);
        group_layers(groups, firsts, FORWARD);
        values = (const uint64_t *)groups;
    }
    if (!factor) {
        memcpy(points, groups, sizeof groups);
        return;
    }
    for (size_t i = 0; i < GROUP_POINTS; i++)
        groups[i] = field_product(((const vec *)values)[i], ((const vec *)factor)[i]);
    group_layers(groups, firsts, INVERSE);
    convert_256((uint8_t *)groups, sizeof(vec), INVERSE);
    trade_lanes((vec *)points, groups, between, INVERSE);
}
