/* What multi-rank tasks compute, and that they never deadlock. One rank of any role runs these. */
#include "gpu.h"
#include "team_kinds.h"

enum { SIZE = 24 * KIB, N_OUTPUTS = 4 };

/* The members' shares are uneven, and of several members the first has none. */
static pattern_t share_of(const gdrt_task_t *task, pattern_t whole)
{
    const uint64_t member = member_of(task), width = width_of(task),
                   parts = width * (width - 1) / 2;
    if (width == 1)
        return whole;
    const uint64_t begin = whole.size * (member * (member - 1) / 2) / parts;
    const uint64_t end = whole.size * (member * (member + 1) / 2) / parts;
    return pattern_slice(whole, begin, end - begin);
}

/* Input 0 is the arguments' pattern. It comes out in each memory, forwarded, and not at all. */
static gdrt_status_t share_out(gdrt_task_t *task)
{
    const pattern_t whole = *(const pattern_t *)gdrt_task_args(task), share = share_of(task, whole);
    TRY(verify_input(task, 0, whole));
    MPI_Barrier(gdrt_task_comm(task));
    if (share.size == 0)
        return GDRT_OK;
    TRY(output_pattern(task, 0, share, GDRT_MEMORY_DEVICE));
    TRY(output_pattern(task, 1, share, GDRT_MEMORY_HOST));
    return gdrt_task_forward(task, 2, 0, share.start - whole.start, share.size);
}

/* Its item is the arguments, or else input 0. */
static gdrt_status_t check_item(gdrt_task_t *task)
{
    const pattern_t expected = pattern_of(gdrt_task_index(task), sizeof(uint64_t));
    if (gdrt_task_input_count(task))
        TRY(verify_input(task, 0, expected));
    else
        REQUIRE(task, pattern_match(expected, gdrt_task_args(task)) == expected.size);
    return call_the_roll(task);
}

static gdrt_status_t delegate(gdrt_task_t *task)
{
    for (uint32_t round = 0; round < 2; round++) {
        uint64_t leaves;
        const uint32_t depth = (member_of(task) + round) % 3;
        gdrt_future_t *tree = submit_tree(gdrt_task_runtime(task), depth);
        assert_ok(gdrt_get(tree, &leaves, sizeof leaves));
        assert_int_equal(leaves, 1U << depth);
        gdrt_release(tree);
        MPI_Barrier(gdrt_task_comm(task));
    }
    return call_the_roll(task);
}

static gdrt_status_t route_around_the_ring(gdrt_task_t *task)
{
    const uint32_t member = member_of(task), width = width_of(task);
    const int32_t next = (int32_t)((member + 1) % width);
    uint32_t record = member;
    uint64_t n_received;
    gdrt_exchange_t *exchange;
    TRY(gdrt_exchange_new(gdrt_task_runtime(task), gdrt_task_comm(task), &exchange));
    for (uint32_t step = 1; step <= width; step++) {
        gdrt_exchange_start_route(exchange,
                                  &GDRT_ROUTE_DESC(.record_size = sizeof record, .records = &record,
                                                   .destinations = &next, .n_records = 1,
                                                   .recv = &record, .recv_capacity = 1));
        assert_ok(gdrt_exchange_wait(exchange, PATIENCE_SECONDS, &n_received));
        assert_true(n_received == 1 && record == (member + width - step) % width);
    }
    gdrt_exchange_free(exchange);
    return call_the_roll(task);
}

/* MPI packs a strided message in the sender's later calls, and this sender makes none. */
static gdrt_status_t send_and_leave(gdrt_task_t *task)
{
    static char strided[2 * MIB], packed[MIB];
    if (member_of(task) == 1) {
        MPI_Recv(packed, sizeof packed, MPI_CHAR, 0, 0, gdrt_task_comm(task), MPI_STATUS_IGNORE);
        return GDRT_OK;
    }
    MPI_Datatype type;
    MPI_Request request;
    MPI_Type_vector(KIB, KIB, 2 * KIB, MPI_CHAR, &type);
    MPI_Type_commit(&type);
    MPI_Send_init(strided, 1, type, 1, 0, gdrt_task_comm(task), &request);
    MPI_Start(&request);
    MPI_Request_free(&request);
    MPI_Type_free(&type);
    return GDRT_OK;
}

static int raise_when_freed(MPI_Comm comm, int key, void *name, void *unused)
{
    (void)comm, (void)key, (void)unused;
    flag_raise(name);
    free(name);
    return MPI_SUCCESS;
}

static gdrt_status_t watch_comm(gdrt_task_t *task)
{
    int key;
    if (member_of(task) + 1 == width_of(task)) {
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, raise_when_freed, &key, NULL);
        MPI_Comm_set_attr(gdrt_task_comm(task), key, strdup(gdrt_task_args(task)));
        MPI_Comm_free_keyval(&key);
    }
    return call_the_roll(task);
}

static gdrt_status_t set_up_without_a_comm(gdrt_task_t *task, void **state)
{
    (void)state;
    REQUIRE(task, gdrt_task_comm(task) == MPI_COMM_NULL);
    return GDRT_OK;
}

static void register_kinds(void)
{
    gdrt_register("share_out", share_out);
    gdrt_register("check_item", check_item);
    gdrt_register("send_and_leave", send_and_leave);
    gdrt_register("delegate", delegate);
    gdrt_register("route_around_the_ring", route_around_the_ring);
    gdrt_register_kind(
        &GDRT_KIND_DESC(.name = "watch_comm", .host = watch_comm, .setup = set_up_without_a_comm));
}

TEST(every_width_gets_a_communicator_of_that_many_workers)
{
    for (uint32_t width = 1; width <= widest(); width++)
        assert_roll_call(keep(submit_roll_call(width)), width);
}

TEST(only_the_function_has_the_communicator_and_then_it_is_freed)
{
    assert_roll_call(submit_team("watch_comm", widest(), flag("freed", 0)), widest());
    assert_true(flag_await(flag("freed", 0)));
    assert_true(gdrt_task_comm(NULL) == MPI_COMM_NULL);
}

TEST(two_multi_rank_tasks_queued_among_ordinary_ones_do_not_deadlock)
{
    enum { N_ORDINARY = 30 };
    const uint32_t width = widest() / 2 + 1; /* so that they cannot run side by side */
    gdrt_future_t **ordinary = new_futures(N_ORDINARY), **teams = new_futures(2);
    for (size_t i = 0; i < N_ORDINARY; i++) {
        ordinary[i] = submit_identify(rt, i % 2 ? ANY_WORKER : GDRT_ON_WORKER(i / 2 % widest()));
        if (i == N_ORDINARY / 3 || i == 2 * N_ORDINARY / 3)
            teams[i > N_ORDINARY / 2] = submit_roll_call(width);
    }
    assert_ok(gdrt_wait_all(ordinary, N_ORDINARY, PATIENCE_SECONDS));
    assert_roll_call(teams[0], width);
    assert_roll_call(teams[1], width);
}

static gdrt_future_t **submit_share_out(gdrt_future_t *input, pattern_t pattern, uint32_t width)
{
    gdrt_future_t **outputs = new_futures(N_OUTPUTS);
    assert_ok(gdrt_submit(rt,
                          &GDRT_TASK_DESC(.kind = "share_out", .args = &pattern,
                                          .args_size = sizeof pattern, .inputs = &input,
                                          .n_inputs = 1, .n_outputs = N_OUTPUTS, .n_ranks = width),
                          outputs));
    return outputs;
}

TEST(every_member_reads_the_inputs_and_outputs_are_joined_in_rank_order)
{
    const uint64_t sizes[] = {0, 7, SIZE};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const pattern_t pattern = pattern_of(i, sizes[i]);
        gdrt_future_t *input = keep(submit_make(rt, ANY_WORKER, pattern, GDRT_MEMORY_DEVICE));
        for (uint32_t width = 1; width <= widest(); width++) {
            gdrt_future_t **outputs = submit_share_out(input, pattern, width);
            for (size_t output = 0; output < N_OUTPUTS - 1; output++)
                assert_pattern(outputs[output], pattern);
            assert_pattern(outputs[N_OUTPUTS - 1], pattern_of(0, 0));
        }
    }
}

TEST(a_published_buffer_goes_through_a_chain_of_teams_and_ordinary_tasks)
{
    const pattern_t pattern = pattern_of(1, SIZE);
    const buffer_t buffer = buffer_new(pattern, has_gpu() && !is_under_gdrt_main);
    gdrt_future_t *published = publish(buffer, NULL), *last = published;
    for (uint32_t link = 0; link < 6; link++) {
        last = submit_share_out(last, pattern, widest() - link % widest())[(link + 2) % 3];
        if (link % 2)
            last = keep(submit_copy(rt, ANY_WORKER, last, GDRT_MEMORY_DEVICE));
    }
    assert_finishes(gdrt_withdraw(published));
    buffer_free(buffer);
    assert_pattern(last, pattern);
}

TEST(each_task_of_a_map_is_a_team_with_its_own_index_and_item)
{
    enum { COUNT = 7 };
    const uint32_t width = (widest() + 1) / 2;
    const gdrt_task_desc_t desc = GDRT_TASK_DESC(.kind = "check_item", .n_ranks = width);
    uint64_t items[COUNT];
    gdrt_future_t **inputs = new_futures(COUNT), **results = new_futures(2 * COUNT);
    for (uint64_t i = 0; i < COUNT; i++) {
        pattern_fill(pattern_of(i, sizeof *items), (uint8_t *)&items[i]);
        inputs[i] = submit_make(rt, ANY_WORKER, pattern_of(i, sizeof *items), i % 2);
    }
    assert_ok(gdrt_map(rt, &desc, items, sizeof *items, COUNT, results));
    assert_ok(gdrt_map_futures(rt, &desc, inputs, COUNT, results + COUNT));
    for (size_t i = 0; i < 2 * COUNT; i++)
        assert_roll_call(results[i], width);
}

TEST(members_submit_and_wait_between_their_mpi_calls)
{
    for (uint32_t width = 1; width <= widest(); width++)
        assert_roll_call(submit_team("delegate", width, NULL), width);
}

TEST(members_make_an_exchange_on_their_communicator)
{
    for (uint32_t width = 1; width <= widest(); width++)
        assert_roll_call(submit_team("route_around_the_ring", width, NULL), width);
}

TEST(a_send_that_a_member_leaves_behind_still_arrives)
{
    SKIP_IF(widest() < 2, "there is nobody to send to");
    assert_ok(gdrt_wait(submit_team("send_and_leave", 2, NULL), PATIENCE_SECONDS));
}

static void run_a_mixture(uint64_t seed)
{
    enum { COUNT = 40 };
    const char *const kinds[] = {"roll_call", "roll_call", "delegate"};
    gdrt_future_t *tasks[COUNT];
    uint32_t widths[COUNT];
    for (uint64_t i = 0; i < COUNT; i++) {
        const uint64_t own = seed * COUNT + i;
        const uint32_t depth = 2;
        widths[i] = draw(own, 0, 2) ? 1 + (uint32_t)draw(own, 1, widest()) : 0;
        gdrt_task_desc_t desc =
            GDRT_TASK_DESC(.kind = widths[i]         ? kinds[draw(own, 2, 3)]
                                   : draw(own, 2, 2) ? "identify"
                                                     : "grow_tree",
                           .args = &depth, .args_size = sizeof depth,
                           .inputs = &tasks[draw(own, 3, i ? i : 1)],
                           .n_inputs = i && draw(own, 4, 3) == 0,
                           .priority = (int32_t)draw(own, 5, 3) - 1, .n_ranks = widths[i]);
        if (!widths[i])
            desc.where = (uint32_t)draw(own, 6, gdrt_worker_count(rt) + 1);
        tasks[i] = submit_kept(desc);
    }
    assert_ok(gdrt_wait_all(tasks, COUNT, PATIENCE_SECONDS));
    for (size_t i = 0; i < COUNT; i++)
        if (widths[i])
            assert_roll_call(tasks[i], widths[i]);
}

TEST(seeded_mixtures_of_teams_and_nested_tasks_finish)
{
    for (uint32_t seed = 0; seed < rounds(2); seed++)
        run_a_mixture(seed);
}

static const struct CMUnitTest tests[] = {
    ENTRY(every_width_gets_a_communicator_of_that_many_workers),
    ENTRY(only_the_function_has_the_communicator_and_then_it_is_freed),
    ENTRY(two_multi_rank_tasks_queued_among_ordinary_ones_do_not_deadlock),
    ENTRY(every_member_reads_the_inputs_and_outputs_are_joined_in_rank_order),
    ENTRY(a_published_buffer_goes_through_a_chain_of_teams_and_ordinary_tasks),
    ENTRY(each_task_of_a_map_is_a_team_with_its_own_index_and_item),
    ENTRY(members_submit_and_wait_between_their_mpi_calls),
    ENTRY(members_make_an_exchange_on_their_communicator),
    ENTRY(a_send_that_a_member_leaves_behind_still_arrives),
    ENTRY(seeded_mixtures_of_teams_and_nested_tasks_finish),
};

const suite_t team_work_suite = {"team-work", tests, COUNT_OF(tests), register_kinds};
