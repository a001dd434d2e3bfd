/* scheduler-cost: the real time that the scheduler spends on a task, in simulated jobs of 64 and of
 * 4,096 workers with the same number of tasks. Each job is recorded, and the two are then replayed
 * in turns to the scheduler alone. Each figure is a median over the rounds. */
#include "sim.h"

enum { FEW = 64, MANY = 4096, N_TASKS = 64 * MANY, ROUNDS = 9 };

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

static sim_t *record(workload_fn *workload, uint32_t n_workers)
{
    uint64_t seed = 1;
    sim_t *sim = sim_new(&(sim_config_t){.seed = seed,
                                         .n_workers = n_workers,
                                         .workers_per_host = 4,
                                         .latency = 5 * MICROSECOND,
                                         .skips_audit = true,
                                         .records = true});
    workload(sim, n_workers, &seed);
    sim_run(sim);
    return sim;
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
        double few[ROUNDS], many[ROUNDS], ratios[ROUNDS];
        sim_t *small = record(workloads[i].submit, FEW), *large = record(workloads[i].submit, MANY);
        for (size_t round = 0; round < ROUNDS; round++) {
            few[round] = (double)sim_replay(small) / N_TASKS;
            many[round] = (double)sim_replay(large) / N_TASKS;
            ratios[round] = many[round] / few[round];
        }
        sim_free(small);
        sim_free(large);
        printf("%-18s%12.0f%15.0f%8.2f\n", workloads[i].name, median(few), median(many),
               median(ratios));
    }
    return 0;
}
