/* Peers that come late, die, stop and are cut off. */
#include "net/state.h"
#include "node.h"
#include "unit.h"

#define TIMEOUT (SECOND / 2)

enum { MIB = 1 << 20 };

static void await_confirmation(node_t *node, uint32_t peer)
{
    net_set_liveness_timeout(node->net, TIMEOUT);
    node_post_note(node, peer, 0, 0);
    AWAIT(net_peer(node->net, peer)->batches_confirmed == 1 || node->n_failures);
    assert_int_equal(node->n_failures, 0);
}

/* More than the sockets hold. */
static void flood(node_t *node, uint32_t peer)
{
    for (uint64_t number = 1; number <= 32; number++) {
        node_post_note(node, peer, number, MIB);
        node_turn(node);
    }
}

TEST(local_messages_avoid_the_shared_queue_and_data_still_goes_by_cma)
{
    node_t *node = node_open(1, 0);
    child_start(node, 2, 0);
    await_confirmation(node, 2);
    char lanes[NET_TRANSPORT_MAX];
    net_transport(node->net, 2, lanes);
    if (net_abilities(node->net).has_cma) {
        assert_string_equal(lanes, "cma");
        assert_int_equal(net_tcp_use(node->net, 2), NET_TCP_UNUSED);
    }
    node->net->survives = false;
    assert_int_equal(net_tcp_use(node->net, 2), NET_TCP_CARRIES);
}

TEST(letters_wait_until_their_sender_is_added)
{
    node_t *old = node_open(1, 0), *newcomer = node_open(900, 0);
    node_add(newcomer, old);
    net_set_liveness_timeout(newcomer->net, PATIENCE);
    for (uint64_t number = 0; number < 50; number++) {
        node_post_note(newcomer, 1, number, number % 7 ? 0 : 100000);
        node_turn(newcomer);
    }
    AWAIT(net_peer(old->net, 900) && net_peer(old->net, 900)->is_owed_echo);
    assert_true(old->n_notes == 0 && !net_knows(old->net, 900));
    node_add(old, newcomer);
    AWAIT(old->n_notes == 50 && net_peer(newcomer->net, 1)->batches_confirmed == 50);
    assert_true(!old->net->held && !old->n_failures && !newcomer->n_failures);
}

TEST(only_so_much_is_held)
{
    node_t *old = node_open(1, 0), *newcomer = node_open(2, 0);
    node_add(newcomer, old);
    for (uint64_t number = 0; number < MOST_HELD / MIB; number++) {
        node_post_note(newcomer, 1, number, MIB);
        node_turn(newcomer);
        AWAIT(list_is_empty(&newcomer->net->parcels));
    }
    AWAIT(net_peer(old->net, 2)->status != UCS_OK);
    assert_true(old->net->held <= MOST_HELD && !old->n_failures);
    node_add(old, newcomer);
    AWAIT(old->n_failures);
    assert_contains(old->failure.text, "before rank 0 had introduced it");
}

TEST(no_mail_passes_to_or_from_a_peer_that_is_cut_off)
{
    node_t *node = node_open(1, 0), *outcast = node_open(2, 0), *unknown = node_open(3, 0);
    nodes_introduce(node, outcast);
    node_add(unknown, node);
    node->is_paused = true;
    node_post_note(outcast, 1, 0, 0);
    node_post_note(unknown, 1, 0, 0);
    AWAIT((net_progress(node->net), node->net->held && !list_is_empty(&node->net->letters)));
    assert_true(net_cut_off(node->net, 2) && net_cut_off(node->net, 3) &&
                net_cut_off(node->net, 2));
    node->is_paused = false;
    node_add(node, unknown);
    node_post_note(outcast, 1, 1, 0);
    node_post_note(node, 2, 0, 0);
    node_post_note(node, 3, 0, 0);
    nodes_run_for(SECOND / 5);
    assert_int_equal(node->n_notes + outcast->n_notes + unknown->n_notes, 0);
    assert_true(!node->n_failures && !node->net->held && !net_knows(node->net, 2) &&
                !net_knows(node->net, 3));
}

TEST(a_death_is_reported_once)
{
    node_t *node = node_open(1, 0);
    const child_t *child = child_start(node, 2, 0);
    await_confirmation(node, 2);
    net_set_liveness_timeout(node->net, 0);
    child_kill(child);
    AWAIT(node->n_failures);
    flood(node, 2);
    assert_true(node->n_failures == 1 && node->failed_peer == 2 && net_has_lost(node->net, 2));
}

TEST(stopped_peers_with_full_sockets_are_cut_off_and_leave_nothing_behind)
{
    node_t *node = node_open(1, 0);
    child_start(node, 2, 0);
    await_confirmation(node, 2);
    const size_t before = count_descriptors();
    for (uint32_t id = 3; id < 6; id++) {
        const child_t *child = child_start(node, id, 0);
        await_confirmation(node, id);
        child_stop(child);
        flood(node, id);
        assert_false(list_is_empty(&node->net->parcels));
        assert_true(net_cut_off(node->net, id));
        AWAIT(list_is_empty(&node->net->parcels) && count_descriptors() <= before);
    }
    node_post_note(node, 2, 1, 0);
    AWAIT(net_peer(node->net, 2)->batches_confirmed == 2);
    assert_int_equal(node->n_failures, 0);
}

static bool has_failure(void *node)
{
    return ((node_t *)node)->n_failures;
}

TEST(silence_counts_only_while_something_waits_and_the_loop_sleeps_through_it)
{
    node_t *node = node_open(1, 0);
    const child_t *child = child_start(node, 2, 0);
    await_confirmation(node, 2);
    child_stop(child);
    nodes_run_for(2 * TIMEOUT);
    assert_true(!node->n_failures && list_is_empty(&node->net->watched));

    flood(node, 2);
    node->n_turns = 0;
    loop_lock(node->loop);
    assert_true(loop_wait(node->loop, has_failure, node, clock_now() + PATIENCE));
    loop_unlock(node->loop);
    assert_int_equal(node->failed_peer, 2);
    assert_contains(node->failure.text, "has not answered for 0.5 s");
    assert_in_range(node->n_turns, 1, 500);
}

TEST(a_suspension_of_both_ends_is_no_silence)
{
    node_t *node = node_open(1, 0), *other = node_open(2, 0);
    nodes_introduce(node, other);
    net_set_liveness_timeout(node->net, SECOND);
    other->is_paused = true;
    node_post_note(node, 2, 0, 0);
    AWAIT(net_peer(node->net, 2)->is_probed);
    net_tick(node->net, clock_now() + 3600 * SECOND);
    node_turn(node);
    other->is_paused = false;
    AWAIT(net_peer(node->net, 2)->batches_confirmed == 1 || node->n_failures);
    assert_int_equal(node->n_failures, 0);
}

static bulk_t *await_bulk(net_t *net, net_t *other)
{
    bulk_t *bulk;
    for (const uint64_t deadline = clock_now() + PATIENCE; !(bulk = net_next_finished(net));) {
        assert_true(clock_now() < deadline);
        net_progress(net);
        if (other)
            net_progress(other);
    }
    return bulk;
}

TEST(a_transfer_that_fails_is_its_peers_failure_first)
{
    node_t *node = node_open(1, 0), *sender = node_open(2, 0);
    nodes_introduce(node, sender);
    char room[4], sent[8] = "toolong";
    bulk_t incoming = {.peer = 2, .data = room, .size = sizeof room};
    assert_true(net_expect(node->net, &incoming));
    bulk_t outgoing = {.peer = 1, .ticket = incoming.ticket, .data = sent, .size = sizeof sent};
    net_send_bulk(sender->net, &outgoing);
    await_bulk(sender->net, node->net);
    assert_null(net_next_finished(node->net));
    assert_true(net_next_failure(node->net, &node->failed_peer, &node->failure));
    assert_int_equal(node->failed_peer, 2);
    assert_ptr_equal(net_next_finished(node->net), &incoming);
    assert_non_null(incoming.error);
}

TEST(bytes_are_not_accepted_from_a_sender_that_has_given_up)
{
    static char room[MIB], sent[MIB];
    node_t *node = node_open(1, 0), *sender = node_open(2, 0);
    nodes_introduce(node, sender);
    await_confirmation(node, 2);
    bulk_t incoming = {.peer = 2, .data = room, .size = MIB};
    assert_true(net_expect(node->net, &incoming));
    bulk_t outgoing = {.peer = 1, .ticket = incoming.ticket, .data = sent, .size = MIB};
    net_send_bulk(sender->net, &outgoing);
    /* The receiver does not get to hear of it, as over a link that is cut. */
    ucp_ep_h endpoint = net_peer(sender->net, 1)->endpoint;
    assert_false(UCS_PTR_IS_ERR(
        ucp_ep_close_nbx(endpoint, &(ucp_request_param_t){UCP_OP_ATTR_FIELD_FLAGS,
                                                          .flags = UCP_EP_CLOSE_FLAG_FORCE})));
    net_peer(sender->net, 1)->endpoint = NULL;
    assert_true(net_cut_off(sender->net, 1));
    assert_non_null(await_bulk(sender->net, NULL)->error);
    memset(sent, 'x', MIB);

    while (!net_next_failure(node->net, &node->failed_peer, &node->failure)) {
        assert_null(net_next_finished(node->net));
        net_tick(node->net, clock_now());
        net_progress(node->net);
    }
    assert_non_null(await_bulk(node->net, NULL)->error);
    print_message("the reused buffer was %s\n", room[0] == 'x' ? "read" : "not read");
}

int main(int argc, char **argv)
{
    nodes_begin(argc, argv);
    const struct CMUnitTest tests[] = {
        ENTRY(local_messages_avoid_the_shared_queue_and_data_still_goes_by_cma),
        ENTRY(letters_wait_until_their_sender_is_added),
        ENTRY(only_so_much_is_held),
        ENTRY(no_mail_passes_to_or_from_a_peer_that_is_cut_off),
        ENTRY(a_death_is_reported_once),
        ENTRY(stopped_peers_with_full_sockets_are_cut_off_and_leave_nothing_behind),
        ENTRY(silence_counts_only_while_something_waits_and_the_loop_sleeps_through_it),
        ENTRY(a_suspension_of_both_ends_is_no_silence),
        ENTRY(a_transfer_that_fails_is_its_peers_failure_first),
        ENTRY(bytes_are_not_accepted_from_a_sender_that_has_given_up)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
