#include "device/host/route.h"

#include <string.h>

uint64_t route_count(const routing_t *share, uint64_t *counts)
{
    const routing_t local = *share;
    uint64_t first_bad = ROUTING_ALL_VALID;
    memset(counts, 0, local.n_ranks * sizeof *counts);
    for (uint64_t i = 0; i < local.n_records; i++) {
        const uint32_t rank = (uint32_t)local.destinations[i];
        if (rank < local.n_ranks)
            counts[rank]++;
        else if (first_bad == ROUTING_ALL_VALID)
            first_bad = i;
    }
    return first_bad;
}
