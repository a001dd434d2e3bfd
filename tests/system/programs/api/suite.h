/* cmocka tests that run inside a driver, so that one launch serves many. Each must hold for any
 * back end and number of workers. After each, the workers must give back all the memory it used. */
#ifndef GDRT_TESTS_SYSTEM_API_SUITE_H
#define GDRT_TESTS_SYSTEM_API_SUITE_H

#include "common/kinds.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

typedef struct suite {
    const char *name;
    const struct CMUnitTest *tests;
    size_t n_tests;
    void (*register_kinds)(void); /* may be NULL */
} suite_t;

#define TEST(name) static void name(__attribute__((unused)) void **state)
#define ENTRY(name) cmocka_unit_test_teardown(name, release_everything)

extern const suite_t task_suite, data_suite, failure_suite, misuse_suite, limit_suite, huge_suite,
    shuffle_suite, table_suite, join_suite, table_misuse_suite, graph_suite, chain_suite, map_suite,
    scatter_suite, broadcast_suite, everywhere_suite, wait_suite, queue_suite, cancel_suite,
    scheduling_suite, retry_suite, kind_suite, working_memory_suite, stream_suite, nesting_suite,
    nested_call_suite, nested_data_suite, thread_suite, submit_misuse_suite, future_misuse_suite,
    borrowed_suite, table_plan_suite, arrow_suite, arrow_survivor_suite, large_arrow_suite,
    large_batch_suite, unspilled_batch_suite;

extern gdrt_t *rt;

#define FIRST_WORKER GDRT_ON_WORKER(0)
#define LAST_WORKER GDRT_ON_WORKER(gdrt_worker_count(rt) - 1)
#define EACH_MEMORY(memory)                                                                        \
    gdrt_memory_t memory = GDRT_MEMORY_HOST;                                                       \
    (memory) <= GDRT_MEMORY_DEVICE;                                                                \
    (memory)++

/* These return their argument, and release it when the test ends. */
gdrt_future_t *keep(gdrt_future_t *future);
gdrt_table_t *keep_table(gdrt_table_t *table);
void *keep_memory(void *memory);
gdrt_future_t **keep_all(gdrt_future_t **futures, size_t count);
int release_everything(void **state);

/* An array of NULLs. It is freed when the test ends, and the futures then in it are released. */
gdrt_future_t **new_futures(size_t count);
/* A copy of the pattern, kept. */
uint8_t *bytes_of(pattern_t pattern);

/* In the workers' pools and on disk, beyond what is there to stay. No worker may be held. */
uint64_t bytes_in_use(void);
/* For memory that a kind's set-up has taken, which does not come back before shutdown. */
void expect_to_stay(uint64_t bytes);

/* Kept. */
const gdrt_stats_t *collect_stats(void);
identity_t identify_worker(uint32_t where);
bool workers_have_gpus(void);

#define assert_ok(status) check_status(status, GDRT_OK, NULL, __FILE__, __LINE__)
/* The call fails with `expected`, and its message holds each of the texts that follow. */
#define assert_fails(status, expected, ...)                                                        \
    check_status(status, expected, (const char *[]){__VA_ARGS__, NULL}, __FILE__, __LINE__)
#define assert_pattern(future, pattern) check_pattern(future, pattern, __FILE__, __LINE__)
#define assert_eventually(condition)                                                               \
    for (const double deadline = seconds_now() + PATIENCE_SECONDS; !(condition);                   \
         sleep_seconds(0.001))                                                                     \
    assert_true(seconds_now() < deadline)

/* cmocka's assertions work only on the driver's thread. This one is for a task. */
#define REQUIRE(task, condition)                                                                   \
    do {                                                                                           \
        if (!(condition))                                                                          \
            return gdrt_task_fail(task, "%s:%d: not %s (last error: %s)", __FILE__, __LINE__,      \
                                  #condition, gdrt_last_error());                                  \
    } while (0)

/* Whether a call failed with `expected` and a message that holds `text`. Any thread. */
bool failed_with(gdrt_status_t status, gdrt_status_t expected, const char *text);

void check_status(gdrt_status_t status, gdrt_status_t expected, const char *const *texts,
                  const char *file, int line);
void check_pattern(gdrt_future_t *future, pattern_t pattern, const char *file, int line);

/* Keeps a future, and waits for it. */
gdrt_status_t outcome(gdrt_future_t *future);
/* Keeps the future of a task with one output. */
gdrt_future_t *submit_kept(gdrt_task_desc_t desc);
/* A task of this kind succeeds alone, and then on every worker at once. */
void check_in_tasks(const char *kind);
/* Waits for a result of 8 bytes. */
uint64_t value_of(gdrt_future_t *future);

#endif
