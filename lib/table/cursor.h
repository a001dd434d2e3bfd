/* Reading a partition in order, as many rows at a time as suit the budget. */
#ifndef GDRT_TABLE_CURSOR_H
#define GDRT_TABLE_CURSOR_H

#include "client/results.h"
#include "table/pile.h"

/* The caller fills in the first group, and clears the pile. */
typedef struct cursor {
    pile_t pile;
    result_t remote; /* as for pile_concat, or zeroed */

    size_t part;
    uint64_t row; /* in that part */
} cursor_t;

static inline bool cursor_is_over(const cursor_t *cursor)
{
    return cursor->part == cursor->pile.count;
}

/* Puts one that is cleared at a row of a partition that is a result. It fetches nothing. */
bool cursor_open(cursor_t *cursor, const schema_t *schema, const result_t *remote, uint64_t row,
                 fault_t *fault);

/* These give an object at hand of just one frame, which `frame` describes as long as both the
 * object and the pile last. Nothing is copied where the rows lie so in that memory already. */

/* The next rows of one frame: about `step` bytes, or fewer if memory is short. It moves on only on
 * success, and must not be over. */
object_t *cursor_next(cursor_t *cursor, store_t *store, uint64_t step, bool on_device,
                      frame_t *frame, fault_t *fault);
/* All the rows, wherever it stands. */
object_t *cursor_whole(const cursor_t *cursor, store_t *store, bool on_device, frame_t *frame,
                       fault_t *fault);

#endif
