/* memory-suites SUITE...   runs suites of tests in one job, which must have small budgets,
 *                          and then prints each worker's figures
 * memory-suites leave N    returns N from the driver while the workers spill
 * GDRT_TEST_ONLY           a pattern, such as "*view*", that picks tests by name
 * GDRT_TEST_SEED           of the campaign */
#include "hoarder.h"
#include "pressure.h"

#include <inttypes.h>
#include <stdio.h>

static const suite_t *const suites[] = {&tier_suite,        &range_suite,    &pin_suite,
                                        &big_shuffle_suite, &no_spill_suite, &host_spill_suite,
                                        &campaign_suite};

static bool passes(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(suites); i++)
        if (strcmp(suites[i]->name, name) == 0)
            return !_cmocka_run_group_tests(name, suites[i]->tests, suites[i]->n_tests, NULL, NULL);
    fprintf(stderr, "there is no suite called %s\n", name);
    return false;
}

static bool report_workers(void)
{
    gdrt_stats_t *stats;
    if (gdrt_stats_collect(rt, &stats) != GDRT_OK)
        return false;
    for (uint32_t i = 0; i < stats->n_workers; i++) {
        const gdrt_worker_stats_t *worker = stats->workers[i];
        say("worker rank=%u host_peak=%" PRIu64 " device_peak=%" PRIu64 " off_device=%" PRIu64
            " to_disk=%" PRIu64,
            worker->rank, worker->host_peak_bytes, worker->device_peak_bytes,
            worker->device_spilled_bytes, worker->disk_written_bytes);
    }
    gdrt_stats_free(stats);
    return true;
}

static int drive(gdrt_t *runtime, int argc, char **argv)
{
    rt = runtime;
    cmocka_set_test_filter(getenv("GDRT_TEST_ONLY"));
    if (argc == 3 && strcmp(argv[1], "leave") == 0)
        return leave_while_spilling((int)strtol(argv[2], NULL, 10));
    bool passed = argc > 1;
    for (int i = 1; i < argc; i++)
        passed &= passes(argv[i]);
    return !(report_workers() && passed);
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0); /* so that a test which hangs is named */
    register_common_kinds();
    register_stepwise_kinds();
    register_hoarder_kinds();
    register_ending_kinds();
    for (size_t i = 0; i < COUNT_OF(suites); i++)
        if (suites[i]->register_kinds)
            suites[i]->register_kinds();
    return gdrt_main(argc, argv, drive);
}
