#include "hoarder.h"

#include "pressure.h"

enum { N_CHILDREN = 3, LARGEST_CHILD = 600 * KIB, VIEWED = 40 * KIB };

static gdrt_status_t fetch_each_way(gdrt_task_t *task, gdrt_future_t *const *children,
                                    pattern_t whole, uint8_t *bytes)
{
    const void *view;
    size_t size;
    TRY(gdrt_wait_all(children, N_CHILDREN, PATIENCE_SECONDS));
    TRY(gdrt_view(children[0], &view, &size));
    TRY(gdrt_gather(children, N_CHILDREN, bytes, whole.size));
    REQUIRE(task, pattern_match(whole, bytes) == whole.size);
    TRY(gdrt_get_size(children[1], &size));
    TRY(gdrt_get(children[1], bytes, size));
    REQUIRE(task, pattern_match(pattern_slice(whole, VIEWED, size), bytes) == size);
    REQUIRE(task, pattern_match(pattern_slice(whole, 0, VIEWED), view) == VIEWED);
    return GDRT_OK;
}

static gdrt_status_t fetch_from_children(gdrt_task_t *task, uint64_t seed)
{
    gdrt_t *runtime = gdrt_task_runtime(task);
    gdrt_future_t *children[N_CHILDREN];
    pattern_t whole = pattern_of(seed, 0);
    for (uint64_t i = 0; i < N_CHILDREN; i++) {
        const uint64_t size = i == 0 ? VIEWED : draw(seed, 3 * i, LARGEST_CHILD);
        children[i] = submit_append(
            runtime, GDRT_ON_WORKER(draw(seed, 3 * i + 1, gdrt_worker_count(runtime))),
            pattern_slice(whole, whole.size, size), (gdrt_memory_t)draw(seed, 3 * i + 2, 2));
        whole.size += size;
    }
    uint8_t *bytes = allocate(whole.size, 1);
    const gdrt_status_t status = fetch_each_way(task, children, whole, bytes);
    free(bytes);
    gdrt_release_all(children, N_CHILDREN);
    return status;
}

static gdrt_status_t hoard_and_fetch(gdrt_task_t *task)
{
    const hoard_t *hoard = gdrt_task_args(task);
    const bool on_gpu = hoard->memory == GDRT_MEMORY_DEVICE && gdrt_task_stream(task);
    const size_t eighths = hoard->leaves_room && !on_gpu ? 1 : 5;
    window_t most = {.size = gdrt_task_budget(task, hoard->memory) / 8 * eighths,
                     .memory = hoard->memory};
    TRY(gdrt_task_alloc(task, most.memory, most.size, &most.data));
    TRY(fetch_from_children(task, hoard->seed));
    TRY(scan_input(task, 0, hoard->input, most));
    return gdrt_task_forward(task, 0, 0, 0, hoard->input.size);
}

void register_hoarder_kinds(void)
{
    gdrt_register("hoard_and_fetch", hoard_and_fetch);
}

gdrt_future_t *submit_hoarder(gdrt_t *runtime, uint32_t where, gdrt_future_t *input, hoard_t hoard)
{
    return submit_one(runtime, "hoard_and_fetch", where, input, &hoard, sizeof hoard);
}
