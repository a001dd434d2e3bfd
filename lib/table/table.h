/* A table on the driver: a schema and a future for each partition. */
#ifndef GDRT_TABLE_TABLE_H
#define GDRT_TABLE_TABLE_H

#include "checkpoint/key.h"
#include "client/client.h"
#include "table/cursor.h"

/* What is known of where rows are. With no keys, nothing. */
typedef struct partitioning {
    keys_t keys;  /* rows that agree in these share a partition */
    bool by_hash; /* and that is the one which the kernels' `partition` gives */
} partitioning_t;

/* The columns that a rebuilt partition may round differently: see plans/drift.h. */
typedef struct drift {
    uint8_t bits[KERNEL_MAX_COLUMNS / 8];
} drift_t;

static inline bool drift_has(const drift_t *drift, uint32_t column)
{
    return bit_at(drift->bits, column);
}

static inline void drift_add(drift_t *drift, uint32_t column)
{
    drift->bits[column / 8] |= (uint8_t)(1U << column % 8);
}

static inline bool drift_has_any(const drift_t *drift)
{
    return memcmp(drift, &(drift_t){0}, sizeof *drift) != 0;
}

/* For what the application's tasks have made, since any column may come of one that drifts. */
static inline void drift_add_all(drift_t *drift)
{
    memset(drift, UINT8_MAX, sizeof *drift);
}

struct gdrt_table {
    gdrt_t *rt;
    schema_t *schema; /* NULL if the table could not be made; its one partition then says why */
    const char *plan;
    partitioning_t partitioning;
    drift_t drift;
    /* With a checkpoint folder: the key of its rows, and of how they are cut too, as far as a rerun
     * can know that. See saved.h. */
    ledger_key_t key, cut;
    uint32_t n_partitions;
    gdrt_future_t **partitions;
    lease_t *_Atomic *views; /* of each partition that has been lent as a batch */
};

/* Takes over the schema, also on failure, and fails if that is NULL, with `fault` left as it is.
 * The partitions are NULL, to be filled in. `n_partitions` of 0 means one for each worker. */
gdrt_table_t *table_new(gdrt_t *rt, schema_t *schema, uint32_t n_partitions, fault_t *fault);
/* With nothing but room for its partitions; NULL when out of memory. */
gdrt_table_t *table_allocate(uint32_t n_partitions);
/* Takes over the schema. Without one, it waits to learn it. The futures are borrowed. */
gdrt_table_t *table_of_futures(gdrt_t *rt, schema_t *schema, gdrt_future_t *const *partitions,
                               uint32_t n_partitions, fault_t *fault);
/* Another handle to the same partitions. */
gdrt_table_t *table_copy(const gdrt_table_t *table, fault_t *fault);

/* What a public call returns: `table` if `ok`, and otherwise a failed table in its place. */
gdrt_table_t *table_or_failure(bool ok, gdrt_table_t *table, const char *call, fault_t *fault);

/* Fails for a table that is NULL, could not be made, or has outlived its runtime. */
bool table_check(const gdrt_table_t *table, fault_t *fault);
bool table_check_partition(const gdrt_table_t *table, uint32_t index, fault_t *fault);

/* Waits for a partition, checks its description, and counts its rows. */
bool table_await_rows(const gdrt_table_t *table, uint32_t index, uint64_t deadline, uint64_t *rows,
                      fault_t *fault);
/* Says how to read a partition that has not fitted, if that was the fault. */
void table_explain_too_large(const gdrt_table_t *table, uint32_t index, fault_t *fault);
/* Gives the bytes in the partitions that exist already, and returns the number of the others, which
 * it lists in `pending` unless that is NULL. */
uint32_t table_known_size(const gdrt_table_t *table, uint64_t *size, gdrt_future_t **pending);

#endif
