/* The arguments that the tasks of one table operation share. */
#ifndef GDRT_TABLE_OPERATION_H
#define GDRT_TABLE_OPERATION_H

#include "table/schema.h"

enum { LEFT, RIGHT, SIDES, NEITHER = SIDES };

#define NO_COLUMN UINT32_MAX

typedef struct operand {
    keys_t keys;
    keys_t hashed;  /* what a shuffle partitions it by: some of the keys, or all */
    uint32_t stays; /* it is partitioned so already */
} operand_t;

/* A join's two tables share one shuffle, so that their partitions are sure to meet. */
typedef struct terms {
    uint32_t n_left;       /* sources, or inputs, below this are the left table's */
    uint32_t n_partitions; /* of the shuffle; 0 where there is none */
    operand_t operands[SIDES];
    uint32_t join_type;
    uint32_t may_part_ties; /* a range may end among equal keys */
    uint32_t orders[KERNEL_MAX_KEYS];
    uint32_t n_items;
    uint64_t known_bytes[SIDES]; /* in the partitions that need no measuring */
} terms_t;

/* An aggregate, or with no `op` a column to select. */
typedef struct item {
    uint32_t op; /* a gdrt_aggregate_op_t */
    uint32_t column;
} item_t;

typedef struct operation {
    terms_t terms;
    const item_t *items;
    schema_t *schemas[SIDES]; /* the right one is NULL unless this is a join */
    schema_t *result;
} operation_t;

bool operation_write(writer_t *args, const operation_t *operation, fault_t *fault);
/* Checks every column's number. The items are borrowed. Call operation_clear, also on failure. */
bool operation_read(reader_t *args, operation_t *operation, fault_t *fault);
void operation_clear(operation_t *operation);

/* Whether a join can be made of all of this side and each part of the other in turn. */
bool join_can_broadcast(join_type_t type, size_t side);
/* Whether the result has nothing of a row of this side that has no match. */
bool join_drops_unmatched(join_type_t type, size_t side);
/* The side that is worth sending to each of the other's `n_parts`, or NEITHER. */
size_t join_side_to_broadcast(join_type_t type, const uint64_t bytes[SIDES],
                              const uint32_t n_parts[SIDES]);

#endif
