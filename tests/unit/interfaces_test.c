/* On a made-up /sys/class: lo, hsn0, hsn2, eth1 (down), and ib0 on port 2 of the card mlx5_1. */
#include "net/interfaces.h"
#include "unit.h"

#include <ftw.h>
#include <sys/stat.h>
#include <unistd.h>

static char sysfs[] = "/tmp/gdrt-sysfs-XXXXXX";

/* Makes the path's folders, and then the file if there is text for it. */
static void make(const char *path, const char *text)
{
    char whole[256];
    snprintf(whole, sizeof whole, "%s/%s", sysfs, path);
    for (char *slash = whole + strlen(sysfs); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(whole, 0700);
    }
    FILE *file = text ? fopen(whole, "w") : NULL;
    if (file) {
        fputs(text, file);
        fclose(file);
    }
}

static int make_sysfs(void **state)
{
    (void)state;
    if (!mkdtemp(sysfs))
        return -1;
    make("net/lo/flags", "0x9\n");
    make("net/hsn0/flags", "0x1003\n");
    make("net/hsn2/flags", "0x1003\n");
    make("net/eth1/flags", "0x1002\n");
    make("net/ib0/flags", "0x1003\n");
    make("net/ib0/dev_port", "1\n");
    make("net/ib0/device/infiniband/mlx5_1/", NULL);
    make("infiniband/mlx5_1/", NULL);
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static int remove_sysfs(void **state)
{
    (void)state;
    return nftw(sysfs, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static const link_t links[] = {{"docker0", .is_internal = true, .network = {1}},
                               {"eth0", .network = {2}},
                               {"hsn0", .network = {3}},
                               {"hsn2", .network = {3}},
                               {"ib0", .network = {4}},
                               {"lo", .is_internal = true, .network = {5}}};

/* The devices, or the error. */
static const char *choose(bool ucx_reads_routes, interface_wishes_t wishes)
{
    static interface_list_t devices;
    static fault_t fault;
    const interface_node_t node = {sysfs, links, COUNT_OF(links), ucx_reads_routes};
    wishes.workers = wishes.workers ? wishes.workers : "";
    wishes.scheduler = wishes.scheduler ? wishes.scheduler : "";
    wishes.nearest = wishes.nearest ? wishes.nearest : "";
    return interfaces_choose_on(&node, &wishes, &devices, &fault) ? devices.text : fault.text;
}

#define CHOOSE(...) choose(true, (interface_wishes_t){__VA_ARGS__})
#define CHOOSE_FOR_OLD_UCX(...) choose(false, (interface_wishes_t){__VA_ARGS__})

static const char *resolve(const char *names)
{
    return CHOOSE(.workers = names, .works = true);
}

TEST(names_become_the_devices_that_ucx_knows)
{
    assert_string_equal(resolve("hsn0"), "hsn0");
    assert_string_equal(resolve("ib0"), "mlx5_1:2,ib0");
    assert_string_equal(resolve("mlx5_1"), "mlx5_1:1");
    assert_string_equal(resolve(" mlx5_1:2, hsn0 "), "mlx5_1:2,hsn0");
}

TEST(a_missing_or_dead_interface_gets_the_valid_choices)
{
    assert_string_equal(resolve("hsn0,hsn1"), "GDRT_INTERFACE=hsn0,hsn1, but this node has no such "
                                              "interface (it has hsn0, hsn2, ib0, lo, mlx5_1)");
    assert_contains(resolve("eth1"), "it is down (it has hsn0,");
    assert_contains(resolve("../net/lo"), "no such interface");
    assert_contains(resolve(","), "no such interface");
}

TEST(the_users_ucx_list_needs_only_one_device_that_exists)
{
    static const char *const usable[] = {"all", "^eth1", "mlx5_0:1,mlx5_1:1", "hsn0"};
    for (size_t i = 0; i < COUNT_OF(usable); i++)
        assert_string_equal(CHOOSE(.ucx = usable[i], .workers = "ib0", .nearest = "ib0"), "");
    assert_contains(CHOOSE(.ucx = "mlx5_0:1,eth1"), "UCX_NET_DEVICES=mlx5_0:1,eth1");
}

TEST(the_nearest_nic_is_joined_only_by_those_that_peers_need)
{
    const reach_t spare = {.spares = "hsn0"}, strange = {.avoided = "ib0", .has_strangers = true};
    assert_string_equal(CHOOSE(.nearest = "hsn2"), "hsn2");
    assert_string_equal(CHOOSE(.nearest = "hsn2", .reach = spare), "hsn2,hsn0");
    assert_string_equal(CHOOSE(.nearest = "hsn2", .reach = strange), "hsn2,eth0,hsn0");
    assert_string_equal(CHOOSE(.nearest = "mlx5_1:2"), "mlx5_1:2,eth0,hsn0,hsn2,ib0");
    assert_string_equal(CHOOSE(.nearest = "mlx5_1:2", .reach = strange), "mlx5_1:2,eth0,hsn0,hsn2");
    assert_string_equal(CHOOSE(.nearest = "hsn2", .workers = "hsn0,hsn2"), "hsn2");
    assert_string_equal(CHOOSE(.nearest = ""), "");
}

TEST(a_job_on_one_host_keeps_to_loopback_unless_told)
{
    assert_string_equal(CHOOSE(.nearest = "hsn2", .single_host = true), "lo");
    assert_string_equal(CHOOSE(.workers = "hsn0", .single_host = true), "hsn0");
}

TEST(the_scheduler_may_have_an_interface_of_its_own)
{
    assert_string_equal(CHOOSE(.workers = "hsn9", .scheduler = "lo", .schedules = true), "lo");
    assert_string_equal(CHOOSE(.workers = "hsn0", .scheduler = "lo", .works = true), "hsn0,lo");
    assert_string_equal(CHOOSE(.workers = "hsn0", .scheduler = "eth9", .works = true), "hsn0");
    assert_string_equal(
        CHOOSE(.workers = "hsn0", .scheduler = "lo", .works = true, .schedules = true), "hsn0,lo");
    assert_contains(CHOOSE(.scheduler = "eth9", .schedules = true),
                    "GDRT_SCHEDULER_INTERFACE=eth9, but this node has no such interface");
}

TEST(a_ucx_that_reads_no_routes_gets_one_interface)
{
    const reach_t reach = {.spares = "hsn0", .has_strangers = true};
    assert_string_equal(CHOOSE_FOR_OLD_UCX(.nearest = "hsn2", .reach = reach), "hsn2");
    assert_string_equal(CHOOSE_FOR_OLD_UCX(.workers = "hsn0", .scheduler = "hsn2"), "hsn0");
    assert_string_equal(CHOOSE_FOR_OLD_UCX(.workers = "ib0", .scheduler = "hsn2"), "mlx5_1:2,ib0");
    assert_string_equal(CHOOSE_FOR_OLD_UCX(.workers = "mlx5_1", .scheduler = "hsn2"),
                        "mlx5_1:1,hsn2");
    assert_string_equal(CHOOSE_FOR_OLD_UCX(.scheduler = "hsn2", .single_host = true), "lo,hsn2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_become_the_devices_that_ucx_knows),
        cmocka_unit_test(a_missing_or_dead_interface_gets_the_valid_choices),
        cmocka_unit_test(the_users_ucx_list_needs_only_one_device_that_exists),
        cmocka_unit_test(the_nearest_nic_is_joined_only_by_those_that_peers_need),
        cmocka_unit_test(a_ucx_that_reads_no_routes_gets_one_interface),
        cmocka_unit_test(a_job_on_one_host_keeps_to_loopback_unless_told),
        cmocka_unit_test(the_scheduler_may_have_an_interface_of_its_own)};
    return cmocka_run_group_tests(tests, make_sysfs, remove_sysfs);
}
