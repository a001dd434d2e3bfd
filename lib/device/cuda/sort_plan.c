#include "device/cuda/sort_plan.h"

#include "device/cuda/gather_kernels.h"

static void add_key(sort_plan_t *plan, const relation_t *input, uint32_t column, key_order_t order)
{
    const value_type_t type = input->types[column];
    sort_field_t field = {.kind = type_is_run(type) ? FIELD_RUN : FIELD_LIMB,
                          .column = column,
                          .type = type,
                          .is_reversed = order.descending};
    do
        plan->fields[plan->n_fields++] = field;
    while (field.kind == FIELD_LIMB && ++field.limb < type.width / sizeof(uint64_t));

    if (relation_has_validity(input, column))
        plan->fields[plan->n_fields++] =
            (sort_field_t){.kind = FIELD_NULLS, .column = column, .is_reversed = order.nulls_first};
}

static bool measure(operation_t *op, const gpu_relation_t *input, const sort_plan_t *plan,
                    field_range_t *ranges)
{
    const size_t size = plan->n_fields * sizeof *ranges;
    const sort_field_t *fields =
        operation_upload(op, plan->fields, plan->n_fields * sizeof *fields);
    field_range_t *found = fields ? operation_zeroed_scratch(op, size) : NULL;
    if (!found)
        return false;
    launch_measure_fields(input, fields, plan->n_fields, found, op->gpu->multiprocessors,
                          op->stream);
    return operation_check_launches(op) && operation_download(op, ranges, found, size);
}

/* The step that has room for a further field of so many bits, or of none for a run. */
static sort_step_t *step_for(sort_plan_t *plan, uint32_t bits)
{
    const uint32_t taken = plan->n_steps ? plan->steps[plan->n_steps - 1].bits : 0;
    if (bits == 0 || taken == 0 || taken + bits > 64)
        plan->steps[plan->n_steps++] = (sort_step_t){.first_field = plan->n_fields};
    return &plan->steps[plan->n_steps - 1];
}

static void pack(sort_plan_t *plan, const field_range_t *ranges)
{
    const uint32_t n_measured = plan->n_fields;
    plan->n_fields = 0;
    for (uint32_t i = 0; i < n_measured; i++) {
        sort_field_t field = plan->fields[i];
        field.least = ~ranges[i].inverted_least;
        if (field.least >= ranges[i].greatest)
            continue;
        if (field.kind != FIELD_RUN)
            field.bits = 64 - (uint32_t)__builtin_clzll(ranges[i].greatest - field.least);
        sort_step_t *step = step_for(plan, field.bits);
        field.shift = step->bits;
        step->bits += field.bits;
        step->n_fields++;
        plan->fields[plan->n_fields++] = field;
    }
}

bool sort_plan_make(operation_t *op, const relation_t *input, const gpu_relation_t *uploaded,
                    const key_order_t *orders, sort_plan_t *plan)
{
    plan->n_fields = plan->n_steps = 0;
    if (uploaded->rows < 2 || input->n_keys == 0)
        return true;
    for (uint32_t key = input->n_keys; key--;)
        add_key(plan, input, input->keys[key], orders[key]);
    field_range_t ranges[SORT_MAX_FIELDS];
    if (!measure(op, uploaded, plan, ranges))
        return false;
    pack(plan, ranges);
    return true;
}
