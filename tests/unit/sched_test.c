/* The scheduler's containers, and its checks on messages. tests/simulation has the rest. */
#include "sched/queue.h"
#include "sched/sched.h"
#include "unit.h"

typedef struct item {
    ticket_t ticket;
    int64_t rank, order;
} item_t;

static const item_t *find_best(const item_t *items, size_t count)
{
    const item_t *best = NULL;
    for (const item_t *item = items; item < items + count; item++)
        if (item->ticket.queue && (!best || item->rank > best->rank ||
                                   (item->rank == best->rank && item->order < best->order)))
            best = item;
    return best;
}

TEST(a_queue_gives_the_highest_rank_first_and_keeps_order_within_one)
{
    item_t items[64] = {0};
    queue_t queue;
    queue_init(&queue, NULL);
    uint64_t seed = 1;
    for (int64_t step = 1; step < 100000; step++) {
        item_t *item = &items[random_below(&seed, COUNT_OF(items))];
        if (item->ticket.queue) {
            queue_remove(&item->ticket);
        } else {
            const bool first = random_below(&seed, 2);
            item->rank = (int64_t)random_below(&seed, 7) - 3 - step / 20000;
            item->order = first ? -step : step;
            assert_true(queue_push(&queue, &item->ticket, item->rank, first));
        }
        assert_ptr_equal(queue_first(&queue), find_best(items, COUNT_OF(items)));
    }
    queue_free(&queue);
}

/* A scheduler with a driver and one host worker, which has been told of nothing. */
static bool accepts(uint32_t from, message_type_t type, const void *body, size_t size)
{
    sched_t *sched = sched_new(&(sched_config_t){2, (bool[]){false, true}, UINT64_MAX});
    mailbag_t actions = {0};
    fault_t fault;
    for (uint32_t peer = 0; peer < 2; peer++) {
        const sched_event_t joined = {
            .kind = SCHED_PEER_JOINED, .peer = peer, .joined = &(sched_peer_t){.works = peer}};
        assert_true(sched_step(sched, &joined, &actions, &fault));
    }
    const sched_event_t message = {.peer = from, .type = type, .body = reader_of(body, size)};
    const bool accepted = sched_step(sched, &message, &actions, &fault);
    mailbag_free(&actions);
    sched_free(sched);
    return accepted;
}

TEST(messages_that_make_no_sense_are_rejected)
{
    const wire_submit_t good = {.id = 1, .worker = ANY_WORKER, .n_outputs = 1};
    wire_submit_t bad[] = {good, good, good, good, good, good, good, good, good};
    bad[0].id = id_first(5);
    bad[1].kind = 2;
    bad[2].worker = 1;
    bad[3].n_inputs = 1;
    bad[4].n_outputs = 0;
    bad[5].args_size = UINT32_MAX;
    bad[6].kind = 1; /* which needs a GPU */
    bad[7].parent = 9;
    bad[8].retries = WIRE_MAX_RETRIES + 1;
    assert_true(accepts(0, MSG_SUBMIT, &good, sizeof good));
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(accepts(0, MSG_SUBMIT, &bad[i], sizeof good));
    const uint64_t unknown[] = {9, 0};
    for (message_type_t type = MSG_SUBMIT; type <= MSG_LOST; type++)
        assert_false(accepts(1, type, unknown, sizeof unknown));
    bad[0].id = id_first(2);
    assert_false(accepts(2, MSG_SUBMIT, &bad[0], sizeof good));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_queue_gives_the_highest_rank_first_and_keeps_order_within_one),
        cmocka_unit_test(messages_that_make_no_sense_are_rejected)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
