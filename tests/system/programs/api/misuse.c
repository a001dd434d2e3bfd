/* Calls with bad arguments give an error, and the job goes on. */
#include "suite.h"

#define NO_SUCH_MEMORY ((gdrt_memory_t)7)

typedef enum slip {
    INPUT_OUT_OF_RANGE,
    INPUT_IN_NO_SUCH_MEMORY,
    INPUT_TO_NULL,
    OUTPUT_OUT_OF_RANGE,
    OUTPUT_IN_NO_SUCH_MEMORY,
    OUTPUT_TO_NULL,
    OUTPUT_TWICE,
    RETURN_NULL,
    RETURN_TWICE,
    FORWARD_TO_NO_OUTPUT,
    FORWARD_NO_INPUT,
    FORWARD_PAST_THE_END,
    FORWARD_WRAPPING_AROUND,
    FORWARD_TWICE,
    N_SLIPS
} slip_t;

/* Has one input of 2 KiB, and one output. */
static gdrt_status_t slip_up(gdrt_task_t *task)
{
    const void *in;
    void *out;
    switch (*(const slip_t *)gdrt_task_args(task)) {
    case INPUT_OUT_OF_RANGE:
        return gdrt_task_input(task, 1, GDRT_MEMORY_HOST, &in, NULL);
    case INPUT_IN_NO_SUCH_MEMORY:
        return gdrt_task_input(task, 0, NO_SUCH_MEMORY, &in, NULL);
    case INPUT_TO_NULL:
        return gdrt_task_input(task, 0, GDRT_MEMORY_HOST, NULL, NULL);
    case OUTPUT_OUT_OF_RANGE:
        return gdrt_task_output(task, 1, GDRT_MEMORY_HOST, 8, &out);
    case OUTPUT_IN_NO_SUCH_MEMORY:
        return gdrt_task_output(task, 0, NO_SUCH_MEMORY, 8, &out);
    case OUTPUT_TO_NULL:
        return gdrt_task_output(task, 0, GDRT_MEMORY_HOST, 8, NULL);
    case OUTPUT_TWICE:
        gdrt_task_output(task, 0, GDRT_MEMORY_DEVICE, MIB, &out);
        return gdrt_task_output(task, 0, GDRT_MEMORY_DEVICE, MIB, &out);
    case RETURN_NULL:
        return gdrt_task_return(task, NULL, 8);
    case RETURN_TWICE:
        gdrt_task_return(task, NULL, 0);
        return gdrt_task_return(task, "x", 1);
    case FORWARD_TO_NO_OUTPUT:
        return gdrt_task_forward(task, 1, 0, 0, 1);
    case FORWARD_NO_INPUT:
        return gdrt_task_forward(task, 0, 1, 0, 1);
    case FORWARD_PAST_THE_END:
        return gdrt_task_forward(task, 0, 0, KIB, KIB + 1);
    case FORWARD_WRAPPING_AROUND:
        return gdrt_task_forward(task, 0, 0, 2, SIZE_MAX);
    case FORWARD_TWICE:
        gdrt_task_forward(task, 0, 0, 0, KIB);
        return gdrt_task_forward(task, 0, 0, 0, KIB);
    default:
        return GDRT_OK;
    }
}

static void register_kinds(void)
{
    gdrt_register("slip_up", slip_up);
}

TEST(a_bad_call_in_a_task_fails_it_with_that_calls_message)
{
    static const char *const subjects[N_SLIPS] = {[INPUT_OUT_OF_RANGE] = "input 1",
                                                  [INPUT_IN_NO_SUCH_MEMORY] = "memory",
                                                  [INPUT_TO_NULL] = "NULL",
                                                  [OUTPUT_OUT_OF_RANGE] = "output 1",
                                                  [OUTPUT_IN_NO_SUCH_MEMORY] = "memory",
                                                  [OUTPUT_TO_NULL] = "NULL",
                                                  [OUTPUT_TWICE] = "output 0",
                                                  [RETURN_NULL] = "NULL",
                                                  [RETURN_TWICE] = "output 0",
                                                  [FORWARD_TO_NO_OUTPUT] = "output 1",
                                                  [FORWARD_NO_INPUT] = "input 1",
                                                  [FORWARD_PAST_THE_END] = "2048",
                                                  [FORWARD_WRAPPING_AROUND] = "2048",
                                                  [FORWARD_TWICE] = "output 0"};
    gdrt_future_t *input =
        keep(submit_make(rt, ANY_WORKER, pattern_of(1, 2 * KIB), GDRT_MEMORY_DEVICE));
    for (slip_t slip = 0; slip < N_SLIPS; slip++)
        assert_fails(outcome(submit_one(rt, "slip_up", ANY_WORKER, input, &slip, sizeof slip)),
                     GDRT_ERR_INVALID, "slip_up", subjects[slip]);
}

TEST(an_absurd_size_is_out_of_memory)
{
    static const uint64_t sizes[] = {UINT64_C(1) << 50, SIZE_MAX - 100, SIZE_MAX};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        for (EACH_MEMORY(memory))
            assert_fails(outcome(submit_make(rt, ANY_WORKER, pattern_of(1, sizes[i]), memory)),
                         GDRT_ERR_MEMORY, "make", "requested");
        assert_fails(outcome(gdrt_put(rt, "", sizes[i])), GDRT_ERR_MEMORY, "requested");
    }
}

TEST(an_unknown_kind_is_named)
{
    gdrt_future_t *unknown = gdrt_call(rt, "no_such_kind", NULL, 0);
    assert_fails(outcome(unknown), GDRT_ERR_INVALID, "no_such_kind");
    assert_fails(outcome(submit_copy(rt, ANY_WORKER, unknown, GDRT_MEMORY_HOST)), GDRT_ERR_INVALID,
                 "no_such_kind");
}

TEST(a_call_that_cannot_be_made_gives_a_failed_future)
{
    assert_fails(outcome(gdrt_call(NULL, "identify", NULL, 0)), GDRT_ERR_INVALID, "NULL");
    assert_fails(outcome(gdrt_call(rt, NULL, NULL, 0)), GDRT_ERR_INVALID, "NULL");
    assert_fails(outcome(gdrt_call(rt, "", NULL, 0)), GDRT_ERR_INVALID, "kind");
    assert_fails(outcome(gdrt_call(rt, "identify", NULL, 8)), GDRT_ERR_INVALID, "NULL");
    assert_fails(outcome(gdrt_call(rt, "identify", "", 16 * MIB + 1)), GDRT_ERR_INVALID, "16 MiB");
    assert_fails(outcome(gdrt_put(NULL, "x", 1)), GDRT_ERR_INVALID, "NULL");
    assert_fails(outcome(gdrt_put(rt, NULL, 8)), GDRT_ERR_INVALID, "NULL");
}

static void assert_task_refused(gdrt_task_desc_t desc, const char *subject)
{
    gdrt_future_t *outputs[3] = {0};
    desc.n_outputs = COUNT_OF(outputs);
    assert_fails(gdrt_submit(rt, &desc, outputs), GDRT_ERR_INVALID, subject);
    for (size_t i = 0; i < COUNT_OF(outputs); i++)
        assert_fails(outcome(outputs[i]), GDRT_ERR_INVALID, subject);
}

TEST(a_bad_task_descriptor_fails_every_output)
{
    gdrt_future_t *missing = NULL, *output = NULL;
    assert_task_refused(GDRT_TASK_DESC(.kind = "no_such_kind"), "no_such_kind");
    assert_task_refused(GDRT_TASK_DESC(.kind = "identify", .n_inputs = 1), "NULL");
    assert_task_refused(GDRT_TASK_DESC(.kind = "identify", .inputs = &missing, .n_inputs = 1),
                        "NULL");
    assert_task_refused(GDRT_TASK_DESC(.kind = "identify", .where = LAST_WORKER + 1), "worker");
    assert_fails(gdrt_submit(rt, &GDRT_TASK_DESC(.kind = "identify"), NULL), GDRT_ERR_INVALID,
                 "NULL");
    assert_fails(gdrt_submit(rt, NULL, &output), GDRT_ERR_INVALID, "NULL");
    assert_fails(outcome(output), GDRT_ERR_INVALID, "NULL");
}

TEST(a_descriptor_must_state_a_size_that_the_library_can_honour)
{
    gdrt_future_t *output = NULL;
    gdrt_submit(rt, &(gdrt_task_desc_t){.kind = "identify"}, &output);
    assert_fails(outcome(output), GDRT_ERR_INVALID, "struct_size");

    struct {
        gdrt_task_desc_t known;
        uint64_t appended;
    } newer = {.known = {.struct_size = sizeof newer, .kind = "identify"}};
    assert_ok(gdrt_submit(rt, &newer.known, &output));
    assert_ok(outcome(output));
    newer.appended = 1;
    gdrt_submit(rt, &newer.known, &output);
    assert_fails(outcome(output), GDRT_ERR_INVALID, "newer");
}

static void assert_shuffle_refused(gdrt_shuffle_desc_t desc, const char *subject)
{
    gdrt_future_t *outputs[3] = {0};
    desc.n_partitions = COUNT_OF(outputs);
    assert_fails(gdrt_shuffle(rt, &desc, outputs), GDRT_ERR_INVALID, subject);
    for (size_t i = 0; i < COUNT_OF(outputs); i++)
        assert_fails(outcome(outputs[i]), GDRT_ERR_INVALID, subject);
}

TEST(a_bad_shuffle_descriptor_fails_every_output)
{
    gdrt_future_t *input = keep(gdrt_put(rt, "x", 1)), *missing = NULL, *output = NULL;
    const gdrt_shuffle_desc_t good = GDRT_SHUFFLE_DESC(.split = "identify", .combine = "identify",
                                                       .inputs = &input, .n_inputs = 1);
    gdrt_shuffle_desc_t bad[] = {good, good, good, good, good, good};
    bad[0].split = "no_such_split";
    assert_shuffle_refused(bad[0], "no_such_split");
    bad[1].combine = "no_such_combine";
    assert_shuffle_refused(bad[1], "no_such_combine");
    bad[2].combine = NULL;
    assert_shuffle_refused(bad[2], "NULL");
    bad[3].inputs = NULL;
    assert_shuffle_refused(bad[3], "NULL");
    bad[4].inputs = &missing;
    assert_shuffle_refused(bad[4], "NULL");
    bad[5].args_size = 8;
    assert_shuffle_refused(bad[5], "NULL");
    assert_fails(gdrt_shuffle(rt, &good, &output), GDRT_ERR_INVALID, "partitions");
    assert_null(output);
    assert_fails(gdrt_shuffle(rt, NULL, &output), GDRT_ERR_INVALID, "NULL");
    gdrt_release(output);
}

TEST(get_refuses_a_buffer_of_the_wrong_size_and_leaves_it_alone)
{
    const pattern_t pattern = pattern_of(1, 5000);
    gdrt_future_t *made = keep(submit_make(rt, ANY_WORKER, pattern, GDRT_MEMORY_DEVICE));
    static const uint8_t untouched[6000];
    uint8_t bytes[sizeof untouched] = {0};
    assert_fails(gdrt_get(made, bytes, 4999), GDRT_ERR_INVALID, "5000", "4999");
    assert_fails(gdrt_get(made, bytes, 6000), GDRT_ERR_INVALID, "5000", "6000");
    assert_fails(gdrt_get(made, NULL, 5000), GDRT_ERR_INVALID, "NULL");
    assert_memory_equal(bytes, untouched, sizeof bytes);
    assert_pattern(made, pattern);
}

TEST(null_handles_and_pointers_are_refused)
{
    gdrt_future_t *future = keep(gdrt_put(rt, "x", 1));
    gdrt_stats_t *stats;
    const void *view;
    size_t size;
    assert_fails(gdrt_wait(NULL, 0), GDRT_ERR_INVALID, "NULL");
    assert_fails(gdrt_get(NULL, &size, sizeof size), GDRT_ERR_INVALID, "NULL");
    assert_fails(gdrt_view(NULL, &view, &size), GDRT_ERR_INVALID, "NULL");
    assert_fails(gdrt_view(future, NULL, &size), GDRT_ERR_INVALID, "NULL");
    assert_fails(gdrt_stats_collect(NULL, &stats), GDRT_ERR_INVALID, "NULL");
    assert_fails(gdrt_stats_collect(rt, NULL), GDRT_ERR_INVALID, "NULL");
}

TEST(configure_refuses_unknown_names_and_unreadable_values)
{
    assert_fails(gdrt_configure("GDRT_HOST_MEMROY", "1G"), GDRT_ERR_INVALID, "GDRT_HOST_MEMORY");
    assert_fails(gdrt_configure("GDRT_DEVICE", "tpu"), GDRT_ERR_INVALID, "tpu", "auto, cuda, host");
    assert_fails(gdrt_configure(NULL, "1"), GDRT_ERR_INVALID, "NULL");
}

static const struct CMUnitTest tests[] = {
    ENTRY(a_bad_call_in_a_task_fails_it_with_that_calls_message),
    ENTRY(an_absurd_size_is_out_of_memory),
    ENTRY(an_unknown_kind_is_named),
    ENTRY(a_call_that_cannot_be_made_gives_a_failed_future),
    ENTRY(a_bad_task_descriptor_fails_every_output),
    ENTRY(a_descriptor_must_state_a_size_that_the_library_can_honour),
    ENTRY(a_bad_shuffle_descriptor_fails_every_output),
    ENTRY(get_refuses_a_buffer_of_the_wrong_size_and_leaves_it_alone),
    ENTRY(null_handles_and_pointers_are_refused),
    ENTRY(configure_refuses_unknown_names_and_unreadable_values),
};

const suite_t misuse_suite = {"misuse", tests, COUNT_OF(tests), register_kinds};
