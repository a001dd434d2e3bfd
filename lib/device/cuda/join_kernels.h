/* The join's kernels, and the tables that they share. */
#ifndef GDRT_DEVICE_CUDA_JOIN_KERNELS_H
#define GDRT_DEVICE_CUDA_JOIN_KERNELS_H

#include "device/cuda/launch.h"

/* A block takes a tile of input rows, all from one slab, or writes part of a window of output. */
enum { JOIN_TILE_ROWS = 2048, JOIN_WINDOW_ROWS = 8192 };

/* A side's rows and tiles are numbered across its slabs. */
typedef struct join_slab {
    uint64_t first_row;
    uint64_t rows;
    uint32_t first_tile;
} join_slab_t;

typedef struct join_side {
    const join_slab_t *slabs;   /* none is empty */
    const void *const *columns; /* [column][slab] */
    uint32_t n_slabs, n_tiles;
    uint32_t key, key_width;
} join_side_t;

/* The build rows that have one key. */
typedef struct __attribute__((aligned(8))) join_group {
    uint32_t rows;
    uint32_t first; /* the row itself if there is one, else where in `grouped_rows` they start */
} join_group_t;

/* Aligned, so that one load reads it. */
typedef struct __attribute__((aligned(16))) join_slot {
    uint64_t tag;     /* stands for the key; 0 in a free slot */
    uint32_t repeats; /* the group's rows, less one, so that a unique key needs no counting */
    uint32_t first;
} join_slot_t;

typedef struct join_table {
    join_slot_t *slots; /* n_slots of them, and one more for the key 0; zeroed */
    uint64_t n_slots;
    uint32_t *grouped_rows;   /* room for every build row */
    uint32_t *n_grouped_rows; /* zeroed */
} join_table_t;

typedef struct join_matches {
    join_group_t *groups;  /* one for each probe row */
    uint64_t *tile_starts; /* each probe tile's first output row, and then the total */
} join_matches_t;

typedef struct join_column {
    void *values;
    uint32_t source; /* a column of the side that it comes from */
    uint8_t width;
    bool from_build;
} join_column_t;

typedef struct join_output {
    const join_column_t *columns;
    uint32_t n_columns;
    uint64_t rows;
} join_output_t;

/* `ranks` is working space, one for each row. */
LAUNCHER launch_build(const join_side_t *build, const join_table_t *table, uint32_t *ranks,
                      cudaStream_t stream);

LAUNCHER launch_probe(const join_side_t *probe, const join_table_t *table,
                      const join_matches_t *matches, cudaStream_t stream);

LAUNCHER launch_gather(const join_side_t *build, const join_side_t *probe,
                       const uint32_t *grouped_rows, const join_matches_t *matches,
                       const join_output_t *output, cudaStream_t stream);

#endif
