#include "cli/doctor/columns.h"

#include "cli/doctor/exam.h"

#include <inttypes.h>

/* A key as text is its digits, which order it as a number, and then a few dots. */
enum { KEY_DIGITS = 16, MOST_DOTS = 6, TEXT_ROOM = KEY_DIGITS + MOST_DOTS + 1 };

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a narrow value is a wide one's start");

gdrt_batch_t columns_describe(const table_case_t *which)
{
    static const char *const names[N_COLUMNS] = {"key", "id", "a", "b", "c"};
    static const gdrt_type_t types[][N_COLUMNS] = {
        {GDRT_UINT32, GDRT_UINT64, GDRT_UINT8, GDRT_UINT16, GDRT_UINT32},
        {GDRT_UINT64, GDRT_UINT64, GDRT_UINT8, GDRT_UINT16, GDRT_UINT32},
        {GDRT_STRING, GDRT_UINT64, GDRT_UINT8, GDRT_UINT16, GDRT_UINT32}};
    return GDRT_BATCH(.n_rows = which->rows_per_worker, .n_columns = N_COLUMNS, .names = names,
                      .types = types[which->has_text ? 2 : which->key_bytes == sizeof(uint64_t)]);
}

static size_t width_of(gdrt_type_t type)
{
    static const uint8_t widths[] = {[GDRT_INT64] = 8,  [GDRT_UINT8] = 1,  [GDRT_UINT16] = 2,
                                     [GDRT_UINT32] = 4, [GDRT_UINT64] = 8, [GDRT_FLOAT64] = 8};
    return (size_t)type < sizeof widths ? widths[type] : 0;
}

gdrt_status_t columns_return(gdrt_task_t *task, const table_case_t *which, side_t side)
{
    gdrt_batch_t batch = columns_describe(which);
    char *columns[N_COLUMNS];
    for (uint32_t column = 0; column < N_COLUMNS; column++)
        columns[column] = must_have(array_new(batch.n_rows, TEXT_ROOM));
    int64_t *offsets = must_have(array_new(batch.n_rows + 1, sizeof *offsets));
    uint8_t *validity = must_have(array_new(batch.n_rows / 8 + 1, 1));
    for (uint64_t i = 0; i < batch.n_rows; i++) { /* a key's rows start on different workers */
        const row_t row = rows_make(which, side, i * which->n_workers + gdrt_task_worker(task));
        for (uint32_t column = 0; column < N_COLUMNS; column++) {
            const size_t width = width_of(batch.types[column]);
            memcpy(columns[column] + i * width, &row.values[column], width);
        }
        const uint64_t key = row.values[COLUMN_KEY];
        if (which->has_text)
            offsets[i + 1] = offsets[i] + snprintf(columns[COLUMN_KEY] + offsets[i], TEXT_ROOM,
                                                   "%016" PRIx64 "%.*s", key,
                                                   (int)(key % (MOST_DOTS + 1)), "......");
        validity[i / 8] |= (uint8_t)((row.values[COLUMN_B] || !which->has_text) << i % 8);
    }
    batch.data = (const void *const *)columns;
    batch.offsets = (const int64_t *[N_COLUMNS]){[COLUMN_KEY] = offsets};
    batch.validity = (const uint8_t *[N_COLUMNS]){[COLUMN_B] = which->has_text ? validity : NULL};
    const gdrt_status_t status = gdrt_task_output_batch(task, 0, &batch);
    for (uint32_t column = 0; column < N_COLUMNS; column++)
        free(columns[column]);
    free(offsets);
    free(validity);
    return status;
}

/* A damaged text gives another number. */
static uint64_t read_key(const char *bytes, const int64_t *offsets)
{
    char digits[KEY_DIGITS + 1] = "";
    const int64_t n_dots = offsets[1] - offsets[0] - KEY_DIGITS;
    if (n_dots >= 0)
        memcpy(digits, bytes + offsets[0], KEY_DIGITS);
    const uint64_t key = strtoull(digits, NULL, 16);
    return n_dots == (int64_t)(key % (MOST_DOTS + 1)) ? key : ~key;
}

row_t columns_read(const gdrt_batch_t *batch, uint64_t index)
{
    row_t row = {{0}};
    for (uint32_t column = 0; column < batch->n_columns; column++) {
        const uint8_t *validity = batch->validity[column];
        const size_t width = width_of(batch->types[column]);
        if (validity && !(validity[index / 8] >> index % 8 & 1))
            continue;
        if (batch->offsets[column])
            row.values[column] = read_key(batch->data[column], batch->offsets[column] + index);
        else
            memcpy(&row.values[column], (const char *)batch->data[column] + index * width, width);
    }
    return row;
}
