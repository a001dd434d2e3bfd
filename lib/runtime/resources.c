#include "runtime/resources.h"

#include "base/memory.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SMALLEST_POOL = 1 << 20,
    HOST_HEADROOM = 64 << 20,    /* for MPI, UCX, stacks and the runtime's records */
    HOST_GROWTH = 48 << 20,      /* the part of that which is still to come at the start */
    DEVICE_HEADROOM = 256 << 20, /* for kernels' code and stacks, and UCX */
};

static uint64_t less(uint64_t bytes, uint64_t taken)
{
    return bytes - min_u64(bytes, taken);
}

static uint64_t whole_mebibytes(uint64_t bytes)
{
    return max_u64(bytes - bytes % SMALLEST_POOL, SMALLEST_POOL);
}

static bool is_given(amount_t wish)
{
    return wish.bytes || wish.share > 0;
}

static bool grant(const char *setting, amount_t wish, uint64_t whole, uint64_t most,
                  const char *most_is, budget_t *budget, fault_t *fault)
{
    *budget = (budget_t){.bytes = wish.bytes, .is_given = true};
    text_append(budget->origin, sizeof budget->origin, "%s", setting);
    if (wish.share > 0) {
        budget->bytes = min_u64((uint64_t)(wish.share * (double)whole), most);
        text_append(budget->origin, sizeof budget->origin, "=%g%% of %s", wish.share * 100,
                    size_text(whole).text);
    }
    return (budget->bytes >= SMALLEST_POOL && budget->bytes <= most) ||
           FAIL(fault, GDRT_ERR_INVALID,
                "%s is %s, but it must be from %s to the %s %s; give a size such as 4GB, or a "
                "share such as 80%%",
                setting, size_text(budget->bytes).text, size_text(SMALLEST_POOL).text,
                size_text(most).text, most_is);
}

/* The eighth is for what tasks allocate themselves, for page tables, and for the page cache, which
 * a cgroup charges too. */
bool resources_budget_host(amount_t wish, const host_supply_t *supply, budget_t *budget,
                           fault_t *fault)
{
    const uint64_t share = supply->share.bytes;
    if (is_given(wish)) {
        const bool ok = grant("GDRT_HOST_MEMORY", wish, share, supply->node_bytes,
                              "that this node has", budget, fault);
        if (wish.share > 0)
            text_append(budget->origin, sizeof budget->origin, " (%s)", supply->share.origin);
        return ok;
    }
    const uint64_t headroom = share / 8 + max_u64(HOST_HEADROOM, supply->own_bytes + HOST_GROWTH);
    *budget = (budget_t){.bytes = whole_mebibytes(max_u64(less(share, headroom), share / 4))};
    text_append(budget->origin, sizeof budget->origin, "%s, less headroom", supply->share.origin);
    return true;
}

bool resources_budget_device(amount_t wish, const device_supply_t *supply, budget_t *budget,
                             fault_t *fault)
{
    const uint64_t spare = supply->free_bytes - supply->free_bytes / 64; /* kernels need some */
    if (is_given(wish))
        return grant("GDRT_DEVICE_MEMORY", wish, supply->total_bytes / supply->n_workers, spare,
                     "that its GPU has to spare", budget, fault);
    const uint64_t share = supply->free_bytes / supply->n_workers;
    const uint64_t headroom = share / 16 + DEVICE_HEADROOM;
    *budget = (budget_t){.bytes = whole_mebibytes(max_u64(less(share, headroom), share / 2))};
    text_append(budget->origin, sizeof budget->origin,
                "%s of the GPU, for %u worker%s, less headroom", size_text(supply->free_bytes).text,
                supply->n_workers, supply->n_workers == 1 ? "" : "s");
    return true;
}

void resources_warn_of_excess(const budget_t *host, const share_t *share,
                              char warning[FAULT_TEXT_MAX])
{
    *warning = '\0';
    if (host->is_given && host->bytes > share->bytes)
        text_append(warning, FAULT_TEXT_MAX,
                    "GDRT_HOST_MEMORY is %s, but this rank's share is %s (%s), so the job may be "
                    "killed for memory; lower it, unset it, or ask for more memory",
                    size_text(host->bytes).text, size_text(share->bytes).text, share->origin);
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
