#include "transfer/link_stats.h"

#include "base/memory.h"

#include <math.h>

void link_stats_add(link_stats_t *stats, uint32_t peer, uint64_t bytes, uint64_t nanoseconds)
{
    if (!ARRAY_RESERVE(stats->from_peer, stats->n_peers, (size_t)peer + 1))
        return;
    if (!stats->from_peer[peer])
        stats->from_peer[peer] = calloc(1, sizeof(link_tally_t));
    link_tally_t *tally = stats->from_peer[peer];
    if (!tally)
        return;
    const double rate = 1e9 * (double)bytes / (double)max_u64(nanoseconds, 1);
    tally->rates[min_u64((uint64_t)(log2(fmax(rate, 1)) * RATE_BINS_PER_OCTAVE), RATE_BINS - 1)]++;
    tally->bytes += bytes;
    tally->transfers++;
}

void link_stats_clear(link_stats_t *stats)
{
    for (size_t peer = 0; peer < stats->n_peers; peer++)
        free(stats->from_peer[peer]);
    free(stats->from_peer);
    *stats = (link_stats_t){0};
}

double link_tally_rate(const link_tally_t *tally, double share)
{
    size_t bin = 0;
    for (uint64_t seen = tally->rates[0];
         (double)seen < share * (double)tally->transfers && bin + 1 < RATE_BINS;)
        seen += tally->rates[++bin];
    return exp2(((double)bin + 0.5) / RATE_BINS_PER_OCTAVE);
}
