/* Planning a join. */
#include "base/struct_size.h"
#include "table/plans/drift.h"

/* A table in more partitions than this is put together before it is broadcast. */
enum { MOST_BROADCAST_PARTS = 16 };

_Static_assert((int)JOIN_LEFT == GDRT_JOIN_LEFT && (int)JOIN_RIGHT == GDRT_JOIN_RIGHT &&
                   (int)JOIN_FULL == GDRT_JOIN_FULL && (int)JOIN_SEMI == GDRT_JOIN_SEMI &&
                   (int)JOIN_ANTI == GDRT_JOIN_ANTI,
               "a join's type goes to the kernels as it is");

typedef struct joining {
    plan_t plan;
    const gdrt_table_t *tables[SIDES];
    gdrt_join_desc_t desc;
    terms_t *terms;
    schema_t *schema; /* until the result has it */
} joining_t;

static bool check_desc(const gdrt_join_desc_t *desc, fault_t *fault)
{
    static const char *const words[] = {"an inner", "a left", "a right",
                                        "a full",   "a semi", "an anti"};
    if ((unsigned)desc->type > GDRT_JOIN_ANTI)
        return FAIL(fault, GDRT_ERR_INVALID, "type %d is no gdrt_join_type_t", (int)desc->type);
    if ((unsigned)desc->plan > GDRT_PLAN_BROADCAST_RIGHT)
        return FAIL(fault, GDRT_ERR_INVALID, "plan %d is no gdrt_join_plan_t", (int)desc->plan);
    const size_t sent = desc->plan == GDRT_PLAN_BROADCAST_LEFT ? LEFT : RIGHT;
    return desc->plan < GDRT_PLAN_BROADCAST_LEFT ||
           join_can_broadcast((join_type_t)desc->type, sent) ||
           FAIL(fault, GDRT_ERR_INVALID,
                "%s join cannot broadcast its %s table, since each copy would add its rows; "
                "leave the plan at GDRT_PLAN_AUTO",
                words[desc->type], sent == LEFT ? "left" : "right");
}

static bool find_keys(joining_t *job)
{
    const schema_t *left = job->tables[LEFT]->schema, *right = job->tables[RIGHT]->schema;
    keys_t *left_keys = &job->terms->operands[LEFT].keys;
    keys_t *right_keys = &job->terms->operands[RIGHT].keys;
    const char *const *right_names = job->desc.right_keys ? job->desc.right_keys : job->desc.keys;
    fault_t *fault = &job->plan.fault;
    if (!schema_find_keys(left, "the left table", job->desc.keys, left_keys, fault) ||
        !schema_find_keys(right, "the right table", right_names, right_keys, fault))
        return false;
    if (left_keys->count != right_keys->count)
        return FAIL(fault, GDRT_ERR_INVALID, "the left key has %u columns, but the right one %u",
                    left_keys->count, right_keys->count);
    for (uint32_t i = 0; i < left_keys->count; i++) {
        const uint32_t a = left_keys->columns[i], b = right_keys->columns[i];
        if (!formats_agree(left->formats[a], right->formats[b]))
            return FAIL(fault, GDRT_ERR_INVALID,
                        "left key '%s' is %s, but right key '%s' is %s; give them the same type",
                        left->names[a], schema_format(left, a).name, right->names[b],
                        schema_format(right, b).name);
    }
    return true;
}

static bool make_schema(joining_t *job)
{
    const schema_t *left = job->tables[LEFT]->schema, *right = job->tables[RIGHT]->schema;
    const char *suffix = job->desc.suffix ? job->desc.suffix : "_right";
    draft_t draft = {0};
    for (uint32_t i = 0; i < left->n_columns; i++)
        draft_add(&draft, left->names[i], "", left->formats[i]);
    for (uint32_t i = 0, clash; job->desc.type < GDRT_JOIN_SEMI && i < right->n_columns; i++)
        if (!keys_find(&job->terms->operands[RIGHT].keys, i, NULL))
            draft_add(&draft, right->names[i],
                      schema_look_up(left, right->names[i], &clash) ? suffix : "",
                      right->formats[i]);
    if (!(job->schema = draft_finish(&draft, &job->plan.fault)))
        fault_prefix(&job->plan.fault, "in the result, with suffix \"%.64s\"", suffix);
    return job->schema;
}

static bool make_result(joining_t *job, uint32_t n_partitions, const char *description)
{
    schema_t *schema = job->schema;
    job->schema = NULL;
    return plan_result(&job->plan, schema, n_partitions, description);
}

/* The result's partitioning, where that side's rows stay as they are. */
static partitioning_t kept_partitioning(const joining_t *job, size_t side)
{
    if (side == LEFT)
        return job->tables[LEFT]->partitioning;
    const operand_t *operands = job->terms->operands;
    uint32_t right_columns[KERNEL_MAX_COLUMNS], count = 0;
    for (uint32_t key; count < job->tables[LEFT]->schema->n_columns; count++)
        right_columns[count] = keys_find(&operands[LEFT].keys, count, &key)
                                   ? operands[RIGHT].keys.columns[key]
                                   : NO_COLUMN;
    for (uint32_t i = 0; i < job->tables[RIGHT]->schema->n_columns; i++)
        if (!keys_find(&operands[RIGHT].keys, i, NULL))
            right_columns[count++] = i;
    return partitioning_renumber(&job->tables[RIGHT]->partitioning, right_columns, count);
}

/* One task for each partition of the table that stays, with all of the other as its inputs too. */
static bool join_each_with(joining_t *job, size_t sent, gdrt_future_t *const *parts,
                           uint32_t n_parts)
{
    gdrt_future_t **inputs = array_new((size_t)n_parts + 1, sizeof(gdrt_future_t *));
    if (!inputs)
        return FAIL_NO_HEAP(&job->plan.fault);
    memcpy(inputs + (sent == RIGHT), parts, n_parts * sizeof(gdrt_future_t *));
    job->terms->n_left = sent == LEFT ? n_parts : 1;
    gdrt_table_t *result = job->plan.result;
    bool ok = true;
    for (uint32_t i = 0; ok && i < result->n_partitions; i++) {
        inputs[sent == LEFT ? n_parts : 0] = job->tables[!sent]->partitions[i];
        ok = plan_task(&job->plan, KIND_TABLE_JOIN, inputs, n_parts + 1, &result->partitions[i]);
    }
    free(inputs);
    return ok;
}

static bool put_together(joining_t *job, const gdrt_table_t *table, gdrt_future_t **whole)
{
    plan_t part = {.rt = job->plan.rt,
                   .operation = {.schemas = {table->schema}, .result = table->schema}};
    const bool ok =
        plan_task(&part, KIND_TABLE_CONCAT, table->partitions, table->n_partitions, whole);
    if (!ok)
        job->plan.fault = part.fault;
    writer_free(&part.args);
    return ok;
}

static bool plan_broadcast(joining_t *job, size_t sent)
{
    const gdrt_table_t *small = job->tables[sent];
    if (!make_result(job, job->tables[!sent]->n_partitions,
                     sent == LEFT ? "join, broadcasting the left table"
                                  : "join, broadcasting the right table"))
        return false;
    job->plan.result->partitioning = kept_partitioning(job, !sent);
    if (small->n_partitions <= MOST_BROADCAST_PARTS || job->plan.result->n_partitions == 1)
        return join_each_with(job, sent, small->partitions, small->n_partitions);
    gdrt_future_t *whole = NULL;
    const bool ok = put_together(job, small, &whole) && join_each_with(job, sent, &whole, 1);
    gdrt_release(whole);
    return ok;
}

/* If a side is hashed on some of the keys already, the shuffle can use just those. */
static bool follow_partitioning(joining_t *job, size_t side)
{
    const gdrt_table_t *table = job->tables[side];
    operand_t *operands = job->terms->operands;
    const partitioning_t pairs = partitioning_renumber(
        &table->partitioning, operands[side].keys.columns, operands[side].keys.count);
    if (!pairs.by_hash || !pairs.keys.count ||
        (job->desc.n_partitions && job->desc.n_partitions != table->n_partitions))
        return false;
    for (size_t each = 0; each < SIDES; each++) {
        const gdrt_table_t *other = job->tables[each];
        keys_t *hashed = &operands[each].hashed;
        *hashed = (keys_t){.count = pairs.keys.count};
        for (uint32_t i = 0; i < hashed->count; i++)
            hashed->columns[i] = operands[each].keys.columns[pairs.keys.columns[i]];
        operands[each].stays = other->partitioning.by_hash &&
                               other->n_partitions == table->n_partitions &&
                               keys_are_same(&other->partitioning.keys, hashed);
    }
    return true;
}

/* Gives the number of partitions. `first` is the side that had best stay. */
static uint32_t arrange_shuffle(joining_t *job, size_t first)
{
    if (follow_partitioning(job, first))
        return job->tables[first]->n_partitions;
    if (follow_partitioning(job, !first))
        return job->tables[!first]->n_partitions;
    for (size_t side = 0; side < SIDES; side++)
        job->terms->operands[side].hashed = job->terms->operands[side].keys;
    return plan_partitions(&job->plan, job->desc.n_partitions);
}

static bool plan_in_place(joining_t *job, uint32_t count)
{
    bool ok = make_result(job, count, "join, with no shuffle");
    job->terms->n_left = 1;
    for (uint32_t i = 0; ok && i < count; i++) {
        gdrt_future_t *const pair[] = {job->tables[LEFT]->partitions[i],
                                       job->tables[RIGHT]->partitions[i]};
        ok = plan_task(&job->plan, KIND_TABLE_JOIN, pair, SIDES, &job->plan.result->partitions[i]);
    }
    return ok;
}

static const char *describe_shuffle(const operand_t *operands, bool chooses_later)
{
    if (chooses_later)
        return "join, by a shuffle or a broadcast, once the sizes are known";
    return operands[LEFT].stays    ? "join, shuffling only the right table"
           : operands[RIGHT].stays ? "join, shuffling only the left table"
                                   : "join, shuffling both tables";
}

/* `pending` has room for both tables' partitions. */
static bool plan_choice(joining_t *job, gdrt_future_t **pending, gdrt_future_t **choice)
{
    terms_t *terms = job->terms;
    terms->n_partitions = job->plan.result->n_partitions;
    terms->n_left = table_known_size(job->tables[LEFT], &terms->known_bytes[LEFT], pending);
    const uint32_t n_right =
        table_known_size(job->tables[RIGHT], &terms->known_bytes[RIGHT], pending + terms->n_left);
    return plan_survey(&job->plan, KIND_TABLE_MEASURE, KIND_TABLE_CHOOSE, pending,
                       terms->n_left + n_right, choice);
}

/* With `chooses_later`, the splits are told whether to broadcast a side after all. */
static bool plan_shuffled(joining_t *job, uint32_t count, bool chooses_later)
{
    plan_t *plan = &job->plan;
    const uint32_t n_left = job->tables[LEFT]->n_partitions;
    const uint32_t n_inputs = n_left + job->tables[RIGHT]->n_partitions;
    if (!make_result(job, count, describe_shuffle(job->terms->operands, chooses_later)))
        return false;
    gdrt_future_t **inputs = array_new(n_inputs, sizeof(gdrt_future_t *)), *choice = NULL;
    if (!inputs)
        return FAIL_NO_HEAP(&plan->fault);
    bool ok = !chooses_later || plan_choice(job, inputs, &choice);
    for (uint32_t i = 0; i < n_inputs; i++)
        inputs[i] = job->tables[i >= n_left]->partitions[i < n_left ? i : i - n_left];
    job->terms->n_left = n_left;
    ok = ok && plan_shuffle(plan, GDRT_SHUFFLE_DESC(.split = KIND_TABLE_SPLIT,
                                                    .combine = KIND_TABLE_JOIN, .inputs = inputs,
                                                    .n_inputs = n_inputs, .shared = choice));
    gdrt_release(choice);
    free(inputs);
    return ok;
}

/* Against a side that stays, a shuffle moves only the other one, and only once. */
static bool is_worth_sending(const joining_t *job, size_t side)
{
    return join_can_broadcast(job->terms->join_type, side) && !job->terms->operands[!side].stays;
}

static bool plan_join(joining_t *job)
{
    const gdrt_join_desc_t *desc = &job->desc;
    const join_type_t type = job->terms->join_type = (join_type_t)desc->type;
    if (desc->plan >= GDRT_PLAN_BROADCAST_LEFT)
        return plan_broadcast(job, desc->plan == GDRT_PLAN_BROADCAST_LEFT ? LEFT : RIGHT);
    uint64_t bytes[SIDES] = {0};
    const bool is_sized = !table_known_size(job->tables[LEFT], &bytes[LEFT], NULL) &&
                          !table_known_size(job->tables[RIGHT], &bytes[RIGHT], NULL);
    const uint32_t count = arrange_shuffle(job, is_sized && bytes[RIGHT] > bytes[LEFT]);
    const operand_t *operands = job->terms->operands;
    const bool is_in_place = operands[LEFT].stays && operands[RIGHT].stays;
    const bool may_broadcast = desc->plan == GDRT_PLAN_AUTO &&
                               (is_worth_sending(job, LEFT) || is_worth_sending(job, RIGHT));
    const uint32_t n_parts[SIDES] = {job->tables[LEFT]->n_partitions,
                                     job->tables[RIGHT]->n_partitions};
    const size_t sent =
        may_broadcast && is_sized ? join_side_to_broadcast(type, bytes, n_parts) : NEITHER;
    if (sent != NEITHER && is_worth_sending(job, sent) &&
        (!desc->n_partitions || desc->n_partitions == n_parts[!sent]))
        return plan_broadcast(job, sent);
    const bool chooses_later = may_broadcast && !is_sized && !desc->n_partitions && count > 1;
    if (!(is_in_place ? plan_in_place(job, count) : plan_shuffled(job, count, chooses_later)))
        return false;
    if (!chooses_later)
        job->plan.result->partitioning = (partitioning_t){operands[LEFT].hashed, true};
    return true;
}

gdrt_table_t *gdrt_table_join(const gdrt_table_t *left, const gdrt_table_t *right,
                              const gdrt_join_desc_t *given)
{
    joining_t job = {.tables = {left, right}, .terms = &job.plan.operation.terms};
    fault_t *fault = &job.plan.fault;
    bool ok = plan_begin(&job.plan, left) && table_check(right, fault) &&
              struct_import(&job.desc, sizeof job.desc, given,
                            SIZE_THROUGH(gdrt_join_desc_t, flags), "gdrt_join_desc_t", fault) &&
              check_desc(&job.desc, fault) && find_keys(&job) && make_schema(&job) &&
              drift_guard(&job.plan, LEFT, &job.tables[LEFT]) &&
              drift_guard(&job.plan, RIGHT, &job.tables[RIGHT]);
    if (ok) {
        job.plan.operation.schemas[RIGHT] = right->schema;
        const asked_t asked = {"join",        left,          right, job.desc.n_partitions,
                               job.desc.plan, job.desc.flags};
        ok = plan_ask(&job.plan, &asked) && plan_join(&job);
    }
    if (ok)
        drift_through_join(&job.plan, job.tables);
    free(job.schema);
    return plan_finish(&job.plan, ok, __func__);
}
