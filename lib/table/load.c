#include "table/load.h"

#include "client/resume.h"
#include "client/task.h"
#include "table/concat.h"
#include "table/fingerprint.h"
#include "table/intake.h"
#include "table/kinds.h"

/* Smaller frames are put together, since each has its metadata and the smallest cannot be spilled.
 */
enum { SMALL_FRAME = 64 << 10 };

static object_t *cut_partition(store_t *store, const pile_t *all, uint64_t first, uint64_t rows,
                               fault_t *fault)
{
    pile_t pile = pile_like(all);
    blocks_t frames = {0};
    bool ok = pile_add_rows(&pile, all, first, rows, fault);
    for (size_t i = 0; ok && i < pile.count; i++)
        ok = frames_add(store, &frames,
                        part_frame(store, &pile.parts[i], all->schema, NULL, all->schema, fault),
                        fault);
    object_t *partition = ok ? frames_chain(store, all->schema, &frames, fault) : NULL;
    blocks_release(&frames);
    pile_clear(&pile);
    return partition;
}

/* The partitions are cut from `stored`, if given, and otherwise made of the source's batches. */
static bool send_partitions(gdrt_table_t *table, arrow_source_t *source, const pile_t *stored,
                            fingerprint_t *print, fault_t *fault)
{
    gdrt_t *rt = table->rt;
    const uint32_t count = table->n_partitions;
    const uint64_t total = source->rows;
    uint64_t first = 0;
    for (uint32_t i = 0, worker = ANY_WORKER; i < count; i++) {
        worker = client_deal(rt, worker);
        const uint64_t rows = total / count + (i < total % count);
        object_t *partition = stored ? cut_partition(source->store, stored, first, rows, fault)
                                     : intake_rows(source, rows, fault);
        if (partition && (!print || fingerprint_add(print, source->store, partition, fault)))
            table->partitions[i] = client_send(rt, partition, KIND_TABLE_UPLOAD, worker, fault);
        object_release(partition);
        if (!table->partitions[i])
            return false;
        first += rows;
    }
    return true;
}

/* Where to cut is known only at a stream's end. Until then its rows must be able to spill. */
static bool send_through_store(gdrt_table_t *table, arrow_source_t *source, fingerprint_t *print,
                               fault_t *fault)
{
    pile_t stored = {.schema = source->schema};
    object_t *all = intake_rows(source, ALL_ROWS, fault);
    const bool ok = all && pile_add(&stored, all, fault) &&
                    send_partitions(table, source, &stored, print, fault);
    pile_clear(&stored);
    object_release(all);
    return ok;
}

/* The rows and the count settle what is in each partition. */
static void set_keys(gdrt_table_t *table, ledger_key_t rows, uint32_t asked_partitions)
{
    table->key = table->cut =
        key_add_number(key_add_key(key_begin("load"), rows), asked_partitions);
    outputs_set_keys(table->partitions, table->n_partitions,
                     key_add_number(rows, table->n_partitions));
}

bool load_table(gdrt_t *rt, arrow_source_t *source, uint32_t n_partitions, gdrt_table_t **table,
                fault_t *fault)
{
    if (!(*table = table_new(rt, schema_copy(source->schema, fault), n_partitions, fault)))
        return false;
    (*table)->plan = "loaded by the driver";
    fingerprint_t *print = NULL;
    if (resume_is_on(rt) && !(print = fingerprint_new((*table)->schema)))
        return FAIL_NO_HEAP(fault);
    const bool ok = source->stream.release && pool_capacity(source->store->host) != UINT64_MAX
                        ? send_through_store(*table, source, print, fault)
                        : arrow_source_drain(source, fault) &&
                              send_partitions(*table, source, NULL, print, fault);
    if (ok && print)
        set_keys(*table, fingerprint_key(print), n_partitions);
    fingerprint_free(print);
    return ok;
}

bool load_output(arrow_source_t *source, uint32_t index, fault_t *fault)
{
    gdrt_task_t *task = source->task;
    object_t *output = intake_rows(source, ALL_ROWS, fault);
    return output && task_enter(task, GDRT_MEMORY_HOST, fault) &&
           task_leave(task, task_set_output(task, index, output, fault));
}

static bool check_like_earlier(const object_t *earlier, const schema_t *schema, uint32_t index,
                               fault_t *fault)
{
    if (!earlier->meta_size)
        return FAIL(fault, GDRT_ERR_INVALID,
                    "output %u has bytes from gdrt_task_append, so it cannot take rows", index);
    schema_t *wanted = frame_schema(earlier->meta, earlier->meta_size, fault);
    const bool ok = wanted && schema_check_same(schema, wanted, fault);
    if (!ok)
        fault_prefix(fault, "the batch must have the columns of output %u's earlier ones", index);
    free(wanted);
    return ok;
}

static object_t *merge_pair(store_t *store, const schema_t *schema, object_t *const pair[2],
                            fault_t *fault)
{
    pile_t both = {.schema = schema};
    object_t *merged = pile_add(&both, pair[0], fault) && pile_add(&both, pair[1], fault)
                           ? pile_concat(store, &both, NULL, pair[1]->on_device, fault)
                           : NULL;
    pile_clear(&both);
    return object_shelve(store, merged);
}

/* Like a binary counter, so that a row is copied only a few times. Frames that are large enough to
 * count against the budget may stay apart if memory is short. */
static bool merge_small_frames(store_t *store, const schema_t *schema, blocks_t *parts,
                               fault_t *fault)
{
    while (parts->count > 1) {
        object_t **pair = &parts->items[parts->count - 2];
        const uint64_t small = min_u64(SMALL_FRAME, store_step_size(store, true));
        if (pair[0]->size + pair[1]->size > small || pair[0]->size > 2 * pair[1]->size)
            break;
        object_t *merged = merge_pair(store, schema, pair, fault);
        if (!merged)
            return fault->status == GDRT_ERR_MEMORY && pair[1]->size > WIRE_MAX_INLINE;
        object_release(pair[0]);
        object_release(pair[1]);
        pair[0] = merged;
        parts->count--;
    }
    return true;
}

/* Only a first batch is worth keeping without rows, for its schema. */
static bool append(gdrt_task_t *task, uint32_t index, const schema_t *schema, object_t *rows,
                   fault_t *fault)
{
    if (!task->appended || index >= task->n_outputs || !task->appended[index].count)
        return task_append(task, index, object_hold(rows), fault);
    blocks_t *parts = &task->appended[index];
    return check_like_earlier(parts->items[0], schema, index, fault) &&
           (!rows->size || (merge_small_frames(task->store, schema, parts, fault) &&
                            task_append(task, index, object_hold(rows), fault)));
}

bool load_appendix(arrow_source_t *source, uint32_t index, fault_t *fault)
{
    gdrt_task_t *task = source->task;
    object_t *rows = intake_rows(source, ALL_ROWS, fault);
    const bool ok = rows && task_enter(task, GDRT_MEMORY_HOST, fault) &&
                    task_leave(task, append(task, index, source->schema, rows, fault));
    object_release(rows);
    return ok;
}
