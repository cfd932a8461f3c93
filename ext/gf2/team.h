/* Threads that share one call's work. They end with the call, so a later fork is safe.
 * A NULL team is the calling thread alone. */
#pragma once

#include "gf2.h"

typedef struct team team;
typedef void task(void *context, size_t index);

INLINE unsigned allowed_threads(const ese_options *options)
{
    return options->threads ? options->threads : ese_core_count();
}

/* A team may come out smaller than asked, or NULL, if the system is short of threads. */
team *team_start(unsigned size);
void team_stop(team *crew);
unsigned team_size(const team *crew);

/* Runs work(context, 0 … count − 1) and waits for all of it. */
void team_run(team *crew, size_t count, task *work, void *context);

/* Into how many tasks to cut so many bytes: enough to even out the threads, none too small to pay. */
size_t team_tasks(const team *crew, size_t bytes);
