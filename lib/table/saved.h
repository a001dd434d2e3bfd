/* Tables in a checkpoint. A table's key is logical, so it is the same at any worker count. Under it
 * lies a manifest, which lists the keys of the partitions that one run made, each an ordinary saved
 * result. The table is restored if they are all there.
 *
 * Which rows a shuffle or a join puts where can differ from run to run, so those partitions have
 * keys only if they are saved, and then keys that no other run's partitions have.
 *
 * These are for a job with a checkpoint folder. */
#ifndef GDRT_TABLE_SAVED_H
#define GDRT_TABLE_SAVED_H

#include "table/table.h"

/* NULL unless it was found whole. It has no schema yet. */
gdrt_table_t *table_restore(gdrt_t *rt, ledger_key_t key);
/* Whether a restored table's partitioning names only columns of its schema. */
bool table_fits_schema(const gdrt_table_t *table, const schema_t *schema);
/* For a new table, under its `key`. Partitions that have no key yet are saved too. */
void table_save(gdrt_table_t *table);

/* A key of these very partitions, if each has one. */
ledger_key_t table_key_of_partitions(gdrt_future_t *const *partitions, uint32_t count);

#endif
