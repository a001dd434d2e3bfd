/* embedded-suites [LAYOUT:]SUITE[,SUITE...]...     runs suites inside an MPI program
 *
 * Each argument gets a runtime with that layout of roles (see ranks.h), or "main" for gdrt_main.
 * Without a layout, the tests start their own. If the layout has a capital letter, that rank alone
 * runs the tests, each in a phase; otherwise every rank does, and they open their own phases.
 *
 * GDRT_TEST_ONLY     a pattern, such as "*withdraw*", that picks tests by name
 * GDRT_TEST_EFFORT   multiplies the rounds of the tests that repeat; default 1 */
#include "gpu.h"
#include "team_kinds.h"

#include "api/blends.h"
#include "common/exchange.h"
#include "common/rows.h"

#include <fnmatch.h>
#include <stdio.h>
#include <sys/resource.h>

static const suite_t *const suites[] = {
    &start_suite, &refusal_suite, &adoption_suite, &allocator_suite, &role_suite, &phase_rule_suite,
    &phase_work_suite, &publishing_suite, &withdrawal_suite, &fetching_suite, &team_work_suite,
    &team_control_suite, &team_failure_suite,
    /* Written for gdrt_main, these need a rank 0 that is a client, and workers on the others. */
    &broadcast_suite, &cancel_suite, &everywhere_suite, &graph_suite, &join_suite, &nesting_suite,
    &shuffle_suite};

typedef void (*runner_fn)(const struct CMUnitTest *test);

static int leader; /* the rank that reports, and that may be the only one to run the tests */

static const suite_t *suite_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(suites); i++)
        if (strcmp(suites[i]->name, name) == 0)
            return suites[i];
    fprintf(stderr, "there is no suite called %s\n", name);
    abort();
}

static void run_suites(char *names, runner_fn run)
{
    const char *only = getenv("GDRT_TEST_ONLY");
    for (const char *name; (name = strsep(&names, ","));) {
        const suite_t *suite = suite_named(name);
        for (const struct CMUnitTest *test = suite->tests; test < suite->tests + suite->n_tests;
             test++) {
            if (only && fnmatch(only, test->name, 0) != 0)
                continue;
            if (rank == leader)
                say("running %s", test->name);
            renew_flags();
            run(test);
        }
        if (rank == leader)
            say("passed suite=%s", name);
    }
}

static void run_plainly(const struct CMUnitTest *test)
{
    test->test_func(NULL);
    if (test->teardown_func)
        assert_int_equal(test->teardown_func(NULL), 0);
}

static void run_on_the_leader(const struct CMUnitTest *test)
{
    begin_phase();
    if (rank == leader)
        run_plainly(test);
    end_phase();
}

static void run_on_every_rank(const struct CMUnitTest *test)
{
    test->test_func(NULL);
    begin_phase();
    assert_int_equal(test->teardown_func(NULL), 0);
    end_phase();
}

static int drive(gdrt_t *runtime, int argc, char **argv)
{
    (void)argc;
    rt = runtime;
    run_suites(argv[0], run_plainly);
    return 0;
}

static void run_in_layout(const char *layout, char *names)
{
    const char *capital = strpbrk(layout, "HC");
    leader = capital ? (int)(capital - layout) : 0;
    start(layout);
    if (role_in(layout, rank) != GDRT_ROLE_WORKER)
        run_suites(names, capital ? run_on_the_leader : run_on_every_rank);
    stop();
}

static void run_argument(void *argument)
{
    char *names = argument;
    const char *layout = strchr(names, ':') ? strsep(&names, ":") : NULL;
    is_under_gdrt_main = layout && strcmp(layout, "main") == 0;
    leader = 0;
    if (!layout)
        run_suites(names, run_plainly);
    else if (is_under_gdrt_main)
        assert_int_equal(gdrt_main(1, (char *[]){names, NULL}, drive), 0);
    else
        run_in_layout(layout, names);
    restart_flags();
}

static void register_kinds(void)
{
    register_common_kinds();
    register_exchange_kinds();
    register_row_kinds();
    register_blend_kinds();
    register_team_kinds();
    for (size_t i = 0; i < COUNT_OF(suites); i++)
        if (suites[i]->register_kinds)
            suites[i]->register_kinds();
}

int main(int argc, char **argv)
{
    /* A rank that went on after a failure would leave the others waiting for it. */
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    setenv("OMPI_MCA_opal_signal", "", 1); /* every rank's backtrace would bury the first message */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &n_ranks);
    MPI_Comm_dup(MPI_COMM_WORLD, &everyone);
    register_kinds();
    choose_usual_gpu();
    for (int i = 1; i < argc; i++)
        beside_a_receive(MPI_COMM_WORLD, run_argument, argv[i]);
    MPI_Comm_free(&everyone);
    return MPI_Finalize();
}
