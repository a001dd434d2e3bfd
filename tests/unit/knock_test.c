/* Joining a job. Rank 0 runs on its progress thread, since a knock blocks. */
#include "net/state.h"
#include "node.h"
#include "unit.h"

enum { WELCOME_WORDS = 100000, UNWANTED = 13 };

static node_t *scheduler;
static fault_t fault;

/* The body is the id that is asked for. */
static void admit(node_t *node, hello_t *hello)
{
    const uint32_t id = (uint32_t)read_u64(&hello->body);
    if (id == UNWANTED) {
        net_refuse(node->net, hello, "kind 'x'\nis missing");
        return;
    }
    writer_t body = {0};
    for (uint64_t word = 0; word < WELCOME_WORDS; word++)
        write_u64(&body, word);
    fault_t ignored; /* the knocker is told */
    if (net_welcome(node->net, hello, id, &body, &ignored))
        node_post_note(node, id, 0, 0);
    writer_free(&body);
}

static void start_scheduler(void)
{
    scheduler = node_open(SCHEDULER_PEER, 0);
    scheduler->on_hello = admit;
    assert_true(loop_start_progress_thread(scheduler->loop, &fault));
}

static letter_t *knock_at(node_t *guest, const void *address, size_t size, uint64_t id,
                          uint64_t patience)
{
    writer_t body = {0};
    write_u64(&body, id);
    letter_t *welcome = net_knock(guest->net, address, size, &body, clock_now() + patience, &fault);
    writer_free(&body);
    return welcome;
}

static letter_t *knock(node_t *guest, uint64_t id)
{
    size_t size;
    const void *address = net_address(scheduler->net, &size);
    return knock_at(guest, address, size, id, PATIENCE);
}

static uint64_t read_counter(const uint64_t *counter)
{
    loop_lock(scheduler->loop);
    const uint64_t value = *counter;
    loop_unlock(scheduler->loop);
    return value;
}

static void assert_can_join(void)
{
    node_t *guest = node_open(NET_NO_ID, 0);
    letter_t *welcome = knock(guest, 5);
    assert_non_null(welcome);
    assert_int_equal(net_self(guest->net), 5);
    assert_int_equal(welcome->size, WELCOME_WORDS * sizeof(uint64_t));
    assert_int_equal(welcome->data[WELCOME_WORDS - 1], WELCOME_WORDS - 1);
    free(welcome);
    node_post_note(guest, SCHEDULER_PEER, 0, 0);
    AWAIT(guest->n_notes == 1 && read_counter(&scheduler->n_notes) == 1);
    assert_int_equal(read_counter(&scheduler->n_failures), 0);
}

static void assert_refused(node_t *guest, uint64_t id, const char *reason)
{
    assert_null(knock(guest, id));
    assert_contains(fault.text, reason);
    assert_int_equal(fault.status, GDRT_ERR_INVALID);
    node_close(guest);
}

static node_t *open_stranger(void)
{
    node_t *guest = node_open(NET_NO_ID, 0);
    guest->net->header.token.words[1]++;
    return guest;
}

TEST(a_newcomer_gets_an_id_and_then_mail_both_ways)
{
    start_scheduler();
    assert_can_join();
}

TEST(each_refusal_gives_its_reason_and_the_job_goes_on)
{
    start_scheduler();
    assert_refused(open_stranger(), 1, "the token is wrong");
    node_t *newer = node_open(NET_NO_ID, 0);
    newer->net->header.version = 77;
    assert_refused(newer, 1, "and this process version 77");
    assert_refused(node_open(NET_NO_ID, 0), UNWANTED, "kind 'x'?is missing");
    assert_can_join();
    assert_refused(node_open(NET_NO_ID, 0), 5, "rank 5 is known already");
}

TEST(an_oversized_hello_is_refused)
{
    start_scheduler();
    writer_t body = {0};
    while (body.size < NET_HELLO_MAX)
        write_u64(&body, 1);
    size_t size;
    const void *address = net_address(scheduler->net, &size);
    assert_null(net_knock(node_open(NET_NO_ID, 0)->net, address, size, &body,
                          clock_now() + PATIENCE, &fault));
    assert_contains(fault.text, "larger than");
    writer_free(&body);
}

TEST(those_that_were_refused_leave_nothing_behind)
{
    start_scheduler();
    assert_refused(node_open(NET_NO_ID, 0), UNWANTED,
                   "is missing"); /* UCX keeps a timer from here */
    const size_t before = count_descriptors();
    for (int i = 0; i < 5; i++) {
        assert_refused(open_stranger(), 1, "the token is wrong");
        assert_refused(node_open(NET_NO_ID, 0), UNWANTED, "is missing");
    }
    AWAIT(count_descriptors() <= before && !read_counter(&scheduler->net->n_refusals));
    assert_int_equal(read_counter(&scheduler->net->peers_capacity), 0);
}

TEST(only_rank_0_admits)
{
    const child_t *worker = child_start(node_open(1, 0), 2, 0);
    assert_null(
        knock_at(node_open(NET_NO_ID, 0), worker->address, worker->address_size, 1, PATIENCE));
    assert_contains(fault.text, "not the scheduler");
}

TEST(a_stopped_scheduler_times_out_and_a_dead_one_fails)
{
    const child_t *child = child_start(node_open(1, 0), SCHEDULER_PEER, 0);
    child_stop(child);
    assert_null(
        knock_at(node_open(NET_NO_ID, 0), child->address, child->address_size, 1, SECOND / 5));
    assert_int_equal(fault.status, GDRT_ERR_TIMEOUT);
    node_t *guest = node_open(NET_NO_ID, 0); /* first, or it might get the same port */
    child_kill(child);
    assert_null(knock_at(guest, child->address, child->address_size, 1, PATIENCE));
    assert_int_equal(fault.status, GDRT_ERR_LOST);
}

int main(int argc, char **argv)
{
    nodes_begin(argc, argv);
    const struct CMUnitTest tests[] = {ENTRY(a_newcomer_gets_an_id_and_then_mail_both_ways),
                                       ENTRY(each_refusal_gives_its_reason_and_the_job_goes_on),
                                       ENTRY(an_oversized_hello_is_refused),
                                       ENTRY(those_that_were_refused_leave_nothing_behind),
                                       ENTRY(only_rank_0_admits),
                                       ENTRY(a_stopped_scheduler_times_out_and_a_dead_one_fails)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
