#include "unit.h"
#include "wire/messages.h"

static writer_t sample_batch(void)
{
    writer_t batch = {0};
    write_failure(&batch, MSG_FAILED, &(wire_failure_t){42, GDRT_ERR_TASK, "it broke"});
    const size_t begun = message_begin(&batch, MSG_PUT);
    write_bytes(&batch, &(wire_object_t){.id = 7, .size = 5, .meta_size = 3},
                sizeof(wire_object_t));
    write_bytes(&batch, "abc", 3);
    write_bytes(&batch, "12345", 5);
    message_end(&batch, begun);
    return batch;
}

/* How many whole messages there are. */
static int decode(const void *data, size_t size)
{
    reader_t batch = reader_of(data, size), body;
    int count = 0;
    wire_failure_t failure;
    for (uint32_t type; message_next(&batch, &type, &body);) {
        const uint8_t *end = body.at + body.left;
        const wire_object_t *object = type == MSG_PUT ? read_object(&body) : NULL;
        assert_true(!object || (const uint8_t *)object + wire_object_extent(object) <= end);
        count += object || (type == MSG_FAILED && read_failure(&body, &failure));
    }
    return count;
}

TEST(messages_come_back_as_they_were_written)
{
    writer_t written = sample_batch();
    reader_t batch = reader_of(written.data, written.size), body;
    uint32_t type;
    wire_failure_t failure;
    assert_true(message_next(&batch, &type, &body) && type == MSG_FAILED);
    assert_true(read_failure(&body, &failure));
    assert_true(failure.id == 42 && failure.status == GDRT_ERR_TASK);
    assert_string_equal(failure.text, "it broke");
    assert_true(message_next(&batch, &type, &body) && type == MSG_PUT);
    const wire_object_t *object = read_object(&body);
    assert_memory_equal(wire_object_meta(object), "abc", 3);
    assert_memory_equal(wire_object_bytes(object), "12345", 5);
    assert_false(message_next(&batch, &type, &body) || batch.failed);
    writer_free(&written);
}

TEST(a_batch_that_is_cut_short_loses_its_last_message)
{
    writer_t written = sample_batch();
    assert_int_equal(decode(written.data, written.size), 2);
    for (size_t size = 0; size < written.size; size++) {
        void *cut = duplicate_bytes(written.data, size);
        assert_in_range(decode(cut, size), 0, 1);
        free(cut);
    }
    writer_free(&written);
}

TEST(a_damaged_batch_is_never_read_beyond_its_end)
{
    writer_t written = sample_batch();
    uint64_t seed = 1;
    for (int round = 0; round < 50000; round++) {
        uint8_t *damaged = duplicate_bytes(written.data, written.size);
        for (int i = 0; i < 3; i++)
            damaged[random_below(&seed, written.size)] = (uint8_t)random_below(&seed, 256);
        assert_in_range(decode(damaged, written.size), 0, 2);
        free(damaged);
    }
    writer_free(&written);
}

TEST(a_count_that_overflows_fails_the_reader_for_good)
{
    const uint64_t words[2] = {1, 2};
    reader_t reader = reader_of(words, sizeof words);
    assert_null(read_array(&reader, UINT64_C(1) << 61, 8));
    assert_int_equal(read_u64(&reader), 0);
    assert_true(reader.failed);
}

TEST(text_must_end_where_it_says)
{
    const uint64_t unterminated[2] = {8, UINT64_MAX};
    reader_t reader = reader_of(unterminated, sizeof unterminated);
    assert_string_equal(read_text(&reader), "");
    assert_true(reader.failed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(messages_come_back_as_they_were_written),
        cmocka_unit_test(a_batch_that_is_cut_short_loses_its_last_message),
        cmocka_unit_test(a_damaged_batch_is_never_read_beyond_its_end),
        cmocka_unit_test(a_count_that_overflows_fails_the_reader_for_good),
        cmocka_unit_test(text_must_end_where_it_says)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
