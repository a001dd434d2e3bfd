/* The entry points of libgdrt-cuda.so. */
#include "device/cuda/gpu.h"
#include "device/cuda/operators.h"

#include <dlfcn.h>
#include <string.h>

/* Reading a GPU's properties creates no context. */
static bool identify(int ordinal, gpu_identity_t *identity, fault_t *fault)
{
    struct cudaDeviceProp properties;
    if (!gpu_check(cudaGetDeviceProperties(&properties, ordinal), "describe a GPU", fault))
        return false;
    (void)snprintf(identity->bus_id, sizeof identity->bus_id, "%04x:%02x:%02x.0",
                   (unsigned)properties.pciDomainID, (unsigned)properties.pciBusID,
                   (unsigned)properties.pciDeviceID);
    memcpy(identity->uuid, properties.uuid.bytes, sizeof identity->uuid);
    return true;
}

static bool list_gpus(gpu_identity_t gpus[GPU_MAX_VISIBLE], uint32_t *count, fault_t *fault)
{
    *count = 0;
    int visible = 0;
    cudaError_t error = cudaGetDeviceCount(&visible);
    if (error == cudaErrorNoDevice) {
        (void)cudaGetLastError();
        return true;
    }
    if (!gpu_check(error, "list the GPUs", fault))
        return false;
    if (visible > GPU_MAX_VISIBLE)
        visible = GPU_MAX_VISIBLE;
    for (int ordinal = 0; ordinal < visible; ordinal++)
        if (!identify(ordinal, &gpus[ordinal], fault))
            return false;
    *count = (uint32_t)visible;
    return true;
}

static bool find_current(uint32_t *ordinal, fault_t *fault)
{
    int current = 0;
    const bool ok = gpu_check(cudaGetDevice(&current), "name the current GPU", fault);
    *ordinal = (uint32_t)current;
    return ok;
}

/* Only the driver can tell. The runtime has loaded it by now. */
static bool is_known_unused(uint32_t ordinal)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    if (!driver)
        return false;
    int (*find_device)(int *device, int ordinal);
    int (*get_state)(int device, unsigned *flags, int *is_active);
    *(void **)&find_device = dlsym(driver, "cuDeviceGet");
    *(void **)&get_state = dlsym(driver, "cuDevicePrimaryCtxGetState");
    int device, is_active;
    unsigned flags;
    const bool is_unused = find_device && get_state && find_device(&device, (int)ordinal) == 0 &&
                           get_state(device, &flags, &is_active) == 0 && !is_active;
    dlclose(driver);
    return is_unused;
}

/* Selecting a GPU makes a context there, which takes hundreds of megabytes from its users. */
static void restore_current(uint32_t ordinal)
{
    if (!is_known_unused(ordinal) && cudaSetDevice((int)ordinal) != cudaSuccess)
        (void)cudaGetLastError();
}

static device_t *open_gpu(uint32_t ordinal, fault_t *fault)
{
    static const kernels_t kernels = {
        .partition = cuda_partition,
        .partition_by_range = cuda_partition_by_range,
        .join = cuda_join,
        .group = cuda_group,
        .sort = cuda_sort,
        .pick = cuda_pick,
    };
    device_t *device = gpu_open(ordinal, &kernels, fault);
    if (device)
        device->router = &cuda_router;
    return device;
}

static gpu_versions_t read_versions(void)
{
    gpu_versions_t versions = {0};
    (void)cudaRuntimeGetVersion(&versions.runtime);
    (void)cudaDriverGetVersion(&versions.driver);
    (void)cudaGetLastError();
    return versions;
}

__attribute__((visibility("default"))) const gpu_plugin_t gdrt_gpu_plugin = {
    .version = GPU_PLUGIN_VERSION,
    .list = list_gpus,
    .current = find_current,
    .restore = restore_current,
    .open = open_gpu,
    .versions = read_versions,
};
