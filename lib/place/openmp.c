#include "place/openmp.h"

#include "place/cpus.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>

static int ask(const char *name)
{
    int (*function)(void);
    *(void **)&function = dlsym(RTLD_DEFAULT, name);
    return function ? function() : 0;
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
    if (parallel && !ask("omp_get_proc_bind") && cpus_read_mask(0, &mask))
        parallel(adopt_mask, &mask, threads > 1 ? (unsigned)threads : 2, 0);
}

static uint32_t users_thread_count(void)
{
    const char *text = getenv("OMP_NUM_THREADS");
    const long count = text ? strtol(text, NULL, 10) : 0; /* the first of a list */
    return count > 0 && count <= INT_MAX ? (uint32_t)count : 0;
}

openmp_team_t openmp_take_team(uint32_t cores)
{
    const uint32_t wanted = users_thread_count();
    openmp_team_t team = {.threads = wanted ? wanted : cores};
    place_cpus_t mask;
    const bool has_mask = cpus_read_mask(0, &mask);
    team.previous_threads = ask("omp_get_max_threads");
    if (!team.previous_threads)
        return team;
    if (has_mask && !ask("omp_get_proc_bind")) /* starting up, OpenMP may have changed it */
        adopt_mask(&mask);
    *(void **)&team.get_threads = dlsym(RTLD_DEFAULT, "omp_get_max_threads");
    *(void **)&team.set_threads = dlsym(RTLD_DEFAULT, "omp_set_num_threads");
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
