/* api SUITE...      runs suites of API tests in one job
 * GDRT_TEST_ONLY    a pattern, such as "*skew*", that picks tests by name
 * GDRT_TEST_GRAPHS  how many random graphs of each shape to try; default 1 */
#include "blends.h"

#include "common/exchange.h"
#include "common/rows.h"

#include <stdio.h>

static const suite_t *const suites[] = {&task_suite,
                                        &data_suite,
                                        &failure_suite,
                                        &misuse_suite,
                                        &limit_suite,
                                        &huge_suite,
                                        &shuffle_suite,
                                        &table_suite,
                                        &join_suite,
                                        &table_misuse_suite,
                                        &graph_suite,
                                        &chain_suite,
                                        &map_suite,
                                        &scatter_suite,
                                        &broadcast_suite,
                                        &everywhere_suite,
                                        &wait_suite,
                                        &queue_suite,
                                        &cancel_suite,
                                        &scheduling_suite,
                                        &retry_suite,
                                        &kind_suite,
                                        &working_memory_suite,
                                        &stream_suite,
                                        &nesting_suite,
                                        &nested_call_suite,
                                        &nested_data_suite,
                                        &thread_suite,
                                        &submit_misuse_suite,
                                        &future_misuse_suite,
                                        &borrowed_suite,
                                        &table_plan_suite,
                                        &arrow_suite,
                                        &arrow_survivor_suite,
                                        &large_arrow_suite,
                                        &large_batch_suite,
                                        &unspilled_batch_suite};

static bool passes(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(suites); i++)
        if (strcmp(suites[i]->name, name) == 0)
            return !_cmocka_run_group_tests(name, suites[i]->tests, suites[i]->n_tests, NULL, NULL);
    fprintf(stderr, "there is no suite called %s\n", name);
    return false;
}

static int drive(gdrt_t *runtime, int argc, char **argv)
{
    rt = runtime;
    cmocka_set_test_filter(getenv("GDRT_TEST_ONLY"));
    bool passed = argc > 1;
    for (int i = 1; i < argc; i++)
        passed &= passes(argv[i]);
    return !passed;
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0); /* so that a test which hangs is named */
    register_common_kinds();
    register_exchange_kinds();
    register_row_kinds();
    register_blend_kinds();
    for (size_t i = 0; i < COUNT_OF(suites); i++)
        if (suites[i]->register_kinds)
            suites[i]->register_kinds();
    return gdrt_main(argc, argv, drive);
}
