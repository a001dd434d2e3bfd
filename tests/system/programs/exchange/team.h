/* The runtime, an exchange with its ranks, and the cases that are run on one. */
#ifndef GDRT_TESTS_SYSTEM_EXCHANGE_TEAM_H
#define GDRT_TESTS_SYSTEM_EXCHANGE_TEAM_H

#include "buffer.h"
#include "jobs/scenario.h"

#include <gdrt/mpi.h>

enum { MAX_RANKS = 16 };

/* Long enough for a step to end, were it not held up. */
#define A_MOMENT 0.03

typedef struct team {
    MPI_Comm comm;
    int rank, size;
    gdrt_exchange_t *exchange;
    space_t space; /* the GPU if there is one, with a stream of its own */
} team_t;

/* On MPI_COMM_WORLD. A case that stops it leaves NULL here, and the next gets a new one. */
extern gdrt_t *rt;
void runtime_stop(void);

team_t team_new(gdrt_t *runtime, MPI_Comm comm);
void team_free(team_t *team);
/* The same exchange, used from host memory with no stream. */
team_t team_on_host(const team_t *team);
void team_free_exchange(team_t *team);

/* What this thread is doing, to be told if a check fails. */
__attribute__((format(printf, 1, 2))) void now_doing(const char *format, ...);

#define CHECK(condition) ((condition) ? (void)0 : check_failed(#condition, __FILE__, __LINE__))
#define CHECK_STATUS(call, expected) check_status(call, expected, #call, __FILE__, __LINE__)
#define CHECK_OK(call) CHECK_STATUS(call, GDRT_OK)
_Noreturn void check_failed(const char *condition, const char *file, int line);
void check_status(gdrt_status_t status, gdrt_status_t expected, const char *call, const char *file,
                  int line);

/* How many seeded rounds to play: `usual`, times GDRT_TEST_ROUNDS. */
uint64_t rounds(uint64_t usual);

/* Every rank runs each case, on a new team of all. */
typedef struct test_case {
    const char *name;
    void (*run)(team_t *team);
    int fewest_ranks;
} case_t;

#define CASE(name, fewest_ranks)                                                                   \
    {                                                                                              \
#name, name, fewest_ranks                                                                  \
    }

/* Each ends with an empty entry. */
extern const case_t step_cases[], route_cases[], group_cases[], progress_cases[], stream_cases[],
    failure_cases[], misuse_cases[], ending_cases[], death_cases[], watched_cases[],
    largest_cases[], crowded_cases[];

void register_group_kinds(void);

#endif
