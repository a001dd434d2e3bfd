/* A worker's part in shuffles: the all-to-all exchange of pieces.
 *
 * A split task's outputs become ordinary objects, which the sender announces in small messages. The
 * receiver fetches each, to whatever tier has room, and then tells the sender to free it. The two
 * need not run at the same time. A partition is whole when every source has been heard from and
 * every piece that was announced has arrived. Everything here needs the loop's lock. */
#ifndef GDRT_SHUFFLE_SHUFFLER_H
#define GDRT_SHUFFLE_SHUFFLER_H

#include "transfer/transfer.h"

typedef struct shuffler shuffler_t;

/* Waits for a partition. `ready` is given an array with one piece for each source, NULL if empty,
 * which it must release and free; or no array, and the reason. */
typedef struct collector {
    void (*ready)(struct collector *collector, object_t **pieces, uint32_t n_sources,
                  const fault_t *fault);
} collector_t;

shuffler_t *shuffler_new(loop_t *loop, store_t *store, transfer_t *transfer);
/* No fetch may be under way. Calls no collector. Accepts NULL. */
void shuffler_free(shuffler_t *shuffler);

bool shuffler_on_open(shuffler_t *shuffler, reader_t *body, fault_t *fault);
bool shuffler_on_close(shuffler_t *shuffler, reader_t *body, fault_t *fault);
bool shuffler_on_announce(shuffler_t *shuffler, uint32_t from, reader_t *body, fault_t *fault);

/* 0 unless the attempt is open and has such a source. */
uint32_t shuffler_partition_count(const shuffler_t *shuffler, uint64_t attempt, uint32_t source);

/* What this worker will receive, if the other sources are like those that have ended; else 0. */
uint64_t shuffler_expected_bytes(const shuffler_t *shuffler, uint64_t attempt);

/* Offers a source's pieces, one for each partition, to their receivers. They are borrowed,
 * and shelved. Until the last, they are parts, which the receivers put end to end. */
bool shuffler_scatter(shuffler_t *shuffler, uint64_t attempt, uint32_t source,
                      object_t *const *pieces, bool is_last, fault_t *fault);

/* May call the collector at once. False if this worker does not receive that partition. */
bool shuffler_collect(shuffler_t *shuffler, uint64_t attempt, uint32_t partition,
                      collector_t *collector);
/* Undoes that, with the array that the collector was given, if any. */
void shuffler_put_back(shuffler_t *shuffler, uint64_t attempt, uint32_t partition,
                       object_t **pieces);

#endif
