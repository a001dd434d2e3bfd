#include "table/edition.h"

#include "store/access.h"
#include "table/digest.h"

enum { LARGEST_CHECK = 64 << 20 }; /* bytes that are read again at a time */

/* A column's first rows. */
typedef struct prefix {
    uint64_t rows, digest;
} prefix_t;

/* What this process has handed out of a partition. Guarded by the loop's lock. */
typedef struct memo {
    const wire_object_t *edition; /* that is known to agree with it */
    uint64_t is_incomplete;       /* some rows went out with no digest */
    prefix_t columns[];
} memo_t;

static size_t memo_size(const schema_t *schema)
{
    return sizeof(memo_t) + schema->n_columns * sizeof(prefix_t);
}

static loop_t *loop_of(const result_t *partition)
{
    return partition->future->rt->client->config.loop;
}

/* Takes the lock, if the memo is still of this edition. */
static memo_t *enter_memo(const result_t *partition, fault_t *fault)
{
    loop_lock(loop_of(partition));
    memo_t *memo = *future_memo(partition->future);
    if (memo->edition == partition->value)
        return memo;
    loop_unlock(loop_of(partition));
    FAIL(fault, GDRT_ERR_LOST, "the partition has moved");
    return NULL;
}

bool edition_note_column(const result_t *partition, const schema_t *schema, uint32_t column,
                         const array_t *array, uint64_t first, uint64_t rows, fault_t *fault)
{
    if (!future_can_move(partition->future))
        return true;
    const uint64_t end = first + rows;
    uint64_t from = end, digest = 0; /* what has been worked out without the lock */
    for (;;) {
        memo_t *memo = enter_memo(partition, fault);
        if (!memo)
            return false;
        prefix_t *known = &memo->columns[column];
        if (known->rows == from)
            *known = (prefix_t){end, known->digest + digest};
        from = known->rows;
        loop_unlock(loop_of(partition));
        if (from >= end)
            return true;
        digest = digest_column(schema->types[column], array, first, from, end);
    }
}

/* Rather than fail a read that may well be the last, for want of memory. */
static bool note_blindly(const result_t *partition, const schema_t *schema, uint64_t end,
                         fault_t *fault)
{
    memo_t *memo = enter_memo(partition, fault);
    if (!memo)
        return false;
    for (uint32_t i = 0; i < schema->n_columns; i++) {
        memo->is_incomplete |= memo->columns[i].rows < end;
        memo->columns[i].rows = max_u64(memo->columns[i].rows, end);
    }
    loop_unlock(loop_of(partition));
    return true;
}

bool edition_note_rows(const result_t *partition, const opened_t *rows, uint64_t first,
                       fault_t *fault)
{
    if (!future_can_move(partition->future) || !rows->frame.rows)
        return true;
    const schema_t *schema = rows->schema;
    array_t *columns = array_new(schema->n_columns, sizeof *columns);
    object_t *on_host =
        columns ? object_open(result_store(partition), rows->object, false, fault) : NULL;
    bool ok = on_host || note_blindly(partition, schema, first + rows->frame.rows, fault);
    if (on_host)
        frame_slab(schema, &rows->frame, on_host, columns);
    for (uint32_t i = 0; on_host && ok && i < schema->n_columns; i++)
        ok = edition_note_column(partition, schema, i, &columns[i], first, rows->frame.rows, fault);
    object_release(on_host);
    free(columns);
    return ok;
}

/* Comparing another edition with what has been handed out. */
typedef struct comparison {
    const schema_t *schema;
    const result_t *partition;
    memo_t *seen; /* a copy */
    uint64_t *digests;
    array_t *columns;
} comparison_t;

static bool digest_batch(comparison_t *job, cursor_t *cursor, uint64_t *row, fault_t *fault)
{
    store_t *store = result_store(job->partition);
    frame_t frame;
    object_t *batch = cursor_next(
        cursor, store, min_u64(store_step_size(store, false), LARGEST_CHECK), false, &frame, fault);
    if (!batch)
        return false;
    frame_slab(job->schema, &frame, batch, job->columns);
    for (uint32_t i = 0; i < job->schema->n_columns; i++)
        job->digests[i] += digest_column(job->schema->types[i], &job->columns[i], *row, *row,
                                         min_u64(*row + frame.rows, job->seen->columns[i].rows));
    *row += frame.rows;
    object_release(batch);
    return true;
}

static bool compare(comparison_t *job, bool *agrees, fault_t *fault)
{
    const uint32_t n_columns = job->schema->n_columns;
    uint64_t first_rows, end = 0;
    for (uint32_t i = 0; i < n_columns; i++) {
        end = max_u64(end, job->seen->columns[i].rows);
        job->digests[i] = 0;
    }
    cursor_t cursor;
    if (!cursor_open(&cursor, job->schema, job->partition, 0, fault))
        return false;
    *agrees = frames_count_rows(job->partition->future->value, &first_rows) &&
              cursor.pile.rows == first_rows && !job->seen->is_incomplete;
    bool ok = true;
    for (uint64_t row = 0; ok && *agrees && row < end;)
        ok = digest_batch(job, &cursor, &row, fault);
    pile_clear(&cursor.pile);
    for (uint32_t i = 0; i < n_columns; i++)
        *agrees &= job->digests[i] == job->seen->columns[i].digest;
    return ok;
}

/* Needs the lock, and gives it up meanwhile. Other threads may hand out more of the old edition. */
static bool adopt(comparison_t *job, memo_t *memo, bool *agrees, fault_t *fault)
{
    const size_t size = memo_size(job->schema);
    while (memo->edition != job->partition->value) {
        memcpy(job->seen, memo, size);
        loop_unlock(loop_of(job->partition));
        const bool ok = compare(job, agrees, fault);
        loop_lock(loop_of(job->partition));
        if (!ok || !*agrees)
            return ok;
        if (memcmp(job->seen, memo, size) == 0)
            memo->edition = job->partition->value;
    }
    return true;
}

static bool change_edition(const schema_t *schema, const result_t *partition, memo_t *memo,
                           bool *agrees, fault_t *fault)
{
    comparison_t job = {schema, partition, malloc(memo_size(schema)),
                        array_new(schema->n_columns, sizeof(uint64_t)),
                        array_new(schema->n_columns, sizeof(array_t))};
    const bool ok = job.seen && job.digests && job.columns ? adopt(&job, memo, agrees, fault)
                                                           : FAIL_NO_HEAP(fault);
    free(job.seen);
    free(job.digests);
    free(job.columns);
    return ok;
}

/* Succeeds if it can tell whether this edition may be read. */
static bool examine(const schema_t *schema, const result_t *partition, bool *agrees, fault_t *fault)
{
    *agrees = true;
    if (!future_can_move(partition->future))
        return true;
    loop_lock(loop_of(partition));
    void **kept = future_memo(partition->future);
    if (kept && !*kept && (*kept = calloc(1, memo_size(schema))))
        ((memo_t *)*kept)->edition = partition->future->value;
    memo_t *memo = kept ? *kept : NULL;
    const bool ok = memo ? memo->edition == partition->value ||
                               change_edition(schema, partition, memo, agrees, fault)
                         : FAIL_NO_HEAP(fault);
    loop_unlock(loop_of(partition));
    return ok;
}

bool edition_read(const gdrt_table_t *table, uint32_t index, edition_fn *attempt, void *context,
                  fault_t *fault)
{
    if (!client_borrow(table->rt, fault))
        return false;
    result_t partition = result_newest(table->partitions[index]);
    bool ok, agrees;
    do {
        ok = examine(table->schema, &partition, &agrees, fault) &&
             (!agrees || attempt(context, &partition, fault));
    } while (!ok && result_recover(&partition, fault));
    client_return(table->rt);
    return ok && (agrees ||
                  FAIL(fault, GDRT_ERR_LOST,
                       "partition %u was lost after some of it had been read, and has been rebuilt "
                       "with its rows in another order or with other values, so they would not "
                       "line up; make the table again and read it from the start, and sort it by a "
                       "unique key to fix its order",
                       index));
}

typedef struct whole {
    opened_t rows;
    bool on_device;
} whole_t;

/* The cursor's frame points into its pile, and this one into the future. */
static bool find_lasting_frame(const result_t *partition, opened_t *rows, fault_t *fault)
{
    frame_walk_t walk = frame_walk_of(rows->schema, partition->value);
    do {
        if (!frame_next(&walk, fault))
            return false;
    } while (!walk.frame.rows);
    rows->frame = walk.frame;
    return true;
}

static bool fetch_whole(void *context, const result_t *partition, fault_t *fault)
{
    whole_t *whole = context;
    opened_t rows = whole->rows;
    cursor_t cursor;
    if (!cursor_open(&cursor, rows.schema, partition, 0, fault))
        return false;
    rows.object =
        cursor_whole(&cursor, result_store(partition), whole->on_device, &rows.frame, fault);
    const bool ok = rows.object &&
                    (rows.object->meta_size || find_lasting_frame(partition, &rows, fault)) &&
                    edition_note_rows(partition, &rows, 0, fault);
    pile_clear(&cursor.pile);
    if (ok)
        whole->rows = rows;
    else
        object_release(rows.object);
    return ok;
}

object_t *edition_whole(const gdrt_table_t *table, uint32_t index, bool on_device, frame_t *frame,
                        fault_t *fault)
{
    whole_t whole = {.rows.schema = table->schema, .on_device = on_device};
    if (!edition_read(table, index, fetch_whole, &whole, fault))
        table_explain_too_large(table, index, fault);
    *frame = whole.rows.frame;
    return whole.rows.object;
}
