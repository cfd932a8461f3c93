/* A team is the threads that share one call's work. They end with the call, so a later fork is safe.
 * A NULL team is the calling thread alone. */
#pragma once

#include "gf2.h"

typedef struct thread_team thread_team;
typedef void task(void *context, size_t index);

INLINE unsigned allowed_threads(const ese_options *options)
{
    return options->threads ? options->threads : ese_core_count();
}

/* A team may come out smaller than asked, or NULL, if the system is short of threads. */
thread_team *team_start(unsigned size);
void team_stop(thread_team *team);
unsigned team_size(const thread_team *team);

/* Runs work(context, 0 … count − 1) and waits for all of it. */
void team_run(thread_team *team, size_t count, task *work, void *context);

/* Into how many tasks to cut so many bytes: enough to even out the threads, but each worth its overhead. */
size_t team_tasks(const thread_team *team, size_t bytes);
