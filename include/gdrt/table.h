/* Partitioned tables. A table is a schema and one future for each partition, so operations return
 * at once, unless they load rows or must learn a schema. They never return NULL: one that cannot be
 * made gives a failed table, and the error shows at the first wait or read. Tables are immutable;
 * any thread may use them. <gdrt/arrow.h> takes them in and out through Arrow, without copies. */
#ifndef GDRT_TABLE_H
#define GDRT_TABLE_H

#include <gdrt/submit.h>

typedef struct gdrt_table gdrt_table_t;
struct ArrowSchema;

/* How a column's values are stored. A date, say, is a GDRT_INT32 with a format. */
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
    GDRT_FLOAT64 = 10,
    GDRT_BOOL = 11,   /* bits, from the least significant of each byte */
    GDRT_STRING = 12, /* UTF-8, with offsets */
    GDRT_BINARY = 13, /* with offsets */
    GDRT_FIXED = 14   /* of a fixed width that its format gives, such as a decimal's */
} gdrt_type_t;

/* Rows held as columns. Each array has `n_columns` entries. The last three may be NULL where they
 * are not needed, as may their entries; the library fills in every array of a batch with data. */
typedef struct gdrt_batch {
    size_t struct_size;
    uint64_t n_rows;
    uint32_t n_columns;       /* 1 to 1024 */
    gdrt_memory_t memory;     /* where values, bitmaps and offsets are */
    const char *const *names; /* distinct, 1 to 255 bytes each */
    const gdrt_type_t *types;
    const void *const *data;        /* `n_rows` packed values for each column */
    const uint8_t *const *validity; /* bits as GDRT_BOOL's, set for the rows that are not null */
    const int64_t *const *offsets;  /* `n_rows` + 1: row i is bytes [i] to [i + 1] of the data */
    const char *const *formats; /* Arrow's, such as "tsu:UTC"; with these, `types` may be NULL */
    /* Where only a schema is read: a struct's, in place of the count, names, types and formats. */
    const struct ArrowSchema *arrow;
} gdrt_batch_t;

#define GDRT_BATCH(...) ((gdrt_batch_t){.struct_size = sizeof(gdrt_batch_t), __VA_ARGS__})

/* A list of columns ends with NULL. A key has 1 to 32 distinct columns, of any types. */
#define GDRT_NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

/** Copy the driver's host columns into a table, cut in order into `n_partitions` (0: one for each
 *  worker) and spread over the workers. The buffers may be reused on return. */
GDRT_API gdrt_table_t *gdrt_table_from_batch(gdrt_t *rt, const gdrt_batch_t *batch,
                                             uint32_t n_partitions);

/** Make a table of outputs that tasks make with gdrt_task_output_batch or gdrt_task_output_arrow.
 *  Every task must make its output, if only with no rows. Only the names and types of `schema` are
 * read, and every partition must have them. With NULL, the call waits for the first partition and
 * takes its columns. The futures may be released. */
GDRT_API gdrt_table_t *gdrt_table_from_futures(gdrt_t *rt, const gdrt_batch_t *schema,
                                               gdrt_future_t *const *partitions,
                                               uint32_t n_partitions);

/** Run a task of one output on each partition, as gdrt_map_futures does, and make a table of the
 *  outputs, as gdrt_table_from_futures does. With GDRT_SAVE, a result that is restored has the
 *  partitions and the row order of the run that saved it, which `table` may not have now. */
GDRT_API gdrt_table_t *gdrt_table_map(const gdrt_table_t *table, const gdrt_task_desc_t *desc,
                                      const gdrt_batch_t *schema);

/** Keep some columns, in the order listed, without copying them. `new_names` is a list of the same
 *  length, or NULL to keep the names. */
GDRT_API gdrt_table_t *gdrt_table_select(const gdrt_table_t *table, const char *const *columns,
                                         const char *const *new_names);

typedef struct gdrt_repartition_desc {
    size_t struct_size;
    const char *const *keys;
    uint32_t n_partitions; /* default one for each worker */
    uint32_t by_range;     /* not 0: by range, and not by hash */
    uint64_t flags;        /* GDRT_SAVE, or 0 */
} gdrt_repartition_desc_t;

#define GDRT_REPARTITION_DESC(...)                                                                 \
    ((gdrt_repartition_desc_t){.struct_size = sizeof(gdrt_repartition_desc_t), __VA_ARGS__})

/** Make equal keys share a partition, by their hash. By range, each partition's keys are also below
 *  the next one's, with nulls last; the ranges come from a sample, and rows keep their order. */
GDRT_API gdrt_table_t *gdrt_table_repartition(const gdrt_table_t *table,
                                              const gdrt_repartition_desc_t *desc);

typedef enum gdrt_join_type {
    GDRT_JOIN_INNER = 0,
    GDRT_JOIN_LEFT = 1,  /* also the left rows that have no match, with nulls on the right */
    GDRT_JOIN_RIGHT = 2, /* the reverse */
    GDRT_JOIN_FULL = 3,  /* both */
    GDRT_JOIN_SEMI = 4,  /* the left rows that have a match, once each: SQL's EXISTS */
    GDRT_JOIN_ANTI = 5   /* the other left rows: NOT EXISTS */
} gdrt_join_type_t;

typedef enum gdrt_join_plan {
    GDRT_PLAN_AUTO = 0,           /* broadcast a much smaller side, and otherwise shuffle */
    GDRT_PLAN_SHUFFLE = 1,        /* hash-partition each table that is not so already */
    GDRT_PLAN_BROADCAST_LEFT = 2, /* send the whole left table to each right partition */
    GDRT_PLAN_BROADCAST_RIGHT = 3
} gdrt_join_plan_t;

typedef struct gdrt_join_desc {
    size_t struct_size;
    const char *const *keys;
    const char *const *right_keys; /* of the same types, in order; default `keys` */
    const char *suffix; /* added to a right column whose name is taken; default "_right" */
    gdrt_join_type_t type;
    gdrt_join_plan_t plan;
    uint32_t n_partitions; /* of the result, but for a broadcast; by default the plan's */
    uint64_t flags;        /* GDRT_SAVE, or 0 */
} gdrt_join_desc_t;

#define GDRT_JOIN_DESC(...)                                                                        \
    ((gdrt_join_desc_t){.struct_size = sizeof(gdrt_join_desc_t), __VA_ARGS__})

/** Join as SQL's USING does: a null key matches nothing, and the result has the left columns, then
 *  the right ones without their keys. A row with no left side has the right one's keys.
 *  The rows are in no particular order. */
GDRT_API gdrt_table_t *gdrt_table_join(const gdrt_table_t *left, const gdrt_table_t *right,
                                       const gdrt_join_desc_t *desc);

/* Each passes over nulls. For a group with nothing else, a count is 0 and the others are null. */
typedef enum gdrt_aggregate_op {
    GDRT_COUNT = 1, /* an int64; with no column, of the rows */
    GDRT_SUM = 2,   /* an int64, uint64 or float64; GDRT_ERR_OVERFLOW if the total does not fit */
    GDRT_MIN = 3,
    GDRT_MAX = 4,
    GDRT_MEAN = 5 /* a float64 */
} gdrt_aggregate_op_t;

/* It will never grow, and so has no size: further options will be arrays in the descriptor. */
typedef struct gdrt_aggregate {
    gdrt_aggregate_op_t op;
    const char *column;
    const char *name; /* of the result; default "<column>_sum" and so on, or "count" */
} gdrt_aggregate_t;

typedef struct gdrt_group_by_desc {
    size_t struct_size;
    const char *const *keys; /* with none, the whole table is one group, even if it is empty */
    const gdrt_aggregate_t *aggregates; /* with none, the result is the distinct keys */
    uint32_t n_aggregates;
    uint32_t n_partitions; /* of the result, if there are keys; by default the plan's */
    uint64_t flags;        /* GDRT_SAVE, or 0 */
} gdrt_group_by_desc_t;

#define GDRT_GROUP_BY_DESC(...)                                                                    \
    ((gdrt_group_by_desc_t){.struct_size = sizeof(gdrt_group_by_desc_t), __VA_ARGS__})

/** One row for each distinct key, among which nulls are equal: the keys, then the aggregates.
 *  The rows are in no particular order. */
GDRT_API gdrt_table_t *gdrt_table_group_by(const gdrt_table_t *table,
                                           const gdrt_group_by_desc_t *desc);

/* For `orders`. By default a key ascends, and nulls come last in either direction. */
enum { GDRT_DESCENDING = 1, GDRT_NULLS_FIRST = 2 };

typedef struct gdrt_sort_desc {
    size_t struct_size;
    const char *const *keys;
    const uint32_t *orders; /* flags for each key; may be NULL */
    uint32_t n_partitions;  /* of the result; default one for each worker */
    uint64_t flags;         /* GDRT_SAVE, or 0 */
} gdrt_sort_desc_t;

#define GDRT_SORT_DESC(...)                                                                        \
    ((gdrt_sort_desc_t){.struct_size = sizeof(gdrt_sort_desc_t), __VA_ARGS__})

/** Sort the whole table: each partition is in order, and follows the one before it. Rows with equal
 *  keys keep their order. Strings are ordered by their bytes. */
GDRT_API gdrt_table_t *gdrt_table_sort(const gdrt_table_t *table, const gdrt_sort_desc_t *desc);

/** A few words on how the table is made, such as "join, broadcasting the right table". For people:
 *  the wording may change. Never NULL, and valid for ever. */
GDRT_API const char *gdrt_table_plan(const gdrt_table_t *table);

/** Wait until every partition exists. A negative timeout waits for ever; 0 or NaN polls.
 *  Fails with the first failed partition's error, or GDRT_ERR_TIMEOUT. */
GDRT_API gdrt_status_t gdrt_table_wait(const gdrt_table_t *table, double timeout_seconds);

/** Wait for the table, then fill `batch` with its row count, names, types and formats, and no data.
 *  Set `batch->struct_size` first. The arrays are valid until the table is released. */
GDRT_API gdrt_status_t gdrt_table_describe(const gdrt_table_t *table, gdrt_batch_t *batch);

/** Wait for the table, and copy one whole column to host memory. Every column has the same order.
 *  Fails with GDRT_ERR_INVALID if `size` is not the column's size in bytes, and for booleans,
 *  strings, binary or a column that holds a null, which gdrt_table_view reads. */
GDRT_API gdrt_status_t gdrt_table_read(const gdrt_table_t *table, const char *column, void *out,
                                       size_t size);

/** Wait for one partition, and borrow it in host memory until the table is released or the runtime
 *  stops. Set `batch->struct_size` first. Fails with GDRT_ERR_MEMORY if this rank's budget cannot
 *  hold it beside the earlier views; gdrt_table_to_arrow_stream reads a table of any size. */
GDRT_API gdrt_status_t gdrt_table_view(const gdrt_table_t *table, uint32_t partition,
                                       gdrt_batch_t *batch);

/** A table that could not be made has one partition, which carries the error. */
GDRT_API uint32_t gdrt_table_partition_count(const gdrt_table_t *table);

/** A new future for one partition, to give to a task. Release it.
 *  An index out of range gives a failed future. */
GDRT_API gdrt_future_t *gdrt_table_partition(const gdrt_table_t *table, uint32_t index);

/** Give up a table. Operations already submitted on it go on. Accepts NULL. */
GDRT_API void gdrt_table_release(gdrt_table_t *table);

/** In a task: make an output that is a table partition, as a copy of `batch` in the worker's device
 *  memory. Device columns are read in stream order. The buffers may be reused on return. */
GDRT_API gdrt_status_t gdrt_task_output_batch(gdrt_task_t *task, uint32_t index,
                                              const gdrt_batch_t *batch);

/** The same, but add the rows to those that the output has. They can be spilled, so the partition
 *  may be larger than the worker's budget. Every batch of an output has the same columns, and may
 *  have no rows. A call that fails adds none. */
GDRT_API gdrt_status_t gdrt_task_append_batch(gdrt_task_t *task, uint32_t index,
                                              const gdrt_batch_t *batch);

/** In a task: borrow an input that is a table partition, in the memory asked for, as
 *  gdrt_task_input does. Set `batch->struct_size` first.
 *  Fails with GDRT_ERR_MEMORY if the worker's budget cannot hold it. */
GDRT_API gdrt_status_t gdrt_task_input_batch(gdrt_task_t *task, uint32_t index,
                                             gdrt_memory_t memory, gdrt_batch_t *batch);

/** The same for a partition of any size: borrow its next rows, as many as suit the worker's budget,
 *  until the next call for this input. A batch with no rows marks the end; it has no columns
 *  either if the input is an output that was never made. */
GDRT_API gdrt_status_t gdrt_task_next_batch(gdrt_task_t *task, uint32_t index, gdrt_memory_t memory,
                                            gdrt_batch_t *batch);

#endif
