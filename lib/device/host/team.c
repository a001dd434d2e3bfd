#include "device/host/team.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

/* About 50 microseconds of work, which is what waking a thread can take. */
enum { MIN_ROWS_PER_MEMBER = 32 * 1024 };
enum { MASK_SETS = 4 }; /* of 1,024 CPUs each */

typedef struct member {
    team_t *team;
    pthread_t thread;
    pthread_cond_t wake; /* for the leader: an errand came, or the last of the others finished */
    void (*errand)(void *);
    void *errand_argument;
} member_t;

struct team {
    pthread_mutex_t lock;
    unsigned size;
    unsigned started; /* members that have a thread, the leader included */
    bool closing;
    cpu_set_t mask[MASK_SETS]; /* as it was before OpenMP could pin the leader */

    team_task_fn *run;
    void *job;
    size_t n_tasks;
    atomic_size_t next_task;
    unsigned invited; /* members below this may still join the job */
    unsigned working; /* members in the job, besides the leader */
    atomic_uint n_errands;

    member_t members[];
};

team_t *team_create(unsigned size)
{
    team_t *team = calloc(1, sizeof *team + size * sizeof *team->members);
    if (!team)
        return NULL;
    pthread_mutex_init(&team->lock, NULL);
    team->size = size;
    team->started = 1;
    sched_getaffinity(0, sizeof team->mask, team->mask);
    for (unsigned i = 0; i < size; i++) {
        team->members[i].team = team;
        pthread_cond_init(&team->members[i].wake, NULL);
    }
    return team;
}

void team_destroy(team_t *team)
{
    if (!team)
        return;
    pthread_mutex_lock(&team->lock);
    team->closing = true;
    pthread_mutex_unlock(&team->lock);
    for (unsigned i = 1; i < team->started; i++) {
        pthread_cond_signal(&team->members[i].wake);
        pthread_join(team->members[i].thread, NULL);
    }
    for (unsigned i = 0; i < team->size; i++)
        pthread_cond_destroy(&team->members[i].wake);
    pthread_mutex_destroy(&team->lock);
    free(team);
}

unsigned team_members_for(const team_t *team, uint64_t rows)
{
    const uint64_t members = rows / MIN_ROWS_PER_MEMBER;
    if (members > team->size)
        return team->size;
    return members ? (unsigned)members : 1;
}

/* With the lock held. */
static void do_errands(team_t *team)
{
    for (member_t *member = team->members; member < team->members + team->started; member++)
        if (member->errand) {
            member->errand(member->errand_argument);
            member->errand = NULL;
            team->n_errands--;
            pthread_cond_signal(&member->wake);
        }
}

void team_serve(team_t *team, unsigned member)
{
    if (member != 0 || atomic_load_explicit(&team->n_errands, memory_order_relaxed) == 0)
        return;
    pthread_mutex_lock(&team->lock);
    do_errands(team);
    pthread_mutex_unlock(&team->lock);
}

void team_ask_leader(team_t *team, unsigned member, void (*errand)(void *), void *argument)
{
    if (member == 0) {
        errand(argument);
        return;
    }
    member_t *self = &team->members[member];
    pthread_mutex_lock(&team->lock);
    self->errand = errand;
    self->errand_argument = argument;
    team->n_errands++;
    pthread_cond_signal(&team->members[0].wake);
    while (self->errand)
        pthread_cond_wait(&self->wake, &team->lock);
    pthread_mutex_unlock(&team->lock);
}

static void take_tasks(team_t *team, unsigned member)
{
    for (size_t task = team->next_task++; task < team->n_tasks; task = team->next_task++) {
        team->run(team->job, task, member);
        team_serve(team, member);
    }
}

static void *member_main(void *argument)
{
    member_t *self = argument;
    sched_setaffinity(0, sizeof self->team->mask, self->team->mask);
    team_t *team = self->team;
    const unsigned index = (unsigned)(self - team->members);
    (void)pthread_setname_np(pthread_self(), "gdrt-kernels");
    pthread_mutex_lock(&team->lock);
    while (!team->closing) {
        if (index >= team->invited || team->next_task >= team->n_tasks) {
            pthread_cond_wait(&self->wake, &team->lock);
            continue;
        }
        team->working++;
        pthread_mutex_unlock(&team->lock);
        take_tasks(team, index);
        pthread_mutex_lock(&team->lock);
        if (--team->working == 0)
            pthread_cond_signal(&team->members[0].wake);
    }
    pthread_mutex_unlock(&team->lock);
    return NULL;
}

static void start_threads(team_t *team, unsigned members)
{
    sigset_t all;
    sigset_t callers;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &callers);
    for (; team->started < members; team->started++) {
        member_t *member = &team->members[team->started];
        if (pthread_create(&member->thread, NULL, member_main, member) != 0)
            break;
    }
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
}

void team_run(team_t *team, unsigned members, size_t n_tasks, team_task_fn *run, void *job)
{
    if (members > n_tasks)
        members = (unsigned)n_tasks;
    if (members > team->started)
        start_threads(team, members);

    pthread_mutex_lock(&team->lock);
    team->run = run;
    team->job = job;
    team->n_tasks = n_tasks;
    team->next_task = 0;
    team->invited = members;
    pthread_mutex_unlock(&team->lock);
    for (unsigned i = 1; i < members; i++)
        pthread_cond_signal(&team->members[i].wake);

    take_tasks(team, 0);

    /* A member that has not woken by now is not waited for. */
    pthread_mutex_lock(&team->lock);
    team->invited = 0;
    for (do_errands(team); team->working > 0; do_errands(team))
        pthread_cond_wait(&team->members[0].wake, &team->lock);
    pthread_mutex_unlock(&team->lock);
}
