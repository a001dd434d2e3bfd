#include "exchange/gpu.h"

#include "base/text.h"

#include <dlfcn.h>
#include <limits.h>
#include <string.h>

enum { CUDA_MEMCPY_DEFAULT = 4 };

static struct {
    const char *(*cudaGetErrorString)(int error);
    int (*cudaGetDeviceCount)(int *count);
    int (*cudaSetDevice)(int device);
    int (*cudaMalloc)(void **block, size_t size);
    int (*cudaMallocHost)(void **block, size_t size);
    int (*cudaFree)(void *block);
    int (*cudaFreeHost)(void *block);
    int (*cudaMemcpy)(void *to, const void *from, size_t size, int kind);
} cuda;

static bool find_function(void *library, const char *name, void *function)
{
    void *address = dlsym(library, name);
    memcpy(function, &address, sizeof address);
    return address != NULL;
}

/* The plug-in beside libgdrt leads to the very runtime that libgdrt will use. */
static void *open_plugin(void)
{
    Dl_info library;
    char path[PATH_MAX] = "";
    const char *slash = dladdr(dlsym(RTLD_DEFAULT, "gdrt_start"), &library)
                            ? strrchr(library.dli_fname, '/')
                            : NULL;
    if (slash)
        text_append(path, sizeof path, "%.*s/", (int)(slash - library.dli_fname),
                    library.dli_fname);
    text_append(path, sizeof path, "libgdrt-cuda.so");
    return dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
}

static bool load_runtime(team_t *team)
{
    void *plugin = open_plugin();
#define FIND(name) find_function(plugin, #name, &cuda.name)
    return (plugin && FIND(cudaGetErrorString) && FIND(cudaGetDeviceCount) && FIND(cudaSetDevice) &&
            FIND(cudaMalloc) && FIND(cudaMallocHost) && FIND(cudaFree) && FIND(cudaFreeHost) &&
            FIND(cudaMemcpy)) ||
           team_complain(team, "--memory device: rank %u cannot load CUDA: %s", team->rank,
                         dlerror());
#undef FIND
}

static bool check(team_t *team, int error, const char *doing)
{
    return !error || team_complain(team, "--memory device: rank %u, %s: %s", team->rank, doing,
                                   cuda.cudaGetErrorString(error));
}

bool gpu_choose(team_t *team)
{
    int count = 0;
    if (!load_runtime(team) || !check(team, cuda.cudaGetDeviceCount(&count), "looking for GPUs"))
        return false;
    if (count < 1)
        return team_complain(team, "--memory device: rank %u has no GPU", team->rank);
    return check(team, cuda.cudaSetDevice((int)team->rank_on_node % count), "choosing a GPU");
}

bool gpu_is_known_to_mpi(void)
{
    int (*is_supported)(void);
    return find_function(RTLD_DEFAULT, "MPIX_Query_cuda_support", &is_supported) && is_supported();
}

bool gpu_allocate(team_t *team, size_t size, void **device, void **host)
{
    return check(team, cuda.cudaMalloc(device, size), "allocating a buffer") &&
           check(team, cuda.cudaMallocHost(host, size), "allocating a buffer's host copy");
}

void gpu_free(void *device, void *host)
{
    if (device)
        cuda.cudaFree(device);
    if (host)
        cuda.cudaFreeHost(host);
}

bool gpu_copy(team_t *team, void *to, const void *from, size_t size)
{
    return check(team, cuda.cudaMemcpy(to, from, size, CUDA_MEMCPY_DEFAULT), "copying a buffer");
}
