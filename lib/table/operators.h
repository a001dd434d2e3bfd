/* The tasks that table operations are made of, and the arguments that they share. */
#ifndef GDRT_TABLE_OPERATORS_H
#define GDRT_TABLE_OPERATORS_H

#include "client/kinds.h"
#include "table/schema.h"

#define KIND_TABLE_UPLOAD "gdrt.table.upload"
#define KIND_TABLE_SPLIT "gdrt.table.split"
#define KIND_TABLE_CONCAT "gdrt.table.concat"
#define KIND_TABLE_JOIN "gdrt.table.join"

enum { TABLE_KIND_COUNT = 4 };
extern const kind_t table_kinds[TABLE_KIND_COUNT];

enum { LEFT, RIGHT, SIDES };

/* A join's two tables share one shuffle, so that their partitions are sure to meet. */
typedef struct operation {
    uint32_t n_left;       /* sources, or inputs, below this are the left table's */
    uint32_t n_partitions; /* of the shuffle; 1 where there is none */
    uint32_t keys[SIDES];
    schema_t *schemas[SIDES]; /* the right one is NULL unless this is a join */
    schema_t *result;
} operation_t;

void operation_write(writer_t *args, const operation_t *operation);

#endif
