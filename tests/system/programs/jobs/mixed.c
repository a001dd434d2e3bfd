/* Kinds for GPUs only, in jobs where not every worker has one.
 *
 * mixed some-gpus   host workers and GPU workers
 * mixed no-gpus     host workers alone */
#include "scenario.h"

#include <stdlib.h>
#include <string.h>

enum { N_TASKS = 60, N_PARTITIONS = 7, PIECE_SIZE = 3000, MAX_WORKERS = 16 };
enum { RAN_HOST_FUNCTION = 1, RAN_CUDA_FUNCTION = 2 };

static gdrt_status_t return_number(gdrt_task_t *task, uint64_t number)
{
    return gdrt_task_return(task, &number, sizeof number);
}

static gdrt_status_t host_function(gdrt_task_t *task)
{
    return return_number(task, RAN_HOST_FUNCTION);
}

static gdrt_status_t cuda_function(gdrt_task_t *task)
{
    return return_number(task, RAN_CUDA_FUNCTION);
}

/* Slow enough that idle host workers would take it, if they were let. */
static gdrt_status_t need_a_gpu(gdrt_task_t *task)
{
    REQUIRE(gdrt_task_stream(task));
    sleep_seconds(1e-3);
    return return_number(task, gdrt_task_worker(task));
}

static gdrt_status_t need_a_gpu_and_retries(gdrt_task_t *task)
{
    TRY(need_a_gpu(task));
    return gdrt_task_attempt(task) < 3 ? gdrt_task_fail(task, "not yet") : GDRT_OK;
}

static gdrt_status_t delegate(gdrt_task_t *task)
{
    return return_number(task, take_number(gdrt_call(gdrt_task_runtime(task), "gpu", NULL, 0)));
}

static pattern_t whole_of(uint32_t input)
{
    return pattern_of(input, N_PARTITIONS * PIECE_SIZE);
}

static gdrt_status_t split(gdrt_task_t *task)
{
    for (uint32_t partition = 0; partition < N_PARTITIONS; partition++)
        TRY(gdrt_task_forward(task, partition, 0, partition * PIECE_SIZE, PIECE_SIZE));
    return GDRT_OK;
}

static gdrt_status_t split_on_a_gpu(gdrt_task_t *task)
{
    REQUIRE(gdrt_task_stream(task));
    return split(task);
}

static gdrt_status_t combine_on_a_gpu(gdrt_task_t *task)
{
    const uint32_t offset = gdrt_task_index(task) * PIECE_SIZE;
    for (uint32_t i = 0; i < gdrt_task_input_count(task); i++)
        TRY(verify_input(task, i, pattern_slice(whole_of(i), offset, PIECE_SIZE)));
    return need_a_gpu(task);
}

static void report(const char *how, gdrt_future_t **futures, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        say("ran how=%s worker=%u", how, (uint32_t)take_number(futures[i]));
}

static void map(gdrt_t *rt, const char *how, const gdrt_task_desc_t *desc)
{
    gdrt_future_t *futures[N_TASKS];
    REQUIRE_OK(gdrt_map(rt, desc, NULL, 0, N_TASKS, futures));
    report(how, futures, N_TASKS);
}

/* Of one input on each worker. */
static gdrt_status_t shuffle(gdrt_t *rt, const char *split_kind, gdrt_future_t **outputs)
{
    const uint32_t n_workers = gdrt_worker_count(rt);
    gdrt_future_t *inputs[MAX_WORKERS];
    REQUIRE(n_workers <= MAX_WORKERS);
    for (uint32_t w = 0; w < n_workers; w++)
        inputs[w] = submit_make(rt, GDRT_ON_WORKER(w), whole_of(w), GDRT_MEMORY_DEVICE);
    const gdrt_status_t status = gdrt_shuffle(
        rt,
        &GDRT_SHUFFLE_DESC(.split = split_kind, .combine = "gpu-combine", .inputs = inputs,
                           .n_inputs = n_workers, .n_partitions = N_PARTITIONS),
        outputs);
    for (uint32_t w = 0; w < n_workers; w++)
        gdrt_release(inputs[w]);
    return status;
}

static void require_refusal(gdrt_future_t *future, const char *kind)
{
    REQUIRE(gdrt_wait(future, PATIENCE_SECONDS) == GDRT_ERR_INVALID);
    REQUIRE(strstr(gdrt_last_error(), kind) && strstr(gdrt_last_error(), "GPU"));
    gdrt_release(future);
}

static int use_some_gpus(gdrt_t *rt)
{
    uint32_t on_host = ANY_WORKER;
    for (uint32_t w = 0; w < gdrt_worker_count(rt); w++) {
        const uint64_t ran = take_number(submit_one(rt, "both", GDRT_ON_WORKER(w), NULL, NULL, 0));
        say("function worker=%u which=%s", w, ran == RAN_CUDA_FUNCTION ? "cuda" : "host");
        on_host = ran == RAN_HOST_FUNCTION ? GDRT_ON_WORKER(w) : on_host;
    }
    require_refusal(submit_one(rt, "gpu", on_host, NULL, NULL, 0), "'gpu'");
    require_refusal(gdrt_run_per_worker(rt, &GDRT_TASK_DESC(.kind = "gpu")), "'gpu'");

    map(rt, "free", &GDRT_TASK_DESC(.kind = "gpu"));
    map(rt, "retried", &GDRT_TASK_DESC(.kind = "gpu-retries", .retries = 3));
    map(rt, "child", &GDRT_TASK_DESC(.kind = "delegate", .where = on_host));
    gdrt_future_t *input = submit_make(rt, on_host, pattern_of(0, 2 * MIB), GDRT_MEMORY_HOST);
    map(rt, "input-on-host", &GDRT_TASK_DESC(.kind = "gpu", .inputs = &input, .n_inputs = 1));
    gdrt_release(input);

    gdrt_future_t *partitions[N_PARTITIONS];
    REQUIRE_OK(shuffle(rt, "split", partitions));
    report("combine", partitions, N_PARTITIONS);
    REQUIRE_OK(shuffle(rt, "gpu-split", partitions));
    report("split-and-combine", partitions, N_PARTITIONS);
    return EXIT_SUCCESS;
}

static int miss_the_gpus(gdrt_t *rt)
{
    require_refusal(gdrt_call(rt, "gpu", NULL, 0), "'gpu'");
    require_refusal(gdrt_run_per_node(rt, &GDRT_TASK_DESC(.kind = "gpu")), "'gpu'");
    gdrt_future_t *partitions[N_PARTITIONS];
    REQUIRE(shuffle(rt, "split", partitions) == GDRT_ERR_INVALID);
    for (uint32_t i = 0; i < N_PARTITIONS; i++)
        require_refusal(partitions[i], "'gpu-combine'");
    REQUIRE(take_number(gdrt_call(rt, "both", NULL, 0)) == RAN_HOST_FUNCTION);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    static const scenario_t scenarios[] = {{"some-gpus", use_some_gpus},
                                           {"no-gpus", miss_the_gpus}};
    gdrt_register_kind(
        &GDRT_KIND_DESC(.name = "both", .host = host_function, .cuda = cuda_function));
    gdrt_register_kind(&GDRT_KIND_DESC(.name = "gpu", .cuda = need_a_gpu));
    gdrt_register_kind(&GDRT_KIND_DESC(.name = "gpu-retries", .cuda = need_a_gpu_and_retries));
    gdrt_register_kind(&GDRT_KIND_DESC(.name = "gpu-split", .cuda = split_on_a_gpu));
    gdrt_register_kind(&GDRT_KIND_DESC(.name = "gpu-combine", .cuda = combine_on_a_gpu));
    gdrt_register("split", split);
    gdrt_register("delegate", delegate);
    return scenario_main(argc, argv, scenarios, COUNT_OF(scenarios));
}
