#include "reference_order.h"

#include "check.h"

typedef struct ordering {
    const sample_t *sample;
    const key_order_t *orders;
    const cell_t *cells; /* the keys, row by row */
} ordering_t;

void reference_make_orders(key_order_t orders[KERNEL_MAX_KEYS], uint64_t pattern)
{
    for (unsigned key = 0; key < KERNEL_MAX_KEYS; key++, pattern >>= 2)
        orders[key] = (key_order_t){.descending = pattern & 1, .nulls_first = pattern & 2};
}

static int compare_cells(value_type_t type, cell_t a, cell_t b, const key_order_t *orders,
                         uint32_t key)
{
    const key_order_t order = orders ? orders[key] : (key_order_t){0};
    if (a.is_null != b.is_null)
        return a.is_null == order.nulls_first ? -1 : 1;
    if (a.is_null)
        return 0;
    return order.descending ? reference_compare(type, b, a) : reference_compare(type, a, b);
}

int reference_compare_rows(const sample_t *a, uint64_t a_row, const sample_t *b, uint64_t b_row,
                           const key_order_t *orders)
{
    int order = 0;
    for (uint32_t key = 0; !order && key < a->n_keys; key++)
        order = compare_cells(a->types[a->keys[key]], sample_cell(a, a->slabs, a->keys[key], a_row),
                              sample_cell(b, b->slabs, b->keys[key], b_row), orders, key);
    return order;
}

static int compare_numbered_rows(const void *a_number, const void *b_number, void *context)
{
    const ordering_t *ordering = context;
    const sample_t *sample = ordering->sample;
    const uint64_t a = *(const uint64_t *)a_number, b = *(const uint64_t *)b_number;
    int order = 0;
    for (uint32_t key = 0; !order && key < sample->n_keys; key++)
        order = compare_cells(sample->types[sample->keys[key]],
                              ordering->cells[a * sample->n_keys + key],
                              ordering->cells[b * sample->n_keys + key], ordering->orders, key);
    return order ? order : (a > b) - (a < b);
}

uint64_t *reference_order(const sample_t *sample, const key_order_t *orders)
{
    const uint64_t rows = sample_rows(sample);
    uint64_t *numbers = must_calloc(rows, sizeof *numbers);
    cell_t *cells = must_calloc(rows * sample->n_keys, sizeof *cells);
    for (uint64_t row = 0; row < rows; row++) {
        numbers[row] = row;
        for (uint32_t key = 0; key < sample->n_keys; key++)
            cells[row * sample->n_keys + key] =
                sample_cell(sample, sample->slabs, sample->keys[key], row);
    }
    qsort_r(numbers, rows, sizeof *numbers, compare_numbered_rows,
            &(ordering_t){sample, orders, cells});
    free(cells);
    return numbers;
}

sample_t reference_sort(const sample_t *sample, const key_order_t *orders)
{
    const uint64_t rows = sample_rows(sample);
    sample_t flat = sample_take(sample, NULL, rows);
    uint64_t *numbers = reference_order(&flat, orders);
    const sample_t sorted = sample_take(&flat, numbers, rows);
    free(numbers);
    sample_free(&flat);
    return sorted;
}
