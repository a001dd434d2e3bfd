/* The assignment problem: give each row a column of its own, at the least total cost.
 * Workers are matched to GPUs this way, and then to cores. */
#ifndef GDRT_PLACE_MATCHING_H
#define GDRT_PLACE_MATCHING_H

#include "base/fault.h"

#define MATCHING_FORBIDDEN INT64_MAX
enum { MATCHING_NONE = -1 };

typedef struct matching matching_t;

/* Every pair starts out forbidden. */
matching_t *matching_new(uint32_t n_rows, uint32_t n_columns, fault_t *fault);
void matching_free(matching_t *matching);

/* `cost` is not negative. */
void matching_allow(matching_t *matching, uint32_t row, uint32_t column, int64_t cost);

/* Seats one more row, moving earlier ones if that is needed or cheaper. Among equal choices it
 * takes the first free column. False if the rows so far cannot all have a column. */
bool matching_add_row(matching_t *matching, uint32_t row);

/* A row's column, or MATCHING_NONE. It can change when another row is added. */
int32_t matching_column(const matching_t *matching, uint32_t row);

#endif
