/* What the programs here share. Each is run as `PROGRAM SCENARIO [ARGUMENT...]`, and tells its test
 * what it saw in lines of the form "label name=value name=value". */
#ifndef GDRT_TESTS_SYSTEM_SCENARIO_H
#define GDRT_TESTS_SYSTEM_SCENARIO_H

#include "common/kinds.h"

#include <stdatomic.h>

typedef struct scenario {
    const char *name;
    int (*drive)(gdrt_t *rt); /* returns the driver's status */
} scenario_t;

/* Registers the common kinds, and runs the job. */
int scenario_main(int argc, char **argv, const scenario_t *scenarios, size_t n_scenarios);

/* The arguments after the scenario's name, from 0, on any rank. A missing one is "" or 0. */
const char *argument(int index);
bool argument_is(int index, const char *word);
uint32_t number_argument(int index);
/* "host" or "device". */
gdrt_memory_t memory_argument(int index);

/* Unless the condition holds, aborts with its text and the thread's last error. */
#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0 : requirement_failed(#condition, __FILE__, __LINE__))
#define REQUIRE_OK(call) REQUIRE((call) == GDRT_OK)
_Noreturn void requirement_failed(const char *condition, const char *file, int line);

/* A number that all ranks see, without the runtime's help. It is kept beside the flags. */
_Atomic uint64_t *shared_counter(const char *name);

/* The name of this process's node. */
const char *own_host(void);

/* Waits for a result of eight bytes, and releases its future. */
uint64_t take_number(gdrt_future_t *future);

/* Returns once every worker is in a task that lasts until the flag is raised. */
void hold_every_worker(gdrt_t *rt, const char *flag);

/* SIGKILL, for all at once, so that no rank is left to clean up. Only for the driver. */
_Noreturn void kill_every_rank(gdrt_t *rt);

#endif
