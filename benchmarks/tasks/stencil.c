#include "tasks/stencil.h"

#include "harness/futures.h"
#include "harness/random.h"
#include "harness/samples.h"
#include "tasks/words.h"
#include "terminal/console.h"

#include "base/memory.h"

#include <gdrt/gdrt.h>
#include <math.h>

typedef struct cell_args {
    uint64_t iterations, salt;
} cell_args_t;

typedef struct neighbours {
    uint32_t first, count;
} neighbours_t;

/* Each iteration waits for the one before, and touches no memory. The whole is an affine function
 * of `x`, so the serial check need not repeat the work of every worker. */
static uint64_t kernel(uint64_t x, uint64_t iterations)
{
    for (uint64_t i = 0; i < iterations; i++) {
        x = x * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
        __asm__ volatile("" : "+r"(x)); /* or the compiler folds iterations together */
    }
    return x;
}

static neighbours_t neighbours_of(uint32_t step, uint32_t column, uint32_t width)
{
    const uint32_t first = column ? column - 1 : 0;
    return (neighbours_t){first, step ? (uint32_t)min_u64(column + 2, width) - first : 0};
}

static gdrt_status_t compute_cell(gdrt_task_t *task)
{
    const cell_args_t *args = gdrt_task_args(task);
    uint64_t x = args->salt;
    for (uint32_t i = 0; i < gdrt_task_input_count(task); i++) {
        uint64_t input;
        const gdrt_status_t status = word_input(task, i, &input);
        if (status != GDRT_OK)
            return status;
        x = random_mix(x + input);
    }
    return word_return(task, kernel(x, args->iterations));
}

static gdrt_status_t run_kernel(gdrt_task_t *task)
{
    return word_return(task, kernel(0, word_argument(task)));
}

void stencil_register_tasks(void)
{
    gdrt_register("tasks.cell", compute_cell);
    gdrt_register("tasks.kernel", run_kernel);
}

/* The best of three, since anything else on the machine can only slow it. */
static bool time_kernel(gdrt_t *rt, uint64_t iterations, double *seconds)
{
    *seconds = INFINITY;
    for (int i = 0; i < 3; i++) {
        const double start = seconds_now();
        uint32_t n_workers;
        uint64_t *results = words_per_worker(rt, "tasks.kernel", iterations, &n_workers);
        if (!results)
            return false;
        *seconds = fmin(*seconds, seconds_now() - start);
        free(results);
    }
    return true;
}

bool stencil_calibrate(gdrt_t *rt, double *iteration_seconds)
{
    double idle, busy;
    if (!time_kernel(rt, 0, &idle))
        return false;
    /* Long enough that the cost of starting the tasks does not lower the peak. */
    const double enough = fmax(0.02, fmin(50 * idle, 0.5));
    for (uint64_t iterations = 1 << 16; time_kernel(rt, iterations, &busy); iterations *= 2)
        if (busy - idle >= enough) {
            *iteration_seconds = (busy - idle) / (double)iterations;
            return true;
        }
    return false;
}

/* `row` holds the step before, and is left holding this one. */
static void submit_step(gdrt_t *rt, const stencil_t *stencil, uint32_t step, futures_t *row,
                        futures_t *spare)
{
    for (uint32_t column = 0; column < row->count; column++) {
        const neighbours_t inputs = neighbours_of(step, column, row->count);
        const cell_args_t args = {stencil->iterations, random_at(stencil->seed, column)};
        gdrt_submit(rt,
                    &GDRT_TASK_DESC(.kind = "tasks.cell", .args = &args, .args_size = sizeof args,
                                    .inputs = &row->at[inputs.first], .n_inputs = inputs.count),
                    &spare->at[column]);
    }
    for (uint32_t column = 0; column < row->count; column++) {
        gdrt_release(row->at[column]);
        row->at[column] = spare->at[column];
        spare->at[column] = NULL;
    }
}

static uint64_t *run_graph(gdrt_t *rt, const stencil_t *stencil, uint32_t width)
{
    futures_t row = {0}, spare = {0};
    uint64_t *values = NULL;
    if (futures_reserve(&row, width) && futures_reserve(&spare, width)) {
        for (uint32_t step = 0; step < stencil->steps; step++)
            submit_step(rt, stencil, step, &row, &spare);
        values = words_gather(row.at, width, "running the stencil");
    }
    futures_release(&row);
    futures_release(&spare);
    return values;
}

/* `row` and `next` are both left holding the last step. */
static void compute_serially(const stencil_t *stencil, uint32_t width, uint64_t *row,
                             uint64_t *next)
{
    const uint64_t offset = kernel(0, stencil->iterations);
    const uint64_t factor = kernel(1, stencil->iterations) - offset;
    for (uint32_t step = 0; step < stencil->steps; step++) {
        for (uint32_t column = 0; column < width; column++) {
            const neighbours_t inputs = neighbours_of(step, column, width);
            uint64_t x = random_at(stencil->seed, column);
            for (uint32_t i = 0; i < inputs.count; i++)
                x = random_mix(x + row[inputs.first + i]);
            next[column] = x * factor + offset;
        }
        memcpy(row, next, width * sizeof *row);
    }
}

static bool check_values(const stencil_t *stencil, uint32_t width, const uint64_t *found)
{
    uint64_t *expected = array_new(2 * (size_t)width, sizeof *expected);
    if (!expected)
        return console_fail("rank 0 is out of memory for checking the stencil");
    compute_serially(stencil, width, expected, expected + width);
    bool ok = true;
    for (uint32_t column = 0; ok && column < width; column++)
        ok = word_check("a value of the stencil's last step", found[column], expected[column]);
    free(expected);
    return ok;
}

bool stencil_time(gdrt_t *rt, const stencil_t *stencil, double *seconds)
{
    const uint32_t width = gdrt_worker_count(rt);
    const double start = seconds_now();
    uint64_t *values = run_graph(rt, stencil, width);
    *seconds = seconds_now() - start;
    const bool ok = values && check_values(stencil, width, values);
    free(values);
    return ok;
}
