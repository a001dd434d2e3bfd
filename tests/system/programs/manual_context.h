/* What the manual's pieces of code take for granted, so that test_manual.py can compile them. */
#include <gdrt/mpi.h>
#include <stdio.h>
#include <string.h>

extern gdrt_t *rt;
extern gdrt_task_t *task;
extern gdrt_exchange_t *exchange;
extern gdrt_table_t *orders, *customers;
extern gdrt_future_t **chunks, **cells, **losses, **results, *is_free;
extern MPI_Comm comm, simulation_comm;
extern void *stream, *field, *snapshot;
extern double *points, *answers, *cases, *trials, *in, *out, *particles, total;
extern size_t size, n_points, n_cases, n_trials;
extern uint64_t n, capacity, *counts;
extern uint32_t n_chunks, n_cells;
extern int32_t *owners;
extern int simulates, n_steps;
extern const char *archive;

gdrt_status_t solve_on_cpu(gdrt_task_t *), solve_on_gpu(gdrt_task_t *), analyse(gdrt_task_t *);
gdrt_status_t open_solver(gdrt_task_t *, void **);
void close_solver(void *), advance(MPI_Comm), take_snapshot(void *), compute_interior(void);
double sum_of(const void *, uint64_t), existing_solver(MPI_Comm, const void *);
void *grow(void *, uint64_t);
