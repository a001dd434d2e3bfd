#include "runtime/resources.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SMALLEST_POOL = 1 << 20 };

static bool resolve(const char *setting, amount_t amount, uint64_t whole, uint64_t most,
                    const char *most_is, uint64_t *limit, fault_t *fault)
{
    const bool is_share = amount.share > 0;
    *limit = is_share ? min_u64((uint64_t)(amount.share * (double)whole), most) : amount.bytes;
    if ((is_share || *limit) && (*limit < SMALLEST_POOL || *limit > most))
        return FAIL(fault, GDRT_ERR_INVALID,
                    "%s is %s, but it must be from %s to the %s %s; give a size such as 4GB, or a "
                    "share such as 80%%",
                    setting, size_text(*limit).text, size_text(SMALLEST_POOL).text,
                    size_text(most).text, most_is);
    return true;
}

bool resources_resolve_limits(const settings_t *settings, uint32_t workers_on_node,
                              uint32_t workers_on_gpu, store_config_t *store, fault_t *fault)
{
    const uint64_t node_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    if (!resolve("GDRT_HOST_MEMORY", settings->host_memory, node_bytes / workers_on_node,
                 node_bytes, "that this node has", &store->host_limit, fault))
        return false;
    device_t *device = store->device;
    size_t free_bytes, total_bytes;
    if (!device->gpu)
        return true;
    if (!device->gpu->memory_info(device, &free_bytes, &total_bytes, fault))
        return false;
    /* Kernels and UCX need some device memory beside the pool. */
    const uint64_t spare = free_bytes - free_bytes / 64;
    return resolve("GDRT_DEVICE_MEMORY", settings->device_memory, total_bytes / workers_on_gpu,
                   spare, "that its GPU has to spare", &store->device_limit, fault);
}

bool resources_check_scratch(const settings_t *settings, fault_t *fault)
{
    const char *folder = settings->scratch_dir;
    struct stat status;
    if (!*folder)
        return true;
    if (stat(folder, &status) == 0) {
        errno = ENOTDIR;
        if (S_ISDIR(status.st_mode) && access(folder, W_OK | X_OK) == 0)
            return true;
    }
    return FAIL(fault, GDRT_ERR_INVALID,
                "GDRT_SCRATCH_DIR=%.512s cannot be used: %s; name a folder that exists and is "
                "writable on every node, such as /tmp",
                folder, strerror(errno));
}
