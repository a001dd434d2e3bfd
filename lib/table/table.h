/* A table on the driver: a schema and a future for each partition. */
#ifndef GDRT_TABLE_TABLE_H
#define GDRT_TABLE_TABLE_H

#include "client/client.h"
#include "table/schema.h"

struct gdrt_table {
    gdrt_t *rt;
    schema_t *schema; /* NULL if the table could not be made; its one partition then says why */
    uint32_t n_partitions;
    gdrt_future_t **partitions;
};

/* Takes over the schema, also on failure, and fails if that is NULL, with `fault` left as it is.
 * The partitions are NULL, to be filled in. `n_partitions` of 0 means one for each worker. */
gdrt_table_t *table_new(gdrt_t *rt, schema_t *schema, uint32_t n_partitions, fault_t *fault);

/* What a public call returns: `table` if `ok`, and otherwise a failed table in its place. */
gdrt_table_t *table_or_failure(bool ok, gdrt_table_t *table, const char *call, fault_t *fault);

/* Fails for a table that is NULL, could not be made, or has outlived its runtime. */
bool table_check(const gdrt_table_t *table, fault_t *fault);

#endif
