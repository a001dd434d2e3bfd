/* Which NIC each rank gets. */
#include "node.h"

#include <stdlib.h>

/* CPUs 0-3 are next to GPUs 0 and 1, and CPUs 4-7 to GPUs 2 and 3. */
#define WITH_NICS(...)                                                                             \
    ((machine_t){.sockets = 2,                                                                     \
                 .cores = 4,                                                                       \
                 .threads = 1,                                                                     \
                 .n_gpus = 4,                                                                      \
                 .gpu_node = {0, 0, 1, 1},                                                         \
                 .nics = {__VA_ARGS__}})

static node_t *four_workers_on(void **state, machine_t machine, const char *interfaces)
{
    node_t *node = node_on(state, machine);
    node_add_workers(node, 4, "0-7", machine.n_gpus);
    for (uint32_t rank = 0; rank < 4; rank++)
        text_append(node->requests[rank].wishes.interfaces, PLACE_LIST_SIZE, "%s", interfaces);
    return node;
}

/* `expected` has each rank's NIC as GDRT_INTERFACE would name it. */
static void assert_plan(node_t *node, const char *expected)
{
    char actual[256] = "";
    node_plan(node);
    for (uint32_t rank = 0; rank < node->n_ranks; rank++)
        text_append(actual, sizeof actual, "%s%s", rank ? " " : "",
                    *node->seats[rank].interface ? node->seats[rank].interface : "-");
    assert_string_equal(actual, expected);
}

static void workers_spread_over_the_cards_that_are_equally_near(void **state)
{
    machine_t machine = WITH_NICS({.name = "a", .node = 1}, {.name = "b"}, {.name = "c"});
    assert_plan(four_workers_on(state, machine, ""), "b:1 c:1 a:1 a:1");
    machine.n_gpus = 0;
    assert_plan(four_workers_on(state, machine, ""), "b:1 c:1 a:1 a:1");
}

static void a_card_on_the_gpus_own_bridge_is_nearest(void **state)
{
    machine_t machine =
        WITH_NICS({.name = "a", .bridge = 1}, {.name = "b", .bridge = 2}, {.name = "c", .node = 1});
    machine.gpu_bridge[0] = 2;
    machine.gpu_bridge[1] = 1;
    assert_plan(four_workers_on(state, machine, ""), "b:1 a:1 c:1 c:1");
}

static void a_card_in_the_same_socket_beats_one_in_another(void **state)
{
    machine_t machine = WITH_NICS({.name = "a", .node = 3}, {.name = "b", .node = 1});
    machine.nodes = machine.gpu_node[2] = machine.gpu_node[3] = 2;
    assert_plan(four_workers_on(state, machine, ""), "b:1 b:1 a:1 a:1");
}

static void a_card_that_is_down_gives_way_to_a_far_one_and_not_to_ethernet(void **state)
{
    node_t *node = four_workers_on(state,
                                   WITH_NICS({.name = "a", .is_down = true, .interface = "ib0"},
                                             {.name = "b", .node = 1},
                                             {.name = "eth0", .link = LINK_ETHERNET}),
                                   "");
    assert_plan(node, "b:1 b:1 b:1 b:1");
    assert_string_equal(node->warning, "");
}

static void with_every_card_down_ethernet_is_used_and_that_is_said(void **state)
{
    node_t *node =
        four_workers_on(state,
                        WITH_NICS({.name = "mlx5_0", .is_down = true, .interface = "ib0"},
                                  {.name = "eth0", .link = LINK_ETHERNET}),
                        "");
    assert_plan(node, "eth0 eth0 eth0 eth0");
    assert_contains(node->warning, "mlx5_0 is down");
}

static void a_bridge_is_never_chosen_but_may_be_named(void **state)
{
    const machine_t machine =
        WITH_NICS({.name = "docker0", .link = LINK_VIRTUAL},
                  {.name = "virbr0", .link = LINK_ETHERNET}, {.name = "lo", .link = LINK_VIRTUAL});
    assert_plan(four_workers_on(state, machine, ""), "- - - -");
    assert_plan(four_workers_on(state, machine, "docker0"), "docker0 docker0 docker0 docker0");
}

static void an_interface_without_hardware_is_the_last_resort(void **state)
{
    machine_t machine = WITH_NICS({.name = "lan", .link = LINK_VIRTUAL},
                                  {.name = "eth0", .node = 1, .link = LINK_ETHERNET});
    assert_plan(four_workers_on(state, machine, ""), "eth0 eth0 eth0 eth0");
    assert_plan(four_workers_on(state, machine, "^eth0"), "lan lan lan lan");
}

static void a_node_without_nics_still_has_a_plan(void **state)
{
    node_t *node = four_workers_on(state, WITH_NICS({0}), "");
    assert_plan(node, "- - - -");
    assert_string_equal(node->warning, "");
}

static void a_fabric_without_verbs_beats_a_nearer_ethernet(void **state)
{
    const machine_t machine = WITH_NICS({.name = "eth0", .link = LINK_ETHERNET},
                                        {.name = "hsn0", .node = 1, .link = LINK_ETHERNET});
    node_t *node = four_workers_on(state, machine, "");
    assert_plan(node, "hsn0 hsn0 hsn0 hsn0");
    assert_string_equal(node->seats[0].nic, "hsn0");
}

static void a_slow_ethernet_is_left_to_management_even_with_rdma(void **state)
{
    const machine_t machine =
        WITH_NICS({.name = "roce0", .link = LINK_ROCE, .speed = 4},
                  {.name = "eno1", .link = LINK_ETHERNET, .speed = 1},
                  {.name = "eth2", .node = 1, .link = LINK_ETHERNET, .speed = 32});
    assert_plan(four_workers_on(state, machine, ""), "eth2 eth2 eth2 eth2");
}

#define TWO_CARDS                                                                                  \
    WITH_NICS({.name = "mlx5_0", .interface = "ib0"},                                              \
              {.name = "mlx5_1", .node = 1, .interface = "ib1"},                                   \
              {.name = "mlx5_2", .is_down = true, .interface = "ib2"},                             \
              {.name = "hsn0", .link = LINK_ETHERNET})

static void a_named_interface_stands_for_its_card(void **state)
{
    node_t *node = four_workers_on(state, TWO_CARDS, "ib0");
    assert_plan(node, "ib0 ib0 ib0 ib0");
    assert_string_equal(node->seats[3].nic, "mlx5_0");
    assert_plan(four_workers_on(state, TWO_CARDS, "hsn0"), "hsn0 hsn0 hsn0 hsn0");
}

static void each_worker_takes_the_nearest_of_a_list(void **state)
{
    assert_plan(four_workers_on(state, TWO_CARDS, "ib2, mlx5_1:1,ib0"),
                "ib0 ib0 mlx5_1:1 mlx5_1:1");
    assert_plan(four_workers_on(state, TWO_CARDS, "all"), "mlx5_0:1 mlx5_0:1 mlx5_1:1 mlx5_1:1");
    assert_plan(four_workers_on(state, TWO_CARDS, "^mlx5_0:1"),
                "mlx5_1:1 mlx5_1:1 mlx5_1:1 mlx5_1:1");
}

static void a_name_that_is_missing_or_down_is_an_error_with_the_choices(void **state)
{
    node_t *node = four_workers_on(state, TWO_CARDS, "ib");
    assert_false(node_try_plan(node));
    assert_contains(node->fault.text, "no such interface (it has mlx5_0, mlx5_1, ib0, hsn0, ib1)");
    assert_contains(node->fault.text, "unset GDRT_INTERFACE");
    assert_false(node_try_plan(four_workers_on(state, TWO_CARDS, "mlx5_0:2")));
    node = four_workers_on(state, TWO_CARDS, "ib2");
    node->requests[0].wishes.follows_ucx = true;
    assert_false(node_try_plan(node));
    assert_contains(node->fault.text, "ib2, but on this node it is down");
    assert_contains(node->fault.text, "unset UCX_NET_DEVICES");
}

static void the_scheduler_may_use_another_interface_and_ucxs_list_wins(void **state)
{
    node_t *node = node_on(state, TWO_CARDS);
    node_add_scheduler(node, "0-7");
    node_add_worker(node, "0-7", 1);
    const settings_t settings = {.bind = true, .interface = "ib1", .scheduler_interface = "hsn0"};
    for (uint32_t rank = 0; rank < 2; rank++)
        node->requests[rank].wishes = place_wishes_from(&settings, NULL, rank > 0, rank);
    assert_plan(node, "hsn0 ib1");
    for (uint32_t rank = 0; rank < 2; rank++)
        node->requests[rank].wishes = place_wishes_from(&settings, "mlx5_0:1", rank > 0, rank);
    assert_plan(node, "mlx5_0:1 mlx5_0:1");
}

static void workers_with_a_choice_take_the_gpus_that_have_a_nic(void **state)
{
    node_t *node = node_on(state, WITH_NICS({.name = "a", .node = 1}));
    node_add_workers(node, 2, "0-7", 4);
    node_plan(node);
    assert_int_equal(node->seats[0].gpu, 2);
    assert_int_equal(node->seats[1].gpu, 3);
}

static void a_cards_second_port_is_used_if_its_first_is_down(void **state)
{
    machine_t machine = WITH_NICS({0});
    machine.more_xml = "<object type=\"OSDev\" name=\"mlx4_0\" osdev_type=\"3\">"
                       "<info name=\"Port1State\" value=\"1\"/>"
                       "<info name=\"Port2State\" value=\"4\"/></object>";
    assert_plan(four_workers_on(state, machine, ""), "mlx4_0:2 mlx4_0:2 mlx4_0:2 mlx4_0:2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NODE_TEST(workers_spread_over_the_cards_that_are_equally_near),
        NODE_TEST(a_card_on_the_gpus_own_bridge_is_nearest),
        NODE_TEST(a_card_in_the_same_socket_beats_one_in_another),
        NODE_TEST(a_card_that_is_down_gives_way_to_a_far_one_and_not_to_ethernet),
        NODE_TEST(with_every_card_down_ethernet_is_used_and_that_is_said),
        NODE_TEST(a_bridge_is_never_chosen_but_may_be_named),
        NODE_TEST(an_interface_without_hardware_is_the_last_resort),
        NODE_TEST(a_node_without_nics_still_has_a_plan),
        NODE_TEST(a_fabric_without_verbs_beats_a_nearer_ethernet),
        NODE_TEST(a_slow_ethernet_is_left_to_management_even_with_rdma),
        NODE_TEST(a_named_interface_stands_for_its_card),
        NODE_TEST(each_worker_takes_the_nearest_of_a_list),
        NODE_TEST(a_name_that_is_missing_or_down_is_an_error_with_the_choices),
        NODE_TEST(the_scheduler_may_use_another_interface_and_ucxs_list_wins),
        NODE_TEST(workers_with_a_choice_take_the_gpus_that_have_a_nic),
        NODE_TEST(a_cards_second_port_is_used_if_its_first_is_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
