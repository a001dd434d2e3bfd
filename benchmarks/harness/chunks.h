/* Tables that are generated and checked on the workers, in steps that suit their budgets. Chunk i
 * is on worker i modulo the worker count. The driver's failures are printed. */
#ifndef GDRT_BENCH_CHUNKS_H
#define GDRT_BENCH_CHUNKS_H

#include "harness/digest.h"
#include "harness/futures.h"
#include "harness/rows.h"

#include <gdrt/table.h>

/* Far above any real run, and low enough that no key or byte count overflows. */
#define MAX_CHUNK_ROWS UINT64_C(100000000000)
#define MAX_CHUNKS UINT64_C(1000000)

/* One task of `kind` for each chunk, each with a copy of the data's shape. */
typedef struct chunks {
    const char *kind;
    uint64_t count;
    const void *shape;
    size_t shape_size;
} chunks_t;

/* A column named "key", and one of int64. */
typedef struct chunk_columns {
    const char *value_name;
    bool string_keys; /* as key_text.h writes them; otherwise int64 */
} chunk_columns_t;

typedef void chunk_fill_fn(const void *shape, rows_t rows);
typedef void chunk_visit_fn(void *findings, const gdrt_batch_t *rows);

void chunks_register_tasks(void);

/* Waits for a table whose tasks call chunk_return. */
bool chunks_make_table(gdrt_t *rt, chunks_t chunks, chunk_columns_t columns, gdrt_table_t **table);
/* Adds up the digests that the tasks return. */
bool chunks_expect(gdrt_t *rt, chunks_t chunks, digest_t *digest);

/* Submits a task of `kind` on each partition. */
bool chunks_examine(gdrt_t *rt, const gdrt_table_t *table, const char *kind, futures_t *findings);
/* Of a key and two int64 columns. Only the digests leave the workers. */
bool chunks_digest(gdrt_t *rt, const gdrt_table_t *table, bool string_keys, digest_t *digest);

/* In the tasks of a chunks_t. */
const void *chunk_shape(const gdrt_task_t *task);
uint64_t chunk_index(const gdrt_task_t *task);
gdrt_status_t chunk_return(gdrt_task_t *task, chunk_columns_t columns, uint64_t n_rows,
                           chunk_fill_fn *fill);

/* In a task of chunks_examine: visits its partition in order, a batch at a time. It must have a key
 * and int64s, and no nulls. */
gdrt_status_t chunk_scan(gdrt_task_t *task, gdrt_type_t key_type, uint32_t n_columns,
                         chunk_visit_fn *visit, void *findings);

#endif
