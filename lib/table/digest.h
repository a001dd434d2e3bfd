/* Digests of rows in host memory, to tell whether a rebuilt partition is what it was. They are of
 * values, and not of padding or what a null holds. Those of a partition's parts add up. */
#ifndef GDRT_TABLE_DIGEST_H
#define GDRT_TABLE_DIGEST_H

#include "table/schema.h"

/* Of rows `from` to `to` of a partition, in their order. The array begins with row `first`. */
uint64_t digest_column(value_type_t type, const array_t *array, uint64_t first, uint64_t from,
                       uint64_t to);
/* Of whole rows, in any order. */
uint64_t digest_rows(const schema_t *schema, const slab_t *slab);

#endif
