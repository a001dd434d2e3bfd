/* Fetches in a job that survives. */
#include "net/state.h"
#include "node.h"
#include "store/access.h"
#include "transfer/state.h"
#include "unit.h"

enum { MIB = 1 << 20 };

typedef struct order {
    fetch_t fetch;
    wire_object_t source;
    node_t *node;
    uint64_t n_failures_then;
    object_t *object;
    fault_t fault;
    bool is_over;
} order_t;

static void on_fetched(fetch_t *fetch, object_t *object, const fault_t *fault)
{
    order_t *order = CONTAINER_OF(fetch, order_t, fetch);
    order->is_over = true;
    order->n_failures_then = order->node->n_failures;
    order->object = object;
    if (fault)
        order->fault = *fault;
}

static void prepare(order_t *order, node_t *node, uint32_t owner, uint64_t id, size_t size)
{
    *order = (order_t){.fetch = {&order->source, .size = size, .finished = on_fetched},
                       .source = {id, size, .owner = owner, .home = HOME_HOST},
                       .node = node};
}

static void start(order_t *order)
{
    transfer_fetch(order->node->transfer, &order->fetch);
}

static void assert_arrives(order_t *order)
{
    AWAIT(order->is_over);
    assert_string_equal(order->fault.text, "");
    object_t *bytes = object_open(order->node->store, order->object, false, &order->fault);
    assert_true(bytes && has_bytes_of(order->source.id, bytes->data, order->source.size));
    object_release(bytes);
    object_release(order->object);
}

static void assert_fetches(node_t *node, uint32_t owner, uint64_t id, size_t size)
{
    order_t order;
    prepare(&order, node, owner, id, size);
    start(&order);
    assert_arrives(&order);
}

static void assert_lost(order_t *order, const char *reason)
{
    AWAIT(order->is_over);
    assert_null(order->object);
    assert_contains(order->fault.text, reason);
    assert_int_equal(order->fault.status, GDRT_ERR_LOST);
}

static void assert_cannot_fetch(node_t *node, uint32_t owner, uint64_t id, size_t size,
                                const char *reason)
{
    order_t order;
    prepare(&order, node, owner, id, size);
    start(&order);
    assert_lost(&order, reason);
}

static uint64_t used(const node_t *node)
{
    return store_usage(node->store).host.used;
}

TEST(what_is_not_where_it_was_said_to_be_is_lost)
{
    node_t *node = node_open(1, 0), *owner = node_open(2, 0);
    nodes_introduce(node, owner);
    node_put(owner, 5, 5000);
    assert_cannot_fetch(node, 2, 6, 5000, "has been freed");
    assert_cannot_fetch(node, 2, 5, 4000, "has 5000 bytes and not 4000");
    assert_cannot_fetch(node, 2, 5, 6000, "has 5000 bytes and not 6000");
    assert_cannot_fetch(node, 1, 5, 5000, "has been freed");
    assert_cannot_fetch(node, 3, 5, 5000, "no such rank");
    assert_fetches(node, 2, 5, 5000);
    assert_true(net_cut_off(node->net, 2));
    assert_cannot_fetch(node, 2, 5, 5000, "has been lost");
    assert_true(!node->n_failures && !used(node));
}

TEST(a_large_object_comes_in_stretches_or_in_the_receivers_chunks)
{
    enum { SIZE = 65 * MIB + 1 };
    node_t *node = node_open(1, 0), *owner = node_open(2, 128 * MIB);
    assert_true(owner->store->chunk_size < node->store->chunk_size);
    nodes_introduce(node, owner);
    node_put(owner, 5, SIZE);
    assert_fetches(node, 2, 5, SIZE);

    fault_t fault;
    object_t *whole = object_open(owner->store, store_find(owner->store, 5), false, &fault);
    const span_t span = {0, SIZE, whole->data};
    object_t *scattered = object_allocate(SIZE, NULL, 0, 0, &fault);
    *scattered = (object_t){.refs = 1, .size = SIZE, .spans = &span, .n_spans = 1};
    store_drop(owner->store, 5);
    assert_true(store_add(owner->store, 5, scattered));
    assert_fetches(node, 2, 5, SIZE);
    AWAIT(list_is_empty(&owner->transfer->serving));
    store_drop(owner->store, 5);
    object_release(scattered);
    object_release(whole);
}

TEST(a_death_ends_every_fetch_after_it_is_reported)
{
    static order_t orders[200]; /* more than are asked for at once */
    node_t *node = node_open(1, 0);
    const child_t *child = child_start(node, 2, 10000);
    child_start(node, 3, 10000);
    assert_fetches(node, 2, 2, 10000);
    child_stop(child);
    for (size_t i = 0; i < COUNT_OF(orders); i++) {
        prepare(&orders[i], node, i % 2 + 2, i % 2 + 2, 10000);
        start(&orders[i]);
    }
    node_turn(node);
    child_kill(child);
    for (size_t i = 0; i < COUNT_OF(orders); i += 2) {
        assert_lost(&orders[i], "has been lost");
        assert_int_equal(orders[i].n_failures_then, 1);
        assert_arrives(&orders[i + 1]);
    }
    assert_true(transfer_is_quiet(node->transfer) && !used(node));
}

TEST(a_fetch_from_a_stopped_peer_fails_in_time)
{
    node_t *node = node_open(1, 0);
    const child_t *child = child_start(node, 2, 10000);
    assert_fetches(node, 2, 2, 10000);
    net_set_liveness_timeout(node->net, SECOND / 2);
    child_stop(child);
    assert_cannot_fetch(node, 2, 2, 10000, "has been lost");
    assert_contains(node->failure.text, "has not answered");
}

/* The owner is left as it is about to write, and the fetch fails. */
static void interrupt(order_t *order, node_t *owner)
{
    node_t *node = order->node;
    const uint32_t id = net_self(owner->net);
    nodes_introduce(node, owner);
    node_put(owner, 4, 2000);
    assert_fetches(node, id, 4, 2000);
    node_put(owner, order->source.id, order->source.size);
    start(order);
    node_turn(node);
    node->is_paused = true;
    AWAIT(net_peer(owner->net, 1)->n_sending);
    node->is_paused = false;
    owner->is_paused = true;
    AWAIT(!list_is_empty(&net_peer(node->net, id)->unsealed));
    assert_true(net_cut_off(node->net, id));
    assert_lost(order, "has been lost");
}

static void assert_late_writes_harm_nothing(bool to_share)
{
    enum { SIZE = 20 * MIB };
    node_t *node = node_open(1, 32 * MIB), *owner = node_open(2, 0);
    order_t order;
    prepare(&order, node, 2, 5, SIZE);
    order.fetch.to_share = to_share;
    interrupt(&order, owner);
    assert_true(!used(node) && !node->store->shared_bytes);
    node_put(node, 9, SIZE); /* for which there is only room once */
    owner->is_paused = false;
    AWAIT(list_is_empty(&owner->transfer->serving));
    nodes_run_for(SECOND / 10);
    object_t *own = object_open(node->store, store_find(node->store, 9), false, &order.fault);
    assert_true(has_bytes_of(9, own->data, SIZE));
    object_release(own);

    assert_false(list_is_empty(&node->transfer->impounded));
    assert_true(net_bury(node->net, 2));
    AWAIT(list_is_empty(&node->transfer->impounded));
    assert_int_equal(used(node), SIZE);
}

TEST(a_peer_that_wakes_writes_to_nothing_that_is_in_use)
{
    setenv("UCX_RNDV_SCHEME", "put_zcopy", 1);
    assert_late_writes_harm_nothing(false);
}

TEST(nor_does_it_over_tcp_to_shared_memory)
{
    setenv("UCX_TLS", "tcp", 1);
    assert_late_writes_harm_nothing(true);
}

TEST(the_callers_own_buffer_is_never_exposed)
{
    static char buffer[MIB];
    setenv("UCX_RNDV_SCHEME", "put_zcopy", 1);
    node_t *node = node_open(1, 0), *owner = node_open(2, 0), *heir = node_open(3, 0);
    order_t order;
    object_t *into = object_wrap(buffer, MIB, false, NULL, &order.fault);
    prepare(&order, node, 2, 5, MIB);
    order.fetch.into = into;
    interrupt(&order, owner);
    assert_true(!used(node) && into->refs == 1);

    nodes_introduce(node, heir);
    node_put(heir, 6, MIB);
    prepare(&order, node, 3, 6, MIB);
    order.fetch.into = into;
    start(&order);
    assert_arrives(&order);
    owner->is_paused = false;
    AWAIT(list_is_empty(&owner->transfer->serving));
    assert_true(has_bytes_of(6, buffer, MIB));
    object_release(into);
}

static void assert_sends_end(void)
{
    enum { SIZE = 30 * MIB };
    node_t *owner = node_open(1, 0), *reader = node_open(2, 0);
    nodes_introduce(owner, reader);
    node_put(owner, 4, 2000);
    assert_fetches(reader, 1, 4, 2000);
    store_drop(owner->store, 4);
    node_put(owner, 5, SIZE);
    order_t order;
    prepare(&order, reader, 1, 5, SIZE);
    start(&order);
    AWAIT(!list_is_empty(&net_peer(reader->net, 1)->unsealed));
    reader->is_paused = true;
    store_drop(owner->store, 5);
    net_set_liveness_timeout(owner->net, SECOND / 2);
    AWAIT(!used(owner));
    assert_int_equal(owner->n_failures, 1);
    node_put(owner, 6, SIZE);
    reader->is_paused = false;
    assert_lost(&order, "has been lost");
}

TEST(an_owner_gets_its_memory_back_from_a_reader_that_stops)
{
    assert_sends_end();
}

TEST(and_so_it_does_over_tcp)
{
    setenv("UCX_TLS", "tcp", 1);
    assert_sends_end();
}

int main(int argc, char **argv)
{
    nodes_begin(argc, argv);
    const struct CMUnitTest tests[] = {
        ENTRY(what_is_not_where_it_was_said_to_be_is_lost),
        ENTRY(a_large_object_comes_in_stretches_or_in_the_receivers_chunks),
        ENTRY(a_death_ends_every_fetch_after_it_is_reported),
        ENTRY(a_fetch_from_a_stopped_peer_fails_in_time),
        ENTRY(a_peer_that_wakes_writes_to_nothing_that_is_in_use),
        ENTRY(nor_does_it_over_tcp_to_shared_memory),
        ENTRY(the_callers_own_buffer_is_never_exposed),
        ENTRY(an_owner_gets_its_memory_back_from_a_reader_that_stops),
        ENTRY(and_so_it_does_over_tcp)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
