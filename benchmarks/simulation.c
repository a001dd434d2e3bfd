/* scheduler-cost: the real time that the scheduler spends on a task, in simulated jobs of 64, 512
 * and 4,096 workers with the same number of tasks. Each job is recorded, and they are then replayed
 * in turns to the scheduler alone. Each figure is a median over the rounds. */
#include "sim.h"

enum { MANY = 4096, N_TASKS = 64 * MANY, ROUNDS = 9 };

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
    static const uint32_t sizes[] = {64, 512, MANY};
    printf("%-18s%14s%14s%14s\n", "ns for each task", "64 workers", "512", "4,096");
    for (size_t i = 0; i < COUNT_OF(workloads); i++) {
        double times[COUNT_OF(sizes)][ROUNDS];
        sim_t *jobs[COUNT_OF(sizes)];
        for (size_t size = 0; size < COUNT_OF(sizes); size++)
            jobs[size] = record(workloads[i].submit, sizes[size]);
        for (size_t round = 0; round < ROUNDS; round++)
            for (size_t size = 0; size < COUNT_OF(sizes); size++)
                times[size][round] = (double)sim_replay(jobs[size]) / N_TASKS;
        printf("%-18s", workloads[i].name);
        for (size_t size = 0; size < COUNT_OF(sizes); size++) {
            printf("%14.0f", median(times[size]));
            sim_free(jobs[size]);
        }
        putchar('\n');
    }
    return 0;
}
