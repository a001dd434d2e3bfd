/* Ways to make smaller jobs of one that does not fit in memory. How much a kernel will need is not
 * known ahead, so one that runs out is simply tried again on less. */
#ifndef GDRT_TABLE_TASKS_DIVIDE_H
#define GDRT_TABLE_TASKS_DIVIDE_H

#include "table/tasks/step.h"

/* Rows are hashed anew at most this often. */
enum { DEEPEST_DIVISION = 24 };

/* Whether so much input is worth giving to a kernel at once. */
bool divide_may_fit(const operator_call_t *call, uint64_t bytes);
/* After a failure, with the `n_effects` of before it. */
bool divide_may_retry(const operator_call_t *call, uint64_t n_effects);
/* Fails once the task's outputs are no longer wanted. */
bool divide_check_wanted(const operator_call_t *call);

/* Into how many piles to move rows, so that each is about a step: at least 2. */
uint32_t divide_fan(const operator_call_t *call, uint64_t bytes);
/* Likewise, for buckets, of which there are 1 << `most`: at least 1 bit. */
uint32_t divide_bucket_bits(const operator_call_t *call, uint64_t bytes, uint32_t most);

typedef struct slice {
    pile_t rows;
    uint64_t first; /* of the whole pile's */
    bool is_last;
} slice_t;

typedef bool slice_fn(operator_call_t *call, const slice_t *slice, void *context);

/* Goes through a pile's rows in order. If `work` runs out of memory and has had no effect, it is
 * given fewer. `keeps_apart` is for work that loads them together. */
bool divide_in_slices(operator_call_t *call, const pile_t *pile, bool keeps_apart, slice_fn *work,
                      void *context);

/* Where a kernel with several outputs leaves them: in piles, or with none in the split's pieces. */
typedef struct spread {
    uint32_t count;
    object_t **outputs; /* of the present step */
    pile_t *piles;
} spread_t;

/* With `like`, it has `count` piles like that. Call spread_close, also on failure. */
bool spread_open(operator_call_t *call, spread_t *spread, uint32_t count, const pile_t *like);
/* Takes the step's outputs. */
bool spread_take(operator_call_t *call, spread_t *spread, bool are_last);
void spread_close(spread_t *spread);

/* `spec` has the spread's count. */
bool divide_by_hash(operator_call_t *call, const pile_t *pile, const partition_spec_t *spec,
                    spread_t *spread);

#endif
