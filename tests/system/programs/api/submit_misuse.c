/* Maps, runs on every worker, scatters and broadcasts that cannot be made. */
#include "suite.h"

enum { COUNT = 3 };

typedef gdrt_future_t *(*run_per_fn)(gdrt_t *, const gdrt_task_desc_t *);
static const run_per_fn runs[] = {gdrt_run_per_worker, gdrt_run_per_node};

static const gdrt_task_desc_t good = {.struct_size = sizeof good, .kind = "identify"};

/* The call fails, and so do the first `count` of its outputs. Leaves the array ready for reuse. */
#define assert_refused(call, outputs, count, subject)                                              \
    do {                                                                                           \
        assert_fails(call, GDRT_ERR_INVALID, subject);                                             \
        for (size_t output = 0; output < (count); output++) {                                      \
            assert_fails(outcome((outputs)[output]), GDRT_ERR_INVALID, subject);                   \
            (outputs)[output] = NULL;                                                              \
        }                                                                                          \
    } while (0)

static void assert_refused_by_all(gdrt_t *runtime, gdrt_task_desc_t desc, const char *subject)
{
    gdrt_future_t *input = keep(gdrt_put(rt, "x", 1)), *inputs[COUNT] = {input, input, input};
    gdrt_future_t *outputs[2 * COUNT] = {0};
    for (size_t i = 0; i < COUNT_OF(runs); i++)
        assert_fails(outcome(runs[i](runtime, &desc)), GDRT_ERR_INVALID, subject);
    desc.n_outputs = 2;
    assert_refused(gdrt_submit(runtime, &desc, outputs), outputs, 2, subject);
    assert_refused(gdrt_map(runtime, &desc, NULL, 0, COUNT, outputs), outputs, 2 * COUNT, subject);
    assert_refused(gdrt_map_futures(runtime, &desc, inputs, COUNT, outputs), outputs, 2 * COUNT,
                   subject);
}

TEST(every_way_of_submitting_refuses_a_bad_descriptor_with_failed_futures)
{
    gdrt_future_t *missing = NULL;
    assert_refused_by_all(NULL, good, "NULL");
    assert_refused_by_all(rt, GDRT_TASK_DESC(.kind = NULL), "NULL");
    assert_refused_by_all(rt, GDRT_TASK_DESC(.kind = "no_such_kind"), "no_such_kind");
    assert_refused_by_all(rt, GDRT_TASK_DESC(.kind = "identify", .args_size = 8), "NULL");
    assert_refused_by_all(
        rt, GDRT_TASK_DESC(.kind = "identify", .args = "", .args_size = 16 * MIB + 1), "16 MiB");
    assert_refused_by_all(rt, GDRT_TASK_DESC(.kind = "identify", .n_inputs = 1), "NULL");
    assert_refused_by_all(rt, GDRT_TASK_DESC(.kind = "identify", .inputs = &missing, .n_inputs = 1),
                          "NULL");
    assert_refused_by_all(
        rt, GDRT_TASK_DESC(.kind = "identify", .inputs = &missing, .n_inputs = UINT32_MAX),
        "limit");
    assert_refused_by_all(rt, GDRT_TASK_DESC(.kind = "identify", .where = GDRT_ON_WORKER(-1)),
                          "where");
    assert_refused_by_all(rt, GDRT_TASK_DESC(.kind = "identify", .retries = 65536), "retries");
    assert_refused_by_all(rt, GDRT_TASK_DESC(.kind = "identify", .where = LAST_WORKER + 1),
                          "worker");
}

TEST(a_descriptor_that_cannot_be_read_fails_one_future_for_each_task)
{
    const gdrt_task_desc_t unsized = {.kind = "identify"};
    const struct {
        gdrt_task_desc_t known;
        uint64_t appended;
    } newer = {{.struct_size = sizeof newer, .kind = "identify"}, 1};
    const gdrt_task_desc_t *const descs[] = {NULL, &unsized, &newer.known};
    const char *const subjects[] = {"NULL", "struct_size", "newer"};
    gdrt_future_t *input = keep(gdrt_put(rt, "x", 1)), *inputs[COUNT] = {input, input, input};
    gdrt_future_t *outputs[COUNT] = {0};
    for (size_t i = 0; i < COUNT_OF(descs); i++) {
        assert_refused(gdrt_map(rt, descs[i], NULL, 0, COUNT, outputs), outputs, COUNT,
                       subjects[i]);
        assert_refused(gdrt_map_futures(rt, descs[i], inputs, COUNT, outputs), outputs, COUNT,
                       subjects[i]);
        for (size_t run = 0; run < COUNT_OF(runs); run++)
            assert_fails(outcome(runs[run](rt, descs[i])), GDRT_ERR_INVALID, subjects[i]);
    }
}

TEST(items_of_no_size_are_a_slip)
{
    gdrt_future_t *outputs[COUNT] = {0};
    assert_refused(gdrt_map(rt, &good, "abc", 0, COUNT, outputs), outputs, COUNT, "item_size");
    assert_refused(gdrt_scatter(rt, "abc", 0, 3, COUNT, outputs), outputs, COUNT, "item_size");
}

TEST(a_map_refuses_bad_items)
{
    gdrt_future_t *outputs[COUNT] = {0};
    assert_refused(gdrt_map(rt, &good, NULL, 8, COUNT, outputs), outputs, COUNT, "NULL");
    assert_refused(gdrt_map(rt, &good, "", 16 * MIB + 1, COUNT, outputs), outputs, COUNT, "16 MiB");
    assert_refused(gdrt_map(rt, &good, "", SIZE_MAX / 2 + 1, 2, outputs), outputs, 2, "16 MiB");
    assert_fails(gdrt_map(rt, &good, "abc", 1, COUNT, NULL), GDRT_ERR_INVALID, "outputs", "NULL");
}

TEST(a_map_refuses_missing_futures)
{
    gdrt_future_t *input = keep(gdrt_put(rt, "x", 1)), *outputs[COUNT] = {0};
    assert_refused(gdrt_map_futures(rt, &good, NULL, COUNT, outputs), outputs, COUNT, "NULL");
    assert_fails(gdrt_map_futures(rt, &good, &input, 1, NULL), GDRT_ERR_INVALID, "outputs", "NULL");
    assert_fails(
        gdrt_map_futures(rt, &good, (gdrt_future_t *[]){input, NULL, input}, COUNT, outputs),
        GDRT_ERR_INVALID, "NULL");
    keep_all(outputs, COUNT);
    assert_fails(gdrt_wait(outputs[1], PATIENCE_SECONDS), GDRT_ERR_INVALID, "NULL");
}

/* No array can be that long, so at most its first entry may be written. */
TEST(an_absurd_count_is_refused_without_filling_the_outputs)
{
    gdrt_future_t *input = keep(gdrt_put(rt, "x", 1)), **outputs = new_futures(8);
    gdrt_task_desc_t wide = good;
    wide.n_outputs = 1 << 16;
    assert_fails(gdrt_map(rt, &good, NULL, 0, SIZE_MAX, outputs), GDRT_ERR_INVALID, "count");
    assert_fails(gdrt_map(rt, &wide, "", 8, SIZE_MAX / 8 + 2, outputs + 2), GDRT_ERR_INVALID,
                 "count");
    assert_fails(gdrt_map_futures(rt, &good, &input, SIZE_MAX, outputs + 4), GDRT_ERR_INVALID,
                 "count");
    wide.n_outputs = UINT32_MAX;
    assert_fails(gdrt_map(rt, &wide, NULL, 0, 1, outputs + 6), GDRT_ERR_INVALID, "n_outputs");
    for (size_t i = 1; i < 8; i += 2)
        assert_null(outputs[i]);
}

TEST(a_run_on_every_worker_or_node_takes_no_place_and_one_output)
{
    for (size_t i = 0; i < COUNT_OF(runs); i++) {
        assert_fails(
            outcome(runs[i](rt, &GDRT_TASK_DESC(.kind = "identify", .where = FIRST_WORKER))),
            GDRT_ERR_INVALID, "where");
        assert_fails(outcome(runs[i](rt, &GDRT_TASK_DESC(.kind = "identify", .n_outputs = 2))),
                     GDRT_ERR_INVALID, "output");
        assert_ok(outcome(runs[i](rt, &GDRT_TASK_DESC(.kind = "identify", .n_outputs = 1))));
    }
}

TEST(a_bad_scatter_fails_every_piece)
{
    gdrt_future_t *pieces[COUNT] = {0};
    assert_refused(gdrt_scatter(NULL, "abc", 1, 3, COUNT, pieces), pieces, COUNT, "NULL");
    assert_refused(gdrt_scatter(rt, NULL, 1, 3, COUNT, pieces), pieces, COUNT, "NULL");
    assert_refused(gdrt_scatter(rt, "abc", SIZE_MAX / 2 + 1, 2, COUNT, pieces), pieces, COUNT,
                   "items");
    assert_fails(gdrt_scatter(rt, "abc", 1, 3, COUNT, NULL), GDRT_ERR_INVALID, "pieces", "NULL");
    assert_fails(gdrt_scatter(rt, "abc", 1, 3, 0, pieces), GDRT_ERR_INVALID, "n_pieces");
    assert_null(pieces[0]);
}

TEST(a_bad_broadcast_gives_a_failed_future)
{
    assert_fails(outcome(gdrt_broadcast(NULL, "x", 1)), GDRT_ERR_INVALID, "gdrt_broadcast", "NULL");
    assert_fails(outcome(gdrt_broadcast(rt, NULL, 8)), GDRT_ERR_INVALID, "gdrt_broadcast", "NULL");
    assert_fails(outcome(gdrt_broadcast(rt, "", UINT64_C(1) << 50)), GDRT_ERR_MEMORY,
                 "gdrt_broadcast");
    assert_fails(outcome(gdrt_broadcast(rt, "", SIZE_MAX)), GDRT_ERR_MEMORY, "gdrt_broadcast");
}

/* These would also fail the next start, but this process has none. */
TEST(a_bad_kind_is_refused)
{
    assert_fails(gdrt_register_kind(NULL), GDRT_ERR_INVALID, "NULL");
    assert_fails(gdrt_register_kind(&(gdrt_kind_desc_t){.name = "unsized"}), GDRT_ERR_INVALID,
                 "struct_size");
    assert_fails(gdrt_register_kind(&GDRT_KIND_DESC(.name = NULL)), GDRT_ERR_INVALID, "name");
    assert_fails(gdrt_register_kind(&GDRT_KIND_DESC(.name = "idle", .teardown = free)),
                 GDRT_ERR_INVALID, "idle", "function");
    assert_fails(gdrt_register_kind(&GDRT_KIND_DESC(.name = "gdrt.mine")), GDRT_ERR_INVALID,
                 "reserved");
}

static const struct CMUnitTest tests[] = {
    ENTRY(every_way_of_submitting_refuses_a_bad_descriptor_with_failed_futures),
    ENTRY(a_descriptor_that_cannot_be_read_fails_one_future_for_each_task),
    ENTRY(items_of_no_size_are_a_slip),
    ENTRY(a_map_refuses_bad_items),
    ENTRY(a_map_refuses_missing_futures),
    ENTRY(an_absurd_count_is_refused_without_filling_the_outputs),
    ENTRY(a_run_on_every_worker_or_node_takes_no_place_and_one_output),
    ENTRY(a_bad_scatter_fails_every_piece),
    ENTRY(a_bad_broadcast_gives_a_failed_future),
    ENTRY(a_bad_kind_is_refused),
};

const suite_t submit_misuse_suite = {"submit-misuse", tests, COUNT_OF(tests), NULL};
