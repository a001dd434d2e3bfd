/* The table checks, and the doctor's only use of <gdrt/table.h>. Each worker makes one partition
 * of the input, and so splits it, and is dealt at least two of the result. */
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
} audit_t;

static gdrt_batch_t describe_input(const table_case_t *which)
{
    static const char *const names[N_COLUMNS] = {"key", "id", "a", "b", "c"};
    static const gdrt_type_t types[][N_COLUMNS] = {
        {GDRT_INT32, GDRT_UINT64, GDRT_UINT8, GDRT_UINT16, GDRT_UINT32},
        {GDRT_INT64, GDRT_UINT64, GDRT_UINT8, GDRT_UINT16, GDRT_UINT32}};
    return GDRT_BATCH(.n_rows = which->rows_per_worker, .n_columns = N_COLUMNS, .names = names,
                      .types = types[which->key_bytes == sizeof(int64_t)]);
}

static size_t width_of(gdrt_type_t type)
{
    static const uint8_t widths[] = {[GDRT_INT32] = 4,  [GDRT_INT64] = 8,  [GDRT_UINT8] = 1,
                                     [GDRT_UINT16] = 2, [GDRT_UINT32] = 4, [GDRT_UINT64] = 8};
    return (size_t)type < sizeof widths ? widths[type] : 0;
}

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a narrow value is a wide one's start");

static gdrt_status_t make_task(gdrt_task_t *task)
{
    const order_t *order = gdrt_task_args(task);
    gdrt_batch_t batch = describe_input(&order->which);
    uint64_t *room = must_have(array_new(N_COLUMNS * batch.n_rows, sizeof *room));
    const void *columns[N_COLUMNS];
    for (uint32_t column = 0; column < N_COLUMNS; column++) {
        char *values = (char *)(room + column * batch.n_rows);
        const size_t width = width_of(batch.types[column]);
        for (uint64_t i = 0; i < batch.n_rows; i++) { /* a key's rows start on different workers */
            const uint64_t id = i * order->which.n_workers + gdrt_task_worker(task);
            const row_t row = rows_make(&order->which, order->side, id);
            memcpy(values + i * width, &row.values[column], width);
        }
        columns[column] = values;
    }
    batch.data = columns;
    const gdrt_status_t status = gdrt_task_return_batch(task, 0, &batch);
    free(room);
    return status;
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
        row_t row = {{0}};
        for (uint32_t column = 0; column < batch.n_columns; column++) {
            const size_t width = width_of(batch.types[column]);
            memcpy(&row.values[column], (const char *)batch.data[column] + i * width, width);
        }
        rows_count(&audit.tally, &row);
        audit.is_sound = reference->is_sound(which, &row);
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
    const gdrt_batch_t schema = describe_input(which);
    gdrt_table_t *table = gdrt_table_from_futures(exam->rt, &schema, parts, which->n_workers);
    release_all(parts, which->n_workers);
    return table;
}

static gdrt_table_t *operate(const exam_t *exam, const table_case_t *which)
{
    const uint32_t n_partitions = (uint32_t)max_u64(2 * which->n_workers, which->least_partitions);
    gdrt_table_t *left = make_input(exam, which, SIDE_LEFT), *right = NULL, *result = NULL;
    switch (which->operation) {
    case OPERATION_REPARTITION:
        result = gdrt_table_repartition(left, GDRT_NAMES("key"), n_partitions);
        break;
    case OPERATION_JOIN:
        right = make_input(exam, which, SIDE_RIGHT);
        result = gdrt_table_join(
            left, right, &GDRT_JOIN_DESC(.keys = GDRT_NAMES("key"), .n_partitions = n_partitions));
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
    for (const audit_t *audit = audits; audit < audits + count; audit++) {
        missing.count -= audit->tally.count;
        missing.digest -= audit->tally.digest;
        if (!audit->is_sound)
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
