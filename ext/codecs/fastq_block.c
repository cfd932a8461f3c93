/* A block of FASTQ: the records' layout and names, then all their bases, then all their scores. */
#include "fastq_internal.h"

enum { CRLF = 1, NAME_REPEATED = 2, NEW_WIDTHS = 4, ODD_BEFORE = 8 };
/* A read is made of runs. One holds capital or small bases, or else copies of the byte that is its kind. */
enum { CAPITALS, SMALL, OTHER };
enum {
    RNA_AT = 16, /* the flags come first */
    MORE_AT,
    ODD_AT,
    WIDTH_AT = ODD_AT + NUMBER_CONTEXTS,
    LENGTH_AT = WIDTH_AT + NUMBER_CONTEXTS,
    RUN_AT = LENGTH_AT + NUMBER_CONTEXTS,
    KIND_AT = RUN_AT + 8 * NUMBER_CONTEXTS,
    CONTEXTS = KIND_AT + 4 * BYTE_CONTEXTS,
};

typedef struct {
    uint32_t odd, length, bases_width, scores_width;
    unsigned flags;
} layout;

typedef struct {
    rans coder;
    rans_model model;
    name_coder names;
    layout last;
    uint8_t *bases;
    size_t base_count;
} block;

static bool start_block(block *b, size_t size) {
    b->model = rans_new_model(CONTEXTS, 16);
    b->bases = calloc(size / 2 + 1, 1);
    return fastq_start_names(&b->names) && b->model.contexts && b->bases;
}

static int end_block(block *b, bool enough_memory) {
    free(b->coder.pending);
    free(b->model.contexts);
    free(b->names.model.contexts);
    free(b->bases);
    return !enough_memory ? ESE_FASTQ_NO_MEMORY : b->coder.failed ? ESE_FASTQ_FAILED : ESE_FASTQ_DONE;
}

static uint32_t number(block *b, size_t context, size_t value) {
    return rans_number(&b->coder, b->model, context, value);
}

static layout code_layout(block *b, layout next) {
    layout *l = &b->last;
    l->flags = rans_nibble(&b->coder, b->model, l->flags, next.flags);
    l->odd = l->flags & ODD_BEFORE ? number(b, ODD_AT, next.odd) : 0;
    if (l->flags & NEW_WIDTHS) {
        l->bases_width = number(b, WIDTH_AT, next.bases_width);
        l->scores_width = number(b, WIDTH_AT, next.scores_width);
    }
    l->length = number(b, LENGTH_AT, next.length);
    return *l;
}

/* `before` is 0 at the start of a read. A run that takes all that is left is coded as 0. */
static size_t code_run(block *b, unsigned *before, uint8_t *kind, size_t size, size_t left) {
    *kind = rans_byte(&b->coder, b->model, KIND_AT + *before * BYTE_CONTEXTS, *kind);
    size = number(b, RUN_AT + (2 * *before + (*kind >= OTHER)) * NUMBER_CONTEXTS, size == left ? 0 : size);
    *before = 1 + LEAST(*kind, OTHER);
    return size ? size : left;
}

static const char *letters(bool rna) { return rna ? "ACGUacgu" : "ACGTacgt"; }

/* Writing */

static uint32_t width_to_use(uint32_t current, size_t width, size_t length) {
    return !width && length <= current ? current : width;
}

static void write_record(block *b, const fastq_record *r, size_t odd, const uint8_t *kinds, const uint8_t *codes) {
    layout next = {odd, r->length, width_to_use(b->last.bases_width, r->bases_width, r->length),
                   width_to_use(b->last.scores_width, r->scores_width, r->length), 0};
    bool new_widths = next.bases_width != b->last.bases_width || next.scores_width != b->last.scores_width;
    next.flags = CRLF * r->crlf | NAME_REPEATED * r->name_repeated | NEW_WIDTHS * new_widths | ODD_BEFORE * !!odd;
    code_layout(b, next);
    fastq_write_name(&b->coder, &b->names, r->start + 1);

    uint8_t *to = b->bases + b->base_count, *at = to, *end = at + r->length;
    fastq_unwrap(at, r->bases, r->length, r->bases_width, r->crlf);
    for (unsigned before = 0; at < end;) {
        uint8_t kind = kinds[*at], *start = at;
        if (kind < OTHER)
            while (at < end && kinds[*at] == kind) *to++ = codes[*at++];
        else
            while (at < end && *at == kind) at++;
        code_run(b, &before, &kind, at - start, end - start);
    }
    b->base_count = to - b->bases;
}

static bool is_rna(const uint8_t *text, const uint8_t *end) {
    long lead = 0;
    fastq_record r;
    for (int i = 0; i < 64 && fastq_next_record(text, end, &r); i++, text = r.end)
        for (size_t j = 0; j < r.length; j++) lead += ((r.bases[j] | 32) == 'u') - ((r.bases[j] | 32) == 't');
    return lead > 0;
}

static bool verify(block *writer, const uint8_t *text, size_t size, const uint8_t *coded, const uint8_t *odd,
                   const uint8_t *scores, const ese_fastq_sizes *sizes, uint8_t *copy);

int ese_fastq_pack(const uint8_t *text, size_t size, uint8_t *coded, uint8_t *odd, uint8_t *scores,
                   uint8_t *copy, ese_fastq_sizes *sizes) {
    block b = {0};
    *sizes = (ese_fastq_sizes){0};
    if (!start_block(&b, size) || !rans_start_writing(&b.coder, coded, size)) return end_block(&b, false);
    const uint8_t *end = text + size;
    const char *alphabet = letters(rans_nibble(&b.coder, b.model, RNA_AT, is_rna(text, end)));
    uint8_t kinds[256], codes[256] = {0};
    for (int i = 0; i < 256; i++) kinds[i] = i;
    for (int i = 0; i < 8; i++) kinds[(int)alphabet[i]] = i / 4, codes[(int)alphabet[i]] = i % 4;

    for (fastq_record r; fastq_next_record(text, end, &r); text = r.end) {
        rans_nibble(&b.coder, b.model, MORE_AT, 1);
        memcpy(odd + sizes->odd, text, r.start - text);
        sizes->odd += r.start - text;
        write_record(&b, &r, r.start - text, kinds, codes);
        fastq_unwrap(scores + sizes->scores, r.scores, r.length, r.scores_width, r.crlf);
        sizes->scores += r.length;
        scores[sizes->scores++] = '\n';
    }
    rans_nibble(&b.coder, b.model, MORE_AT, 0);
    memcpy(odd + sizes->odd, text, end - text);
    sizes->odd += end - text;

    bool enough = fastq_code_bases(&b.coder, b.bases, b.base_count);
    b.coder = rans_next_batch(b.coder);
    uint8_t *scores_start = b.coder.at;
    enough = enough && fastq_code_scores(&b.coder, scores, sizes->scores);
    b.coder = rans_next_batch(b.coder);
    sizes->coded = b.coder.at - coded;
    sizes->coded_scores = b.coder.at - scores_start;
    if (enough && !b.coder.failed) enough = verify(&b, end - size, size, coded, odd, scores, sizes, copy);
    return end_block(&b, enough);
}

/* Reading. The text is laid out first, with the kind of each base in its place and room for the scores. */

/* Where one record's bases and scores go in the text. */
typedef struct {
    uint32_t bases_at, scores_at, length, bases_width, scores_width;
    bool crlf;
} slot;

typedef struct {
    block b;
    uint8_t *text, *scores;
    const uint8_t *odd;
    size_t size, filled, odd_left, scores_size;
    slot *slots;
    size_t slot_count, slot_room;
    const char *alphabet;
} reader;

/* Claims the next bytes of the text, or fails and gives NULL. */
static uint8_t *claim(reader *r, size_t size) {
    if ((r->b.coder.failed |= size > r->size - r->filled)) return NULL;
    r->filled += size;
    return r->text + r->filled - size;
}

static void put(reader *r, const void *bytes, size_t size) {
    uint8_t *to = claim(r, size);
    if (to) memcpy(to, bytes, size);
}

static void put_line_end(reader *r, bool crlf) { put(r, &"\r\n"[!crlf], 1 + crlf); }

static void put_odd(reader *r, size_t size) {
    if ((r->b.coder.failed |= size > r->odd_left)) return;
    put(r, r->odd, size);
    r->odd += size, r->odd_left -= size;
}

static size_t line_of(size_t left, size_t width) { return width ? LEAST(left, width) : left; }

/* With no content, only the line ends are written. */
static void put_lines(reader *r, const uint8_t *content, size_t length, size_t width, bool crlf) {
    size_t done = 0;
    do {
        size_t size = line_of(length - done, width);
        content ? put(r, content + done, size) : (void)claim(r, size);
        put_line_end(r, crlf);
        done += size;
    } while (done < length && !r->b.coder.failed);
}

static void read_record(reader *r, slot *h) {
    block *b = &r->b;
    layout l = code_layout(b, (layout){0});
    bool crlf = l.flags & CRLF;
    put_odd(r, l.odd);
    put(r, "@", 1);
    size_t name_size = fastq_read_name(&b->coder, &b->names, r->text + r->filled, r->size - r->filled);
    uint8_t *name = claim(r, name_size);
    put_line_end(r, crlf);
    /* This keeps all the bases, and all the scores, within half the text. */
    if ((b->coder.failed |= l.length > (r->size - r->filled) / 2)) return;

    uint8_t *kinds = r->scores + r->scores_size; /* no kind is needed once it is in the text */
    unsigned before = 0;
    for (size_t done = 0, size; done < l.length; done += size) {
        uint8_t kind = 0;
        size = code_run(b, &before, &kind, 0, l.length - done);
        if ((b->coder.failed |= size > l.length - done)) return;
        memset(kinds + done, kind, size);
        if (kind < OTHER) b->base_count += size;
    }
    *h = (slot){r->filled, 0, l.length, l.bases_width, l.scores_width, crlf};
    put_lines(r, kinds, l.length, l.bases_width, crlf);
    put(r, "+", 1);
    if (l.flags & NAME_REPEATED) put(r, name, name_size);
    put_line_end(r, crlf);
    h->scores_at = r->filled;
    put_lines(r, NULL, l.length, l.scores_width, crlf);
    memset(kinds, 0, l.length);
    kinds[l.length] = '\n';
    r->scores_size += l.length + 1;
}

static void fill_slots(reader *r, const uint8_t *base, const uint8_t *score) {
    const char *alphabet = r->alphabet;
    for (size_t i = 0; i < r->slot_count; i++, score++) {
        const slot h = r->slots[i];
        uint8_t *at = r->text + h.bases_at;
        for (size_t left = h.length, size; left; left -= size, at += size + 1 + h.crlf) {
            size = line_of(left, h.bases_width);
            for (size_t j = 0; j < size; j++)
                if (at[j] < OTHER) at[j] = alphabet[4 * at[j] + *base++];
        }
        at = r->text + h.scores_at;
        for (size_t left = h.length, size; left; left -= size, score += size, at += size + 1 + h.crlf)
            memcpy(at, score, size = line_of(left, h.scores_width));
    }
}

static slot *new_slot(reader *r) {
    if (r->slot_count == r->slot_room) {
        slot *more = realloc(r->slots, (r->slot_room = 2 * r->slot_room + 1024) * sizeof *more);
        if (!more) return NULL;
        r->slots = more;
    }
    return &r->slots[r->slot_count++];
}

/* Returns false if memory is short. */
static bool read_records(reader *r, const uint8_t *coded, size_t coded_size) {
    block *b = &r->b;
    rans_start_reading(&b->coder, coded, coded_size);
    if (!start_block(b, r->size) || !(r->scores = malloc(r->size / 2 + 1))) return false;
    r->alphabet = letters(rans_nibble(&b->coder, b->model, RNA_AT, 0));
    while (!b->coder.failed && rans_nibble(&b->coder, b->model, MORE_AT, 0)) {
        slot *h = new_slot(r);
        if (!h) return false;
        read_record(r, h);
    }
    put_odd(r, r->odd_left);
    b->coder.failed |= r->filled != r->size;
    return true;
}

static int end_reading(reader *r, bool enough_memory) {
    free(r->scores);
    free(r->slots);
    return end_block(&r->b, enough_memory);
}

int ese_fastq_unpack(const uint8_t *coded, size_t coded_size, const uint8_t *odd, size_t odd_size,
                     uint8_t *text, size_t size) {
    reader r = {.text = text, .size = size, .odd = odd, .odd_left = odd_size};
    rans *coder = &r.b.coder;
    bool enough = read_records(&r, coded, coded_size) && fastq_code_bases(coder, r.b.bases, r.b.base_count);
    *coder = rans_next_batch(*coder);
    enough = enough && (coder->failed || fastq_code_scores(coder, r.scores, r.scores_size));
    if (enough && !(coder->failed |= coder->at != coder->end)) fill_slots(&r, r.b.bases, r.scores);
    return end_reading(&r, enough);
}

/* Rebuilds the text from the coded records, and fails the writer if it differs. The models of bases and
 * scores need no second run: both directions are the same code, and each batch of theirs was read back. */
static bool verify(block *writer, const uint8_t *text, size_t size, const uint8_t *coded, const uint8_t *odd,
                   const uint8_t *scores, const ese_fastq_sizes *sizes, uint8_t *copy) {
    reader r = {.text = copy, .size = size, .odd = odd, .odd_left = sizes->odd};
    bool enough = read_records(&r, coded, sizes->coded);
    bool same = enough && !r.b.coder.failed;
    same = same && r.b.base_count == writer->base_count && r.scores_size == sizes->scores;
    if (same) fill_slots(&r, writer->bases, scores);
    writer->coder.failed |= !same || memcmp(copy, text, size);
    return end_reading(&r, enough) != ESE_FASTQ_NO_MEMORY;
}
