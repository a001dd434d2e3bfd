#include "people.h"

#include <stdio.h>
#ifdef HAVE_CUDA
#include <cuda_runtime_api.h>
#endif

enum { LONGEST_NAME = 40, MOST_BUFFERS = 16, VIEW_SIZE = 16, LONGEST_INLINE = 12, CITIES = 3 };

static const char *const cities[CITIES] = {"Oslo", "", "Llanfairpwllgwyngyll"};

atomic_int people_alive;

static void keep_schema(struct ArrowSchema *schema)
{
    (void)schema;
}

#define FIELD(...) (&(struct ArrowSchema){.release = keep_schema, __VA_ARGS__})

const struct ArrowSchema people_schema = {
    .format = "+s",
    .n_children = PERSON_COLUMNS,
    .children =
        (struct ArrowSchema *[]){
            FIELD(.format = "l", .name = "id"), FIELD(.format = "b", .name = "flag"),
            FIELD(.format = "u", .name = "name"), FIELD(.format = "vu", .name = "view"),
            FIELD(.format = "c", .name = "city", .dictionary = FIELD(.format = "u"))},
    .release = keep_schema};

static bool is_null(uint64_t row)
{
    return row % 7 == 3;
}

static int32_t write_name(uint64_t row, char *name)
{
    return snprintf(name, LONGEST_NAME, "%.*s%u", (int)(row % 20), "abcdefghijklmnopqrst",
                    (unsigned)row);
}

typedef struct made {
    struct ArrowArray columns[PERSON_COLUMNS + 1], *children[PERSON_COLUMNS];
    const void *buffers[PERSON_COLUMNS + 2][4];
    void *blocks[MOST_BUFFERS], *uploads[MOST_BUFFERS], *stream, *event;
    size_t sizes[MOST_BUFFERS], n_blocks;
} made_t;

static void *new_block(made_t *made, size_t size)
{
    made->sizes[made->n_blocks] = size;
    return made->blocks[made->n_blocks++] = allocate(size, 1);
}

static void release_column(struct ArrowArray *array)
{
    array->release = NULL;
}

static void release_people(struct ArrowArray *array)
{
    made_t *made = array->private_data;
#ifdef HAVE_CUDA
    for (size_t i = 0; made->stream && i < made->n_blocks; i++)
        cudaFree(made->uploads[i]);
    if (made->event)
        cudaEventDestroy(made->event);
#endif
    for (size_t i = 0; i < made->n_blocks; i++)
        free(made->blocks[i]);
    free(made);
    array->release = NULL;
    people_alive--;
}

static void set_column(made_t *made, size_t column, uint64_t rows, int64_t n_buffers,
                       const void *const buffers[4])
{
    memcpy(made->buffers[column], buffers, sizeof made->buffers[column]);
    made->columns[column] = (struct ArrowArray){.length = (int64_t)rows,
                                                .null_count = -1,
                                                .n_buffers = n_buffers,
                                                .buffers = made->buffers[column],
                                                .release = release_column};
}

static void make_names(made_t *made, uint64_t first, uint64_t count, const uint8_t *validity)
{
    int32_t *offsets = new_block(made, (count + 1) * sizeof *offsets);
    int32_t(*views)[4] = new_block(made, count * VIEW_SIZE + 1);
    char *bytes = new_block(made, (count + 1) * LONGEST_NAME);
    int64_t *size = new_block(made, sizeof *size);
    for (uint64_t row = 0; row < count; row++) {
        const int32_t length = views[row][0] = write_name(first + row, bytes + offsets[row]);
        *size = offsets[row + 1] = offsets[row] + length;
        memcpy(&views[row][1], bytes + offsets[row], length > LONGEST_INLINE ? 4 : (size_t)length);
        if (length > LONGEST_INLINE)
            views[row][3] = offsets[row];
        if (is_null(first + row))
            memset(views[row], 0x7f, VIEW_SIZE);
    }
    set_column(made, PERSON_NAME, count, 3, (const void *[4]){validity, offsets, bytes});
    set_column(made, PERSON_VIEW, count, 4, (const void *[4]){validity, views, bytes, size});
}

static void make_cities(made_t *made, uint64_t first, uint64_t count, const uint8_t *validity)
{
    int32_t *offsets = new_block(made, (CITIES + 1) * sizeof *offsets);
    char *bytes = new_block(made, LONGEST_NAME);
    int8_t *indexes = new_block(made, count + 1);
    for (size_t i = 0; i < CITIES; i++)
        offsets[i + 1] = (int32_t)(stpcpy(bytes + offsets[i], cities[i]) - bytes);
    for (uint64_t row = 0; row < count; row++)
        indexes[row] = (int8_t)(is_null(first + row) ? 99 : (first + row) % CITIES);
    set_column(made, PERSON_CITY, count, 2, (const void *[4]){validity, indexes});
    set_column(made, PERSON_COLUMNS, CITIES, 3, (const void *[4]){NULL, offsets, bytes});
    made->columns[PERSON_CITY].dictionary = &made->columns[PERSON_COLUMNS];
}

static void upload(made_t *made, struct ArrowDeviceArray *people)
{
#ifdef HAVE_CUDA
    for (size_t i = 0; i < made->n_blocks; i++) {
        cudaMalloc(&made->uploads[i], made->sizes[i]);
        cudaMemcpyAsync(made->uploads[i], made->blocks[i], made->sizes[i], cudaMemcpyHostToDevice,
                        made->stream);
        for (size_t column = 0; column <= PERSON_COLUMNS; column++)
            for (size_t buffer = 0; buffer < 4; buffer++)
                if (made->buffers[column][buffer] == made->blocks[i])
                    made->buffers[column][buffer] = made->uploads[i];
    }
    cudaEventCreateWithFlags((cudaEvent_t *)&made->event, cudaEventDisableTiming);
    cudaEventRecord(made->event, made->stream);
#endif
    people->device_type = ARROW_DEVICE_CUDA;
    people->sync_event = &made->event;
}

struct ArrowDeviceArray people_make(uint64_t count, void *stream)
{
    return people_from(0, count, stream);
}

struct ArrowDeviceArray people_from(uint64_t first, uint64_t count, void *stream)
{
    made_t *made = allocate(1, sizeof *made);
    int64_t *ids = new_block(made, (count + 1) * sizeof *ids);
    uint8_t *validity = new_block(made, count / 8 + 1), *flags = new_block(made, count / 8 + 1);
    for (uint64_t row = 0; row < count; row++) {
        ids[row] = (int64_t)(first + row);
        validity[row / 8] |= (uint8_t)(!is_null(first + row) << row % 8);
        flags[row / 8] |= (uint8_t)(((first + row) % 5 < 2) << row % 8);
    }
    set_column(made, PERSON_ID, count, 2, (const void *[4]){NULL, ids});
    set_column(made, PERSON_FLAG, count, 2, (const void *[4]){validity, flags});
    make_names(made, first, count, validity);
    make_cities(made, first, count, validity);
    for (size_t i = 0; i < PERSON_COLUMNS; i++)
        made->children[i] = &made->columns[i];
    struct ArrowDeviceArray people = {.array = {.length = (int64_t)count,
                                                .n_buffers = 1,
                                                .n_children = PERSON_COLUMNS,
                                                .buffers = made->buffers[PERSON_COLUMNS + 1],
                                                .children = made->children,
                                                .release = release_people,
                                                .private_data = made},
                                      .device_type = ARROW_DEVICE_CPU};
    if ((made->stream = stream))
        upload(made, &people);
    people_alive++;
    return people;
}

static bool bit(const void *bitmap, uint64_t row)
{
    return ((const uint8_t *)bitmap)[row / 8] >> row % 8 & 1;
}

static bool has_text(const gdrt_batch_t *batch, size_t column, uint64_t row, const char *text)
{
    const int64_t *offset = batch->offsets[column] + row;
    return offset[1] - offset[0] == (int64_t)strlen(text) &&
           memcmp((const char *)batch->data[column] + offset[0], text, strlen(text)) == 0;
}

static bool is_person(const gdrt_batch_t *batch, uint64_t row, uint64_t id)
{
    bool ok = ((const uint64_t *)batch->data[PERSON_ID])[row] == id;
    for (size_t column = PERSON_FLAG; column < PERSON_COLUMNS; column++)
        ok &= is_null(id) == (batch->validity[column] && !bit(batch->validity[column], row));
    char name[LONGEST_NAME];
    write_name(id, name);
    return ok && (is_null(id) || (bit(batch->data[PERSON_FLAG], row) == (id % 5 < 2) &&
                                  has_text(batch, PERSON_NAME, row, name) &&
                                  has_text(batch, PERSON_VIEW, row, name) &&
                                  has_text(batch, PERSON_CITY, row, cities[id % CITIES])));
}

bool people_are(const gdrt_batch_t *batch, uint64_t first, uint64_t count)
{
    bool ok = batch->n_rows == count && batch->n_columns == PERSON_COLUMNS;
    for (uint64_t row = 0; ok && row < count; row++)
        ok = is_person(batch, row, first + row);
    return ok;
}

bool people_array_is(const struct ArrowArray *array, uint64_t first, uint64_t count)
{
    const void *data[PERSON_COLUMNS];
    const uint8_t *validity[PERSON_COLUMNS];
    const int64_t *offsets[PERSON_COLUMNS];
    int64_t nulls = 0;
    for (uint64_t id = first; id < first + count; id++)
        nulls += is_null(id);
    bool ok = array->n_children == PERSON_COLUMNS;
    for (size_t i = 0; ok && i < PERSON_COLUMNS; i++) {
        const struct ArrowArray *column = array->children[i];
        validity[i] = column->buffers[0];
        offsets[i] = column->buffers[1];
        data[i] = column->buffers[column->n_buffers - 1];
        ok = column->null_count == (i == PERSON_ID ? 0 : nulls);
    }
    return ok &&
           people_are(&GDRT_BATCH(.n_rows = (uint64_t)array->length, .n_columns = PERSON_COLUMNS,
                                  .data = data, .validity = validity, .offsets = offsets),
                      first, count);
}

void assert_people(const gdrt_table_t *table, uint64_t first, uint64_t count)
{
    gdrt_batch_t batch = {.struct_size = sizeof batch};
    assert_ok(gdrt_table_describe(table, &batch));
    assert_int_equal(batch.n_rows, count);
    for (uint32_t i = 0; i < gdrt_table_partition_count(table); i++, first += batch.n_rows) {
        assert_ok(gdrt_table_view(table, i, &batch));
        assert_true(people_are(&batch, first, batch.n_rows));
    }
}

uint64_t assert_streamed_people(const gdrt_table_t *table, uint64_t first, uint64_t count)
{
    assert_ok(gdrt_table_wait(table, PATIENCE_SECONDS));
    struct ArrowArrayStream stream;
    assert_ok(gdrt_table_to_arrow_stream(table, &stream));
    uint64_t seen = 0, largest = 0;
    for (struct ArrowArray array;; array.release(&array)) {
        if (stream.get_next(&stream, &array))
            fail_msg("%s", stream.get_last_error(&stream));
        if (!array.release)
            break;
        const uint64_t rows = (uint64_t)array.length;
        assert_true(rows && people_array_is(&array, first + seen, rows));
        seen += rows;
        largest = rows > largest ? rows : largest;
    }
    assert_null(stream.get_last_error(&stream));
    stream.release(&stream);
    assert_int_equal(seen, count);
    return largest;
}
