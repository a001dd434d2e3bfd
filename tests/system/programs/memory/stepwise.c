#include "stepwise.h"

#include <inttypes.h>
#include <stdlib.h>

#ifdef HAVE_CUDA
#include <cuda_runtime_api.h>
#endif

typedef struct errand {
    pattern_t pattern;
    gdrt_memory_t memory;
} errand_t;

typedef struct range {
    uint64_t offset, size;
} range_t;

bool memory_holds(gdrt_task_t *task, const void *data, gdrt_memory_t memory, pattern_t pattern)
{
    void *stream = memory == GDRT_MEMORY_DEVICE ? gdrt_task_stream(task) : NULL;
    if (!stream)
        return pattern_match(pattern, data) == pattern.size;
    bool holds = false;
#ifdef HAVE_CUDA
    uint8_t *copy = allocate(pattern.size, 1);
    holds = !cudaMemcpyAsync(copy, data, pattern.size, cudaMemcpyDeviceToHost, stream) &&
            !cudaStreamSynchronize(stream) && pattern_match(pattern, copy) == pattern.size;
    free(copy);
#endif
    return holds;
}

gdrt_status_t window_take(gdrt_task_t *task, gdrt_memory_t memory, window_t *window)
{
    *window = (window_t){.size = gdrt_task_budget(task, memory) / 16 | 1, .memory = memory};
    return gdrt_task_alloc(task, memory, window->size, &window->data);
}

static size_t next_step(window_t window, uint64_t done, uint64_t size)
{
    return size - done < window.size ? size - done : window.size;
}

gdrt_status_t scan_input(gdrt_task_t *task, uint32_t input, pattern_t pattern, window_t window)
{
    if (gdrt_task_input_size(task, input) != pattern.size)
        return gdrt_task_fail(task, "input %u has %zu bytes, not %" PRIu64, input,
                              gdrt_task_input_size(task, input), pattern.size);
    for (size_t done = 0, step; (step = next_step(window, done, pattern.size)); done += step) {
        TRY(gdrt_task_read(task, input, done, window.memory, window.data, step));
        if (!memory_holds(task, window.data, window.memory, pattern_slice(pattern, done, step)))
            return gdrt_task_fail(task, "input %u is wrong in the %zu bytes from %zu on", input,
                                  step, done);
    }
    return GDRT_OK;
}

static gdrt_status_t relay_range(gdrt_task_t *task, uint32_t output, uint32_t input, range_t range,
                                 window_t window)
{
    for (size_t done = 0, step; (step = next_step(window, done, range.size)); done += step) {
        TRY(gdrt_task_read(task, input, range.offset + done, window.memory, window.data, step));
        TRY(gdrt_task_append(task, output, window.memory, window.data, step));
    }
    return GDRT_OK;
}

static gdrt_status_t append(gdrt_task_t *task)
{
    const errand_t *errand = gdrt_task_args(task);
    const pattern_t pattern = errand->pattern;
    window_t window;
    TRY(window_take(task, errand->memory, &window));
    for (size_t done = 0, step; (step = next_step(window, done, pattern.size)); done += step) {
        fill_memory(task, window.data, pattern_slice(pattern, done, step), window.memory);
        TRY(gdrt_task_append(task, 0, window.memory, window.data, step));
    }
    return GDRT_OK;
}

static gdrt_status_t relay(gdrt_task_t *task)
{
    window_t window;
    TRY(window_take(task, *(const gdrt_memory_t *)gdrt_task_args(task), &window));
    return relay_range(task, 0, 0, (range_t){0, gdrt_task_input_size(task, 0)}, window);
}

static gdrt_status_t scan(gdrt_task_t *task)
{
    const errand_t *errand = gdrt_task_args(task);
    window_t window;
    TRY(window_take(task, errand->memory, &window));
    return scan_input(task, 0, errand->pattern, window);
}

static gdrt_status_t forward_range(gdrt_task_t *task)
{
    const range_t *range = gdrt_task_args(task);
    return gdrt_task_forward(task, 0, 0, range->offset, range->size);
}

static range_t deal_range(const deal_t *deal, uint32_t split, uint32_t partition)
{
    const uint64_t size = deal->inputs[split].size;
    const uint64_t start = size * partition / deal->n_partitions;
    return (range_t){start, size * (partition + 1) / deal->n_partitions - start};
}

static pattern_t deal_piece(const deal_t *deal, uint32_t split, uint32_t partition)
{
    const range_t range = deal_range(deal, split, partition);
    return pattern_slice(deal->inputs[split], range.offset, range.size);
}

pattern_t deal_result(const deal_t *deal, uint32_t partition)
{
    return deal_piece(deal, partition % deal->n_inputs, partition);
}

static gdrt_status_t deal_out(gdrt_task_t *task)
{
    const deal_t *deal = gdrt_task_args(task);
    const uint32_t split = gdrt_task_index(task);
    window_t window;
    TRY(window_take(task, deal->memory, &window));
    for (uint32_t partition = 0; partition < deal->n_partitions; partition++) {
        const range_t range = deal_range(deal, split, partition);
        TRY((split + partition) % 2
                ? gdrt_task_forward(task, partition, 0, range.offset, range.size)
                : relay_range(task, partition, 0, range, window));
    }
    return GDRT_OK;
}

static gdrt_status_t take_in(gdrt_task_t *task)
{
    const deal_t *deal = gdrt_task_args(task);
    const uint32_t partition = gdrt_task_index(task);
    window_t window;
    TRY(window_take(task, deal->memory, &window));
    for (uint32_t split = 0; split < deal->n_inputs; split++) {
        const pattern_t piece = deal_piece(deal, split, partition);
        TRY(scan_input(task, split, piece, window));
        if (split == partition % deal->n_inputs)
            TRY(relay_range(task, 0, split, (range_t){0, piece.size}, window));
    }
    return GDRT_OK;
}

void register_stepwise_kinds(void)
{
    gdrt_register("append", append);
    gdrt_register("relay", relay);
    gdrt_register("scan", scan);
    gdrt_register("forward_range", forward_range);
    gdrt_register("deal_out", deal_out);
    gdrt_register("take_in", take_in);
}

gdrt_future_t *submit_append(gdrt_t *runtime, uint32_t where, pattern_t pattern,
                             gdrt_memory_t memory)
{
    const errand_t errand = {pattern, memory};
    return submit_one(runtime, "append", where, NULL, &errand, sizeof errand);
}

gdrt_future_t *submit_relay(gdrt_t *runtime, uint32_t where, gdrt_future_t *input,
                            gdrt_memory_t memory)
{
    return submit_one(runtime, "relay", where, input, &memory, sizeof memory);
}

gdrt_future_t *submit_scan(gdrt_t *runtime, uint32_t where, gdrt_future_t *input, pattern_t pattern,
                           gdrt_memory_t memory)
{
    const errand_t errand = {pattern, memory};
    return submit_one(runtime, "scan", where, input, &errand, sizeof errand);
}

gdrt_future_t *submit_range(gdrt_t *runtime, uint32_t where, gdrt_future_t *input, uint64_t offset,
                            uint64_t size)
{
    const range_t range = {offset, size};
    return submit_one(runtime, "forward_range", where, input, &range, sizeof range);
}

void deal_submit(gdrt_t *runtime, const deal_t *deal, gdrt_future_t *const *inputs,
                 gdrt_future_t **results)
{
    gdrt_shuffle(runtime,
                 &GDRT_SHUFFLE_DESC(.split = "deal_out", .combine = "take_in", .args = deal,
                                    .args_size = sizeof *deal, .inputs = inputs,
                                    .n_inputs = deal->n_inputs, .n_partitions = deal->n_partitions),
                 results);
}
