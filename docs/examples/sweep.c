/* A sweep of MPI solvers. Each task solves -laplacian(u) + k u = x + 3y on the unit square for one
 * k, on several workers at once. Solves run side by side, as far as there are workers.
 *
 *   mpirun -n 7 sweep RANKS_PER_SOLVE K...           such as: sweep 3 0 1 10 100 */
#include <gdrt/mpi.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 20, MAX_ITERATIONS = SIDE * SIDE };

/* The solver is an ordinary MPI code, which knows nothing of libgdrt. Each rank has some rows. */

typedef struct slab {
    MPI_Comm comm;
    int first_row, n_rows, below, above;
} slab_t;

static slab_t slab_of(MPI_Comm comm)
{
    int rank, size;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    const int first = SIDE * rank / size, end = SIDE * (rank + 1) / size;
    return (slab_t){comm, first, end - first, rank > 0 ? rank - 1 : MPI_PROC_NULL,
                    rank < size - 1 ? rank + 1 : MPI_PROC_NULL};
}

static double dot(const slab_t *slab, const double *a, const double *b)
{
    double sum = 0;
    for (int i = 0; i < slab->n_rows * SIDE; i++)
        sum += a[i] * b[i];
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, slab->comm);
    return sum;
}

/* `in` has room for a neighbour's row before and after it. */
static void apply_operator(const slab_t *slab, double k, double *in, double *out)
{
    const int n = slab->n_rows * SIDE;
    MPI_Sendrecv(in, SIDE, MPI_DOUBLE, slab->below, 0, in + n, SIDE, MPI_DOUBLE, slab->above, 0,
                 slab->comm, MPI_STATUS_IGNORE);
    MPI_Sendrecv(in + n - SIDE, SIDE, MPI_DOUBLE, slab->above, 0, in - SIDE, SIDE, MPI_DOUBLE,
                 slab->below, 0, slab->comm, MPI_STATUS_IGNORE);
    for (int i = 0; i < n; i++) {
        const double left = i % SIDE > 0 ? in[i - 1] : 0;
        const double right = i % SIDE < SIDE - 1 ? in[i + 1] : 0;
        const double around = left + right + in[i - SIDE] + in[i + SIDE];
        out[i] = (4 * in[i] - around) * (SIDE + 1) * (SIDE + 1) + k * in[i];
    }
}

/* Conjugate gradients. Writes this rank's rows to `u`. Returns NULL, or on every rank why not. */
static const char *solve(MPI_Comm comm, double k, double *u)
{
    const slab_t slab = slab_of(comm);
    const int n = slab.n_rows * SIDE;
    double residual[SIDE * SIDE], image[SIDE * SIDE], padded[(SIDE + 2) * SIDE] = {0};
    double *direction = padded + SIDE;
    for (int i = 0; i < n; i++) {
        const int column = i % SIDE + 1, row = slab.first_row + i / SIDE + 1;
        u[i] = 0;
        direction[i] = residual[i] = (column + 3.0 * row) / (SIDE + 1);
    }
    double error = dot(&slab, residual, residual);
    for (int iteration = 0; iteration < MAX_ITERATIONS; iteration++) {
        apply_operator(&slab, k, direction, image);
        const double curvature = dot(&slab, direction, image), last_error = error;
        if (curvature <= 0)
            return "the operator is not positive definite";
        for (int i = 0; i < n; i++) {
            u[i] += error / curvature * direction[i];
            residual[i] -= error / curvature * image[i];
        }
        error = dot(&slab, residual, residual);
        if (error < 1e-16)
            return NULL;
        for (int i = 0; i < n; i++)
            direction[i] = residual[i] + error / last_error * direction[i];
    }
    return "the solver does not converge";
}

/* Runs on each of the task's workers. Their outputs, end to end, are the whole solution. */
static gdrt_status_t solve_task(gdrt_task_t *task)
{
    MPI_Comm comm = gdrt_task_comm(task);
    const double *k = gdrt_task_args(task);
    double u[SIDE * SIDE];
    /* No worker may return before the solver, since the others would wait for it in there. */
    const char *problem = solve(comm, *k, u);
    if (problem)
        return gdrt_task_fail(task, "%s", problem);
    return gdrt_task_return(task, u, sizeof *u * SIDE * slab_of(comm).n_rows);
}

static bool print_solution(double k, gdrt_future_t *solution)
{
    double u[SIDE * SIDE], sum = 0;
    if (gdrt_get(solution, u, sizeof u) != GDRT_OK) {
        fprintf(stderr, "sweep: k=%g: %s\n", k, gdrt_last_error());
        return false;
    }
    int peak = 0;
    for (int i = 0; i < SIDE * SIDE; i++) {
        sum += u[i];
        if (u[i] > u[peak])
            peak = i;
    }
    printf("solution k=%g mean=%.8e peak=%.8e row=%d column=%d\n", k, sum / (SIDE * SIDE), u[peak],
           peak / SIDE, peak % SIDE);
    return true;
}

/* A solve that fails does not stop the others. */
static bool sweep(gdrt_t *rt, uint32_t n_ranks, const double *ks, size_t count,
                  gdrt_future_t **solutions)
{
    gdrt_map(rt, &GDRT_TASK_DESC(.kind = "solve", .n_ranks = n_ranks), ks, sizeof *ks, count,
             solutions);
    bool ok = true;
    for (size_t i = 0; i < count; i++) {
        ok &= print_solution(ks[i], solutions[i]);
        gdrt_release(solutions[i]);
    }
    return ok;
}

static bool read_arguments(int argc, char **argv, uint32_t *n_ranks, double *ks)
{
    if (argc < 3)
        return false;
    char *end;
    const long width = strtol(argv[1], &end, 10);
    bool ok = !*end && width >= 1 && width <= SIDE;
    *n_ranks = (uint32_t)width;
    for (int i = 2; ok && i < argc; i++) {
        ks[i - 2] = strtod(argv[i], &end);
        ok = end != argv[i] && !*end && isfinite(ks[i - 2]);
    }
    return ok;
}

static int drive(gdrt_t *rt, int argc, char **argv)
{
    double *ks = calloc(argc, sizeof(double));
    gdrt_future_t **solutions = calloc(argc, sizeof(gdrt_future_t *));
    uint32_t n_ranks;
    bool ok = false;
    if (!ks || !solutions)
        perror("sweep");
    else if (!read_arguments(argc, argv, &n_ranks, ks))
        fprintf(stderr, "usage: sweep RANKS_PER_SOLVE K...   (1 to %d ranks)\n", SIDE);
    else
        ok = sweep(rt, n_ranks, ks, argc - 2, solutions);
    free(ks);
    free(solutions);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    gdrt_register("solve", solve_task);
    return gdrt_main(argc, argv, drive);
}
