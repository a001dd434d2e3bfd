/* Partitioned tables. A table is a schema and one future for each partition, so operations return
 * at once. They never return NULL: one that cannot be made gives a failed table, and the error
 * shows at the first wait or read. Tables are immutable; any thread may use them. */
#ifndef GDRT_TABLE_H
#define GDRT_TABLE_H

#include <gdrt/types.h>

typedef struct gdrt_table gdrt_table_t;

typedef enum gdrt_type {
    GDRT_INT8 = 1,
    GDRT_INT16 = 2,
    GDRT_INT32 = 3,
    GDRT_INT64 = 4,
    GDRT_UINT8 = 5,
    GDRT_UINT16 = 6,
    GDRT_UINT32 = 7,
    GDRT_UINT64 = 8,
    GDRT_FLOAT32 = 9,
    GDRT_FLOAT64 = 10
} gdrt_type_t;

/* Rows held as columns. Each array has `n_columns` entries. */
typedef struct gdrt_batch {
    size_t struct_size;
    uint64_t n_rows;
    uint32_t n_columns;       /* 1 to 1024 */
    gdrt_memory_t memory;     /* where the values are */
    const char *const *names; /* distinct, 1 to 255 bytes each */
    const gdrt_type_t *types;
    const void *const *data; /* `n_rows` packed values for each column */
} gdrt_batch_t;

#define GDRT_BATCH(...) ((gdrt_batch_t){.struct_size = sizeof(gdrt_batch_t), __VA_ARGS__})

typedef enum gdrt_join_plan {
    GDRT_JOIN_SHUFFLE = 0,        /* hash-partition both tables */
    GDRT_JOIN_BROADCAST_LEFT = 1, /* send the whole left table to each right partition */
    GDRT_JOIN_BROADCAST_RIGHT = 2
} gdrt_join_plan_t;

typedef struct gdrt_join_desc {
    size_t struct_size;
    const char *key;       /* an integer column, of the same type in both tables */
    const char *right_key; /* default `key` */
    const char *suffix;    /* added to a right column whose name is taken; default "_right" */
    uint32_t n_partitions; /* of a shuffled result; default one for each worker */
    gdrt_join_plan_t plan;
} gdrt_join_desc_t;

#define GDRT_JOIN_DESC(...)                                                                        \
    ((gdrt_join_desc_t){.struct_size = sizeof(gdrt_join_desc_t), __VA_ARGS__})

/** Copy the driver's host columns into a table, cut in order into `n_partitions` (0: one for each
 *  worker) and spread over the workers. The buffers may be reused on return. */
GDRT_API gdrt_table_t *gdrt_table_from_batch(gdrt_t *rt, const gdrt_batch_t *batch,
                                             uint32_t n_partitions);

/** Make a table of outputs that tasks make with gdrt_task_return_batch. Only the names and types of
 *  `schema` are read, and every partition must have them. The futures may be released at once. */
GDRT_API gdrt_table_t *gdrt_table_from_futures(gdrt_t *rt, const gdrt_batch_t *schema,
                                               gdrt_future_t *const *partitions,
                                               uint32_t n_partitions);

/** Hash-partition on an integer column, so that equal keys share a partition.
 *  `n_partitions` of 0 gives one for each worker. */
GDRT_API gdrt_table_t *gdrt_table_repartition(const gdrt_table_t *table, const char *key,
                                              uint32_t n_partitions);

/** Inner join. The result has the left columns, then the right ones without their key. It stays on
 *  the workers, and its rows are in no particular order. */
GDRT_API gdrt_table_t *gdrt_table_join(const gdrt_table_t *left, const gdrt_table_t *right,
                                       const gdrt_join_desc_t *desc);

/** Wait until every partition exists. A negative timeout waits for ever; 0 or NaN polls.
 *  Fails with the first failed partition's error, or GDRT_ERR_TIMEOUT. */
GDRT_API gdrt_status_t gdrt_table_wait(const gdrt_table_t *table, double timeout_seconds);

/** Wait for the table, then fill `batch` with its row count, names and types; `data` is NULL.
 *  Set `batch->struct_size` first. The arrays are valid until the table is released. */
GDRT_API gdrt_status_t gdrt_table_describe(const gdrt_table_t *table, gdrt_batch_t *batch);

/** Wait for the table, and copy one whole column to host memory. Every column has the same order.
 *  Fails with GDRT_ERR_INVALID if `size` is not the column's size in bytes. */
GDRT_API gdrt_status_t gdrt_table_read(const gdrt_table_t *table, const char *column, void *out,
                                       size_t size);

/** A table that could not be made has one partition, which carries the error. */
GDRT_API uint32_t gdrt_table_partition_count(const gdrt_table_t *table);

/** A new future for one partition, to give to a task. Release it. */
GDRT_API gdrt_future_t *gdrt_table_partition(const gdrt_table_t *table, uint32_t index);

/** Give up a table. Operations already submitted on it go on. Accepts NULL. */
GDRT_API void gdrt_table_release(gdrt_table_t *table);

/** In a task: make an output that is a table partition, as a copy of `batch` in the worker's device
 *  memory. Device columns are read in stream order. The buffers may be reused on return. */
GDRT_API gdrt_status_t gdrt_task_return_batch(gdrt_task_t *task, uint32_t index,
                                              const gdrt_batch_t *batch);

/** In a task: borrow an input that is a table partition, in the memory asked for, as
 *  gdrt_task_input does. Set `batch->struct_size` first. */
GDRT_API gdrt_status_t gdrt_task_input_batch(gdrt_task_t *task, uint32_t index,
                                             gdrt_memory_t memory, gdrt_batch_t *batch);

#endif
