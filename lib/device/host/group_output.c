#include "device/host/group_output.h"

#include "device/host/gather.h"

#include <stdatomic.h>

enum { NO_OVERFLOW = KERNEL_MAX_COLUMNS + KERNEL_MAX_KEYS };

/* Where a list goes. */
typedef struct berth {
    const slab_t *output;
    uint64_t row;
} berth_t;

typedef struct writer {
    const grouping_t *grouping;
    const records_t *lists;
    uint32_t n_keys;
    uint32_t n_columns;
    uint32_t n_strings;    /* columns of VALUE_BYTES */
    array_shape_t *shapes; /* of one output at a time */
    berth_t *berths;
    uint64_t *bytes; /* by list and then by such column: how many, and later where they start */
    atomic_uint first_overflow; /* a fold */
} writer_t;

/* Up to BATCH_ROWS groups of a list. */
typedef struct some_groups {
    records_t list;
    uint32_t first;
    size_t count;
} some_groups_t;

static bool next_groups(some_groups_t *groups)
{
    groups->first = groups->first ? groups->first + (uint32_t)groups->count : 1;
    groups->count = min_u64(groups->list.count + 1 - groups->first, BATCH_ROWS);
    return groups->count > 0;
}

/* NULL for a key. */
static const fold_plan_t *plan_of(const writer_t *writer, uint32_t column)
{
    return column < writer->n_keys ? NULL : &writer->grouping->plans[column - writer->n_keys];
}

static bool is_string(const writer_t *writer, uint32_t column)
{
    const fold_plan_t *plan = plan_of(writer, column);
    const value_type_t *types = writer->grouping->source->relation.types;
    return (plan ? plan->fold.result : types[column]).kind == VALUE_BYTES;
}

/* For a key or STATE_ROW. A group with no best value has a null in any of its rows. */
static picks_t picks_of(const writer_t *writer, some_groups_t groups, uint32_t column, void *buffer)
{
    const source_t *source = writer->grouping->source;
    const fold_plan_t *plan = plan_of(writer, column);
    for (size_t i = 0; i < groups.count; i++) {
        const uint64_t *record = record_at(groups.list, groups.first + (uint32_t)i);
        const uint64_t best = plan ? record[plan->state_at] : 0;
        const uint64_t reference = best ? best - 1 : record[RECORD_FIRST_ROW];
        if (reference == NO_FIRST_ROW)
            return (picks_t){source, plan ? plan->fold.column : column, NULL, groups.count};
        column_store(source->reference_width, buffer, i, reference);
    }
    return (picks_t){source, plan ? plan->fold.column : column, buffer, groups.count};
}

static void measure_list(void *job, size_t index, unsigned member)
{
    (void)member;
    const writer_t *writer = job;
    uint64_t *bytes = writer->bytes + index * writer->n_strings;
    for (uint32_t column = 0; column < writer->n_columns; column++) {
        if (!is_string(writer, column))
            continue;
        uint64_t total = 0, references[BATCH_ROWS];
        for (some_groups_t groups = {.list = writer->lists[index]}; next_groups(&groups);)
            total += gather_measure(picks_of(writer, groups, column, references));
        *bytes++ = total;
    }
}

/* By way of a small array, since other members may share a word of the output's bitmaps. */
static bool write_results(const fold_plan_t *plan, some_groups_t groups, gather_place_t *place)
{
    uint64_t values[2 * BATCH_ROWS];
    uint8_t validity[BATCH_ROWS / 8];
    array_t array = {.values = values, .validity = plan->may_be_null ? validity : NULL};
    const slab_t slab = {.rows = groups.count, .columns = &array};
    const source_t source = source_of(&(relation_t){&slab, 1, 1, &plan->fold.result, 0, NULL});
    const bool fits = fold_finish(plan, groups.list, groups.first, groups.count, &array);
    gather_batch(&(batch_t){&source, 0, 0, groups.count}, 0, place);
    return fits;
}

/* Whether the one key is an integer without nulls, so that its word is its value. */
static bool word_is_value(const grouping_t *grouping)
{
    const value_kind_t kind = grouping->source->relation.types[0].kind;
    return grouping->n_checked_keys == 0 && (kind == VALUE_SIGNED || kind == VALUE_UNSIGNED);
}

static bool write_column(const writer_t *writer, records_t list, uint32_t column,
                         gather_place_t place)
{
    const fold_plan_t *plan = plan_of(writer, column);
    if (!plan && word_is_value(writer->grouping)) {
        const unsigned width = writer->grouping->source->relation.types[0].width;
        FOR_WIDTH(width, column_narrow, (char *)place.array->values + place.row * width,
                  record_at(list, 1) + RECORD_WORD, list.stride, list.count);
        return true;
    }
    bool fits = true;
    uint64_t references[BATCH_ROWS];
    for (some_groups_t groups = {.list = list}; next_groups(&groups);)
        if (!plan || plan->kind == STATE_ROW)
            gather_column(picks_of(writer, groups, column, references), &place);
        else
            fits &= write_results(plan, groups, &place);
    return fits;
}

static void note_overflow(writer_t *writer, unsigned fold)
{
    unsigned first = writer->first_overflow;
    while (fold < first && !atomic_compare_exchange_weak(&writer->first_overflow, &first, fold))
        continue;
}

static void write_list(void *job, size_t index, unsigned member)
{
    (void)member;
    writer_t *writer = job;
    const berth_t berth = writer->berths[index];
    const uint64_t *bytes = writer->bytes + index * writer->n_strings;
    for (uint32_t column = 0; writer->lists[index].count && column < writer->n_columns; column++) {
        const gather_place_t place = {&berth.output->columns[column], berth.row,
                                      is_string(writer, column) ? *bytes++ : 0};
        if (!write_column(writer, writer->lists[index], column, place))
            note_overflow(writer, column - writer->n_keys);
    }
}

/* Gives some lists their places, one after another, and sets the shapes. Gives their rows. */
static uint64_t lay_out(const writer_t *writer, size_t first, size_t end)
{
    for (uint32_t column = 0, string = 0; column < writer->n_columns; column++) {
        if (!is_string(writer, column))
            continue;
        uint64_t total = 0;
        for (size_t i = first; i < end; i++) {
            uint64_t *bytes = &writer->bytes[i * writer->n_strings + string];
            total += *bytes;
            *bytes = total - *bytes;
        }
        writer->shapes[column].n_bytes = total;
        string++;
    }
    uint64_t rows = 0;
    for (size_t i = first; i < end; i++) {
        writer->berths[i] = (berth_t){.row = rows};
        rows += writer->lists[i].count;
    }
    return rows;
}

static bool make_output(const host_call_t *call, const writer_t *writer, group_layout_t layout,
                        uint32_t index)
{
    const size_t count = layout.lists_per_output, first = index * count;
    const slab_shape_t shape = {lay_out(writer, first, first + count), layout.bucket_bits,
                                writer->shapes};
    if (shape.rows == 0 && !layout.makes_empty)
        return true;
    slab_t *output = call->env->make_output(call->env->owner, index, &shape, call->fault);
    if (!output)
        return false;
    for (size_t i = 0; i < count; i++)
        writer->berths[first + i].output = output;
    for (size_t i = 0; layout.bucket_bits && i <= count; i++)
        output->bucket_starts[i] = i < count ? writer->berths[first + i].row : shape.rows;
    return true;
}

static bool open_writer(const host_call_t *call, writer_t *writer, size_t n_lists)
{
    const relation_t *input = &writer->grouping->source->relation;
    writer->n_keys = input->n_keys;
    writer->n_columns = input->n_keys + writer->grouping->n_plans;
    for (uint32_t column = 0; column < writer->n_columns; column++)
        writer->n_strings += is_string(writer, column);
    writer->shapes =
        host_scratch(call, writer->n_columns * sizeof(array_shape_t) + n_lists * sizeof(berth_t) +
                               n_lists * writer->n_strings * sizeof(uint64_t));
    if (!writer->shapes)
        return false;
    writer->berths = (berth_t *)(writer->shapes + writer->n_columns);
    writer->bytes = (uint64_t *)(writer->berths + n_lists);
    for (uint32_t column = 0; column < writer->n_columns; column++) {
        const fold_plan_t *plan = plan_of(writer, column);
        writer->shapes[column] = (array_shape_t){
            .has_validity = plan ? plan->may_be_null : relation_has_validity(input, column)};
    }
    return true;
}

bool group_output(const host_call_t *call, const grouping_t *grouping, const records_t *lists,
                  group_layout_t layout)
{
    const size_t n_lists = (size_t)layout.n_outputs * layout.lists_per_output;
    writer_t writer = {.grouping = grouping, .lists = lists, .first_overflow = NO_OVERFLOW};
    if (!open_writer(call, &writer, n_lists))
        return false;
    uint64_t rows = 0;
    for (size_t i = 0; i < n_lists; i++)
        rows += lists[i].count;
    const unsigned members = team_members_for(call->team, rows);
    if (writer.n_strings > 0)
        team_run(call->team, members, n_lists, measure_list, &writer);
    for (uint32_t i = 0; i < layout.n_outputs; i++)
        if (!make_output(call, &writer, layout, i))
            return false;
    team_run(call->team, members, n_lists, write_list, &writer);
    host_scratch_free(call, writer.shapes);
    return writer.first_overflow == NO_OVERFLOW ||
           fold_overflows(&grouping->plans[writer.first_overflow].fold, call->fault);
}
