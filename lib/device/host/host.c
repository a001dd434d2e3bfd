#include "device/host/host.h"

#include "device/host/range.h"

#include <stdlib.h>

typedef struct host {
    device_t device;
    const simd_t *simd;
    team_t *team;
} host_t;

static host_call_t begin_call(device_t *device, const kernel_env_t *env, fault_t *fault)
{
    const host_t *host = (const host_t *)device;
    return (host_call_t){host->simd, host->team, env, fault};
}

static bool partition(device_t *device, const kernel_env_t *env, const relation_t *input,
                      const partition_spec_t *spec, fault_t *fault)
{
    const host_call_t call = begin_call(device, env, fault);
    return host_partition(&call, input, spec);
}

static bool partition_by_range(device_t *device, const kernel_env_t *env, const relation_t *input,
                               const range_spec_t *spec, fault_t *fault)
{
    const host_call_t call = begin_call(device, env, fault);
    return scatter_by_range(&call, input, spec, 0);
}

static bool join(device_t *device, const kernel_env_t *env, const relation_t *left,
                 const relation_t *right, const join_spec_t *spec, fault_t *fault)
{
    const host_call_t call = begin_call(device, env, fault);
    return host_join(&call, left, right, spec->type);
}

static bool group(device_t *device, const kernel_env_t *env, const relation_t *input,
                  const group_spec_t *spec, fault_t *fault)
{
    const host_call_t call = begin_call(device, env, fault);
    return host_group(&call, input, spec);
}

static bool sort(device_t *device, const kernel_env_t *env, const relation_t *input,
                 const key_order_t *orders, fault_t *fault)
{
    const host_call_t call = begin_call(device, env, fault);
    return host_sort(&call, input, orders);
}

static bool pick(device_t *device, const kernel_env_t *env, const relation_t *input,
                 const uint64_t *rows, uint64_t n_rows, fault_t *fault)
{
    const host_call_t call = begin_call(device, env, fault);
    return host_pick(&call, input, rows, n_rows);
}

static void close_host(device_t *device)
{
    team_destroy(((host_t *)device)->team);
    free(device);
}

static const simd_t *best_simd(host_simd_t cap)
{
#ifdef __x86_64__
    if (cap >= HOST_SIMD_AVX512 && __builtin_cpu_supports("avx512f") &&
        __builtin_cpu_supports("avx512dq"))
        return &simd_avx512;
    if (cap >= HOST_SIMD_AVX2 && __builtin_cpu_supports("avx2"))
        return &simd_avx2;
#else
    (void)cap;
#endif
    return &simd_portable;
}

device_t *host_device_open(unsigned threads, host_simd_t simd, fault_t *fault)
{
    static const kernels_t kernels = {
        .partition = partition,
        .partition_by_range = partition_by_range,
        .join = join,
        .group = group,
        .sort = sort,
        .pick = pick,
    };
    host_t *host = malloc(sizeof *host);
    team_t *team = team_create(threads ? threads : 1);
    if (!host || !team) {
        free(host);
        team_destroy(team);
        FAIL_NO_HEAP(fault);
        return NULL;
    }
    *host = (host_t){.device = {.name = "host", .kernels = &kernels, .close = close_host},
                     .simd = best_simd(simd),
                     .team = team};
    return &host->device;
}
