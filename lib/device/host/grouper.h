/* One member's hash table of groups. It makes lists of groups, one after another, and keeps their
 * records in a chain of scratch blocks. Use it within a task of the team, or as the leader. */
#ifndef GDRT_DEVICE_HOST_GROUPER_H
#define GDRT_DEVICE_HOST_GROUPER_H

#include "device/host/folds.h"
#include "device/host/host.h"

/* What all members share. The source's first columns are its keys. */
typedef struct grouping {
    const host_call_t *call;
    const source_t *source;
    const fold_plan_t *plans;
    uint32_t n_plans;
    uint32_t record_words;
    uint32_t n_checked_keys; /* rows are equal if their words and so many keys are */
} grouping_t;

typedef struct grouper {
    _Alignas(CACHE_LINE) const grouping_t *grouping;
    unsigned member;
    bool failed;
    records_t list; /* the present one, in the order in which the groups were first seen */

    struct record_block *block; /* the last */
    uint64_t *block_end;
    size_t words_kept; /* in earlier lists */

    uint32_t *slots; /* each has the offset of a record in the list's words, or 0 */
    uint32_t n_slots;
    uint32_t slots_capacity;
} grouper_t;

static inline uint32_t grouper_home_slot(const grouper_t *grouper, uint64_t word)
{
    return simd_hash_one(word, SIMD_TABLE_MULTIPLIER, grouper->n_slots);
}

/* Each of these sets `failed` if memory is refused. */

/* Starts a list. The earlier ones stay where they are. */
bool grouper_begin(grouper_t *grouper, uint64_t expected_groups);
bool grouper_make_room(grouper_t *grouper, uint64_t more_groups);
bool grouper_add_rows(grouper_t *grouper, row_range_t rows);
bool grouper_add_list(grouper_t *grouper, records_t list);

/* For the leader. The lists go too. */
void grouper_free(grouper_t *grouper);

#endif
