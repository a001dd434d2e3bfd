#include "route_rig.h"

#include "check.h"

#include <string.h>

enum { GUARD_BYTE = 0xa5, GUARD_SIZE = KERNEL_ALIGNMENT, GAP_SIZE = 16 };

route_rigs_t route_rigs_open(const suite_t *suite)
{
    device_t *device = suite->rigs[0].device;
    if (device->gpu)
        return (route_rigs_t){{{suite->rigs[0].label, .gpu = device}}, 1, suite->many_rows};
    return (route_rigs_t){{{"1 thread", host_router_new(1), .far_from_end = 1},
                           {"2 threads", host_router_new(2), .far_from_end = 0},
                           {"5 threads", host_router_new(5), .far_from_end = 2}},
                          3,
                          suite->many_rows};
}

void route_rigs_close(route_rigs_t *rigs)
{
    for (unsigned i = 0; i < rigs->count; i++)
        host_router_free(rigs->rigs[i].host);
}

routed_t routed_make(const routing_t *routing)
{
    return (routed_t){must_calloc(routing->n_ranks + 1, sizeof(uint64_t)),
                      must_calloc(routing->n_records, routing->record_size)};
}

void routed_free(routed_t *routed)
{
    free(routed->counts);
    free(routed->packed);
}

static const char *skip_guard(const char *guard, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if ((uint8_t)guard[i] != GUARD_BYTE)
            fail_msg("byte %zu of a guard was overwritten", i);
    return guard + size;
}

static char *host_block(size_t size)
{
    void *block;
    if (posix_memalign(&block, KERNEL_ALIGNMENT, size ? size : 1) != 0)
        abort();
    return memset(block, GUARD_BYTE, size);
}

/* A rank that gets nothing has no target. The others' have gaps between them. */
static void pack_on_host(const route_rig_t *rig, const routing_t *routing, size_t misalignment,
                         const routed_t *result)
{
    const size_t size = routing->record_size;
    char **targets = must_calloc(routing->n_ranks, sizeof *targets);
    char *block =
        host_block(misalignment + routing->n_records * (size + GAP_SIZE) + 2 * (size_t)GUARD_SIZE);
    char *next = block + GUARD_SIZE + misalignment;
    for (uint32_t rank = 0; rank < routing->n_ranks; rank++)
        if (result->counts[rank] > 0) {
            targets[rank] = next;
            next += result->counts[rank] * size + GAP_SIZE;
        }
    host_router_pack(rig->host, routing, result->counts, targets,
                     routing->n_ranks - rig->far_from_end);

    skip_guard(block, GUARD_SIZE + misalignment);
    skip_guard(next, GUARD_SIZE);
    char *packed = result->packed;
    for (uint32_t rank = 0; rank < routing->n_ranks; rank++)
        if (targets[rank]) {
            packed = mempcpy(packed, targets[rank], result->counts[rank] * size);
            skip_guard(targets[rank] + result->counts[rank] * size, GAP_SIZE);
        }
    free(block);
    free(targets);
}

static void run_on_host(const route_rig_t *rig, routing_t routing, size_t misalignment,
                        const routed_t *result)
{
    const size_t size = routing.n_records * routing.record_size;
    char *records = host_block(misalignment + size);
    routing.records = memcpy(records + misalignment, routing.records, size);
    memset(result->counts, GUARD_BYTE, (routing.n_ranks + 1) * sizeof *result->counts);
    assert_non_null(rig->host);
    assert_true(host_router_count(rig->host, &routing, result->counts));
    if (result->counts[routing.n_ranks] == ROUTING_ALL_VALID)
        pack_on_host(rig, &routing, misalignment, result);
    free(records);
}

static void *gpu_block(device_t *gpu, gpu_space_t space, size_t size)
{
    fault_t fault;
    void *block = gpu->gpu->allocate(gpu, space, size, &fault);
    if (!block)
        fail_msg("%s", fault.text);
    return block;
}

/* Only queued, so that a kernel on any other stream would find stale data. */
static void *gpu_copy(device_t *gpu, void *to, const void *from, size_t size)
{
    fault_t fault;
    if (!gpu->gpu->copy(gpu, GPU_STREAM_UPLOAD, to, from, size, &fault))
        fail_msg("%s", fault.text);
    return to;
}

static void run_on_gpu(device_t *gpu, routing_t routing, size_t misalignment,
                       const routed_t *result)
{
    const size_t size = routing.n_records * routing.record_size;
    const size_t guarded_size = size + 2 * (size_t)GUARD_SIZE;
    const size_t destinations_size = routing.n_records * sizeof(int32_t);
    const size_t counts_size = (routing.n_ranks + 1) * sizeof(uint64_t);
    char *records = gpu_block(gpu, GPU_SPACE_DEVICE, misalignment + size);
    void *destinations = gpu_block(gpu, GPU_SPACE_DEVICE, destinations_size);
    void *scratch = gpu_block(gpu, GPU_SPACE_DEVICE, gpu->router->scratch_size(gpu, &routing));
    char *packed = gpu_block(gpu, GPU_SPACE_DEVICE, guarded_size);
    char *pinned = gpu_block(gpu, GPU_SPACE_PINNED, guarded_size);
    uint64_t *counts = gpu_block(gpu, GPU_SPACE_PINNED, counts_size);
    memset(pinned, GUARD_BYTE, guarded_size);
    memset(counts, GUARD_BYTE, counts_size);

    routing.records = gpu_copy(gpu, records + misalignment, routing.records, size);
    routing.destinations = gpu_copy(gpu, destinations, routing.destinations, destinations_size);
    gpu_copy(gpu, packed, pinned, guarded_size);
    fault_t fault;
    if (!gpu->router->route(gpu, gpu->gpu->stream(gpu, GPU_STREAM_UPLOAD), &routing,
                            packed + GUARD_SIZE, scratch, counts, &fault))
        fail_msg("%s", fault.text);
    gpu_copy(gpu, pinned, packed, guarded_size);
    if (!gpu->gpu->synchronize(gpu, GPU_STREAM_UPLOAD, &fault))
        fail_msg("%s", fault.text);

    memcpy(result->counts, counts, counts_size);
    memcpy(result->packed, skip_guard(pinned, GUARD_SIZE), size);
    skip_guard(pinned + GUARD_SIZE + size, GUARD_SIZE);
    gpu->gpu->release(gpu, GPU_SPACE_DEVICE, records);
    gpu->gpu->release(gpu, GPU_SPACE_DEVICE, destinations);
    gpu->gpu->release(gpu, GPU_SPACE_DEVICE, scratch);
    gpu->gpu->release(gpu, GPU_SPACE_DEVICE, packed);
    gpu->gpu->release(gpu, GPU_SPACE_PINNED, pinned);
    gpu->gpu->release(gpu, GPU_SPACE_PINNED, counts);
}

routed_t route_rig_run(const route_rig_t *rig, const routing_t *routing, size_t misalignment)
{
    const routed_t result = routed_make(routing);
    if (rig->gpu)
        run_on_gpu(rig->gpu, *routing, misalignment, &result);
    else
        run_on_host(rig, *routing, misalignment, &result);
    return result;
}
