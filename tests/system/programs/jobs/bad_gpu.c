/* Jobs in which a kernel writes to address 0, which ends its process's use of the GPU.
 *
 * bad_gpu one-of-three   the second of three workers loses its GPU, and the job goes on
 * bad_gpu every-one      each worker does, to a task with retries or to one that has children
 * bad_gpu spilled        the only worker does, with more data than its host budget holds
 * bad_gpu phases         inside an MPI program, rank 1 does that to itself between two phases */
#include "scenario.h"

#include "common/exchange.h"
#include "common/kernels.h"
#include "common/rows.h"

#include <cuda_runtime_api.h>
#include <gdrt/mpi.h>
#include <stdlib.h>
#include <string.h>

#define DOOMED GDRT_ON_WORKER(1)

enum { N_TASKS = 24, N_PARTITIONS = 6, DRIVERS_STATUS = 7 };

static void launch_crash(void *stream)
{
    launch_fill(pattern_of(0, 64), NULL, stream);
}

/* It has returned by the time that its kernel runs. */
static gdrt_status_t crash(gdrt_task_t *task)
{
    launch_crash(gdrt_task_stream(task));
    return GDRT_OK;
}

static gdrt_status_t crash_on_cue(gdrt_task_t *task)
{
    flag_raise("armed");
    REQUIRE(flag_await("cue"));
    launch_crash(gdrt_task_stream(task));
    REQUIRE(cudaStreamSynchronize(gdrt_task_stream(task)) == cudaErrorIllegalAddress);
    return gdrt_task_fail(task, "my kernel went wrong");
}

static gdrt_status_t crash_and_wait(gdrt_task_t *task)
{
    launch_crash(gdrt_task_stream(task));
    gdrt_future_t *child = submit_identify(gdrt_task_runtime(task), ANY_WORKER);
    const gdrt_status_t status = gdrt_wait(child, GDRT_FOREVER);
    gdrt_release(child);
    return status;
}

static gdrt_status_t stand_in_stream(gdrt_task_t *task)
{
    stall_stream(task, "after");
    flag_raise("standing");
    return GDRT_OK;
}

static gdrt_status_t ask_too_much(gdrt_task_t *task)
{
    (void)task;
    void *block;
    REQUIRE(cudaMalloc(&block, SIZE_MAX / 2) == cudaErrorMemoryAllocation);
    return GDRT_OK;
}

/* Waits for a future that must fail for the GPU's sake, and releases it. */
static void require_failure(gdrt_future_t *future, const char *words)
{
    REQUIRE(gdrt_wait(future, PATIENCE_SECONDS) == GDRT_ERR_DEVICE);
    REQUIRE(strstr(gdrt_last_error(), words));
    REQUIRE(strstr(gdrt_last_error(), "cudaErrorIllegalAddress"));
    gdrt_release(future);
}

static uint32_t worker_of(gdrt_future_t *future)
{
    identity_t identity;
    REQUIRE_OK(gdrt_get(future, &identity, sizeof identity));
    gdrt_release(future);
    return identity.worker;
}

static gdrt_future_t *submit_gang(gdrt_t *rt, uint32_t n_ranks)
{
    gdrt_future_t *future;
    gdrt_submit(rt, &GDRT_TASK_DESC(.kind = "identify", .n_ranks = n_ranks), &future);
    return future;
}

static void require_stats(gdrt_t *rt)
{
    gdrt_stats_t *stats;
    REQUIRE_OK(gdrt_stats_collect(rt, &stats));
    REQUIRE(stats->n_workers == gdrt_worker_count(rt));
    gdrt_stats_free(stats);
}

static void survive_a_passing_error(gdrt_t *rt)
{
    gdrt_future_t *greedy = submit_one(rt, "ask_too_much", DOOMED, NULL, NULL, 0);
    REQUIRE(gdrt_wait(greedy, PATIENCE_SECONDS) == GDRT_ERR_MEMORY);
    gdrt_release(greedy);
    REQUIRE(worker_of(submit_identify(rt, DOOMED)) == 1);
}

/* The other workers are held, so that tasks queue behind the one that crashes. */
static void crash_amid_work(gdrt_t *rt)
{
    gdrt_release(submit_hold(rt, GDRT_ON_WORKER(0), "first"));
    gdrt_release(submit_hold(rt, GDRT_ON_WORKER(2), "third"));
    REQUIRE(await_holding("first") && await_holding("third"));
    gdrt_future_t *bystander = submit_one(rt, "stand_in_stream", DOOMED, NULL, NULL, 0);
    REQUIRE(flag_await("standing"));
    gdrt_future_t *culprit = submit_one(rt, "crash_on_cue", DOOMED, NULL, NULL, 0);
    REQUIRE(flag_await("armed"));
    gdrt_future_t *pinned = submit_identify(rt, DOOMED), *queued[N_TASKS], *receipts[N_PARTITIONS];
    REQUIRE_OK(gdrt_map(rt, &GDRT_TASK_DESC(.kind = "identify"), NULL, 0, N_TASKS, queued));
    const exchange_t open = {.n_inputs = 1,
                             .n_partitions = N_PARTITIONS,
                             .largest_piece = 9000,
                             .memory = GDRT_MEMORY_DEVICE};
    exchange_submit(rt, &open, receipts);
    gdrt_future_t *all_three = submit_gang(rt, 3);
    flag_raise("cue");

    require_failure(culprit, "my kernel went wrong");
    require_failure(bystander, "task 'stand_in_stream' failed on rank 2");
    require_failure(pinned, "cannot run on the worker that it is for");
    require_failure(all_three, "too few workers are left");
    flag_raise("after");
    flag_raise("first");
    flag_raise("third");
    for (uint32_t i = 0; i < N_TASKS; i++)
        REQUIRE(worker_of(queued[i]) != 1);
    for (uint32_t i = 0; i < N_PARTITIONS; i++)
        if (i % 3 == 1)
            require_failure(receipts[i], "the shuffle has lost the worker");
        else
            REQUIRE(finish(receipts[i]));
}

static void require_whole_table(gdrt_t *rt)
{
    const recipe_t recipe = {.n_rows = 600};
    rows_t *rows = rows_generate(&recipe);
    columns_t *columns = columns_of(rows);
    gdrt_table_t *loaded = gdrt_table_from_batch(rt, &columns->batch, 0);
    gdrt_table_t *dealt =
        gdrt_table_repartition(loaded, &GDRT_REPARTITION_DESC(.keys = GDRT_NAMES("key")));
    uint64_t *keys = allocate(recipe.n_rows, sizeof *keys), balance = 0;
    REQUIRE_OK(gdrt_table_read(dealt, "key", keys, recipe.n_rows * sizeof *keys));
    for (uint64_t i = 0; i < recipe.n_rows; i++)
        balance += keys[i] * keys[i] - rows->cells[i] * rows->cells[i];
    REQUIRE(balance == 0);
    gdrt_table_release(dealt);
    gdrt_table_release(loaded);
    free(keys);
    free(columns);
    free(rows);
}

static void carry_on(gdrt_t *rt)
{
    require_failure(gdrt_run_per_worker(rt, &GDRT_TASK_DESC(.kind = "identify")), "it is for");
    REQUIRE(finish(submit_gang(rt, 2)));
    REQUIRE(exchange_run(rt, &(exchange_t){.n_inputs = 1,
                                           .n_partitions = N_PARTITIONS,
                                           .largest_piece = 9000,
                                           .memory = GDRT_MEMORY_DEVICE}));
    const pattern_t pattern = pattern_of(3, 2 * MIB);
    uint8_t *bytes = allocate(pattern.size, 1);
    pattern_fill(pattern, bytes);
    gdrt_future_t *everywhere = gdrt_broadcast(rt, bytes, pattern.size), *pieces[3];
    REQUIRE(finish(submit_verify(rt, GDRT_ON_WORKER(0), everywhere, pattern)));
    gdrt_release(everywhere);
    REQUIRE_OK(gdrt_scatter(rt, bytes, 1, pattern.size, COUNT_OF(pieces), pieces));
    for (size_t i = 0; i < COUNT_OF(pieces); i++)
        REQUIRE(finish(pieces[i]));
    free(bytes);
    require_whole_table(rt);
    require_stats(rt);
}

static int lose_one(gdrt_t *rt)
{
    const pattern_t pattern = pattern_of(1, 100000);
    survive_a_passing_error(rt);
    gdrt_future_t *on_host = submit_make(rt, DOOMED, pattern, GDRT_MEMORY_HOST);
    gdrt_future_t *on_gpu = submit_make(rt, DOOMED, pattern, GDRT_MEMORY_DEVICE);
    REQUIRE_OK(gdrt_wait(on_host, PATIENCE_SECONDS));
    REQUIRE_OK(gdrt_wait(on_gpu, PATIENCE_SECONDS));
    crash_amid_work(rt);

    uint8_t *bytes = allocate(pattern.size, 1);
    REQUIRE(gdrt_get(on_gpu, bytes, pattern.size) == GDRT_ERR_DEVICE);
    REQUIRE(strstr(gdrt_last_error(), "rank 2") && strstr(gdrt_last_error(), "data is lost"));
    require_failure(submit_verify(rt, ANY_WORKER, on_gpu, pattern), "data is lost");
    REQUIRE_OK(gdrt_get(on_host, bytes, pattern.size));
    REQUIRE(pattern_match(pattern, bytes) == pattern.size);
    REQUIRE(finish(submit_verify(rt, ANY_WORKER, on_host, pattern)));
    free(bytes);
    gdrt_release(on_host);
    gdrt_release(on_gpu);
    carry_on(rt);
    say("ended well=yes");
    return DRIVERS_STATUS;
}

static int lose_all(gdrt_t *rt)
{
    gdrt_future_t *future;
    if (gdrt_worker_count(rt) == 3) {
        gdrt_submit(rt, &GDRT_TASK_DESC(.kind = "crash", .retries = 9), &future);
        require_failure(future, "after 2 attempts");
        REQUIRE(finish(gdrt_run_per_node(rt, &GDRT_TASK_DESC(.kind = "identify"))));
    }
    require_failure(gdrt_call(rt, "crash_and_wait", NULL, 0), "task 'crash_and_wait' failed");
    require_failure(submit_identify(rt, ANY_WORKER), "no worker is left");
    gdrt_future_t *receipts[2];
    exchange_submit(rt, &(exchange_t){.n_inputs = 1, .n_partitions = 2, .largest_piece = 1},
                    receipts);
    require_failure(receipts[0], "no worker is left");
    require_failure(receipts[1], "no worker is left");
    require_stats(rt);
    gdrt_release(submit_identify(rt, ANY_WORKER)); /* the job's end must not wait for it */
    return EXIT_SUCCESS;
}

static int read_what_was_spilled(gdrt_t *rt)
{
    gdrt_future_t *made[N_TASKS];
    for (uint32_t i = 0; i < N_TASKS; i++) {
        made[i] = submit_make(rt, ANY_WORKER, pattern_of(i, MIB), GDRT_MEMORY_HOST);
        REQUIRE_OK(gdrt_wait(made[i], PATIENCE_SECONDS));
    }
    require_failure(gdrt_call(rt, "crash", NULL, 0), "task 'crash' failed");
    uint8_t *bytes = allocate(MIB, 1);
    for (uint32_t i = 0; i < N_TASKS; i++) {
        REQUIRE_OK(gdrt_get(made[i], bytes, MIB));
        REQUIRE(pattern_match(pattern_of(i, MIB), bytes) == MIB);
        gdrt_release(made[i]);
    }
    free(bytes);
    return EXIT_SUCCESS;
}

static void run_phase(gdrt_t *rt, bool has_crashed)
{
    gdrt_future_t *futures[N_TASKS];
    REQUIRE_OK(gdrt_phase_begin(rt));
    gdrt_future_t *pinned = submit_identify(rt, DOOMED);
    REQUIRE_OK(gdrt_map(rt, &GDRT_TASK_DESC(.kind = "identify"), NULL, 0, N_TASKS, futures));
    REQUIRE_OK(gdrt_phase_end(rt));
    for (uint32_t i = 0; i < N_TASKS; i++)
        REQUIRE(worker_of(futures[i]) != 1 || !has_crashed);
    if (has_crashed)
        require_failure(pinned, "while it ran no task");
    else
        REQUIRE(finish(pinned));
}

static int crash_between_phases(void)
{
    int provided;
    gdrt_t *rt;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    register_common_kinds();
    REQUIRE(cudaSetDevice(own_rank()) == cudaSuccess);
    REQUIRE_OK(gdrt_start(MPI_COMM_WORLD, NULL, &rt));
    run_phase(rt, false);
    if (own_rank() == 1) {
        launch_crash(NULL);
        REQUIRE(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    run_phase(rt, true);
    REQUIRE_OK(gdrt_stop(rt));
    return MPI_Finalize();
}

int main(int argc, char **argv)
{
    static const scenario_t scenarios[] = {
        {"one-of-three", lose_one}, {"every-one", lose_all}, {"spilled", read_what_was_spilled}};
    if (argc > 1 && strcmp(argv[1], "phases") == 0)
        return crash_between_phases();
    gdrt_register("crash", crash);
    gdrt_register("crash_on_cue", crash_on_cue);
    gdrt_register("crash_and_wait", crash_and_wait);
    gdrt_register("stand_in_stream", stand_in_stream);
    gdrt_register("ask_too_much", ask_too_much);
    register_exchange_kinds();
    return scenario_main(argc, argv, scenarios, COUNT_OF(scenarios));
}
