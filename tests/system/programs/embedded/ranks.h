/* The MPI program that the suites here are part of. A failed assertion aborts, on any thread. */
#ifndef GDRT_TESTS_SYSTEM_EMBEDDED_RANKS_H
#define GDRT_TESTS_SYSTEM_EMBEDDED_RANKS_H

#include "api/suite.h"

#include <gdrt/mpi.h>

/* How long to watch for something that must not happen. */
#define A_MOMENT 0.02

/* cmocka's skip() needs cmocka's own runner. */
#define SKIP_IF(condition, reason)                                                                 \
    do {                                                                                           \
        if (condition) {                                                                           \
            say("skipped %s: %s", __func__, reason);                                               \
            return;                                                                                \
        }                                                                                          \
    } while (0)

extern const suite_t start_suite, refusal_suite, adoption_suite, allocator_suite, role_suite,
    phase_rule_suite, phase_work_suite, publishing_suite, withdrawal_suite, fetching_suite,
    team_work_suite, team_control_suite, team_failure_suite;

extern int rank, n_ranks; /* in the world */
/* For the tests' own messages, which a receive that is pending on the world must not catch. */
extern MPI_Comm everyone;
extern bool is_under_gdrt_main;

/* A layout has a letter for each rank's role: h, c or w, in either case. The last one repeats. */
gdrt_role_t role_in(const char *layout, int of_rank);
/* These set and clear `rt`. The runtime spans the world. */
void start(const char *layout);
void start_with(const gdrt_start_desc_t *desc);
#undef stop /* cmocka 2 has one */
void stop(void);

/* As a task's `where`: this rank's worker, or ANY_WORKER if it has none; and the worker after it.
 */
uint32_t here(void);
uint32_t elsewhere(void);
#define EACH_WORKER(where)                                                                         \
    uint32_t where = FIRST_WORKER;                                                                 \
    (where) <= LAST_WORKER;                                                                        \
    (where)++

void begin_phase(void);
void end_phase(void);
/* Collective. A phase in which every rank moves data between all the workers. */
void do_some_work(void);

/* The name of a flag that no other test has. It lasts for the next thousand calls. */
const char *flag(const char *name, int number);
void renew_flags(void);
/* Moves all flags, holds' too, to an empty folder, for ranks that have run different tests. */
void restart_flags(void);

/* Calls the function with a receive pending for any source and tag, which must catch nothing. */
void beside_a_receive(MPI_Comm comm, void (*function)(void *), void *argument);

/* Waits for a future that must succeed, and releases it. */
#define assert_finishes(future) check_finishes(future, __FILE__, __LINE__)
void check_finishes(gdrt_future_t *future, const char *file, int line);

void on_another_thread(void *(*function)(void *));

/* $GDRT_TEST_EFFORT times as many. */
uint32_t rounds(uint32_t usual);

#endif
