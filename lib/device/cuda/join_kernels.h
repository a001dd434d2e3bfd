/* The join's kernels, and the tables that they share. */
#ifndef GDRT_DEVICE_CUDA_JOIN_KERNELS_H
#define GDRT_DEVICE_CUDA_JOIN_KERNELS_H

#include "device/cuda/launch.h"
#include "device/cuda/relation_layout.h"

/* A block writes no more output rows than this. */
enum { JOIN_WINDOW_ROWS = 8192 };

/* Build rows and slots have 32-bit numbers, which keeps a slot at 16 bytes. */
#define JOIN_MAX_BUILD_ROWS INT32_MAX
#define JOIN_NONE UINT32_MAX

/* The output rows that an input row gives, by their build rows. */
typedef struct __attribute__((aligned(8))) join_group {
    uint32_t rows;
    /* For one, the build row itself or JOIN_NONE. For more, where they start in the grouped rows.
     */
    uint32_t first;
} join_group_t;

/* Aligned, so that one load reads it. */
typedef struct __attribute__((aligned(16))) join_slot {
    uint64_t tag;     /* stands for the key; 0 in a free slot */
    uint32_t repeats; /* the group's rows, less one, so that a unique key needs no counting */
    uint32_t first;
} join_slot_t;

typedef struct join_table {
    join_slot_t *slots;  /* n_slots of them, and one more for the key 0; zeroed */
    uint32_t *matched;   /* a bit for each of those, zeroed; NULL unless build rows are kept */
    uint32_t *row_slots; /* each build row's, or JOIN_NONE for a null key */
    uint32_t n_slots;
    bool packs_keys; /* all of a row's keys fit one word together */
} join_table_t;

typedef struct join_side {
    gpu_relation_t relation;
    /* Whether a row gives an output row of its own if it has a match, and if it has none. */
    bool keeps_matched, keeps_lone;
    /* One for each row, and its tiles' place among the join's; NULL if no row gives output. */
    join_group_t *groups;
    uint32_t first_tile;
} join_side_t;

/* What the host waits for. It starts zeroed. */
typedef struct join_summary {
    uint64_t rows;
    uint32_t n_grouped_rows; /* the build rows whose keys are repeated */
    uint32_t has_repeats;
    uint32_t kept_lone_build, kept_lone_probe;
} join_summary_t;

typedef struct join_plan {
    join_side_t build, probe;
    bool gives_pairs; /* each pair of matching rows gives an output row */
    join_table_t table;

    /* The tiles that give output: the probe side's, and then the build side's. */
    uint32_t n_tiles;
    uint64_t *tile_starts;   /* each one's first output row */
    join_summary_t *summary; /* directly follows those, so its `rows` ends them */
} join_plan_t;

typedef struct join_column {
    void *values;
    uint32_t source; /* a column of the side that it comes from */
    uint8_t width;
    bool from_build;
} join_column_t;

/* Either plain columns from sides that every output row has, or else lists of the rows. */
typedef struct join_output {
    uint64_t rows;
    const uint32_t *grouped_rows; /* needed only if keys are repeated */
    const join_column_t *columns;
    uint32_t n_columns;
    uint32_t *build_rows; /* either list may be NULL */
    void *probe_rows;     /* as wide as row_list_width says */
} join_output_t;

/* What a key that is a word takes of the packed keys. */
HASH_FUNCTION uint32_t packed_bits(value_type_t type)
{
    return type.kind == VALUE_BIT ? 1 : 8 * type.width;
}

/* Fills the table from a build side that has rows. */
LAUNCHER launch_build(const join_plan_t *plan, cudaStream_t stream);

/* Then fills the groups, the tiles' starts and the summary. */
LAUNCHER launch_probe(const join_plan_t *plan, cudaStream_t stream);

/* If keys are repeated, this then turns `row_slots` into n_grouped_rows / 2 + 1 labels, by which to
 * sort the build rows to get the grouped rows. */
LAUNCHER launch_label_rows(const join_plan_t *plan, cudaStream_t stream);

/* It does not use the table. */
LAUNCHER launch_expand(const join_plan_t *plan, const join_output_t *output, cudaStream_t stream);

#endif
