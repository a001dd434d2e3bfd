/* The plug-in under test, with its first GPU open. It is every test's state. */
#ifndef GDRT_TESTS_DEVICE_CUDA_FIXTURE_H
#define GDRT_TESTS_DEVICE_CUDA_FIXTURE_H

#include "../check.h"
#include "../rig.h"
#include "device/device.h"

typedef struct fixture {
    const gpu_plugin_t *plugin;
    gpu_identity_t gpus[GPU_MAX_VISIBLE];
    uint32_t n_gpus;
    device_t *device;
    const gpu_ops_t *gpu;
    fault_t fault;
} fixture_t;

/* Each gives the number of tests that failed. */
static inline rig_t rig_for(void **state)
{
    return (rig_t){.device = ((fixture_t *)*state)->device};
}

int run_operator_tests(fixture_t *fixture);
int run_bytes_tests(fixture_t *fixture);
int run_cuda_group_tests(fixture_t *fixture);
int run_cuda_sort_tests(fixture_t *fixture);
int run_gpu_tests(fixture_t *fixture); /* leaves the GPU unusable */

#endif
