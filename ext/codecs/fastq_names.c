/* Read names. A field is a run of letters and digits with the byte after it, coded against the previous name's. */
#include "fastq_internal.h"

enum { SAME, STEP, NUMBER, TEXT, METHODS };
enum { TEXT_PLACES = 32, MAX_DIGITS = 9 };
enum {
    STEP_AT = METHODS * METHODS,
    NUMBER_AT = STEP_AT + NUMBER_CONTEXTS,
    TEXT_AT = NUMBER_AT + NUMBER_CONTEXTS,
    COLUMN_CONTEXTS = TEXT_AT + TEXT_PLACES * BYTE_CONTEXTS,
};

static bool is_digit(uint8_t byte) { return (uint8_t)(byte - '0') < 10; }
static bool in_field(uint8_t byte) { return is_digit(byte) || (uint8_t)((byte | 32) - 'a') < 26; }
/* A name's own line end may be CRLF, but is always coded as a line feed. */
static uint8_t as_coded(uint8_t byte) { return byte == '\r' ? '\n' : byte; }
static uint8_t closer(const name_field *field) { return as_coded(field->start[field->size - 1]); }
static bool has_number(const name_field *field) { return field->stem_size + 1 < field->size; }

static void set_field(name_field *field, const uint8_t *start, size_t size) {
    size_t end = size - 1, stem = end;
    while (stem && end - stem < MAX_DIGITS && is_digit(start[stem - 1])) stem--;
    while (stem + 1 < end && start[stem] == '0') stem++;
    field->start = start, field->size = size, field->stem_size = stem, field->number = 0;
    for (size_t i = stem; i < end; i++) field->number = 10 * field->number + (start[i] - '0');
}

static size_t text_context(size_t base, size_t place) {
    return base + TEXT_AT + LEAST(place, TEXT_PLACES - 1) * BYTE_CONTEXTS;
}

bool fastq_start_names(name_coder *names) {
    names->model = rans_new_model(NAME_COLUMNS * COLUMN_CONTEXTS, 16);
    for (int i = 0; i < NAME_COLUMNS; i++) names->columns[i] = (name_field){(const uint8_t *)"\n", 1, 0, 0, SAME, 0};
    return names->model.contexts;
}

/* Moves the column on to the field at `at`, and says how best to code that. */
static unsigned choose_method(name_field *field, const uint8_t *at) {
    size_t size = 0;
    bool same = true;
    for (; in_field(at[size]); size++) same = same && at[size] == field->start[size];
    if (same && ++size == field->size && as_coded(at[size - 1]) == closer(field)) return SAME;
    name_field above = *field;
    set_field(field, at, size + !same);
    if (!has_number(field) || field->stem_size != above.stem_size || closer(field) != closer(&above) ||
        memcmp(at, above.start, above.stem_size))
        return TEXT;
    bool rose = field->number > above.number;
    field->rising = rose ? LEAST(field->rising + 1, 32) : -LEAST(3 - field->rising, 32);
    return rose && field->rising > 0 ? STEP : NUMBER;
}

void fastq_write_name(rans *coder, name_coder *names, const uint8_t *at) {
    unsigned method = SAME;
    for (size_t column = 0;; column = LEAST(column + 1, NAME_COLUMNS - 1)) {
        name_field *field = &names->columns[column];
        size_t base = column * COLUMN_CONTEXTS, context = base + METHODS * method + field->method;
        uint32_t above = field->number;
        method = field->method = rans_nibble(coder, names->model, context, choose_method(field, at));
        if (method == STEP) rans_number(coder, names->model, base + STEP_AT, field->number - above);
        if (method == NUMBER) rans_number(coder, names->model, base + NUMBER_AT, field->number);
        if (method == TEXT)
            for (size_t i = 0; i < field->size; i++)
                rans_byte(coder, names->model, text_context(base, i), as_coded(at[i]));
        if (closer(field) == '\n') return;
        at += field->size;
    }
}

/* These two give the field's size, or 0 if it does not fit. */
static size_t put_number(uint8_t *at, size_t room, const name_field *above, uint32_t number) {
    size_t size = above->stem_size + 2;
    for (uint32_t rest = number; rest >= 10; rest /= 10) size++;
    if (size > room) return 0;
    memcpy(at, above->start, above->stem_size);
    for (size_t i = size - 1; i-- > above->stem_size; number /= 10) at[i] = '0' + number % 10;
    at[size - 1] = closer(above);
    return size;
}

static size_t read_text(rans *coder, rans_model model, size_t base, uint8_t *at, size_t room) {
    for (size_t i = 0; i < room && !coder->failed; i++)
        if (!in_field(at[i] = rans_byte(coder, model, text_context(base, i), 0))) return i + 1;
    return 0;
}

size_t fastq_read_name(rans *coder, name_coder *names, uint8_t *name, size_t room) {
    unsigned method = SAME;
    for (size_t column = 0, filled = 0; !coder->failed; column = LEAST(column + 1, NAME_COLUMNS - 1)) {
        name_field *field = &names->columns[column];
        size_t base = column * COLUMN_CONTEXTS, left = room - filled, size = 0;
        uint8_t *at = name + filled;
        method = rans_nibble(coder, names->model, base + METHODS * method + field->method, 0);
        if (method == SAME && field->size <= left) memcpy(at, field->start, size = field->size);
        if (method == STEP)
            size = put_number(at, left, field, field->number + rans_number(coder, names->model, base + STEP_AT, 0));
        if (method == NUMBER)
            size = put_number(at, left, field, rans_number(coder, names->model, base + NUMBER_AT, 0));
        if (method == TEXT) size = read_text(coder, names->model, base, at, left);
        if (!size) break;
        if (method != SAME) set_field(field, at, size);
        field->method = method;
        filled += size;
        if (closer(field) == '\n') return filled - 1;
    }
    coder->failed = true;
    return 0;
}
