/* What the files of the FASTQ coder share. Each code_ function writes or reads, as its coder does. */
#pragma once

#include "fastq.h"
#include "rans.h"

/* Long streams are cut into lanes that are coded in turn, so that their cache misses overlap. */
enum { LANES = 16 };

typedef struct {
    const uint8_t *start, *end, *bases, *scores; /* the name follows the first byte */
    size_t name_size, length;
    size_t bases_width, scores_width; /* of a line; 0 if there is only one */
    bool crlf, name_repeated;
} fastq_record;

/* Finds the next whole record that starts at `at` or on a later line. */
bool fastq_next_record(const uint8_t *at, const uint8_t *end, fastq_record *record);
void fastq_unwrap(uint8_t *to, const uint8_t *lines, size_t length, size_t width, bool crlf);

enum { NAME_COLUMNS = 48 };

typedef struct {
    const uint8_t *start;
    size_t size, stem_size; /* the stem is what stands before the number */
    uint32_t number;
    unsigned method;
    int rising; /* only the writer uses this */
} name_field;

typedef struct {
    rans_model model;
    name_field columns[NAME_COLUMNS];
} name_coder;

bool fastq_start_names(name_coder *names);
/* A name is followed by its line end. Names must stay in place, since later ones refer to them. */
void fastq_write_name(rans *coder, name_coder *names, const uint8_t *name);
/* Returns the name's size, and puts one byte after it. */
size_t fastq_read_name(rans *coder, name_coder *names, uint8_t *name, size_t room);

/* These return false if memory is short. Bases are 0 to 3. A reader's scores hold their line feeds already. */
bool fastq_code_bases(rans *coder, uint8_t *bases, size_t count);
bool fastq_code_scores(rans *coder, uint8_t *scores, size_t size);
