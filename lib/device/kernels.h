/* The table operators that each back end provides. All column data is in the device's memory;
 * the structs and arrays that describe it are in host memory. */
#ifndef GDRT_DEVICE_KERNELS_H
#define GDRT_DEVICE_KERNELS_H

#include "base/fault.h"
#include "device/values.h"

enum {
    /* Every buffer of an output, and every scratch block, starts on such a boundary and is padded
     * to the next. An input may be the application's own memory: it is not padded, and only numbers
     * and offsets are aligned, to their width or to 8 bytes, whichever is less. */
    KERNEL_ALIGNMENT = 256,
    KERNEL_MAX_COLUMNS = 1024,
    KERNEL_MAX_KEYS = 32,
    KERNEL_MAX_PARTITIONS = 1 << 20,
    KERNEL_MAX_BUCKET_BITS = 12,
};

/* A run of rows, held as columns. With no rows, the columns' buffers may be missing. */
typedef struct slab {
    uint64_t rows;
    array_t *columns;
    /* Above 0, the slab is one partition of a hash partitioning by its relation's keys, and its
     * rows are grouped by bucket (see hash_range): bucket b is rows bucket_starts[b] to
     * bucket_starts[b + 1]. */
    uint32_t bucket_bits;
    uint64_t *bucket_starts;
} slab_t;

/* An operator's input: any number of slabs, or none, with the same types. A slab may be empty, and
 * a column may have a validity bitmap in some slabs only. Rows count through the slabs in order.
 * An operator's slabs that have buckets are all the same partition, but their bucket_bits may
 * differ, and a back end may ignore them. */
typedef struct relation {
    const slab_t *slabs;
    uint32_t n_slabs;
    uint32_t n_columns;
    const value_type_t *types;
    uint32_t n_keys;
    const uint32_t *keys; /* distinct columns */
} relation_t;

typedef struct array_shape {
    uint64_t n_bytes; /* exactly its last offset, for VALUE_BYTES */
    bool has_validity;
} array_shape_t;

/* What an output needs room for. */
typedef struct slab_shape {
    uint64_t rows;
    uint32_t bucket_bits;
    const array_shape_t *columns; /* may be NULL if they would all be zero */
} slab_shape_t;

/* Makes output `index`, once. Its buffers are uninitialised. The operator fills them, in stream
 * order, unless there are no rows; and before it returns, the (1 << bucket_bits) + 1 bucket_starts
 * if bucket_bits is above 0. A column gets a validity bitmap only if nulls can reach it. */
typedef slab_t *make_output_fn(void *owner, uint32_t index, const slab_shape_t *shape,
                               fault_t *fault);

/* What an operator may ask of its caller. Call these from the calling thread only. */
typedef struct kernel_env {
    void *stream; /* to queue work on; NULL on the host */
    void *owner;  /* the first argument of each function below */

    /* Uninitialised device memory from the pool. What is not freed is taken back once the stream
     * has drained, so an operator may fail, or return with work queued, without freeing.
     * A block may be freed only when no queued work uses it. */
    void *(*scratch_alloc)(void *owner, size_t size, fault_t *fault);
    void (*scratch_free)(void *owner, void *block);

    make_output_fn *make_output;
} kernel_env_t;

typedef struct partition_spec {
    uint32_t n_partitions;
    bool for_join;       /* the outputs may be grouped into buckets, if that speeds up the join */
    bool drop_null_keys; /* a row with a null in any key may be left out */
    /* Each salt above 0 gives a hash that is independent of the others, and of those that joins and
     * group-bys use inside. It rules out `for_join`. */
    uint32_t salt;
    /* Above 0, the input is one step of a source with this many rows. All its steps then get the
     * same buckets. */
    uint64_t source_rows;
} partition_spec_t;

typedef struct range_spec {
    const key_order_t *orders; /* for each key */
    /* In order. Its columns are the keys, and it has one row fewer than there are outputs. */
    const slab_t *splitters;
    /* In host memory, or NULL for all 0. An input row that equals splitter i counts as lying before
     * it if its number is below tie_rows[i]. These do not fall among equal splitters. */
    const uint64_t *tie_rows;
} range_spec_t;

typedef enum join_type {
    JOIN_INNER,
    JOIN_LEFT,
    JOIN_RIGHT,
    JOIN_FULL,
    JOIN_SEMI, /* each left row that has a match, once */
    JOIN_ANTI, /* each left row that has none, as one with a null key has not */
} join_type_t;

typedef struct join_spec {
    join_type_t type;
} join_spec_t;

/* All but the first pass over nulls. The last four give null for a group with nothing else. */
typedef enum fold_op {
    FOLD_COUNT_ROWS, /* an int64; it has no column */
    FOLD_COUNT,      /* likewise an int64 */
    /* Of floats of 4 or 8 bytes: a double. Of integers of up to 16 bytes: exact, as a signed number
     * of 16 bytes, or else as a signed or unsigned one of 8, and then the operator fails with
     * GDRT_ERR_OVERFLOW if a group's total, and not merely a running one, does not fit. */
    FOLD_SUM,
    FOLD_MEAN, /* a double: that exact or double sum, divided by the count or the summed weights */
    FOLD_MIN,  /* of any type, by values_compare; any one of equal values */
    FOLD_MAX,
} fold_op_t;

#define NO_WEIGHT UINT32_MAX

typedef struct fold {
    fold_op_t op;
    uint32_t column;
    uint32_t weight; /* for FOLD_MEAN: NO_WEIGHT, or an int64 column that has no nulls */
    value_type_t result;
    const char *name; /* for an error */
} fold_t;

typedef struct group_spec {
    const fold_t *folds;
    uint32_t n_folds;
    /* 0 for a final result, which is output 0 and is always made. Otherwise the groups are sent to
     * this many outputs as `partition` would send them, in buckets if the back end likes. */
    uint32_t n_partitions;
} group_spec_t;

struct device;

/* Given the same input, an operator gives the same rows in the same order, whatever the timing;
 * only a sum of floats may differ in its rounding. */
typedef struct kernels {
    /* Sends each row of a relation of one slab to output hash_range(hash_key(row_word), n), or
     * by the salt's hash (see salt.h). An output with no rows is not made. */
    bool (*partition)(struct device *device, const kernel_env_t *env, const relation_t *input,
                      const partition_spec_t *spec, fault_t *fault);

    /* The same, to the output whose number is that of the splitters that the row does not lie
     * before. Rows keep their order. */
    bool (*partition_by_range)(struct device *device, const kernel_env_t *env,
                               const relation_t *input, const range_spec_t *spec, fault_t *fault);

    /* The sides' keys have the same types, in order, and a null one matches nothing. Either side
     * may have any number of duplicates. Always makes output 0: the left columns, and then, except
     * in a semi or anti join, the right ones that are no keys. A missing side's are null, except
     * that a row with no left side has the right one's keys. Otherwise the keys are the left row's
     * bits. */
    bool (*join)(struct device *device, const kernel_env_t *env, const relation_t *left,
                 const relation_t *right, const join_spec_t *spec, fault_t *fault);

    /* One row for each distinct key, among which nulls are equal: the keys, and then the folds.
     * With no keys there is exactly one row, even for no input. */
    bool (*group)(struct device *device, const kernel_env_t *env, const relation_t *input,
                  const group_spec_t *spec, fault_t *fault);

    /* Always makes output 0: the rows in the order of their keys. Equal ones keep their order. */
    bool (*sort)(struct device *device, const kernel_env_t *env, const relation_t *input,
                 const key_order_t *orders, fault_t *fault);

    /* Always makes output 0: the rows whose numbers are listed, in host memory, in that order and
     * perhaps more than once; or with NULL, all the rows. The keys are not used. */
    bool (*pick)(struct device *device, const kernel_env_t *env, const relation_t *input,
                 const uint64_t *rows, uint64_t n_rows, fault_t *fault);
} kernels_t;

static inline uint64_t relation_rows(const relation_t *relation)
{
    uint64_t rows = 0;
    for (uint32_t i = 0; i < relation->n_slabs; i++)
        rows += relation->slabs[i].rows;
    return rows;
}

static inline bool relation_has_validity(const relation_t *relation, uint32_t column)
{
    for (uint32_t i = 0; i < relation->n_slabs; i++)
        if (relation->slabs[i].rows && relation->slabs[i].columns[column].validity)
            return true;
    return false;
}

/* The failure of a FOLD_SUM. Always false. */
static inline bool fold_overflows(const fold_t *fold, fault_t *fault)
{
    return FAIL(fault, GDRT_ERR_OVERFLOW,
                "a group's '%s' does not fit in 64 bits; make the column float64 to sum it",
                fold->name);
}

#endif
