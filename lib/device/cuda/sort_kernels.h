/* The kernels of a sort. An `order` lists the input's rows; to be read, NULL stands for all. */
#ifndef GDRT_DEVICE_CUDA_SORT_KERNELS_H
#define GDRT_DEVICE_CUDA_SORT_KERNELS_H

#include "device/cuda/launch.h"
#include "device/cuda/relation_layout.h"

typedef enum field_kind {
    FIELD_NULLS, /* 1 for a null */
    FIELD_LIMB,  /* the rank of a number or a bit, or of 8 bytes of a wide integer */
    FIELD_RUN,   /* which no word can order; its value is the row's number */
} field_kind_t;

/* Rows are ordered as their keys' fields are. Only the first kind gives a null a value. */
typedef struct sort_field {
    uint32_t kind; /* a field_kind_t */
    uint32_t column, limb;
    value_type_t type;
    bool is_reversed;

    /* Once measured: its values less `least` take `bits` bits, which go at `shift` in a word. */
    uint64_t least;
    uint32_t bits, shift;
} sort_field_t;

/* All zeros while there is no value. */
typedef struct field_range {
    uint64_t inverted_least, greatest;
} field_range_t;

LAUNCHER launch_measure_fields(const gpu_relation_t *input, const sort_field_t *fields,
                               uint32_t n_fields, field_range_t *ranges, uint32_t multiprocessors,
                               cudaStream_t stream);

/* Writes a word of fields for each row of an order. If that is NULL, `rows` becomes one. */
LAUNCHER launch_pack_fields(const gpu_relation_t *input, const sort_field_t *fields,
                            uint32_t n_fields, const uint32_t *order, uint64_t *words,
                            uint32_t *rows, cudaStream_t stream);

/* Gets integers of up to 8 bytes back from the words. `field` is in host memory. */
LAUNCHER launch_unpack_field(const sort_field_t *field, const uint64_t *words, uint64_t n_words,
                             void *values, cudaStream_t stream);

/* Index 0 is current, and index 1 spare. A sort may swap them. */
typedef struct sort_buffers {
    uint64_t *words[2];
    uint32_t *order[2];
} sort_buffers_t;

/* With no `memory`, a sort only sets `size` to what it needs. */
typedef struct sort_workspace {
    void *memory;
    size_t size;
} sort_workspace_t;

enum {
    SORT_RUN_HEAD_BYTES = 16,
    SORT_LONGEST_PREFIX = 4096, /* that is skipped, if all of a column's values share it */
};

typedef struct run_sort {
    gpu_relation_t input;
    sort_field_t field;
    void *heads;      /* room for SORT_RUN_HEAD_BYTES for each row */
    uint64_t *prefix; /* a zeroed word */
    const uint32_t *order;
    uint32_t *new_order; /* may be `order` */
    uint32_t multiprocessors;
    const struct run_sort *uploaded; /* a copy of the above */
} run_sort_t;

#ifdef __cplusplus
extern "C" {
#endif

/* These are stable. They return their errors, since CUB takes them off the thread. */
cudaError_t queue_radix_sort(sort_workspace_t *workspace, sort_buffers_t *buffers, uint32_t rows,
                             uint32_t bits, cudaStream_t stream);
cudaError_t queue_run_sort(sort_workspace_t *workspace, const run_sort_t *sort,
                           cudaStream_t stream);

#ifdef __cplusplus
}
#endif

#endif
