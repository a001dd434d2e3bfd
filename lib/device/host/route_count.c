/* Counts go a block at a time, so that a block is read from memory once and then from the cache. */
#include "device/host/route.h"

#include <string.h>

enum {
    BLOCK_RECORDS = 1024,
    MAX_COMPARED_RANKS = 4,
    /* Records that follow each other often have one destination, and each addition to a counter
     * waits for the last. So they take turns among several counters. */
    WAYS = 4,
    MAX_SPLIT_RANKS = 1024,
};

/* Compilers vectorise the loops of this function and the next. */
static bool all_valid(const uint32_t *ranks, size_t n, uint32_t n_ranks)
{
    uint32_t signs = 0;
    for (size_t i = 0; i < n; i++)
        signs |= ranks[i] | (n_ranks - 1 - ranks[i]);
    return signs >> 31 == 0;
}

static void count_by_comparing(const uint32_t *ranks, size_t n, uint32_t n_ranks, uint64_t *counts)
{
    counts[0] += n;
    for (uint32_t rank = 1; rank < n_ranks; rank++) {
        uint32_t count = 0;
#pragma GCC unroll 4
        for (size_t i = 0; i < n; i++)
            count += ranks[i] == rank;
        counts[rank] += count;
        counts[0] -= count;
    }
}

static void count_in_ways(const uint32_t *ranks, size_t n, uint64_t (*ways)[WAYS])
{
    size_t i = 0;
    for (; i + WAYS <= n; i += WAYS)
        for (size_t way = 0; way < WAYS; way++)
            ways[ranks[i + way]][way]++;
    for (; i < n; i++)
        ways[ranks[i]][0]++;
}

static void count_plainly(const uint32_t *ranks, size_t n, uint64_t *counts)
{
    for (size_t i = 0; i < n; i++)
        counts[ranks[i]]++;
}

uint64_t route_count(const routing_t *share, uint64_t *counts)
{
    const uint32_t n_ranks = share->n_ranks;
    const uint32_t *ranks = (const uint32_t *)share->destinations;
    const bool split = n_ranks > MAX_COMPARED_RANKS && n_ranks <= MAX_SPLIT_RANKS;
    uint64_t ways[MAX_SPLIT_RANKS][WAYS];
    memset(counts, 0, n_ranks * sizeof *counts);
    if (split)
        memset(ways, 0, n_ranks * sizeof *ways);
    for (uint64_t first = 0; first < share->n_records; first += BLOCK_RECORDS) {
        const uint64_t left = share->n_records - first;
        const size_t n = left < BLOCK_RECORDS ? left : BLOCK_RECORDS;
        if (!all_valid(ranks + first, n, n_ranks)) {
            while (ranks[first] < n_ranks)
                first++;
            return first;
        }
        if (n_ranks <= MAX_COMPARED_RANKS)
            count_by_comparing(ranks + first, n, n_ranks, counts);
        else if (split)
            count_in_ways(ranks + first, n, ways);
        else
            count_plainly(ranks + first, n, counts);
    }
    for (uint32_t rank = 0; split && rank < n_ranks; rank++)
        for (size_t way = 0; way < WAYS; way++)
            counts[rank] += ways[rank][way];
    return ROUTING_ALL_VALID;
}
