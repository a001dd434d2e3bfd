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
    shuffle_suite, table_suite, join_suite, table_misuse_suite;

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

/* Kept. */
const gdrt_stats_t *collect_stats(void);
identity_t identify_worker(uint32_t where);

#define assert_ok(status) check_status(status, GDRT_OK, NULL, __FILE__, __LINE__)
/* The call fails with `expected`, and its message holds each of the texts that follow. */
#define assert_fails(status, expected, ...)                                                        \
    check_status(status, expected, (const char *[]){__VA_ARGS__, NULL}, __FILE__, __LINE__)
#define assert_pattern(future, pattern) check_pattern(future, pattern, __FILE__, __LINE__)

void check_status(gdrt_status_t status, gdrt_status_t expected, const char *const *texts,
                  const char *file, int line);
void check_pattern(gdrt_future_t *future, pattern_t pattern, const char *file, int line);

/* Keeps a future, and waits for it. */
gdrt_status_t outcome(gdrt_future_t *future);

#endif
