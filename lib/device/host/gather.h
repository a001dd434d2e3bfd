/* Copies values of any type, nulls too, from the rows that references lead to. */
#ifndef GDRT_DEVICE_HOST_GATHER_H
#define GDRT_DEVICE_HOST_GATHER_H

#include "device/host/host.h"
#include "device/host/rows.h"

/* One column of some rows. */
typedef struct picks {
    const source_t *source;
    uint32_t column;
    const void *references; /* each of the source's reference_width; NULL for `count` nulls */
    size_t count;
} picks_t;

/* Where in an output's column the next values go. */
typedef struct gather_place {
    const array_t *array; /* it may have a validity bitmap though the source has none */
    uint64_t row;
    uint64_t byte; /* for VALUE_BYTES */
} gather_place_t;

/* What the picks add to an array's n_bytes. */
uint64_t gather_measure(picks_t picks);

/* Writes the picks, and moves the place past them. The array needs no preparation, and members may
 * fill different rows of it at once. */
void gather_column(picks_t picks, gather_place_t *place);

/* The same for consecutive rows, which need no references. */
void gather_batch(const batch_t *batch, uint32_t column, gather_place_t *place);

/* Consecutive rows of an output. */
typedef struct stretch {
    uint64_t rows;
    const void *context; /* for gather_spec_t's function */
} stretch_t;

typedef struct gather_spec {
    const stretch_t *stretches; /* each is one member's work at a time */
    size_t n_stretches;
    uint32_t n_columns;
    const bool *has_validity; /* for each column */
    picks_t (*picks_of)(const void *context, const stretch_t *stretch, uint32_t column);
    const void *context;
} gather_spec_t;

/* Makes output 0 of the call, and has the team fill it. */
bool gather_output(const host_call_t *call, const gather_spec_t *spec);

/* The same, of all columns of some rows. The references have the source's reference_width. */
bool gather_rows(const host_call_t *call, const source_t *source, const void *references,
                 uint64_t rows);

#endif
