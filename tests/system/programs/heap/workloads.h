/* Each is short, since it runs once for every allocation that it makes. None allocates itself. */
#ifndef GDRT_TESTS_HEAP_WORKLOADS_H
#define GDRT_TESTS_HEAP_WORKLOADS_H

#include "common/pattern.h"
#include "verdicts.h"

#define TRY(call)                                                                                  \
    do {                                                                                           \
        const gdrt_status_t tried = (call);                                                        \
        if (tried != GDRT_OK)                                                                      \
            return tried;                                                                          \
    } while (0)

typedef struct workload {
    const char *name;
    void (*run)(gdrt_t *rt);
    bool includes_start;
    bool is_embedded; /* runs on every rank, under gdrt_start */
} workload_t;

/* Each list ends with a NULL name. */
extern const workload_t task_workloads[], table_workloads[], arrow_workloads[], mpi_workloads[];

void register_task_kinds(void);
void register_table_kinds(void);
void register_arrow_kinds(void);
void register_mpi_kinds(void);

/* Whether each array that a workload has lent has been released. */
bool arrow_is_all_given_back(void);

#endif
