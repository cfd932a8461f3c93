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

/* Each thread starts on its own share of the tasks, so from stage to stage it gets data that is already
 * in its cache. Then it helps with the others' shares. */
typedef struct {
    _Alignas(CACHE_LINE) atomic_size_t next;
    size_t end;
    thread_team *team;
    pthread_t thread;
} member;

struct thread_team {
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

static void await(thread_team *team, atomic_size_t *counter, size_t goal)
{
    for (unsigned i = 0; i < YIELDS_BEFORE_SLEEP; i++, sched_yield())
        if (atomic_load(counter) >= goal)
            return;
    pthread_mutex_lock(&team->lock);
    while (atomic_load(counter) < goal)
        pthread_cond_wait(&team->changed, &team->lock);
    pthread_mutex_unlock(&team->lock);
}

static void wake_sleepers(thread_team *team)
{
    pthread_mutex_lock(&team->lock);
    pthread_cond_broadcast(&team->changed);
    pthread_mutex_unlock(&team->lock);
}

static void take_tasks(thread_team *team, size_t rank)
{
    for (size_t turn = 0; turn < team_size(team); turn++) {
        member *owner = &team->members[(rank + turn) % team_size(team)];
        for (size_t index; atomic_load(&owner->next) < owner->end &&
                           (index = atomic_fetch_add(&owner->next, 1)) < owner->end;)
            team->work(team->context, index);
    }
}

static void *help(void *argument)
{
    member *self = argument;
    thread_team *team = self->team;
    for (size_t round = 1; await(team, &team->round, round), team->work; round++) {
        take_tasks(team, (size_t)(self - team->members));
        if (atomic_fetch_add(&team->finished, 1) + 1 == round * team->helpers)
            wake_sleepers(team);
    }
    wipe_stack(TRANSFORM_STACK_BYTES);
    return NULL;
}

static size_t start_round(thread_team *team, size_t count, task *work, void *context)
{
    team->work = work;
    team->context = context;
    for (size_t rank = 0; rank < team_size(team); rank++) {
        atomic_store(&team->members[rank].next, count * rank / team_size(team));
        team->members[rank].end = count * (rank + 1) / team_size(team);
    }
    size_t round = atomic_fetch_add(&team->round, 1) + 1;
    wake_sleepers(team);
    return round;
}

thread_team *team_start(unsigned size)
{
    size_t bytes = sizeof(thread_team) + size * sizeof(member);
    thread_team *team = size > 1 ? aligned_alloc(CACHE_LINE, bytes) : NULL;
    if (!team)
        return NULL;
    memset(team, 0, bytes);
    pthread_mutex_init(&team->lock, NULL);
    pthread_cond_init(&team->changed, NULL);

    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    sigset_t all, callers; /* helpers inherit a full mask, so signals go to the program's own threads */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &callers);
    for (member *helper = team->members + 1; helper < team->members + size; helper++, team->helpers++) {
        helper->team = team;
        if (pthread_create(&helper->thread, &attributes, help, helper))
            break;
    }
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    pthread_attr_destroy(&attributes);
    return team;
}

void team_stop(thread_team *team)
{
    if (!team)
        return;
    start_round(team, 0, NULL, NULL);
    for (unsigned i = 0; i < team->helpers; i++)
        pthread_join(team->members[i + 1].thread, NULL);
    pthread_cond_destroy(&team->changed);
    pthread_mutex_destroy(&team->lock);
    free(team);
}

unsigned team_size(const thread_team *team) { return team ? team->helpers + 1 : 1; }

void team_run(thread_team *team, size_t count, task *work, void *context)
{
    if (!team || count < 2) {
        for (size_t index = 0; index < count; index++)
            work(context, index);
        return;
    }
    size_t round = start_round(team, count, work, context);
    take_tasks(team, 0);
    await(team, &team->finished, round * team->helpers);
}

size_t team_tasks(const thread_team *team, size_t bytes)
{
    return team ? larger(1, smaller(bytes / LEAST_TASK_BYTES, TASKS_PER_THREAD * team_size(team))) : 1;
}
