/* Turning Arrow's layouts of a column into ours. Nothing that a producer says is trusted further
 * than it can be checked, since kernels index with it. */
#ifndef GDRT_TABLE_ARROW_COLUMNS_H
#define GDRT_TABLE_ARROW_COLUMNS_H

#include "table/arrow/importer.h"
#include "table/format.h"

#include <gdrt/arrow_abi.h>

/* Some rows of an Arrow array, whose schema has been checked. */
typedef struct arrow_rows {
    const struct ArrowSchema *schema;
    const struct ArrowArray *array;
    uint64_t first; /* in its buffers, so with its offset */
    uint64_t count;
} arrow_rows_t;

/* `first` counts from the array's offset. */
bool arrow_column_import(importer_t *importer, const struct ArrowSchema *schema,
                         const struct ArrowArray *array, uint64_t first, uint64_t count,
                         array_t *column);

/* For the conversions below. This one gives the validity in host memory, from bit 0, or NULL. */
bool arrow_read_validity(importer_t *importer, const arrow_rows_t *rows, const uint8_t **validity);
/* Makes a column of byte strings. `run_at` is called twice for each row. */
typedef byte_run_t run_at_fn(const void *source, uint64_t row);
bool arrow_pack_runs(importer_t *importer, uint64_t rows, run_at_fn *run_at, const void *source,
                     array_t *column);

/* views.c. Leaves the validity to the caller. */
bool arrow_import_views(importer_t *importer, const arrow_rows_t *rows, array_t *column);
/* dictionary.c */
bool arrow_import_dictionary(importer_t *importer, const arrow_rows_t *rows, array_t *column);

/* The format of a field's values, beneath any dictionaries. */
const char *arrow_value_format(const struct ArrowSchema *field);

#endif
