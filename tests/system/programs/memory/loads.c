#include "loads.h"

#include <gdrt/arrow_abi.h>

gdrt_table_t *load_numbers(pattern_t pattern)
{
    const size_t rows = pattern.size / sizeof(int64_t);
    const uint8_t *bytes = bytes_of(pattern);
    int64_t *starts = keep_memory(allocate(rows + 1, sizeof *starts));
    for (size_t i = 0; i <= rows; i++)
        starts[i] = (int64_t)(i * sizeof(int64_t));
    const gdrt_batch_t batch =
        GDRT_BATCH(.n_rows = rows, .n_columns = 2, .names = GDRT_NAMES("number", "text"),
                   .types = (gdrt_type_t[]){GDRT_INT64, GDRT_STRING},
                   .data = (const void *[]){bytes, bytes},
                   .offsets = (const int64_t *[]){NULL, starts});
    return keep_table(gdrt_table_from_batch(rt, &batch, 2));
}

void assert_texts(const gdrt_table_t *table, pattern_t pattern)
{
    size_t seen = 0;
    for (uint32_t i = 0; i < gdrt_table_partition_count(table); i++) {
        gdrt_batch_t batch = {.struct_size = sizeof batch};
        assert_ok(gdrt_table_view(table, i, &batch));
        const size_t size = batch.n_rows * sizeof(int64_t);
        assert_int_equal(batch.offsets[1][batch.n_rows], size);
        assert_int_equal(pattern_match(pattern_slice(pattern, seen, size), batch.data[1]), size);
        seen += size;
    }
    assert_int_equal(seen, pattern.size);
}

static void release_array(struct ArrowArray *array)
{
    array->release = NULL;
}

static void release_schema(struct ArrowSchema *schema)
{
    schema->release = NULL;
}

enum { N_BATCHES = 3 };

typedef struct numbers {
    int64_t rows, n_given;
    const void *buffers[2];
    struct ArrowArray columns[N_BATCHES], *column_lists[N_BATCHES];
} numbers_t;

static int give_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema)
{
    (void)stream;
    static struct ArrowSchema field = {.format = "l", .name = "number", .release = release_schema};
    static struct ArrowSchema *fields[] = {&field};
    *schema = (struct ArrowSchema){
        .format = "+s", .n_children = 1, .children = fields, .release = release_schema};
    return 0;
}

static int give_batch(struct ArrowArrayStream *stream, struct ArrowArray *array)
{
    numbers_t *numbers = stream->private_data;
    *array = (struct ArrowArray){0};
    if (numbers->n_given == N_BATCHES)
        return 0;
    const int64_t i = numbers->n_given++, first = numbers->rows * i / N_BATCHES;
    const int64_t rows = numbers->rows * (i + 1) / N_BATCHES - first;
    numbers->columns[i] = (struct ArrowArray){.length = rows,
                                              .offset = first,
                                              .n_buffers = 2,
                                              .buffers = numbers->buffers,
                                              .release = release_array};
    numbers->column_lists[i] = &numbers->columns[i];
    *array = (struct ArrowArray){.length = rows,
                                 .n_buffers = 1,
                                 .n_children = 1,
                                 .buffers = numbers->buffers,
                                 .children = &numbers->column_lists[i],
                                 .release = release_array};
    return 0;
}

static void release_stream(struct ArrowArrayStream *stream)
{
    stream->release = NULL;
}

gdrt_table_t *stream_numbers(pattern_t pattern)
{
    numbers_t *numbers = keep_memory(allocate(1, sizeof *numbers));
    numbers->rows = (int64_t)(pattern.size / sizeof(int64_t));
    numbers->buffers[1] = bytes_of(pattern);
    struct ArrowArrayStream stream = {.get_schema = give_schema,
                                      .get_next = give_batch,
                                      .release = release_stream,
                                      .private_data = numbers};
    return keep_table(gdrt_table_from_arrow_stream(rt, &stream, 2));
}
