#include "base/clock.h"
#include "cluster.h"
#include "unit.h"

#define GIB (UINT64_C(1) << 30)

static model_task_t random_task(const cluster_t *cluster, uint64_t n_tasks, uint32_t n_workers,
                                uint64_t *seed)
{
    model_task_t task = {.kind = (uint32_t)random_below(seed, CLUSTER_KINDS)};
    task.duration = random_below(seed, MICROSECOND << 8 * task.kind);
    task.output_size = random_below(seed, UINT64_C(1) << random_below(seed, 30));
    task.fails = random_below(seed, 100) == 0;
    if (random_below(seed, 10) == 0)
        task.where = 1 + (uint32_t)random_below(seed, n_workers);
    for (uint64_t tries = random_below(seed, CLUSTER_MAX_INPUTS + 1), n = 0; n_tasks && tries--;) {
        const uint64_t id = n_tasks - random_below(seed, min_u64(n_tasks, 50));
        if (!cluster_task(cluster, id)->released)
            task.inputs[n++] = id;
    }
    return task;
}

static void run_random_job(uint64_t seed)
{
    uint32_t n_workers = 1 + (uint32_t)random_below(&seed, 1U << random_below(&seed, 9));
    cluster_t *cluster = cluster_new(n_workers);
    for (uint64_t n_tasks = 0; n_tasks < 1000;) {
        const uint64_t choice = random_below(&seed, 100);
        const uint64_t recent = n_tasks - random_below(&seed, min_u64(n_tasks + 1, 50));
        if (choice < 45) {
            n_tasks = cluster_submit(cluster, random_task(cluster, n_tasks, n_workers, &seed));
        } else if (choice < 75) {
            cluster_step(cluster);
        } else if (choice == 99) {
            cluster_add_worker(cluster);
            n_workers++;
        } else if (recent && !cluster_task(cluster, recent)->released) {
            cluster_release(cluster, recent);
        }
    }
    cluster_free(cluster);
}

TEST(random_jobs_run_each_task_once_and_free_each_object_once)
{
    const uint64_t n_seeds = getenv("GDRT_TEST_LONG") ? 3000 : 100;
    for (uint64_t seed = 0; seed < n_seeds; seed++)
        run_random_job(seed);
}

TEST(thousands_of_workers_get_one_task_each)
{
    cluster_t *cluster = cluster_new(4000);
    for (int i = 0; i < 4000; i++)
        cluster_submit(cluster, (model_task_t){.duration = SECOND});
    assert_int_equal(cluster_run(cluster), SECOND);
    cluster_free(cluster);
}

TEST(a_task_goes_to_the_worker_with_most_of_its_input)
{
    cluster_t *cluster = cluster_new(4);
    const uint64_t small = cluster_submit(cluster, (model_task_t){.where = 1, .output_size = GIB});
    const uint64_t large =
        cluster_submit(cluster, (model_task_t){.where = 3, .output_size = 2 * GIB});
    const uint64_t reader = cluster_submit(cluster, (model_task_t){.inputs = {small, large}});
    cluster_run(cluster);
    assert_int_equal(cluster_task(cluster, reader)->worker, 2);
    cluster_free(cluster);
}

TEST(nothing_stays_queued_behind_a_slow_task_while_a_worker_is_idle)
{
    cluster_t *cluster = cluster_new(3);
    const uint64_t slow = 200;
    for (uint64_t id = 1; id <= 1000; id++)
        cluster_submit(cluster, (model_task_t){.duration = id == slow ? 60 * SECOND : MICROSECOND});
    cluster_run(cluster);
    for (uint64_t id = 1; id <= 1000; id++)
        assert_true(id == slow || cluster_task(cluster, id)->ended_at < SECOND);
    cluster_free(cluster);
}

TEST(a_worker_that_joins_late_takes_its_share)
{
    cluster_t *cluster = cluster_new(1);
    for (int i = 0; i < 10; i++)
        cluster_submit(cluster, (model_task_t){.duration = SECOND});
    cluster_step(cluster);
    cluster_add_worker(cluster);
    assert_in_range(cluster_run(cluster), 5 * SECOND, 6 * SECOND);
    cluster_free(cluster);
}

static void feed(sched_t *sched, mailbag_t *actions, uint32_t from, message_type_t type,
                 const void *body, size_t size)
{
    fault_t fault;
    const sched_event_t message = {SCHED_MESSAGE, 0, from, type, reader_of(body, size)};
    assert_true(sched_step(sched, &message, actions, &fault));
    assert_true(sched_step(sched, &(sched_event_t){.kind = SCHED_DISPATCH}, actions, &fault));
}

/* Whether the second of two workers gets one of three splits, when the first has their input and
 * has been stuck for a minute. */
static bool moves_a_split(uint64_t input_size)
{
    sched_t *sched = sched_new(2);
    mailbag_t actions = {0};
    fault_t fault;
    for (uint32_t peer = 1; peer <= 2; peer++)
        assert_true(sched_step(sched, &(sched_event_t){.kind = SCHED_WORKER_JOINED, .peer = peer},
                               &actions, &fault));
    const wire_submit_t make = {.id = 1, .n_outputs = 1};
    const struct {
        wire_done_t done;
        wire_object_t output;
    } made = {{.id = 1}, {.id = 1, .size = input_size, .owner = 1, .home = HOME_HOST}};
    const struct {
        wire_shuffle_t head;
        uint64_t inputs[3];
    } shuffle = {{.id = 2, .split_kind = 1, .n_inputs = 3, .n_partitions = 2}, {1, 1, 1}};
    feed(sched, &actions, 0, MSG_SUBMIT, &make, sizeof make);
    feed(sched, &actions, 1, MSG_DONE, &made, sizeof made);
    feed(sched, &actions, 0, MSG_SHUFFLE, &shuffle, sizeof shuffle);
    assert_true(sched_step(sched, &(sched_event_t){.kind = SCHED_DISPATCH, .now = 60 * SECOND},
                           &actions, &fault));
    uint32_t kind;
    const bool moved = sched_current_kind(sched, 2, &kind);
    mailbag_free(&actions);
    sched_free(sched);
    return moved;
}

TEST(a_split_stays_with_a_large_input)
{
    assert_true(moves_a_split(128 << 10));
    assert_false(moves_a_split(GIB));
}

/* A scheduler with one worker, which has been told of nothing. */
static bool accepts(uint32_t from, message_type_t type, const void *body, size_t size)
{
    sched_t *sched = sched_new(1);
    mailbag_t actions = {0};
    fault_t fault;
    const sched_event_t joined = {.kind = SCHED_WORKER_JOINED, .peer = 1};
    const sched_event_t message = {SCHED_MESSAGE, 0, from, type, reader_of(body, size)};
    assert_true(sched_step(sched, &joined, &actions, &fault));
    const bool accepted = sched_step(sched, &message, &actions, &fault);
    mailbag_free(&actions);
    sched_free(sched);
    return accepted;
}

TEST(messages_that_make_no_sense_are_rejected)
{
    const wire_submit_t good = {.id = 1, .worker = ANY_WORKER, .n_outputs = 1};
    wire_submit_t bad[] = {good, good, good, good, good, good};
    bad[0].id = id_first(5);
    bad[1].kind = 1;
    bad[2].worker = 1;
    bad[3].n_inputs = 1;
    bad[4].n_outputs = 0;
    bad[5].args_size = UINT64_MAX;
    assert_true(accepts(0, MSG_SUBMIT, &good, sizeof good));
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(accepts(0, MSG_SUBMIT, &bad[i], sizeof good));
    const uint64_t unknown[] = {9, 0};
    for (message_type_t type = MSG_SUBMIT; type <= MSG_LOST; type++)
        assert_false(accepts(1, type, unknown, sizeof unknown));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_jobs_run_each_task_once_and_free_each_object_once),
        cmocka_unit_test(thousands_of_workers_get_one_task_each),
        cmocka_unit_test(a_task_goes_to_the_worker_with_most_of_its_input),
        cmocka_unit_test(nothing_stays_queued_behind_a_slow_task_while_a_worker_is_idle),
        cmocka_unit_test(a_worker_that_joins_late_takes_its_share),
        cmocka_unit_test(a_split_stays_with_a_large_input),
        cmocka_unit_test(messages_that_make_no_sense_are_rejected)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
