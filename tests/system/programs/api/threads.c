/* Several threads that use the API at once, in the driver and in a task. They are POSIX threads,
 * because ThreadSanitizer cannot see how OpenMP's synchronise. */
#include "blends.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

enum { N_THREADS = 4, N_ROUNDS = 50, N_SHARED = 12, BLOCK_SIZE = 4 * KIB };

typedef enum drill { CALL, CANCEL, SHARE, QUEUE, FAIL_APART, USE_TASK } drill_t;

typedef struct team {
    gdrt_t *runtime;
    gdrt_task_t *task; /* NULL in the driver */
    drill_t drill;
    pthread_barrier_t barrier;
    gdrt_future_t *shared[N_SHARED];
    gdrt_queue_t *queue;
    atomic_bool taken[N_THREADS * N_ROUNDS];
} team_t;

typedef struct member {
    pthread_t thread;
    team_t *team;
    uint64_t number;
    bool passed;
} member_t;

static pattern_t shared_pattern(uint64_t i)
{
    return pattern_of(i, i % 3 ? 10 * KIB : 8);
}

static uint32_t any_place(const team_t *team, uint64_t seed)
{
    return draw(1, seed, gdrt_worker_count(team->runtime) + 1);
}

static bool call(team_t *team, uint64_t seed)
{
    gdrt_future_t *first = submit_blend(team->runtime, any_place(team, seed), seed, NULL);
    gdrt_future_t *second = submit_blend(team->runtime, ANY_WORKER, 1, first);
    gdrt_release(first);
    return gives(second, blend_with(1, blend_of(seed)));
}

/* Every thread cancels the same futures, and some of its own. */
static bool cancel(team_t *team, uint64_t seed)
{
    gdrt_future_t *shared = team->shared[seed % N_SHARED];
    gdrt_future_t *own =
        submit_one(team->runtime, "identify", any_place(team, seed), shared, NULL, 0);
    const bool asked = gdrt_cancel(seed % 3 ? own : shared) == GDRT_OK;
    const gdrt_status_t of_own = gdrt_wait(own, PATIENCE_SECONDS),
                        of_shared = gdrt_wait(shared, PATIENCE_SECONDS);
    gdrt_release(own);
    return asked && (of_shared == GDRT_OK || of_shared == GDRT_ERR_CANCELLED) &&
           (of_own == of_shared || (seed % 3 && of_own == GDRT_ERR_CANCELLED));
}

static bool share(team_t *team, uint64_t seed)
{
    const size_t i = seed % N_ROUNDS % N_SHARED;
    const pattern_t pattern = shared_pattern(i);
    uint8_t copy[10 * KIB];
    const void *view;
    size_t size, first;
    return gdrt_wait_any(team->shared, N_SHARED, PATIENCE_SECONDS, &first) == GDRT_OK &&
           gdrt_view(team->shared[i], &view, &size) == GDRT_OK && size == pattern.size &&
           gdrt_get(team->shared[i], copy, size) == GDRT_OK &&
           pattern_match(pattern, view) == size && pattern_match(pattern, copy) == size &&
           finish(submit_verify(team->runtime, ANY_WORKER, team->shared[i], pattern));
}

/* Each takes only after it has added, so the queue cannot be empty. */
static bool add_and_take(team_t *team, uint64_t seed)
{
    gdrt_future_t *future = submit_blend(team->runtime, any_place(team, seed), seed, NULL);
    uint64_t tag;
    return gdrt_queue_add(team->queue, future, seed) == GDRT_OK &&
           gdrt_queue_next(team->queue, PATIENCE_SECONDS, &future, &tag) == GDRT_OK &&
           gives(future, blend_of(tag)) && !atomic_exchange(&team->taken[tag], true);
}

static bool fail_apart(team_t *team, uint64_t seed)
{
    char message[32];
    snprintf(message, sizeof message, "failure %u.", (unsigned)seed);
    gdrt_future_t *future = submit_fail(team->runtime, ANY_WORKER, message);
    const bool told = failed_with(gdrt_wait(future, PATIENCE_SECONDS), GDRT_ERR_TASK, message);
    gdrt_release(future);
    return told;
}

/* Output `seed` is a copy of the input, which all the threads ask for at once. */
static bool use_task(team_t *team, uint64_t seed)
{
    const gdrt_memory_t memory = seed % 10 ? GDRT_MEMORY_HOST : GDRT_MEMORY_DEVICE;
    const void *input;
    void *block, *output;
    if (gdrt_task_input(team->task, 0, memory, &input, NULL) != GDRT_OK ||
        gdrt_task_alloc(team->task, memory, BLOCK_SIZE, &block) != GDRT_OK ||
        gdrt_task_output(team->task, seed, memory, BLOCK_SIZE, &output) != GDRT_OK)
        return false;
    copy_memory(team->task, block, input, BLOCK_SIZE, memory);
    copy_memory(team->task, output, block, BLOCK_SIZE, memory);
    return seed % 2 || gdrt_task_free(team->task, block) == GDRT_OK;
}

static void *run_member(void *argument)
{
    static bool (*const rounds[])(team_t *, uint64_t) = {
        [CALL] = call,          [CANCEL] = cancel,         [SHARE] = share,
        [QUEUE] = add_and_take, [FAIL_APART] = fail_apart, [USE_TASK] = use_task};
    member_t *member = argument;
    team_t *team = member->team;
    pthread_barrier_wait(&team->barrier);
    member->passed = true;
    for (uint64_t round = 0; member->passed && round < N_ROUNDS; round++)
        member->passed = rounds[team->drill](team, member->number * N_ROUNDS + round);
    if (!member->passed)
        say("thread %u failed; its last error: %s", (unsigned)member->number, gdrt_last_error());
    return NULL;
}

/* The calling thread is one of the team, or else only waits for the others to end. */
static bool run_members(team_t *team, bool caller_takes_part)
{
    member_t members[N_THREADS];
    pthread_barrier_init(&team->barrier, NULL, N_THREADS);
    for (size_t i = 0; i < N_THREADS; i++)
        members[i] = (member_t){.team = team, .number = i};
    for (size_t i = caller_takes_part; i < N_THREADS; i++)
        if (pthread_create(&members[i].thread, NULL, run_member, &members[i]) != 0)
            abort();
    if (caller_takes_part)
        run_member(&members[0]);
    bool passed = true;
    for (size_t i = 0; i < N_THREADS; i++) {
        if (i >= caller_takes_part)
            pthread_join(members[i].thread, NULL);
        passed &= members[i].passed;
    }
    pthread_barrier_destroy(&team->barrier);
    return passed;
}

static bool run_team(gdrt_t *runtime, gdrt_task_t *task, drill_t drill, bool caller_takes_part)
{
    team_t team = {
        .runtime = runtime, .task = task, .drill = drill, .queue = gdrt_queue_new(runtime)};
    for (size_t i = 0; i < N_SHARED && (drill == SHARE || drill == CANCEL); i++)
        team.shared[i] = submit_make(runtime, any_place(&team, i), shared_pattern(i), i % 2);
    const bool passed = run_members(&team, caller_takes_part);
    for (size_t i = 0; i < N_SHARED; i++)
        gdrt_release(team.shared[i]);
    gdrt_queue_free(team.queue);
    return passed;
}

static gdrt_status_t run_threads(gdrt_task_t *task)
{
    const drill_t drill = *(const drill_t *)gdrt_task_args(task);
    REQUIRE(task, run_team(gdrt_task_runtime(task), task, drill, true));
    REQUIRE(task, drill == USE_TASK || run_team(gdrt_task_runtime(task), task, drill, false));
    return GDRT_OK;
}

static void register_kinds(void)
{
    gdrt_register("run_threads", run_threads);
}

static void check_in_driver_and_tasks(drill_t drill)
{
    assert_true(run_team(rt, NULL, drill, true));
    assert_ok(outcome(gdrt_run_per_worker(
        rt, &GDRT_TASK_DESC(.kind = "run_threads", .args = &drill, .args_size = sizeof drill))));
}

TEST(threads_submit_and_wait_at_once)
{
    check_in_driver_and_tasks(CALL);
}

TEST(threads_cancel_what_others_wait_for)
{
    check_in_driver_and_tasks(CANCEL);
}

TEST(threads_read_the_same_futures)
{
    check_in_driver_and_tasks(SHARE);
}

TEST(threads_share_a_queue_and_each_future_goes_to_one)
{
    check_in_driver_and_tasks(QUEUE);
}

TEST(each_thread_is_told_of_its_own_failures)
{
    check_in_driver_and_tasks(FAIL_APART);
}

TEST(a_tasks_threads_share_its_inputs_outputs_and_pools)
{
    const drill_t drill = USE_TASK;
    const pattern_t pattern = pattern_of(1, BLOCK_SIZE);
    for (EACH_MEMORY(memory)) {
        gdrt_future_t *input = keep(submit_make(rt, FIRST_WORKER, pattern, memory));
        gdrt_future_t **outputs = new_futures(N_THREADS * N_ROUNDS);
        assert_ok(
            gdrt_submit(rt,
                        &GDRT_TASK_DESC(.kind = "run_threads", .args = &drill,
                                        .args_size = sizeof drill, .inputs = &input, .n_inputs = 1,
                                        .n_outputs = N_THREADS * N_ROUNDS, .where = LAST_WORKER),
                        outputs));
        for (size_t i = 0; i < N_THREADS * N_ROUNDS; i++)
            assert_pattern(outputs[i], pattern);
    }
}

static void *release_until_null(void *futures)
{
    for (gdrt_future_t **future = futures; *future; future++)
        gdrt_release(*future);
    return NULL;
}

TEST(one_thread_releases_what_another_submitted_while_it_runs)
{
    gdrt_future_t *futures[1000 + 1] = {0};
    for (uint64_t i = 0; i + 1 < COUNT_OF(futures); i++)
        futures[i] = submit_make(rt, ANY_WORKER, pattern_of(i, 2 * KIB), GDRT_MEMORY_HOST);
    gdrt_future_t *all = submit_kept(
        GDRT_TASK_DESC(.kind = "identify", .inputs = futures, .n_inputs = COUNT_OF(futures) - 1));
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, release_until_null, futures), 0);
    const gdrt_status_t status = gdrt_wait(all, PATIENCE_SECONDS);
    pthread_join(thread, NULL);
    assert_ok(status);
}

static const struct CMUnitTest tests[] = {
    ENTRY(threads_submit_and_wait_at_once),
    ENTRY(threads_cancel_what_others_wait_for),
    ENTRY(threads_read_the_same_futures),
    ENTRY(threads_share_a_queue_and_each_future_goes_to_one),
    ENTRY(each_thread_is_told_of_its_own_failures),
    ENTRY(a_tasks_threads_share_its_inputs_outputs_and_pools),
    ENTRY(one_thread_releases_what_another_submitted_while_it_runs),
};

const suite_t thread_suite = {"threads", tests, COUNT_OF(tests), register_kinds};
