/* Turning a repartition or a join into shuffles and tasks. */
#include "base/struct_size.h"
#include "table/operators.h"
#include "table/table.h"

static bool encode(writer_t *args, const operation_t *operation, fault_t *fault)
{
    operation_write(args, operation);
    return !args->failed || FAIL_NO_HEAP(fault);
}

static bool submit_shuffle(const operation_t *operation, const char *combine,
                           gdrt_future_t *const *inputs, uint32_t n_inputs, gdrt_table_t *result,
                           fault_t *fault)
{
    writer_t args = {0};
    const bool ok = encode(&args, operation, fault) &&
                    client_shuffle(result->rt,
                                   &GDRT_SHUFFLE_DESC(.split = KIND_TABLE_SPLIT, .combine = combine,
                                                      .args = args.data, .args_size = args.size,
                                                      .inputs = inputs, .n_inputs = n_inputs,
                                                      .n_partitions = result->n_partitions),
                                   result->partitions, fault);
    writer_free(&args);
    return ok;
}

gdrt_table_t *gdrt_table_repartition(const gdrt_table_t *table, const char *key,
                                     uint32_t n_partitions)
{
    fault_t fault;
    operation_t operation = {0};
    gdrt_table_t *result = NULL;
    bool ok =
        table_check(table, &fault) &&
        schema_find_key(table->schema, "the table", key, &operation.keys[LEFT], &fault) &&
        (result = table_new(table->rt, schema_copy(table->schema, &fault), n_partitions, &fault));
    if (ok) {
        operation.n_left = table->n_partitions;
        operation.n_partitions = result->n_partitions;
        operation.schemas[LEFT] = operation.result = table->schema;
        ok = submit_shuffle(&operation, KIND_TABLE_CONCAT, table->partitions, table->n_partitions,
                            result, &fault);
    }
    return table_or_failure(ok, result, "gdrt_table_repartition", &fault);
}

static bool find_keys(const gdrt_join_desc_t *desc, operation_t *operation, fault_t *fault)
{
    const schema_t *left = operation->schemas[LEFT], *right = operation->schemas[RIGHT];
    const char *right_key = desc->right_key ? desc->right_key : desc->key;
    if (!schema_find_key(left, "the left table", desc->key, &operation->keys[LEFT], fault) ||
        !schema_find_key(right, "the right table", right_key, &operation->keys[RIGHT], fault))
        return false;
    const gdrt_type_t left_type = left->types[operation->keys[LEFT]];
    const gdrt_type_t right_type = right->types[operation->keys[RIGHT]];
    return left_type == right_type ||
           FAIL(fault, GDRT_ERR_INVALID,
                "left key '%s' is %s, but right key '%s' is %s; give them the same type", desc->key,
                type_name(left_type), right_key, type_name(right_type));
}

/* One task for each partition of the table that stays, with all of the other as its inputs too. */
static bool submit_broadcast(operation_t *operation, const gdrt_table_t *const tables[SIDES],
                             size_t sent, gdrt_future_t **inputs, gdrt_table_t *result,
                             fault_t *fault)
{
    const gdrt_table_t *staying = tables[sent == LEFT ? RIGHT : LEFT];
    const uint32_t n_sent = tables[sent]->n_partitions;
    memcpy(inputs + (sent == RIGHT), tables[sent]->partitions, n_sent * sizeof(gdrt_future_t *));
    operation->n_left = sent == LEFT ? n_sent : 1;
    operation->n_partitions = 1;
    writer_t args = {0};
    bool ok = encode(&args, operation, fault);
    const gdrt_task_desc_t desc =
        GDRT_TASK_DESC(.kind = KIND_TABLE_JOIN, .args = args.data, .args_size = args.size,
                       .inputs = inputs, .n_inputs = n_sent + 1);
    for (uint32_t i = 0; ok && i < staying->n_partitions; i++) {
        inputs[sent == LEFT ? n_sent : 0] = staying->partitions[i];
        ok = client_submit(result->rt, &desc, &result->partitions[i], fault);
    }
    writer_free(&args);
    return ok;
}

static bool submit_join(operation_t *operation, const gdrt_table_t *const tables[SIDES],
                        gdrt_join_plan_t plan, gdrt_table_t *result, fault_t *fault)
{
    const uint32_t n_left = tables[LEFT]->n_partitions, n_right = tables[RIGHT]->n_partitions;
    gdrt_future_t **inputs = array_new((size_t)n_left + n_right, sizeof(gdrt_future_t *));
    if (!inputs)
        return FAIL_NO_HEAP(fault);
    operation->result = result->schema;
    bool ok;
    if (plan == GDRT_JOIN_SHUFFLE) {
        memcpy(inputs, tables[LEFT]->partitions, n_left * sizeof(gdrt_future_t *));
        memcpy(inputs + n_left, tables[RIGHT]->partitions, n_right * sizeof(gdrt_future_t *));
        operation->n_left = n_left;
        operation->n_partitions = result->n_partitions;
        ok = submit_shuffle(operation, KIND_TABLE_JOIN, inputs, n_left + n_right, result, fault);
    } else {
        ok = submit_broadcast(operation, tables, plan == GDRT_JOIN_BROADCAST_LEFT ? LEFT : RIGHT,
                              inputs, result, fault);
    }
    free(inputs);
    return ok;
}

static bool count_result_partitions(const gdrt_join_desc_t *desc,
                                    const gdrt_table_t *const tables[SIDES], uint32_t *count,
                                    fault_t *fault)
{
    switch (desc->plan) {
    case GDRT_JOIN_SHUFFLE:
        *count = desc->n_partitions;
        return true;
    case GDRT_JOIN_BROADCAST_LEFT:
        *count = tables[RIGHT]->n_partitions;
        return true;
    case GDRT_JOIN_BROADCAST_RIGHT:
        *count = tables[LEFT]->n_partitions;
        return true;
    }
    return FAIL(fault, GDRT_ERR_INVALID, "plan %d is no gdrt_join_plan_t", (int)desc->plan);
}

static bool plan_join(const gdrt_table_t *const tables[SIDES], const gdrt_join_desc_t *desc,
                      gdrt_table_t **result, fault_t *fault)
{
    operation_t operation = {.schemas = {tables[LEFT]->schema, tables[RIGHT]->schema}};
    uint32_t n_partitions;
    if (!find_keys(desc, &operation, fault) ||
        !count_result_partitions(desc, tables, &n_partitions, fault))
        return false;
    schema_t *schema =
        schema_join(tables[LEFT]->schema, tables[RIGHT]->schema, operation.keys[RIGHT],
                    desc->suffix ? desc->suffix : "_right", fault);
    *result = table_new(tables[LEFT]->rt, schema, n_partitions, fault);
    return *result && submit_join(&operation, tables, desc->plan, *result, fault);
}

gdrt_table_t *gdrt_table_join(const gdrt_table_t *left, const gdrt_table_t *right,
                              const gdrt_join_desc_t *given)
{
    const gdrt_table_t *const tables[SIDES] = {left, right};
    fault_t fault;
    gdrt_join_desc_t desc;
    gdrt_table_t *result = NULL;
    const bool ok = table_check(left, &fault) && table_check(right, &fault) &&
                    struct_import(&desc, sizeof desc, given, SIZE_THROUGH(gdrt_join_desc_t, plan),
                                  "gdrt_join_desc_t", &fault) &&
                    plan_join(tables, &desc, &result, &fault);
    return table_or_failure(ok, result, "gdrt_table_join", &fault);
}
