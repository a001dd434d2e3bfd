/* Reading a table whose partitions are lost between two reads. Argument 0 is how they change. */
#include "rereading.h"

#include <gdrt/arrow.h>

enum { ROWS = 30000, ALL_ROWS = 2 * ROWS, N_KEYS = 1000003 };

static gdrt_table_t *make_table(gdrt_t *rt)
{
    gdrt_table_t *table = make_rows(rt, (recipe_t){2, ROWS, N_KEYS, .change = change_argument(0)});
    REQUIRE_OK(gdrt_table_wait(table, GDRT_FOREVER));
    return table;
}

static void require_aligned(const int64_t *ids, const int64_t *keys, uint64_t rows)
{
    for (uint64_t row = 0; row < rows; row++)
        REQUIRE(keys[row] == key_of(ids[row], N_KEYS));
}

static void report(gdrt_table_t *table, gdrt_status_t status)
{
    if (status == GDRT_OK)
        printf("read makings=%d\n", (int)count_makings());
    else
        print_refusal(status);
    gdrt_table_release(table);
}

/* Argument 1 says whether the loss comes "before" both columns, or between them. */
int read_columns(gdrt_t *rt)
{
    static int64_t ids[ALL_ROWS], keys[ALL_ROWS];
    gdrt_table_t *table = make_table(rt);
    if (argument_is(1, "before"))
        kill_worker(rt, 1);
    gdrt_status_t status = gdrt_table_read(table, "id", ids, sizeof ids);
    if (!argument_is(1, "before"))
        kill_worker(rt, 1);
    if (status == GDRT_OK && (status = gdrt_table_read(table, "key", keys, sizeof keys)) == GDRT_OK)
        require_aligned(ids, keys, ALL_ROWS);
    report(table, status);
    return 0;
}

static void tick_off(const struct ArrowArray *batch, bool *seen)
{
    const int64_t *ids = batch->children[COLUMN_ID]->buffers[1];
    require_aligned(ids, batch->children[COLUMN_KEY]->buffers[1], (uint64_t)batch->length);
    for (int64_t row = 0; row < batch->length; row++) {
        REQUIRE(ids[row] >= 0 && ids[row] < ALL_ROWS && !seen[ids[row]]);
        seen[ids[row]] = true;
    }
}

/* After the first batch, it kills the worker that argument 1 names. Worker 0 has that batch. */
int read_a_stream(gdrt_t *rt)
{
    static bool seen[ALL_ROWS];
    gdrt_table_t *table = make_table(rt);
    struct ArrowArrayStream stream;
    struct ArrowArray batch;
    REQUIRE_OK(gdrt_table_to_arrow_stream(table, &stream));
    int error;
    for (int n_batches = 0; !(error = stream.get_next(&stream, &batch)) && batch.release;) {
        tick_off(&batch, seen);
        REQUIRE(batch.length < ROWS);
        batch.release(&batch);
        if (!n_batches++)
            kill_worker(rt, number_argument(1));
    }
    if (error) {
        printf("refused: %s\n", stream.get_last_error(&stream));
        gdrt_table_release(table);
    } else {
        REQUIRE(!memchr(seen, false, sizeof seen));
        report(table, GDRT_OK);
    }
    stream.release(&stream);
    return 0;
}

/* A view is of the first rebuilding, and an export of the second. */
int read_views(gdrt_t *rt)
{
    gdrt_table_t *table = make_table(rt);
    gdrt_batch_t view = {.struct_size = sizeof view};
    kill_worker(rt, 1);
    REQUIRE_OK(gdrt_table_view(table, 1, &view));
    REQUIRE(view.n_rows == ROWS);
    require_aligned(view.data[COLUMN_ID], view.data[COLUMN_KEY], ROWS);
    kill_worker(rt, 1);
    struct ArrowArray array;
    const gdrt_status_t status = gdrt_table_to_arrow(table, 1, NULL, &array);
    if (status == GDRT_OK) {
        require_aligned(view.data[COLUMN_ID], array.children[COLUMN_KEY]->buffers[1], ROWS);
        array.release(&array);
    }
    report(table, status);
    return 0;
}

static _Atomic bool is_over;

static void *keep_reading(void *table)
{
    for (bool was_over = false; !was_over;) {
        was_over = is_over;
        int64_t *ids = read_column(table, "id"), *keys = read_column(table, "key");
        require_aligned(ids, keys, ALL_ROWS);
        free(ids);
        free(keys);
    }
    return NULL;
}

/* The losses fall within their reads. */
int read_in_threads(gdrt_t *rt)
{
    gdrt_table_t *table = make_table(rt);
    pthread_t threads[3];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        REQUIRE(pthread_create(&threads[i], NULL, keep_reading, table) == 0);
    for (uint32_t worker = 0; worker < 2; worker++)
        kill_worker(rt, worker);
    is_over = true;
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
    report(table, GDRT_OK);
    return 0;
}
