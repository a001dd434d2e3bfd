#include "place/openmp.h"

#include "place/cpus.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <strings.h>

static int ask(const char *name)
{
    int (*function)(void);
    *(void **)&function = dlsym(RTLD_DEFAULT, name);
    return function ? function() : 0;
}

static bool may_bind(void)
{
    const char *policy = getenv("OMP_PROC_BIND");
    if (policy)
        return strcasecmp(policy, "false") != 0;
    return getenv("OMP_PLACES") || getenv("GOMP_CPU_AFFINITY");
}

static place_cpus_t cpus_of_place(int place)
{
    int (*count_procs)(int place);
    void (*list_procs)(int place, int *ids);
    *(void **)&count_procs = dlsym(RTLD_DEFAULT, "omp_get_place_num_procs");
    *(void **)&list_procs = dlsym(RTLD_DEFAULT, "omp_get_place_proc_ids");
    place_cpus_t cpus = {0};
    int ids[PLACE_MAX_CPUS];
    const int n_ids = count_procs && list_procs ? count_procs(place) : 0;
    if (n_ids < 1 || n_ids > PLACE_MAX_CPUS)
        return cpus;
    list_procs(place, ids);
    for (int i = 0; i < n_ids; i++)
        if (ids[i] >= 0 && ids[i] < PLACE_MAX_CPUS)
            cpus_add(&cpus, (unsigned)ids[i]);
    return cpus;
}

bool openmp_undo_narrowing(place_cpus_t *mask)
{
    if (!may_bind())
        return false;
    place_cpus_t all_places = {0};
    bool on_a_place = false;
    const int n_places = ask("omp_get_num_places");
    for (int i = 0; i < n_places; i++) {
        const place_cpus_t place = cpus_of_place(i);
        on_a_place |= cpus_equal(&place, mask);
        cpus_add_all(&all_places, &place);
    }
    /* LLVM's OpenMP starts when it is first asked anything, and binds the thread that asks. */
    (void)cpus_set_thread_mask(mask);
    if (on_a_place)
        *mask = all_places;
    return n_places > 0;
}

static void adopt_mask(void *mask)
{
    (void)cpus_set_thread_mask(mask);
}

/* Threads of an earlier region keep the mask that they started with, and LLVM's OpenMP gives that
 * mask to new ones too. GNU's ends the threads that a region leaves over, unless that has only one.
 * Its entry point for a region is offered by LLVM and Intel as well. */
static void share_mask(int threads)
{
    void (*parallel)(void (*body)(void *), void *arg, unsigned threads, unsigned flags);
    *(void **)&parallel = dlsym(RTLD_DEFAULT, "GOMP_parallel");
    place_cpus_t mask;
    if (!parallel || ask("omp_get_proc_bind") || !cpus_read_mask(0, &mask))
        return;
    parallel(adopt_mask, &mask, threads > 1 ? (unsigned)threads : 2, 0);
    enum { PAUSE_SOFT = 1 }; /* or with OMP_WAIT_POLICY=active, those threads would spin for ever */
    int (*pause_threads)(int how);
    *(void **)&pause_threads = dlsym(RTLD_DEFAULT, "omp_pause_resource_all");
    if (pause_threads)
        pause_threads(PAUSE_SOFT);
}

static uint32_t users_thread_count(void)
{
    const char *text = getenv("OMP_NUM_THREADS");
    const long count = text ? strtol(text, NULL, 10) : 0; /* the first of a list */
    return count > 0 && count <= INT_MAX ? (uint32_t)count : 0;
}

/* Ranks that share a mask all have the same first place, so a leader never leaves its seat. */
static void place_leader(place_cpus_t *seat)
{
    place_cpus_t place = cpus_of_place(ask("omp_get_place_num"));
    adopt_mask(ask("omp_get_proc_bind") && cpus_within(&place, seat) ? &place : seat);
}

openmp_team_t openmp_find_team(uint32_t cores)
{
    const uint32_t wanted = users_thread_count();
    openmp_team_t team = {.threads = wanted ? wanted : cores,
                          .previous_threads = ask("omp_get_max_threads")};
    if (team.previous_threads) {
        *(void **)&team.get_threads = dlsym(RTLD_DEFAULT, "omp_get_max_threads");
        *(void **)&team.set_threads = dlsym(RTLD_DEFAULT, "omp_set_num_threads");
        *(void **)&team.is_in_region = dlsym(RTLD_DEFAULT, "omp_in_parallel");
    }
    return team;
}

openmp_team_t openmp_take_team(uint32_t cores)
{
    place_cpus_t mask;
    const bool has_mask = cpus_read_mask(0, &mask);
    const openmp_team_t team = openmp_find_team(cores);
    if (!team.previous_threads)
        return team;
    if (has_mask) /* starting up, OpenMP may have changed it */
        place_leader(&mask);
    share_mask((int)team.threads);
    return team;
}

void openmp_restore_team(const openmp_team_t *team)
{
    if (!team->set_threads)
        return;
    team->set_threads(team->previous_threads);
    share_mask((int)team->threads);
}
