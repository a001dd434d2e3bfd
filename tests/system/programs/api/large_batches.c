/* Plain batches in and out, beyond the budget. Needs GDRT_HOST_MEMORY and GDRT_DEVICE_MEMORY of
 * 2MiB. */
#include "suite.h"

#include <gdrt/arrow_abi.h>

#define BUDGET (2 * MIB)

/* Notes: a number and a text. A few texts in the middle take most of the bytes, so a cut by the
 * average row would not fit. */
enum { NOTES = 100003, FIRST_LONG = 50001, LONG_NOTES = 200, LONG_SIZE = 20011 };

static const char *const note_names[] = {"number", "text"};
static const gdrt_type_t note_types[] = {GDRT_INT64, GDRT_STRING};

static int64_t text_size(uint64_t row)
{
    return row - FIRST_LONG < LONG_NOTES ? LONG_SIZE : (int64_t)(row % 4);
}

typedef struct notes {
    gdrt_batch_t batch;
    const void *data[2];
    const int64_t *offsets[2];
    int64_t numbers[NOTES], starts[NOTES + 1];
    char bytes[3 * NOTES + LONG_NOTES * LONG_SIZE];
} notes_t;

static notes_t *make_notes(void)
{
    notes_t *notes = allocate(1, sizeof *notes);
    for (uint64_t row = 0; row < NOTES; row++) {
        notes->numbers[row] = (int64_t)row;
        notes->starts[row + 1] = notes->starts[row] + text_size(row);
        memset(notes->bytes + notes->starts[row], (int)('a' + row % 26), (size_t)text_size(row));
    }
    notes->data[0] = notes->numbers;
    notes->data[1] = notes->bytes;
    notes->offsets[1] = notes->starts;
    notes->batch = GDRT_BATCH(.n_rows = NOTES, .n_columns = 2, .names = note_names,
                              .types = note_types, .data = notes->data, .offsets = notes->offsets);
    return notes;
}

static bool are_notes(uint64_t first, uint64_t count, const int64_t *numbers, const int64_t *starts,
                      const char *bytes)
{
    bool ok = true;
    for (uint64_t i = 0, row = first; ok && i < count; i++, row++) {
        ok = numbers[i] == (int64_t)row && starts[i + 1] - starts[i] == text_size(row);
        for (int64_t at = starts[i]; ok && at < starts[i + 1]; at++)
            ok = bytes[at] == (char)('a' + row % 26);
    }
    return ok;
}

static gdrt_status_t return_notes(gdrt_task_t *task)
{
    notes_t *notes = make_notes();
    const gdrt_status_t status = gdrt_task_output_batch(task, 0, &notes->batch);
    free(notes);
    return status;
}

/* Its argument is how much of the budget it takes first. All its inputs are read side by side. */
static gdrt_status_t check_notes(gdrt_task_t *task)
{
    void *ballast;
    TRY(gdrt_task_alloc(task, GDRT_MEMORY_HOST, *(const size_t *)gdrt_task_args(task), &ballast));
    uint64_t seen[16] = {0};
    gdrt_batch_t batch = {.struct_size = sizeof batch};
    for (bool has_more = true; has_more;) {
        has_more = false;
        for (uint32_t i = 0; i < gdrt_task_input_count(task); seen[i++] += batch.n_rows) {
            TRY(gdrt_task_next_batch(task, i, GDRT_MEMORY_HOST, &batch));
            REQUIRE(task, batch.n_columns == 2 && strcmp(batch.names[1], "text") == 0);
            REQUIRE(task, batch.offsets[1][batch.n_rows] <= (int64_t)BUDGET / 4);
            REQUIRE(task, are_notes(seen[i], batch.n_rows, batch.data[0], batch.offsets[1],
                                    batch.data[1]));
            REQUIRE(task, batch.n_rows || seen[i] == NOTES);
            has_more |= batch.n_rows > 0;
        }
    }
    return GDRT_OK;
}

static gdrt_status_t append_numbers(gdrt_task_t *task, uint32_t index, int64_t first,
                                    uint64_t count, const uint8_t *validity)
{
    int64_t numbers[256];
    for (uint64_t i = 0; i < count; i++)
        numbers[i] = first + (int64_t)i;
    return gdrt_task_append_batch(
        task, index,
        &GDRT_BATCH(.n_rows = count, .n_columns = 1, .names = note_names, .types = note_types,
                    .data = (const void *[]){numbers}, .validity = &validity));
}

/* Rows 0 to 22, of which 12 is null. Only their second batch has a bitmap. */
static gdrt_status_t append_a_null(gdrt_task_t *task)
{
    TRY(append_numbers(task, 0, 0, 11, NULL));
    TRY(append_numbers(task, 0, 11, 3, (const uint8_t[]){5}));
    TRY(append_numbers(task, 0, 14, 0, NULL));
    return append_numbers(task, 0, 14, 9, NULL);
}

/* Each batch could travel inline, and together they are twice the budget. */
enum { CRUMB = 101, CRUMBS = 2 * BUDGET / (CRUMB * sizeof(int64_t)) };

static gdrt_status_t append_crumbs(gdrt_task_t *task)
{
    for (int64_t i = 0; i < CRUMBS; i++)
        TRY(append_numbers(task, 0, i * CRUMB, CRUMB, NULL));
    return GDRT_OK;
}

static gdrt_status_t misuse_append(gdrt_task_t *task)
{
    notes_t *notes = make_notes();
    notes->batch.n_rows = 0;
    const bool takes_none = gdrt_task_append_batch(task, 0, &notes->batch) == GDRT_OK;
    notes->batch.n_rows = NOTES;
    notes->starts[NOTES - 1] = 0;
    const bool refuses_offsets =
        failed_with(gdrt_task_append_batch(task, 0, &notes->batch), GDRT_ERR_INVALID, "offsets");
    notes->batch.n_rows = 1;
    const bool returns = gdrt_task_output_batch(task, 1, &notes->batch) == GDRT_OK;
    const bool refuses_return = gdrt_task_output_batch(task, 0, &notes->batch) == GDRT_ERR_INVALID;
    free(notes);
    REQUIRE(task, takes_none && refuses_offsets && returns && refuses_return);
    REQUIRE(task, failed_with(append_numbers(task, 0, 0, 3, NULL), GDRT_ERR_INVALID, "'text'"));
    REQUIRE(task, failed_with(append_numbers(task, 0, 0, 0, NULL), GDRT_ERR_INVALID, "earlier"));
    REQUIRE(task, failed_with(gdrt_task_append(task, 0, GDRT_MEMORY_HOST, "x", 1), GDRT_ERR_INVALID,
                              "0"));
    REQUIRE(task, failed_with(append_numbers(task, 1, 0, 3, NULL), GDRT_ERR_INVALID, "output 1"));
    TRY(gdrt_task_append(task, 2, GDRT_MEMORY_HOST, "x", 1));
    REQUIRE(task, failed_with(append_numbers(task, 2, 0, 3, NULL), GDRT_ERR_INVALID, "bytes"));
    REQUIRE(task, failed_with(append_numbers(task, 3, 0, 3, NULL), GDRT_ERR_INVALID, "output 3"));
    REQUIRE(task, failed_with(append_numbers(NULL, 0, 0, 3, NULL), GDRT_ERR_INVALID, "NULL"));
    return GDRT_OK;
}

/* Its inputs are the 23 numbers, other bytes, and nothing. */
static gdrt_status_t misuse_next(gdrt_task_t *task)
{
    gdrt_batch_t batch = {0};
    const gdrt_memory_t host = GDRT_MEMORY_HOST;
    REQUIRE(task, failed_with(gdrt_task_next_batch(task, 0, host, &batch), GDRT_ERR_INVALID,
                              "struct_size"));
    REQUIRE(task, failed_with(gdrt_task_next_batch(task, 0, host, NULL), GDRT_ERR_INVALID, "NULL"));
    batch.struct_size = sizeof batch;
    TRY(gdrt_task_next_batch(task, 0, host, &batch));
    REQUIRE(task, batch.n_rows && *(const int64_t *)batch.data[0] == 0);
    REQUIRE(task, failed_with(gdrt_task_next_batch(task, 1, host, &batch), GDRT_ERR_INVALID,
                              "input 1: it is not a table partition"));
    TRY(gdrt_task_next_batch(task, 2, host, &batch));
    REQUIRE(task, !batch.n_rows && !batch.n_columns);
    REQUIRE(task,
            failed_with(gdrt_task_next_batch(task, 3, host, &batch), GDRT_ERR_INVALID, "input 3"));
    return GDRT_OK;
}

enum { PLAIN_ROWS = BUDGET * 3 / 10 / sizeof(int64_t) };

static gdrt_status_t return_plain(gdrt_task_t *task)
{
    void *zeros = allocate(PLAIN_ROWS, sizeof(int64_t));
    const gdrt_status_t status = gdrt_task_output_batch(
        task, 0,
        &GDRT_BATCH(.n_rows = PLAIN_ROWS, .n_columns = 1, .names = note_names, .types = note_types,
                    .data = (const void *[]){zeros}));
    free(zeros);
    return status;
}

static gdrt_status_t check_in_place(gdrt_task_t *task)
{
    gdrt_batch_t whole = {.struct_size = sizeof whole}, batch = whole;
    TRY(gdrt_task_input_batch(task, 0, GDRT_MEMORY_DEVICE, &whole));
    for (uint64_t seen = 0; seen < PLAIN_ROWS; seen += batch.n_rows) {
        TRY(gdrt_task_next_batch(task, 0, GDRT_MEMORY_DEVICE, &batch));
        REQUIRE(task, batch.n_rows && batch.n_rows < PLAIN_ROWS);
        REQUIRE(task, batch.data[0] == (const int64_t *)whole.data[0] + seen);
    }
    return GDRT_OK;
}

static void register_kinds(void)
{
    gdrt_register("return_notes", return_notes);
    gdrt_register("check_notes", check_notes);
    gdrt_register("append_a_null", append_a_null);
    gdrt_register("append_crumbs", append_crumbs);
    gdrt_register("misuse_append", misuse_append);
    gdrt_register("misuse_next", misuse_next);
    gdrt_register("return_plain", return_plain);
    gdrt_register("check_in_place", check_in_place);
}

static gdrt_table_t *table_from(gdrt_future_t *partition)
{
    assert_ok(gdrt_wait(partition, PATIENCE_SECONDS));
    return keep_table(gdrt_table_from_futures(rt, NULL, &partition, 1));
}

static gdrt_future_t *made_by(const char *kind)
{
    return keep(submit_one(rt, kind, LAST_WORKER, NULL, NULL, 0));
}

static void assert_task_reads(gdrt_future_t *notes, uint32_t n_inputs, size_t ballast)
{
    gdrt_future_t *inputs[16];
    for (uint32_t i = 0; i < n_inputs; i++)
        inputs[i] = notes;
    assert_ok(
        gdrt_wait(submit_kept(GDRT_TASK_DESC(.kind = "check_notes", .inputs = inputs,
                                             .n_inputs = n_inputs, .args = &ballast,
                                             .args_size = sizeof ballast, .where = FIRST_WORKER)),
                  PATIENCE_SECONDS));
}

static void assert_notes(const gdrt_table_t *table)
{
    assert_task_reads(keep(gdrt_table_partition(table, 0)), 1, 1);
    struct ArrowArrayStream stream;
    assert_ok(gdrt_table_to_arrow_stream(table, &stream));
    uint64_t seen = 0;
    struct ArrowArray array;
    for (; !stream.get_next(&stream, &array) && array.release; array.release(&array)) {
        const void **text = array.children[1]->buffers;
        assert_true(are_notes(seen, (uint64_t)array.length, array.children[0]->buffers[1], text[1],
                              text[2]));
        seen += (uint64_t)array.length;
    }
    assert_null(stream.get_last_error(&stream));
    stream.release(&stream);
    assert_int_equal(seen, NOTES);
    int64_t *numbers = keep_memory(allocate(NOTES, sizeof *numbers));
    assert_ok(gdrt_table_read(table, "number", numbers, NOTES * sizeof *numbers));
    for (int64_t row = 0; row < NOTES; row++)
        assert_int_equal(numbers[row], row);
}

TEST(the_driver_copies_a_batch_of_uneven_rows_that_is_larger_than_any_budget)
{
    notes_t *notes = keep_memory(make_notes());
    const gdrt_table_t *table = keep_table(gdrt_table_from_batch(rt, &notes->batch, 1));
    memset(notes, 0xff, sizeof *notes);
    assert_notes(table);
}

TEST(a_task_returns_such_a_batch)
{
    assert_notes(table_from(made_by("return_notes")));
}

TEST(batches_shrink_when_memory_is_short_or_many_inputs_are_read)
{
    gdrt_future_t *notes = made_by("return_notes");
    assert_task_reads(notes, 1, BUDGET - BUDGET / 16 - 100 * KIB);
    assert_task_reads(notes, 5, 1);
}

TEST(batches_are_lent_in_place)
{
    assert_ok(
        outcome(submit_one(rt, "check_in_place", LAST_WORKER, made_by("return_plain"), NULL, 0)));
}

TEST(a_bitmap_in_one_batch_stands_for_all)
{
    const gdrt_table_t *table = table_from(made_by("append_a_null"));
    gdrt_batch_t batch = {.struct_size = sizeof batch};
    assert_ok(gdrt_table_view(table, 0, &batch));
    assert_int_equal(batch.n_rows, 23);
    for (int64_t row = 0; row < 23; row++) {
        assert_int_equal(((const int64_t *)batch.data[0])[row], row);
        assert_int_equal(batch.validity[0][row / 8] >> row % 8 & 1, row != 12);
    }
    int64_t numbers[23];
    assert_fails(gdrt_table_read(table, "number", numbers, sizeof numbers), GDRT_ERR_INVALID,
                 "holds nulls");
}

static void assert_within_budget(void)
{
    const gdrt_stats_t *stats = collect_stats();
    for (uint32_t i = 0; i < stats->n_workers; i++) {
        assert_in_range(stats->workers[i]->host_peak_bytes, 0, BUDGET);
        assert_in_range(stats->workers[i]->device_peak_bytes, 0, BUDGET);
    }
}

TEST(tiny_batches_spill_too)
{
    const size_t count = (size_t)CRUMBS * CRUMB;
    int64_t *numbers = keep_memory(allocate(count, sizeof *numbers));
    assert_ok(gdrt_table_read(table_from(made_by("append_crumbs")), "number", numbers,
                              count * sizeof *numbers));
    for (size_t row = 0; row < count; row++)
        assert_int_equal(numbers[row], row);
    assert_within_budget();
}

TEST(a_refused_batch_adds_no_rows)
{
    gdrt_future_t **outputs = new_futures(3);
    assert_ok(gdrt_submit(rt, &GDRT_TASK_DESC(.kind = "misuse_append", .n_outputs = 3), outputs));
    gdrt_batch_t batch = {.struct_size = sizeof batch};
    assert_ok(gdrt_table_view(table_from(outputs[0]), 0, &batch));
    assert_int_equal(batch.n_rows, 0);
    assert_int_equal(batch.n_columns, 2);
}

TEST(a_refused_read_costs_no_rows)
{
    gdrt_future_t *inputs[] = {made_by("append_a_null"), keep(gdrt_put(rt, "bytes", 5)),
                               keep(gdrt_put(rt, NULL, 0))};
    assert_ok(gdrt_wait(
        submit_kept(GDRT_TASK_DESC(.kind = "misuse_next", .inputs = inputs, .n_inputs = 3)),
        PATIENCE_SECONDS));
}

static const struct CMUnitTest tests[] = {
    ENTRY(the_driver_copies_a_batch_of_uneven_rows_that_is_larger_than_any_budget),
    ENTRY(a_task_returns_such_a_batch),
    ENTRY(batches_shrink_when_memory_is_short_or_many_inputs_are_read),
    ENTRY(batches_are_lent_in_place),
    ENTRY(a_bitmap_in_one_batch_stands_for_all),
    ENTRY(tiny_batches_spill_too),
    ENTRY(a_refused_batch_adds_no_rows),
    ENTRY(a_refused_read_costs_no_rows),
};

const suite_t large_batch_suite = {"large-batches", tests, COUNT_OF(tests), register_kinds};

TEST(rows_that_cannot_spill_are_refused_in_batches_of_any_size)
{
    assert_fails(outcome(gdrt_call(rt, "return_notes", NULL, 0)), GDRT_ERR_MEMORY,
                 "gdrt_task_output_batch", "limit", "GDRT_SPILL");
    assert_fails(outcome(gdrt_call(rt, "append_crumbs", NULL, 0)), GDRT_ERR_MEMORY,
                 "gdrt_task_append_batch", "limit", "GDRT_SPILL");
    assert_within_budget();
    assert_ok(outcome(gdrt_call(rt, "return_plain", NULL, 0)));
}

/* Needs GDRT_SPILL=no as well. */
static const struct CMUnitTest unspilled_tests[] = {
    ENTRY(rows_that_cannot_spill_are_refused_in_batches_of_any_size)};

const suite_t unspilled_batch_suite = {"unspilled-batches", unspilled_tests,
                                       COUNT_OF(unspilled_tests), NULL};
