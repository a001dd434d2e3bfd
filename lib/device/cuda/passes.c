#include "device/cuda/passes.h"

uint32_t partition_bits(uint32_t n_partitions)
{
    uint32_t bits = 1;
    while (UINT64_C(1) << bits < n_partitions)
        bits++;
    return bits;
}

partition_pass_t pass_by_labels(const uint32_t *labels, uint64_t rows, uint32_t n_labels)
{
    return (partition_pass_t){.key = {.values = labels, .width = sizeof *labels},
                              .keys_are_partitions = true,
                              .rows = rows,
                              .n_partitions = n_labels,
                              .digit_bits = partition_bits(n_labels)};
}

static uint32_t count_blocks(const operation_t *op, uint64_t rows)
{
    return (uint32_t)smaller_of(divide_up(rows, PARTITION_TILE_ROWS),
                                (uint64_t)op->gpu->multiprocessors *
                                    PARTITION_BLOCKS_PER_MULTIPROCESSOR);
}

bool pass_count(operation_t *op, partition_pass_t *pass)
{
    if (!pass->digit_counts) {
        size_t digits = (size_t)1 << pass->digit_bits;
        pass->n_blocks = count_blocks(op, pass->rows);
        pass->digit_counts =
            operation_scratch(op, digits * (pass->n_blocks + 2) * sizeof *pass->digit_counts);
        if (!pass->digit_counts)
            return false;
        pass->digit_starts = pass->digit_counts + digits;
        pass->block_counts = pass->digit_counts + 2 * digits;
    }
    launch_count_digits(pass, op->stream);
    return true;
}

uint64_t *pass_count_partitions(operation_t *op, partition_pass_t pass)
{
    uint64_t *counts = operation_zeroed_scratch(op, pass.n_partitions * sizeof *counts);
    pass.n_blocks = count_blocks(op, pass.rows);
    if (counts)
        launch_count_partitions(&pass, counts, op->stream);
    return counts;
}

void find_origins(const slab_t *outputs, uint32_t n_outputs, uint32_t column, uint64_t width,
                  uintptr_t *origins)
{
    uint64_t rows_before = 0;
    for (uint32_t i = 0; i < n_outputs; i++) {
        if (outputs[i].rows > 0)
            origins[i] = (uintptr_t)outputs[i].columns[column].values - rows_before * width;
        rows_before += outputs[i].rows;
    }
}

bool pass_scatter(operation_t *op, const partition_pass_t *pass, partition_routes_t routes)
{
    size_t n_columns = routes.n_columns;
    routes.columns = operation_upload(op, routes.columns, n_columns * sizeof *routes.columns);
    if (!routes.columns)
        return false;
    routes.origins =
        operation_upload(op, routes.origins, n_columns * routes.n_targets * sizeof *routes.origins);
    if (!routes.origins)
        return false;
    launch_scatter(pass, &routes, op->stream);
    return operation_check_launches(op);
}

/* Moves the listed rows, and unless `labels_to` is NULL their labels too. */
static bool move_list(operation_t *op, const partition_pass_t *pass, row_list_t list, void *list_to,
                      void *labels_to)
{
    const partition_column_t columns[] = {pass->key, {list.numbers, list.width}};
    const uintptr_t origins[] = {(uintptr_t)labels_to, (uintptr_t)list_to};
    return pass_scatter(op, pass,
                        (partition_routes_t){.columns = columns,
                                             .n_columns = 2,
                                             .n_targets = 1,
                                             .origins = origins,
                                             .skips_key = !labels_to});
}

bool pass_list_rows(operation_t *op, const partition_pass_t *pass, row_list_t *order)
{
    const row_list_t all = {.width = row_list_width(pass->rows)};
    void *numbers = operation_scratch(op, pass->rows * all.width);
    *order = (row_list_t){numbers, all.width};
    return numbers && move_list(op, pass, all, numbers, NULL);
}

/* The labels and the list each go back and forth between two blocks. */
static bool list_in_passes(operation_t *op, partition_pass_t *pass, uint32_t *labels,
                           row_list_t *order)
{
    uint32_t bits = pass->digit_bits;
    uint32_t n_passes = (uint32_t)divide_up(bits, PARTITION_MAX_DIGIT_BITS);
    *order = (row_list_t){.width = row_list_width(pass->rows)};
    void *lists[2], *label_blocks[2] = {NULL, labels};
    if (!(lists[0] = operation_scratch(op, pass->rows * order->width)) ||
        !(lists[1] = operation_scratch(op, pass->rows * order->width)) ||
        !(label_blocks[0] = operation_scratch(op, pass->rows * sizeof *labels)))
        return false;
    for (uint32_t i = 0; i < n_passes; i++) {
        pass->digit_bits = (uint32_t)divide_up(bits - pass->digit_shift, n_passes - i);
        void *labels_to = i + 1 < n_passes ? label_blocks[i % 2] : NULL;
        if (!pass_count(op, pass) || !move_list(op, pass, *order, lists[i % 2], labels_to))
            return false;
        order->numbers = lists[i % 2];
        pass->key.values = labels_to;
        pass->digit_shift += pass->digit_bits;
    }
    return true;
}

bool order_by_label(operation_t *op, uint32_t *labels, uint64_t rows, uint32_t n_labels,
                    row_list_t *order)
{
    partition_pass_t pass = pass_by_labels(labels, rows, n_labels);
    if (pass.digit_bits > PARTITION_MAX_DIGIT_BITS)
        return list_in_passes(op, &pass, labels, order);
    return pass_count(op, &pass) && pass_list_rows(op, &pass, order);
}
