/* Refuses each request for memory or a thread in turn, under AddressSanitizer. A call must then report it or
 * give the right result, and leak nothing. Prints the file and line of each refusal. */
#include <errno.h>
#include <pthread.h>
#include <sanitizer/common_interface_defs.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "cases.h"
#include "codecs/fastq.h"
#include "estimate/estimate.h"
#include "gf2/workspace.h"

static atomic_long grants_left = -1, spaces_held;
static void *refused_at;

static bool refuses(void *caller)
{
    if (grants_left-- != 0)
        return false;
    refused_at = caller;
    return true;
}

#define REFUSED refuses(__builtin_return_address(0))
#define WRAP(type, name, refusal, parameters, arguments) \
    type __real_##name parameters;                       \
    type __wrap_##name parameters { return REFUSED ? refusal : __real_##name arguments; }

WRAP(void *, malloc, NULL, (size_t size), (size))
WRAP(void *, calloc, NULL, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, NULL, (void *old, size_t size), (old, size))
WRAP(void *, aligned_alloc, NULL, (size_t unit, size_t size), (unit, size))
WRAP(void *, mmap64, MAP_FAILED, (void *at, size_t size, int access, int flags, int file, off_t offset),
     (at, size, access, flags, file, offset))
WRAP(int, pthread_create, EAGAIN, (pthread_t *thread, const pthread_attr_t *how, void *(*start)(void *), void *with),
     (thread, how, start, with))

uint8_t *__real_workspace_take(size_t bytes);
uint8_t *__wrap_workspace_take(size_t bytes)
{
    uint8_t *space = REFUSED ? NULL : __real_workspace_take(bytes);
    spaces_held += space != NULL;
    require(!space || !bytes || (!space[0] && !memcmp(space, space + 1, bytes - 1)), "work space", "not wiped");
    return space;
}

void __real_workspace_return(thread_team *team, uint8_t *space, size_t bytes);
void __wrap_workspace_return(thread_team *team, uint8_t *space, size_t bytes)
{
    spaces_held -= space != NULL;
    __real_workspace_return(team, space, bytes);
}

/* Gives a digest of its result, or 0 if it reports that memory ran out. */
typedef uint64_t attempt(const void *context);

static void starve(const char *name, attempt *run, const void *context)
{
    uint64_t agreed = 0;
    /* Each count runs twice, because memory that the first run keeps shifts the later requests. */
    for (long turn = 0; turn == 0 || refused_at; turn++) {
        refused_at = NULL;
        grants_left = turn / 2;
        uint64_t found = run(context);
        grants_left = -1;
        require(found || refused_at, name, "failed with nothing refused");
        require(!found || !agreed || found == agreed, name, "a shortage changes the result");
        require(!spaces_held, name, "work space was not returned");
        agreed = found ? found : agreed;
        if (refused_at) {
            char place[4096];
            __sanitizer_symbolize_pc(refused_at, "%s:%l", place, sizeof place);
            puts(strrchr(place, '/') + 1);
        }
    }
}

static uint64_t run_kernel(const void *context)
{
    const call *prepared = context;
    memset(prepared->out, 0xa5, prepared->out_len);
    return run_call(prepared, ese_backend_at(0), 3) ? 0 : digest(prepared->out, prepared->out_len);
}

static const char RECORD[] = "@read.1\nGATTACAGGCTTAACCGGTTACGT\n+\nIIIIFFFF::,,IIIIFFFF::,,\n";
enum { RECORD_BYTES = sizeof RECORD - 1, TEXT_BYTES = 1500 * RECORD_BYTES };

static uint64_t run_fastq(const void *text)
{
    static uint8_t coded[TEXT_BYTES], odd[TEXT_BYTES], scores[TEXT_BYTES / 2], copy[TEXT_BYTES];
    ese_fastq_sizes sizes;
    int status = ese_fastq_pack(text, TEXT_BYTES, coded, odd, scores, copy, &sizes);
    memset(copy, 0, TEXT_BYTES);
    if (status == ESE_FASTQ_DONE)
        status = ese_fastq_unpack(coded, sizes.coded, odd, sizes.odd, copy, TEXT_BYTES);
    require(status != ESE_FASTQ_FAILED, "FASTQ", "a shortage passes for bad data");
    return status == ESE_FASTQ_NO_MEMORY || ese_quality_bits(scores, 100) < 0 ? 0 : digest(copy, TEXT_BYTES);
}

static void starve_kernel(const kernel_case *of)
{
    call prepared = prepare_call(of);
    starve(of->name, run_kernel, &prepared);
    free_call(&prepared);
}

/* With an argument, it takes only the first of the threaded cases. */
int main(int argc, __attribute__((unused)) char **argv)
{
    for (const kernel_case *of = serial_cases; of->name; of++)
        starve_kernel(of);
    for (const kernel_case *of = threaded_cases; of->name && (argc == 1 || of == threaded_cases); of++)
        starve_kernel(of);

    static uint8_t text[TEXT_BYTES];
    for (size_t at = 0; at < TEXT_BYTES; at += RECORD_BYTES)
        memcpy(text + at, RECORD, RECORD_BYTES);
    starve("FASTQ", run_fastq, text);
}
