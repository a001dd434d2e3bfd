/* What is worked out for each group. A group is a record of words: two that identify it, and then
 * the state of each fold, which starts as zeros. */
#ifndef GDRT_DEVICE_HOST_FOLDS_H
#define GDRT_DEVICE_HOST_FOLDS_H

#include "device/host/rows.h"

enum {
    RECORD_WORD,      /* the key's row_word */
    RECORD_FIRST_ROW, /* a reference to a row that has the key */
    RECORD_STATES,
};

/* Of the one group that no keys and no rows give. */
#define NO_FIRST_ROW UINT64_MAX

typedef enum state_kind {
    STATE_NONE,  /* the count is all that is needed */
    STATE_EXACT, /* a sum: two signed words, of which the second counts in 2^64 */
    STATE_FLOAT,
    STATE_RANK, /* of the best value so far, and the higher the better */
    STATE_ROW,  /* one more than a reference to the best value so far, or 0 */
} state_kind_t;

typedef struct fold_plan {
    fold_t fold;
    value_type_t type; /* of its column */
    state_kind_t kind;
    bool may_be_null;  /* the result */
    uint32_t state_at; /* in a record */
    uint32_t count_at; /* of the values that were not null, or of their weights; 0 for none */
} fold_plan_t;

/* Adds its state to a record of so many words. */
fold_plan_t fold_plan(const fold_t *fold, const relation_t *input, uint32_t *record_words);

/* Records, of which the first is no group: it takes what is to be passed over. */
typedef struct records {
    uint64_t *words;
    uint32_t stride;
    uint32_t count; /* without that first one */
} records_t;

static inline uint64_t *record_at(records_t records, uint32_t group)
{
    return records.words + (size_t)group * records.stride;
}

/* Adds each row of a batch to the record that starts so many words into `records`. */
void fold_batch(const fold_plan_t *plan, const batch_t *batch, uint64_t *records,
                const uint32_t *groups);

/* Adds a record to another of the same group. */
void fold_merge(const fold_plan_t *plan, const source_t *source, uint64_t *to,
                const uint64_t *from);

/* Not for STATE_ROW: writes up to BATCH_ROWS results to the start of an array. False if one
 * overflows. */
bool fold_finish(const fold_plan_t *plan, records_t records, uint32_t first, size_t count,
                 const array_t *to);

#endif
