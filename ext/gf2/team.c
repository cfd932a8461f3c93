#define _GNU_SOURCE
#include "team.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "backend.h"

#define TASKS_PER_THREAD 8
#define LEAST_TASK_BYTES (32 << 10)
#define STACK_BYTES (1 << 20)
/* Stages follow each other within microseconds, and waking a sleeping thread takes far longer. */
#define YIELDS_BEFORE_SLEEP 400

/* Each thread starts on its own share of the tasks, so from stage to stage it meets data that is already
 * in its cache. Then it helps with the others' shares. */
typedef struct {
    _Alignas(CACHE_LINE) atomic_size_t next;
    size_t end;
    team *crew;
    pthread_t thread;
} member;

struct team {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    atomic_size_t round, finished; /* `finished` counts helpers, over all rounds */
    task *work;                    /* NULL ends the helpers */
    void *context;
    unsigned helpers;
    member members[]; /* the caller, then the helpers */
};

static unsigned core_limit = ESE_MAX_THREADS;

void ese_limit_cores(unsigned limit) { core_limit = limit; }

unsigned ese_core_count(void)
{
#ifdef __linux__ /* sysconf reads a file here, which takes as long as a small product */
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        return (unsigned)smaller((size_t)CPU_COUNT(&allowed), core_limit);
#endif
    long cores = sysconf(_SC_NPROCESSORS_ONLN);
    return cores < 1 ? 1 : (unsigned)smaller((size_t)cores, core_limit);
}

static void await(team *crew, atomic_size_t *counter, size_t goal)
{
    for (unsigned i = 0; i < YIELDS_BEFORE_SLEEP; i++, sched_yield())
        if (atomic_load(counter) >= goal)
            return;
    pthread_mutex_lock(&crew->lock);
    while (atomic_load(counter) < goal)
        pthread_cond_wait(&crew->changed, &crew->lock);
    pthread_mutex_unlock(&crew->lock);
}

static void wake_sleepers(team *crew)
{
    pthread_mutex_lock(&crew->lock);
    pthread_cond_broadcast(&crew->changed);
    pthread_mutex_unlock(&crew->lock);
}

static void take_tasks(team *crew, size_t rank)
{
    for (size_t turn = 0; turn < team_size(crew); turn++) {
        member *owner = &crew->members[(rank + turn) % team_size(crew)];
        for (size_t index; atomic_load(&owner->next) < owner->end &&
                           (index = atomic_fetch_add(&owner->next, 1)) < owner->end;)
            crew->work(crew->context, index);
    }
}

static void *help(void *argument)
{
    member *self = argument;
    team *crew = self->crew;
    for (size_t round = 1; await(crew, &crew->round, round), crew->work; round++) {
        take_tasks(crew, (size_t)(self - crew->members));
        if (atomic_fetch_add(&crew->finished, 1) + 1 == round * crew->helpers)
            wake_sleepers(crew);
    }
    wipe_stack(TRANSFORM_STACK_BYTES);
    return NULL;
}

static size_t start_round(team *crew, size_t count, task *work, void *context)
{
    crew->work = work;
    crew->context = context;
    for (size_t rank = 0; rank < team_size(crew); rank++) {
        atomic_store(&crew->members[rank].next, count * rank / team_size(crew));
        crew->members[rank].end = count * (rank + 1) / team_size(crew);
    }
    size_t round = atomic_fetch_add(&crew->round, 1) + 1;
    wake_sleepers(crew);
    return round;
}

team *team_start(unsigned size)
{
    size_t bytes = sizeof(team) + size * sizeof(member);
    team *crew = size > 1 ? aligned_alloc(CACHE_LINE, bytes) : NULL;
    if (!crew)
        return NULL;
    memset(crew, 0, bytes);
    pthread_mutex_init(&crew->lock, NULL);
    pthread_cond_init(&crew->changed, NULL);

    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    sigset_t all, callers; /* helpers inherit a full mask, so signals go to the program's own threads */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &callers);
    for (member *helper = crew->members + 1; helper < crew->members + size; helper++, crew->helpers++) {
        helper->crew = crew;
        if (pthread_create(&helper->thread, &attributes, help, helper))
            break;
    }
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    pthread_attr_destroy(&attributes);
    return crew;
}

void team_stop(team *crew)
{
    if (!crew)
        return;
    start_round(crew, 0, NULL, NULL);
    for (unsigned i = 0; i < crew->helpers; i++)
        pthread_join(crew->members[i + 1].thread, NULL);
    pthread_cond_destroy(&crew->changed);
    pthread_mutex_destroy(&crew->lock);
    free(crew);
}

unsigned team_size(const team *crew) { return crew ? crew->helpers + 1 : 1; }

void team_run(team *crew, size_t count, task *work, void *context)
{
    if (!crew || count < 2) {
        for (size_t index = 0; index < count; index++)
            work(context, index);
        return;
    }
    size_t round = start_round(crew, count, work, context);
    take_tasks(crew, 0);
    await(crew, &crew->finished, round * crew->helpers);
}

size_t team_tasks(const team *crew, size_t bytes)
{
    return crew ? larger(1, smaller(bytes / LEAST_TASK_BYTES, TASKS_PER_THREAD * team_size(crew))) : 1;
}
