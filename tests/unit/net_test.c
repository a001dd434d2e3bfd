/* Three peers in one process, over real UCX. The stranger claims the sender's id, but has another
 * job's token. */
#include "base/clock.h"
#include "net/state.h"
#include "unit.h"

enum { RECEIVER, SENDER, STRANGER, N_NETS };
#define PATIENCE (30 * SECOND)

static net_t *nets[N_NETS];

static bool introduce(net_t *net, const net_t *other)
{
    size_t size;
    fault_t fault;
    const void *address = net_address(other, &size);
    return net_add_peer(net, net_self(other), address, size, &fault);
}

static int open_nets(void **state)
{
    (void)state;
    for (uint32_t i = 0; i < N_NETS; i++) {
        fault_t fault;
        const net_config_t config = {.self = i == STRANGER ? SENDER : i,
                                     .token = {{7, i == STRANGER}},
                                     .devices = "lo",
                                     .expected_peers = 2};
        if (!(nets[i] = net_open(&config, &fault)))
            return -1;
    }
    return introduce(nets[RECEIVER], nets[SENDER]) && introduce(nets[SENDER], nets[RECEIVER]) &&
                   introduce(nets[STRANGER], nets[RECEIVER])
               ? 0
               : -1;
}

static int close_nets(void **state)
{
    (void)state;
    for (size_t i = N_NETS; i--;)
        net_close(nets[i]);
    return 0;
}

static void progress(uint64_t deadline)
{
    assert_true(clock_now() < deadline);
    for (size_t i = 0; i < N_NETS; i++)
        net_progress(nets[i]);
}

static void send_words(net_t *from, uint64_t word, size_t count)
{
    writer_t batch = {0};
    while (count--)
        write_u64(&batch, word);
    net_send_batch(from, RECEIVER, &batch);
    writer_free(&batch);
}

static void expect_words(uint64_t word, size_t count)
{
    letter_t *letter;
    for (const uint64_t deadline = clock_now() + PATIENCE;
         !(letter = net_next_letter(nets[RECEIVER]));)
        progress(deadline);
    assert_true(letter->from == SENDER && letter->size == count * sizeof word);
    assert_true(letter->data[0] == word && letter->data[count - 1] == word);
    free(letter);
}

static void await_bulk(net_t *net, const bulk_t *bulk)
{
    const bulk_t *finished;
    for (const uint64_t deadline = clock_now() + PATIENCE; !(finished = net_next_finished(net));)
        progress(deadline);
    assert_ptr_equal(finished, bulk);
}

TEST(batches_of_any_size_arrive_whole)
{
    for (size_t count = 1; count < 2000000; count *= 7)
        send_words(nets[SENDER], count, count);
    for (size_t count = 1; count < 2000000; count *= 7)
        expect_words(count, count);
}

TEST(batches_that_overtake_each_other_are_put_back_in_order)
{
    static const uint64_t order[] = {3, 1, 4, 0, 2};
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        net_peer(nets[SENDER], RECEIVER)->batches_sent = order[i];
        send_words(nets[SENDER], order[i], 1);
    }
    for (uint64_t number = 0; number < COUNT_OF(order); number++)
        expect_words(number, 1);
}

TEST(nothing_is_accepted_without_the_jobs_token)
{
    char room[4] = "", forged[4] = "bad", genuine[4] = "ok";
    bulk_t incoming = {.peer = SENDER, .data = room, .size = sizeof room};
    assert_true(net_expect(nets[RECEIVER], &incoming));
    bulk_t outgoing = {.peer = RECEIVER, .ticket = incoming.ticket, .data = forged, .size = 4};
    send_words(nets[STRANGER], 666, 1);
    net_send_bulk(nets[STRANGER], &outgoing);
    await_bulk(nets[STRANGER], &outgoing); /* so the receiver has seen it */
    assert_null(net_next_finished(nets[RECEIVER]));

    send_words(nets[SENDER], 1, 1);
    expect_words(1, 1);
    outgoing.data = genuine;
    net_send_bulk(nets[SENDER], &outgoing);
    await_bulk(nets[SENDER], &outgoing);
    await_bulk(nets[RECEIVER], &incoming);
    assert_null(incoming.error);
    assert_string_equal(room, "ok");
}

TEST(a_transfer_of_the_wrong_size_fails_and_writes_nothing)
{
    char room[4] = "", sent[8] = "toolong";
    bulk_t incoming = {.peer = SENDER, .data = room, .size = sizeof room};
    assert_true(net_expect(nets[RECEIVER], &incoming));
    bulk_t outgoing = {.peer = RECEIVER, .ticket = incoming.ticket, .data = sent, .size = 8};
    net_send_bulk(nets[SENDER], &outgoing);
    await_bulk(nets[RECEIVER], &incoming);
    await_bulk(nets[SENDER], &outgoing);
    assert_non_null(incoming.error);
    assert_string_equal(room, "");
}

#define ENTRY(name) cmocka_unit_test_setup_teardown(name, open_nets, close_nets)

int main(void)
{
    setenv("UCX_NET_DEVICES", "lo", 1);
    const struct CMUnitTest tests[] = {
        ENTRY(batches_of_any_size_arrive_whole),
        ENTRY(batches_that_overtake_each_other_are_put_back_in_order),
        ENTRY(nothing_is_accepted_without_the_jobs_token),
        ENTRY(a_transfer_of_the_wrong_size_fails_and_writes_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
