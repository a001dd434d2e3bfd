/* How much has arrived from each peer and how fast, in constant space. Zeroed, it is empty. */
#ifndef GDRT_TRANSFER_LINK_STATS_H
#define GDRT_TRANSFER_LINK_STATS_H

#include <stddef.h>
#include <stdint.h>

enum { RATE_BINS_PER_OCTAVE = 8, RATE_BINS = 44 * RATE_BINS_PER_OCTAVE };

typedef struct link_tally {
    uint64_t bytes, transfers;
    uint32_t rates[RATE_BINS]; /* transfers, by the logarithm of their bytes a second */
} link_tally_t;

typedef struct link_stats {
    link_tally_t **from_peer; /* NULL where nothing has arrived */
    size_t n_peers;
    uint64_t staged_bytes;
} link_stats_t;

/* Out of memory, the transfer goes uncounted. */
void link_stats_add(link_stats_t *stats, uint32_t peer, uint64_t bytes, uint64_t nanoseconds);
void link_stats_clear(link_stats_t *stats);

/* The rate, in bytes a second, that `share` of the transfers did not exceed. */
double link_tally_rate(const link_tally_t *tally, double share);

#endif
