/* scheduler-cost: the real time that the scheduler spends on a task, in simulated jobs of 64 and of
 * 4,096 workers. The two sizes take turns, with the same number of tasks. */
#include "sim.h"

enum { FEW = 64, MANY = 4096, N_TASKS = 64 * MANY, ROUNDS = 5 };

typedef void workload_fn(sim_t *sim, uint32_t n_workers, uint64_t *seed);

static uint64_t around(uint64_t *seed, uint64_t nanoseconds)
{
    return nanoseconds / 2 + sim_random(seed, nanoseconds);
}

static void independent(sim_t *sim, uint32_t n_workers, uint64_t *seed)
{
    (void)n_workers;
    for (size_t i = 0; i < N_TASKS; i++)
        sim_release(sim, sim_submit(sim, (sim_plan_t){.duration = around(seed, MILLISECOND)}));
}

static void over_a_broadcast(sim_t *sim, uint32_t n_workers, uint64_t *seed)
{
    (void)n_workers;
    sim_plan_t plan = {.output_size = 8, .inputs = {sim_put(sim, 64 << 20, true)}};
    for (size_t i = 0; i < N_TASKS; i++) {
        plan.duration = around(seed, 10 * MILLISECOND);
        sim_release(sim, sim_submit(sim, plan));
    }
}

static void stencil(sim_t *sim, uint32_t n_workers, uint64_t *seed)
{
    static sim_task_t *rows[2][MANY];
    memset(rows, 0, sizeof rows);
    for (size_t step = 0; step < N_TASKS / n_workers; step++) {
        sim_task_t **above = rows[step % 2], **row = rows[!(step % 2)];
        for (size_t i = 0; i < n_workers; i++) {
            const sim_plan_t plan = {.duration = around(seed, 10 * MILLISECOND),
                                     .output_size = 128 << 10,
                                     .inputs = {above[i], above[(i + 1) % n_workers],
                                                above[(i + n_workers - 1) % n_workers]}};
            row[i] = sim_submit(sim, plan);
        }
        for (size_t i = 0; step && i < n_workers; i++)
            sim_release(sim, above[i]);
    }
}

static double nanoseconds_per_task(workload_fn *workload, uint32_t n_workers, uint64_t seed)
{
    sim_t *sim = sim_new(&(sim_config_t){.seed = seed,
                                         .n_workers = n_workers,
                                         .workers_per_host = 4,
                                         .latency = 5 * MICROSECOND,
                                         .skips_audit = true});
    workload(sim, n_workers, &seed);
    sim_run(sim);
    const double cost = (double)sim_totals(sim)->scheduler_nanoseconds / N_TASKS;
    sim_free(sim);
    return cost;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double samples[ROUNDS])
{
    qsort(samples, ROUNDS, sizeof *samples, compare);
    return samples[ROUNDS / 2];
}

int main(void)
{
    static const struct {
        const char *name;
        workload_fn *submit;
    } workloads[] = {
        {"independent", independent}, {"over a broadcast", over_a_broadcast}, {"stencil", stencil}};
    printf("%-18s%12s%15s%8s\n", "ns for each task", "64 workers", "4,096 workers", "ratio");
    for (size_t i = 0; i < COUNT_OF(workloads); i++) {
        double few[ROUNDS], many[ROUNDS];
        for (uint64_t round = 0; round < ROUNDS; round++) {
            few[round] = nanoseconds_per_task(workloads[i].submit, FEW, round);
            many[round] = nanoseconds_per_task(workloads[i].submit, MANY, round);
        }
        printf("%-18s%12.0f%15.0f%8.2f\n", workloads[i].name, median(few), median(many),
               median(many) / median(few));
    }
    return 0;
}
