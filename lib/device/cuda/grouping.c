/* The hash table is sized by an estimate of the groups, so that it stays in the cache when they are
 * few. If that proves too small, a table with room for every row takes its place. */
#include "device/cuda/grouping.h"

#include "device/cuda/group_kernels.h"
#include "device/cuda/row_numbers.h"

/* A table that is half full has no run of slots that is nearly so long. */
enum { MAX_PROBES_IF_ESTIMATED = 512 };

typedef struct outcome {
    uint64_t n_groups, gave_up;
} outcome_t;

static bool key_is_word(const relation_t *input)
{
    return input->n_keys == 1 && type_is_word(input->types[input->keys[0]]);
}

/* Usually within 3%. Without the customary correction for small counts, it is never below 700. */
static bool estimate_groups(operation_t *op, const grouping_t *grouping, uint64_t *estimate)
{
    uint32_t registers[GROUP_SKETCH_REGISTERS];
    uint32_t *sketch = operation_zeroed_scratch(op, sizeof registers);
    if (!sketch)
        return false;
    launch_sketch_keys(&grouping->uploaded, key_is_word(grouping->input), sketch,
                       op->gpu->multiprocessors, op->stream);
    if (!operation_check_launches(op) ||
        !operation_download(op, registers, sketch, sizeof registers))
        return false;
    double sum = 0;
    for (uint32_t i = 0; i < GROUP_SKETCH_REGISTERS; i++)
        sum += 1 / (double)(UINT64_C(1) << registers[i]);
    const double groups = 0.72 * GROUP_SKETCH_REGISTERS * GROUP_SKETCH_REGISTERS / sum;
    if (groups < (double)*estimate)
        *estimate = (uint64_t)groups;
    return true;
}

static uint32_t capacity_for_all(uint64_t rows)
{
    return (uint32_t)smaller_of(rows + rows / 2 + 1, UINT32_MAX - GROUP_SPECIAL_SLOTS);
}

static bool make_table(operation_t *op, const grouping_t *grouping, uint32_t capacity,
                       group_table_t *table)
{
    const bool is_sure = capacity == capacity_for_all(grouping->uploaded.rows);
    *table = (group_table_t){.capacity = capacity,
                             .max_probes = is_sure ? UINT32_MAX : MAX_PROBES_IF_ESTIMATED,
                             .key_is_word = key_is_word(grouping->input)};
    const size_t size =
        ((size_t)capacity + GROUP_SPECIAL_SLOTS) * group_slot_words(table) * sizeof *table->slots;
    table->slots = operation_scratch(op, size);
    return table->slots && gpu_check(cudaMemsetAsync(table->slots, 0xff, size, op->stream),
                                     "clear memory", op->fault);
}

/* The outcome and the numbering's tables share the block that this returns. */
static outcome_t *make_numbering(operation_t *op, const grouping_t *grouping,
                                 group_numbering_t *numbering)
{
    const uint64_t rows = grouping->uploaded.rows;
    const uint64_t n_tiles = divide_up(rows, 32 * GROUP_MARKS_PER_TILE);
    const size_t tile_size = sizeof(uint64_t) + GROUP_MARKS_PER_TILE * sizeof(group_mark_t);
    outcome_t *outcome = operation_zeroed_scratch(op, sizeof *outcome + n_tiles * tile_size);
    if (!outcome)
        return NULL;
    uint64_t *tile_starts = (uint64_t *)(outcome + 1);
    *numbering = (group_numbering_t){.rows = rows,
                                     .n_tiles = (uint32_t)n_tiles,
                                     .marks = (group_mark_t *)(tile_starts + n_tiles),
                                     .tile_starts = tile_starts,
                                     .of_rows = grouping->of_rows,
                                     .first_rows = grouping->first_rows,
                                     .count = &outcome->n_groups};
    return outcome;
}

/* Finds no groups if the table is too small. */
static bool try_capacity(operation_t *op, grouping_t *grouping, uint32_t capacity)
{
    const uint64_t most_groups =
        smaller_of(grouping->uploaded.rows, (uint64_t)capacity + GROUP_SPECIAL_SLOTS);
    grouping->first_rows = operation_scratch(op, most_groups * sizeof *grouping->first_rows);
    group_table_t table;
    if (!grouping->first_rows || !make_table(op, grouping, capacity, &table))
        return false;
    group_numbering_t numbering;
    outcome_t found, *outcome = make_numbering(op, grouping, &numbering);
    if (!outcome)
        return false;
    table.gave_up = &outcome->gave_up;
    launch_find_slots(&grouping->uploaded, &table, grouping->of_rows, op->stream);
    launch_number_groups(&table, &numbering, op->stream);
    if (!operation_check_launches(op) || !operation_download(op, &found, outcome, sizeof found))
        return false;
    op->env->scratch_free(op->env->owner, table.slots);
    op->env->scratch_free(op->env->owner, outcome);
    grouping->n_groups = found.gave_up ? 0 : found.n_groups;
    return true;
}

bool grouping_find(operation_t *op, const relation_t *input, grouping_t *grouping)
{
    *grouping = (grouping_t){.input = input, .n_groups = input->n_keys == 0};
    const uint64_t rows = relation_rows(input);
    if ((input->n_keys > 0 && !check_row_numbers(rows, "group", op->fault)) ||
        !relation_upload(op, input, &grouping->uploaded))
        return false;
    if (input->n_keys == 0 || rows == 0)
        return true;

    uint64_t estimate = rows;
    if (rows >= GROUP_ESTIMATE_FROM_ROWS && !estimate_groups(op, grouping, &estimate))
        return false;
    grouping->of_rows = operation_scratch(op, rows * sizeof *grouping->of_rows);
    const uint32_t sure = capacity_for_all(rows);
    return grouping->of_rows &&
           try_capacity(op, grouping, (uint32_t)smaller_of(2 * estimate, sure)) &&
           (grouping->n_groups > 0 || try_capacity(op, grouping, sure));
}
