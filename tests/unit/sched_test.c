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

typedef struct message {
    uint32_t from;
    message_type_t type;
    const void *body;
    size_t size;
} message_t;

#define WORDS(from, type, ...)                                                                     \
    ((message_t){from, type, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__})})
#define WHOLE(from, type, body) ((message_t){from, type, &(body), sizeof(body)})
#define ACCEPTS_LAST(...)                                                                          \
    accepts_last((message_t[]){__VA_ARGS__}, sizeof((message_t[]){__VA_ARGS__}) / sizeof(message_t))

enum { N_PEERS = 3 };

/* A new scheduler has a driver that joins phases, and two workers that do not. The second has a GPU
 * if `has_gpu`. It must accept all the messages before the last. */
static bool accepts_last_with(bool has_gpu, const message_t *messages, size_t count)
{
    sched_t *sched =
        sched_new(&(sched_config_t){2, (bool[]){false, true}, .pending_limit = UINT64_MAX});
    mailbag_t actions = {0};
    fault_t fault;
    for (uint32_t peer = 0; peer < N_PEERS; peer++) {
        const sched_peer_t joined = {
            .works = peer, .gpu_streams = has_gpu && peer == 2, .joins_phases = !peer};
        const sched_event_t event = {.kind = SCHED_PEER_JOINED, .peer = peer, .joined = &joined};
        assert_true(sched_step(sched, &event, &actions, &fault));
    }
    bool accepted = true;
    for (const message_t *at = messages; at < messages + count; at++) {
        assert_true(accepted);
        assert_true(sched_step(sched, &(sched_event_t){.kind = SCHED_DISPATCH}, &actions, &fault));
        const sched_event_t event = {
            .peer = at->from, .type = at->type, .body = reader_of(at->body, at->size)};
        accepted = sched_step(sched, &event, &actions, &fault);
    }
    mailbag_free(&actions);
    sched_free(sched);
    return accepted;
}

static bool accepts_last(const message_t *messages, size_t count)
{
    return accepts_last_with(false, messages, count);
}

static bool accepts(uint32_t from, message_type_t type, const void *body, size_t size)
{
    return ACCEPTS_LAST({from, type, body, size});
}

TEST(messages_that_make_no_sense_are_rejected)
{
    const wire_submit_t good = {.id = 1, .worker = ANY_WORKER, .n_outputs = 1};
    wire_submit_t bad[] = {good, good, good, good, good, good, good, good, good};
    bad[0].id = id_first(5);
    bad[1].kind = 2;
    bad[2].worker = 2;
    bad[3].n_inputs = 1;
    bad[4].n_outputs = 0;
    bad[5].args_size = UINT32_MAX;
    bad[6].kind = 1; /* which needs a GPU */
    bad[7].parent = 9;
    bad[8].pin = PIN_DEVICELESS + 1;
    assert_true(accepts(0, MSG_SUBMIT, &good, sizeof good));
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(accepts(0, MSG_SUBMIT, &bad[i], sizeof good));
    const uint64_t unknown[] = {9, 0};
    for (message_type_t type = MSG_SUBMIT; type <= MSG_LOST; type++)
        assert_false(accepts(1, type, unknown, sizeof unknown));
    bad[0].id = id_first(N_PEERS);
    assert_false(accepts(N_PEERS, MSG_SUBMIT, &bad[0], sizeof good));
}

TEST(a_map_that_makes_no_sense_is_rejected)
{
    const struct three_items {
        wire_map_t head;
        char items[16];
    } good = {{{.id = 1, .worker = ANY_WORKER, .n_outputs = 2, .args_size = 5}, 3, true}, ""};
    struct three_items bad[] = {good, good, good, good, good, good, good, good};
    bad[0].head.count = 0;
    bad[1].head.count = 4; /* for which there are too few items */
    bad[2].head.first.n_outputs = WIRE_MAX_FAN;
    bad[3].head.first.id = id_first(1) - 4;
    bad[4].head.first.index = NO_INDEX - 2;
    bad[5].head.first.worker = 2;
    bad[6].head.first.n_inputs = 1;
    bad[7].head = (wire_map_t){good.head.first, WIRE_MAX_MAP + 1, false};
    const message_t map = WHOLE(0, MSG_MAP, good);
    assert_true(ACCEPTS_LAST(map, WORDS(0, MSG_RELEASE, 6, 1, 2, 3, 4, 5)));
    assert_false(ACCEPTS_LAST(map, WORDS(0, MSG_RELEASE, 6, 7)));
    assert_false(ACCEPTS_LAST(map, WORDS(0, MSG_RELEASE, 1, 1)));
    assert_false(ACCEPTS_LAST(map, {0, MSG_RELEASE, NULL, 0}));
    assert_false(ACCEPTS_LAST(WORDS(0, MSG_PROMISE, 6), map));
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(accepts(0, MSG_MAP, &bad[i], sizeof good));
}

/* Its first member, with the ids 1 and 2, goes to peer 2, and its second, 3 and 4, to peer 1. */
static const wire_gang_t pair = {{.id = 1, .worker = ANY_WORKER, .n_outputs = 2}, 2};

TEST(a_gang_that_makes_no_sense_is_rejected)
{
    wire_gang_t bad[] = {pair, pair, pair, pair, pair, pair, pair, pair, pair, pair, pair};
    bad[0].size = 0;
    bad[1].size = 3;
    bad[2].size = (UINT64_C(1) << 63) + 1; /* times n_outputs, it wraps round to 2 */
    bad[3].first.n_outputs = WIRE_MAX_FAN;
    bad[4].first.parent = 9;
    bad[5].first.retries = 1;
    bad[6].first.worker = 0;
    bad[7].first.kind = 1;
    bad[8].first.kind = 2;
    bad[9].first.n_inputs = 1;
    bad[10].first.id = id_first(1) - 4; /* its last ids are another peer's */
    assert_true(accepts(0, MSG_GANG, &pair, sizeof pair));
    assert_false(accepts(0, MSG_GANG, &pair, sizeof pair.first));
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(accepts(0, MSG_GANG, &bad[i], sizeof pair));
    assert_false(ACCEPTS_LAST(WORDS(0, MSG_PROMISE, 4), WHOLE(0, MSG_GANG, pair)));
}

TEST(a_gang_may_not_be_wider_than_the_workers_that_suit_it)
{
    wire_gang_t gang = pair;
    gang.first.kind = 1;
    for (gang.size = 1; gang.size <= 2; gang.size++)
        assert_int_equal(accepts_last_with(true, &WHOLE(0, MSG_GANG, gang), 1), gang.size == 1);
}

TEST(only_a_member_is_ready_and_only_before_the_start)
{
    const message_t gang = WHOLE(0, MSG_GANG, pair), task = WHOLE(0, MSG_SUBMIT, pair.first);
    const message_t first = WORDS(2, MSG_READY, 1), second = WORDS(1, MSG_READY, 3);
    assert_true(ACCEPTS_LAST(gang, first, second));
    assert_false(ACCEPTS_LAST(gang, first, second, first));
    assert_false(ACCEPTS_LAST(gang, WORDS(1, MSG_READY, 1)));
    assert_false(ACCEPTS_LAST(gang, WORDS(0, MSG_READY, 1)));
    assert_false(ACCEPTS_LAST(gang, WORDS(2, MSG_READY, 2)));
    assert_false(ACCEPTS_LAST(gang, {2, MSG_READY, NULL, 0}));
    for (uint32_t peer = 1; peer < N_PEERS; peer++)
        assert_false(ACCEPTS_LAST(task, WORDS(peer, MSG_READY, 1)));
}

TEST(a_member_is_done_only_after_the_start)
{
    const struct {
        wire_done_t head;
        wire_object_t outputs[2];
    } result = {{.id = 1}, {{.id = 1, .owner = 2}, {.id = 2, .owner = 2}}};
    const message_t gang = WHOLE(0, MSG_GANG, pair), done = WHOLE(2, MSG_DONE, result);
    const message_t first = WORDS(2, MSG_READY, 1), second = WORDS(1, MSG_READY, 3);
    assert_true(ACCEPTS_LAST(gang, first, second, done));
    assert_false(ACCEPTS_LAST(gang, first, done));
    /* Workers that were told to stop ignore the start, and return their members. */
    assert_true(
        ACCEPTS_LAST(gang, first, second, WORDS(2, MSG_RETURNED, 1), WORDS(1, MSG_RETURNED, 3)));
}

TEST(a_promise_is_made_once_and_settled_once_by_its_own_client)
{
    const wire_object_t object = {.id = 1}, foreign = {.id = 1, .owner = 1};
    writer_t batch = {0};
    write_failure(&batch, MSG_RENEGE, &(wire_failure_t){1, GDRT_ERR_SYSTEM, "no"});
    reader_t messages = reader_of(batch.data, batch.size), body = {0};
    uint32_t type;
    assert_true(message_next(&messages, &type, &body));
    const message_t promise = WORDS(0, MSG_PROMISE, 1);
    const message_t ends[] = {WHOLE(0, MSG_PUT, object), {0, MSG_RENEGE, body.at, body.left}};
    for (const message_t *end = ends; end < ends + COUNT_OF(ends); end++) {
        assert_true(ACCEPTS_LAST(promise, *end));
        assert_true(ACCEPTS_LAST(promise, WORDS(0, MSG_RELEASE, 1), *end));
        assert_false(ACCEPTS_LAST(promise, ends[0], *end));
        assert_false(ACCEPTS_LAST(promise, ends[1], *end));
        assert_false(ACCEPTS_LAST(promise, {1, end->type, end->body, end->size}));
        assert_false(ACCEPTS_LAST(promise, {0, end->type, end->body, sizeof(uint64_t)}));
        assert_false(ACCEPTS_LAST(WHOLE(0, MSG_SUBMIT, pair.first), *end));
    }
    assert_false(ACCEPTS_LAST(ends[1]));
    assert_false(ACCEPTS_LAST(promise, promise));
    assert_false(ACCEPTS_LAST(promise, WHOLE(0, MSG_PUT, foreign)));
    assert_false(ACCEPTS_LAST(promise, WORDS(0, MSG_BROADCAST, 1)));
    assert_false(accepts(0, MSG_PROMISE, NULL, 0));
    writer_free(&batch);
}

TEST(a_presence_or_an_arrival_that_makes_no_sense_is_rejected)
{
    assert_true(ACCEPTS_LAST(WORDS(1, MSG_PRESENCE, PRESENCE_AWAY)));
    assert_false(ACCEPTS_LAST(WORDS(0, MSG_PRESENCE, PRESENCE_AWAY)));
    assert_false(ACCEPTS_LAST(WORDS(1, MSG_PRESENCE, PRESENCE_AWAY + 1)));
    assert_false(accepts(1, MSG_PRESENCE, NULL, 0));
    const message_t end = WORDS(0, MSG_ARRIVE, MEETING_PHASE_END),
                    stop = WORDS(0, MSG_ARRIVE, MEETING_STOP);
    assert_true(ACCEPTS_LAST(end, end, stop, WORDS(1, MSG_ARRIVE, MEETING_STOP)));
    assert_false(ACCEPTS_LAST(WHOLE(0, MSG_SUBMIT, pair.first), end, stop));
    assert_false(ACCEPTS_LAST(stop, end));
    assert_false(ACCEPTS_LAST(WORDS(1, MSG_ARRIVE, MEETING_PHASE_END)));
    assert_false(ACCEPTS_LAST(WORDS(0, MSG_ARRIVE, MEETING_NONE)));
    assert_false(ACCEPTS_LAST(WORDS(0, MSG_ARRIVE, MEETING_STOP + 1)));
    assert_false(accepts(0, MSG_ARRIVE, NULL, 0));
}

TEST(only_a_worker_goes_into_quarantine_and_only_once)
{
    writer_t text = {0};
    write_text(&text, "its GPU has failed");
    const message_t from_worker = {2, MSG_QUARANTINE, text.data, text.size};
    assert_true(ACCEPTS_LAST(from_worker));
    assert_false(ACCEPTS_LAST(from_worker, from_worker));
    assert_false(accepts(0, MSG_QUARANTINE, text.data, text.size));
    assert_false(accepts(2, MSG_QUARANTINE, NULL, 0));
    writer_free(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_queue_gives_the_highest_rank_first_and_keeps_order_within_one),
        cmocka_unit_test(only_a_worker_goes_into_quarantine_and_only_once),
        cmocka_unit_test(messages_that_make_no_sense_are_rejected),
        cmocka_unit_test(a_map_that_makes_no_sense_is_rejected),
        cmocka_unit_test(a_gang_that_makes_no_sense_is_rejected),
        cmocka_unit_test(a_gang_may_not_be_wider_than_the_workers_that_suit_it),
        cmocka_unit_test(only_a_member_is_ready_and_only_before_the_start),
        cmocka_unit_test(a_member_is_done_only_after_the_start),
        cmocka_unit_test(a_promise_is_made_once_and_settled_once_by_its_own_client),
        cmocka_unit_test(a_presence_or_an_arrival_that_makes_no_sense_is_rejected)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
