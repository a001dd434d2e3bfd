/* exchange-cases SUITE...   an MPI program that runs suites of cases on collective exchanges
 * GDRT_TEST_ONLY            a pattern, such as "*lag*", that picks cases by name
 * GDRT_TEST_ROUNDS          multiplies the number of seeded rounds; default 1 */
#include "team.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name;
    const case_t *cases;
} suites[] = {{"steps", step_cases},        {"routes", route_cases},    {"groups", group_cases},
              {"progress", progress_cases}, {"streams", stream_cases},  {"failures", failure_cases},
              {"misuse", misuse_cases},     {"endings", ending_cases},  {"death", death_cases},
              {"watched", watched_cases},   {"largest", largest_cases}, {"crowded", crowded_cases}};

static const case_t *find_suite(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(suites); i++)
        if (strcmp(suites[i].name, name) == 0)
            return suites[i].cases;
    check_failed("there is such a suite", __FILE__, __LINE__);
}

static bool is_wanted(const case_t *test)
{
    int size;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    const char *only = getenv("GDRT_TEST_ONLY");
    return size >= test->fewest_ranks && (!only || fnmatch(only, test->name, 0) == 0);
}

static void run_case(const char *suite, const case_t *test)
{
    now_doing("%s", test->name);
    if (own_rank() == 0)
        say("case suite=%s name=%s", suite, test->name);
    if (!rt)
        CHECK_OK(gdrt_start(MPI_COMM_WORLD, NULL, &rt));
    team_t team = team_new(rt, MPI_COMM_WORLD);
    test->run(&team);
    team_free(&team);
}

int main(int argc, char **argv)
{
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    gpu_choose();
    register_common_kinds();
    register_group_kinds();
    for (int i = 1; i < argc; i++)
        for (const case_t *test = find_suite(argv[i]); test->name; test++)
            if (is_wanted(test))
                run_case(argv[i], test);
    runtime_stop();
    return MPI_Finalize();
}
