/* The table checks. Each worker makes one partition
 * of the input, and so splits it, and is dealt at least two of the result. */
#include "cli/doctor/columns.h"
#include "cli/doctor/kernels.h"

#define KIND_MAKE "doctor.make"
#define KIND_AUDIT "doctor.audit"

enum { MOST_ROWS_PER_WORKER = 8192, LEAST_ROWS_PER_WORKER = 1024, ROWS_IN_ALL = 1 << 20 };

typedef struct order {
    table_case_t which;
    side_t side;
} order_t;

typedef struct audit {
    tally_t tally;
    uint32_t worker, is_sound;
    uint64_t first_key, last_key;
} audit_t;

static gdrt_status_t make_task(gdrt_task_t *task)
{
    const order_t *order = gdrt_task_args(task);
    return columns_return(task, &order->which, order->side);
}

static gdrt_status_t audit_task(gdrt_task_t *task)
{
    const table_case_t *which = gdrt_task_args(task);
    const reference_t *reference = &rows_references[which->operation];
    gdrt_batch_t batch = GDRT_BATCH(.n_rows = 0);
    const gdrt_status_t status = gdrt_task_input_batch(task, 0, GDRT_MEMORY_HOST, &batch);
    if (status != GDRT_OK)
        return status;
    audit_t audit = {.worker = gdrt_task_worker(task), .is_sound = batch.n_columns <= MOST_COLUMNS};
    uint64_t balance = 0;
    for (uint64_t i = 0; audit.is_sound && i < batch.n_rows; i++) {
        const row_t row = columns_read(&batch, i);
        rows_count(&audit.tally, &row);
        audit.is_sound =
            (!reference->is_sound || reference->is_sound(which, &row)) &&
            (which->operation != OPERATION_SORT || row.values[COLUMN_KEY] >= audit.last_key);
        audit.last_key = row.values[COLUMN_KEY];
        audit.first_key = i ? audit.first_key : audit.last_key;
        balance += reference->balance ? reference->balance(&row) : 0;
    }
    audit.is_sound &= balance == 0;
    return gdrt_task_return(task, &audit, sizeof audit);
}

void tables_register(void)
{
    gdrt_register(KIND_MAKE, make_task);
    gdrt_register(KIND_AUDIT, audit_task);
}

static void release_all(gdrt_future_t **futures, uint32_t count)
{
    while (count)
        gdrt_release(futures[--count]);
    free(futures);
}

static gdrt_table_t *make_input(const exam_t *exam, const table_case_t *which, side_t side)
{
    const order_t order = {*which, side};
    gdrt_future_t **parts = must_have(array_new(which->n_workers, sizeof(gdrt_future_t *)));
    for (uint32_t i = 0; i < which->n_workers; i++)
        gdrt_submit(exam->rt,
                    &GDRT_TASK_DESC(.kind = KIND_MAKE, .args = &order, .args_size = sizeof order,
                                    .where = GDRT_ON_WORKER(i)),
                    &parts[i]);
    const gdrt_batch_t schema = columns_describe(which);
    gdrt_table_t *table = gdrt_table_from_futures(exam->rt, &schema, parts, which->n_workers);
    release_all(parts, which->n_workers);
    return table;
}

static gdrt_table_t *operate(const exam_t *exam, const table_case_t *which)
{
    static const gdrt_aggregate_t aggregates[] = {{GDRT_SUM, "id", NULL},
                                                  {GDRT_MEAN, "id", NULL},
                                                  {GDRT_COUNT, NULL, NULL},
                                                  {GDRT_MIN, "a", NULL},
                                                  {GDRT_MAX, "c", NULL}};
    const uint32_t count = (uint32_t)max_u64(2 * which->n_workers, which->least_partitions);
    const char *const *keys = GDRT_NAMES("key");
    gdrt_table_t *left = make_input(exam, which, SIDE_LEFT), *right = NULL, *result = NULL;
    switch (which->operation) {
    case OPERATION_REPARTITION:
        result = gdrt_table_repartition(
            left, &GDRT_REPARTITION_DESC(.keys = keys, .n_partitions = count));
        break;
    case OPERATION_JOIN:
    case OPERATION_FULL_JOIN:
        right = make_input(exam, which, SIDE_RIGHT);
        result = gdrt_table_join(left, right,
                                 &GDRT_JOIN_DESC(.keys = keys, .n_partitions = count,
                                                 .type = which->operation == OPERATION_JOIN
                                                             ? GDRT_JOIN_INNER
                                                             : GDRT_JOIN_FULL));
        break;
    case OPERATION_GROUP:
        result = gdrt_table_group_by(
            left, &GDRT_GROUP_BY_DESC(.keys = keys, .aggregates = aggregates,
                                      .n_aggregates = COUNT_OF(aggregates), .n_partitions = count));
        break;
    case OPERATION_SORT:
        result = gdrt_table_sort(left, &GDRT_SORT_DESC(.keys = keys, .n_partitions = count));
        break;
    }
    gdrt_table_release(left);
    gdrt_table_release(right);
    return result;
}

static gdrt_status_t audit_all(const exam_t *exam, const table_case_t *which,
                               const gdrt_table_t *table, audit_t *audits, uint32_t count)
{
    gdrt_future_t **futures = must_have(array_new(count, sizeof(gdrt_future_t *)));
    for (uint32_t i = 0; i < count; i++) {
        gdrt_future_t *partition = gdrt_table_partition(table, i);
        gdrt_submit(exam->rt,
                    &GDRT_TASK_DESC(.kind = KIND_AUDIT, .args = which, .args_size = sizeof *which,
                                    .inputs = &partition, .n_inputs = 1),
                    &futures[i]);
        gdrt_release(partition);
    }
    gdrt_status_t status = gdrt_wait_all(futures, count, (double)exam->timeout);
    if (status == GDRT_OK)
        status = gdrt_gather(futures, count, audits, count * sizeof *audits);
    release_all(futures, count);
    return status;
}

static void judge(const trial_t *trial, const table_case_t *which, const audit_t *audits,
                  uint32_t count)
{
    tally_t missing = rows_references[which->operation].expect(which);
    uint64_t last_key = 0;
    for (const audit_t *audit = audits; audit < audits + count; audit++) {
        missing.count -= audit->tally.count;
        missing.digest -= audit->tally.digest;
        const bool follows = which->operation != OPERATION_SORT || !audit->tally.count ||
                             audit->first_key >= last_key;
        last_key = max_u64(last_key, audit->last_key);
        if (!audit->is_sound || !follows)
            trial_blame(trial, trial->exam->workers[audit->worker].rank);
    }
    if (missing.count || missing.digest)
        trial_blame(trial, NO_RANK);
}

gdrt_status_t tables_try(const trial_t *trial, table_case_t which)
{
    const exam_t *exam = trial->exam;
    which.n_workers = exam->n_workers;
    if (!which.rows_per_worker)
        which.rows_per_worker = MOST_ROWS_PER_WORKER;
    while (which.rows_per_worker > LEAST_ROWS_PER_WORKER &&
           (uint64_t)which.rows_per_worker * which.n_workers > ROWS_IN_ALL)
        which.rows_per_worker /= 2;
    gdrt_table_t *table = operate(exam, &which);
    const uint32_t count = gdrt_table_partition_count(table);
    audit_t *audits = must_have(array_new(count, sizeof *audits));
    gdrt_status_t status = gdrt_table_wait(table, (double)exam->timeout);
    if (status == GDRT_OK)
        status = audit_all(exam, &which, table, audits, count);
    if (status == GDRT_OK)
        judge(trial, &which, audits, count);
    free(audits);
    gdrt_table_release(table);
    return status;
}
