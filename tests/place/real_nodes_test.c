/* Plans for the hwloc XML of real nodes, read from the folder that GDRT_TEST_TOPOLOGIES names.
 * nvidiaDGX2.xml is in hwloc's tests/hwloc/xml, and the others are in mpibind's topo-xml. */
#include "node.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

static node_t *node_from_file(void **state, const char *name)
{
    const char *folder = getenv("GDRT_TEST_TOPOLOGIES");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder ? folder : "", name);
    if (!folder || access(path, F_OK) != 0) {
        print_message("GDRT_TEST_TOPOLOGIES names no folder that holds %s\n", name);
        skip();
    }
    node_t *node = *state;
    node->topology = place_topology_load(path, &node->fault);
    if (!node->topology)
        fail_msg("%s", node->fault.text);
    return node;
}

/* `buses` lists what each worker sees, as domain << 8 | bus, and ends with 0. */
static void add_workers(node_t *node, unsigned count, const char *cpus, const unsigned *buses)
{
    for (unsigned i = 0; i < count; i++) {
        place_request_t *request = node_add_worker(node, cpus, 0);
        for (const unsigned *bus = buses; *bus; bus++) {
            place_gpu_t *gpu = &request->gpus[request->n_gpus++];
            snprintf(gpu->bus_id, sizeof gpu->bus_id, "%04x:%02x:00.0", *bus >> 8, *bus & 0xff);
        }
    }
}

static void lassen_has_sparse_numa_ids_and_four_threads_a_core(void **state)
{
    node_t *node = node_from_file(state, "coral-lassen.xml");
    add_workers(node, 4, "8-87,96-175", (const unsigned[]){0x404, 0x405, 0x3503, 0x3504, 0});
    node_plan(node);
    static const char *const cpus[] = {"8-47", "48-87", "96-135", "136-175"};
    for (uint32_t rank = 0; rank < 4; rank++) {
        assert_cpus(node->seats[rank].cpus, cpus[rank]);
        assert_int_equal(node->seats[rank].threads, 10);
        assert_int_equal(node->seats[rank].numa.words[0], rank < 2 ? 1 : 1 << 8);
    }
}

static void pascal_leaves_its_second_socket_to_the_scheduler(void **state)
{
    node_t *node = node_from_file(state, "cts1-pascal.xml");
    node_add_scheduler(node, "0-71");
    add_workers(node, 2, "0-71", (const unsigned[]){0x04, 0x07, 0});
    node_plan(node);
    assert_cpus(node->seats[0].cpus, "18-35,54-71");
    assert_cpus(node->seats[1].cpus, "0-8,36-44");
    assert_cpus(node->seats[2].cpus, "9-17,45-53");
}

static void g4dn_follows_the_order_of_the_visible_devices(void **state)
{
    node_t *node = node_from_file(state, "g4dnmetal.xml");
    add_workers(node, 2, "0-95", (const unsigned[]){0xf4, 0x19, 0});
    node_plan(node);
    assert_string_equal(node_gpu(node, 0), "0000:f4:00.0");
    assert_int_equal(node->seats[0].numa.words[0], 2);
    assert_string_equal(node_gpu(node, 1), "0000:19:00.0");
    assert_int_equal(node->seats[1].numa.words[0], 1);
}

static void dgx2_with_more_gpus_than_cores_keeps_each_worker_near(void **state)
{
    node_t *node = node_from_file(state, "nvidiaDGX2.xml");
    add_workers(node, 16, "0-1,24-25",
                (const unsigned[]){0x34, 0x36, 0x39, 0x3b, 0x57, 0x59, 0x5c, 0x5e, 0xb7, 0xb9, 0xbc,
                                   0xbe, 0xe0, 0xe2, 0xe5, 0xe7, 0});
    node_plan(node);
    for (uint32_t rank = 0; rank < 16; rank++) {
        assert_int_equal(node->seats[rank].gpu, rank);
        assert_int_equal(cpus_count(&node->seats[rank].cpus), 1);
        assert_int_equal(node->seats[rank].numa.words[0], rank < 8 ? 1 : 2);
    }
    assert_string_equal(node->warning, "");
}

static void tioga_gives_bound_ranks_gpus_out_of_order(void **state)
{
    node_t *node = node_from_file(state, "eas-tioga.xml");
    for (unsigned rank = 0; rank < 8; rank++) {
        char mask[32];
        snprintf(mask, sizeof mask, "%u-%u", 8 * rank, 8 * rank + 7);
        add_workers(node, 1, mask,
                    (const unsigned[]){0xc1, 0xc6, 0xc9, 0xce, 0xd1, 0xd6, 0xd9, 0xde, 0});
    }
    node_plan(node);
    static const int32_t gpus[] = {4, 5, 2, 3, 6, 7, 0, 1};
    for (uint32_t rank = 0; rank < 8; rank++)
        assert_int_equal(node->seats[rank].gpu, gpus[rank]);
    assert_string_equal(node->warning, "");
}

static void corona_uses_four_of_its_eight_numa_nodes(void **state)
{
    node_t *node = node_from_file(state, "epyc-corona.xml");
    add_workers(node, 4, "0-95", (const unsigned[]){0x13, 0x23, 0x53, 0x73, 0});
    node_plan(node);
    static const unsigned numa[] = {1, 2, 5, 7};
    for (uint32_t rank = 0; rank < 4; rank++) {
        assert_int_equal(node->seats[rank].numa.words[0], 1U << numa[rank]);
        assert_int_equal(node->seats[rank].threads, 6);
    }
}

/* Plans for a scheduler and a worker on each GPU that the file shows. `nics` lists the ranks at
 * which the workers' NIC changes. */
static void assert_filled(void **state, const char *name, uint32_t n_gpus, const char *nics)
{
    node_t *node = node_from_file(state, name);
    const place_inventory_t *inventory = place_topology_inventory(node->topology);
    assert_int_equal(inventory->n_gpus, n_gpus);
    for (uint32_t rank = 0; rank <= n_gpus; rank++) {
        place_request_t *request = node_add_worker(node, "0", rank ? n_gpus : 0);
        request->works = rank > 0;
        request->cpus = request->job_cpus = inventory->cpus;
        memcpy(request->gpus, inventory->gpus, sizeof request->gpus);
    }
    node_plan(node);
    assert_string_equal(node->warning, "");
    const bool has_cores_to_spare = place_count_cores(node->topology, &inventory->cpus) > n_gpus;
    char actual[256] = "";
    for (uint32_t rank = 1; rank <= n_gpus; rank++) {
        const place_seat_t *seat = &node->seats[rank];
        assert_int_equal(seat->gpu, rank - 1);
        assert_int_equal(seat->memory, PLACE_MEMORY_PREFERRED);
        for (uint32_t other = 0; has_cores_to_spare && other < rank; other++)
            assert_false(cpus_overlap(&seat->cpus, &node->seats[other].cpus));
        if (strcmp(seat->nic, rank > 1 ? seat[-1].nic : "") != 0)
            text_append(actual, sizeof actual, "%s%u:%s", *actual ? " " : "", rank, seat->nic);
    }
    assert_string_equal(actual, nics);
}

static void lassen_has_a_card_for_each_gpu(void **state)
{
    assert_filled(state, "coral-lassen.xml", 4, "1:mlx5_0 2:mlx5_1 3:mlx5_2 4:mlx5_3");
}

static void pascal_marks_each_of_two_gpus_three_times(void **state)
{
    assert_filled(state, "cts1-pascal.xml", 2, "1:mlx5_0");
}

static void g4dn_has_one_card_for_both_sockets(void **state)
{
    assert_filled(state, "g4dnmetal.xml", 8, "1:rdmap197s0");
}

static void dgx2_has_switches_that_are_not_gpus_and_no_nic(void **state)
{
    assert_filled(state, "nvidiaDGX2.xml", 16, "");
}

static void tioga_has_an_interface_for_each_pair_of_gpus(void **state)
{
    assert_filled(state, "eas-tioga.xml", 8, "1:hsi0 3:hsi1 5:hsi2 7:hsi3");
}

static void corona_has_a_console_that_is_not_a_gpu_and_a_far_card(void **state)
{
    assert_filled(state, "epyc-corona.xml", 4, "1:mlx5_0");
}

static void dgx2_with_half_its_gpus_in_use_loads_its_cores_evenly(void **state)
{
    node_t *node = node_from_file(state, "nvidiaDGX2.xml");
    const place_inventory_t *inventory = place_topology_inventory(node->topology);
    for (uint32_t rank = 0; rank < 8; rank++)
        memcpy(node_add_worker(node, "0-1,24-25", 16)->gpus, inventory->gpus,
               sizeof inventory->gpus);
    node_plan(node);
    for (uint32_t rank = 0; rank < 8; rank++)
        assert_int_equal(node->seats[rank].numa.words[0], rank < 4 ? 1 : 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NODE_TEST(lassen_has_sparse_numa_ids_and_four_threads_a_core),
        NODE_TEST(pascal_leaves_its_second_socket_to_the_scheduler),
        NODE_TEST(g4dn_follows_the_order_of_the_visible_devices),
        NODE_TEST(dgx2_with_more_gpus_than_cores_keeps_each_worker_near),
        NODE_TEST(tioga_gives_bound_ranks_gpus_out_of_order),
        NODE_TEST(corona_uses_four_of_its_eight_numa_nodes),
        NODE_TEST(lassen_has_a_card_for_each_gpu),
        NODE_TEST(pascal_marks_each_of_two_gpus_three_times),
        NODE_TEST(g4dn_has_one_card_for_both_sockets),
        NODE_TEST(dgx2_has_switches_that_are_not_gpus_and_no_nic),
        NODE_TEST(tioga_has_an_interface_for_each_pair_of_gpus),
        NODE_TEST(corona_has_a_console_that_is_not_a_gpu_and_a_far_card),
        NODE_TEST(dgx2_with_half_its_gpus_in_use_loads_its_cores_evenly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
