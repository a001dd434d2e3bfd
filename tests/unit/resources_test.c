/* From a rank's share of memory to its budgets. */
#include "runtime/resources.h"
#include "unit.h"

#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)

static const amount_t unset;

static budget_t host_budget(amount_t wish, uint64_t share, uint64_t own_bytes)
{
    const host_supply_t supply = {
        {share, "a limit"}, .node_bytes = 1024 * GIB, .own_bytes = own_bytes};
    budget_t budget;
    fault_t fault;
    assert_true(resources_budget_host(wish, &supply, &budget, &fault));
    return budget;
}

static budget_t device_budget(amount_t wish, uint64_t free_bytes, uint32_t n_workers)
{
    const device_supply_t supply = {free_bytes, .total_bytes = 40 * GIB, .n_workers = n_workers};
    budget_t budget;
    fault_t fault;
    assert_true(resources_budget_device(wish, &supply, &budget, &fault));
    return budget;
}

TEST(the_default_leaves_the_process_room_in_a_share_of_any_size)
{
    assert_int_equal(host_budget(unset, 256 * MIB, 8 * MIB).bytes, 160 * MIB);
    assert_int_equal(host_budget(unset, 200 * GIB, 8 * MIB).bytes, 175 * GIB - 64 * MIB);
    assert_int_equal(host_budget(unset, 64 * MIB, 8 * MIB).bytes, 16 * MIB);
    assert_int_equal(host_budget(unset, 0, 8 * MIB).bytes, MIB);
    assert_false(host_budget(unset, GIB, 0).is_given);
}

TEST(what_the_application_already_holds_is_left_out)
{
    assert_int_equal(host_budget(unset, 8 * GIB, 3 * GIB).bytes, 4 * GIB - 48 * MIB);
    assert_int_equal(host_budget(unset, 8 * GIB, 9 * GIB).bytes, 2 * GIB);
}

TEST(a_percentage_is_of_the_share)
{
    const budget_t budget = host_budget((amount_t){.share = 0.5}, GIB, 0);
    assert_true(budget.is_given && budget.bytes == 512 * MIB);
    assert_string_equal(budget.origin, "GDRT_HOST_MEMORY=50% of 1 GiB (a limit)");
}

TEST(a_size_is_warned_of_above_the_share_and_refused_above_the_node)
{
    const host_supply_t supply = {{GIB, "a limit"}, .node_bytes = 4 * GIB};
    char warning[FAULT_TEXT_MAX];
    budget_t budget;
    fault_t fault;
    assert_true(resources_budget_host((amount_t){.bytes = GIB}, &supply, &budget, &fault));
    resources_warn_of_excess(&budget, &supply.share, warning);
    assert_string_equal(warning, "");
    assert_true(resources_budget_host((amount_t){.bytes = 2 * GIB}, &supply, &budget, &fault));
    resources_warn_of_excess(&budget, &supply.share, warning);
    assert_contains(warning, "is 2 GiB, but this rank's share is 1 GiB (a limit)");
    assert_false(resources_budget_host((amount_t){.bytes = 5 * GIB}, &supply, &budget, &fault));
    assert_contains(fault.text, "the 4 GiB that this node has");
}

TEST(workers_divide_what_is_free_on_their_gpu)
{
    assert_int_equal(device_budget(unset, 32 * GIB, 1).bytes, 30 * GIB - 256 * MIB);
    assert_int_equal(device_budget(unset, 32 * GIB, 2).bytes, 15 * GIB - 256 * MIB);
    assert_int_equal(device_budget(unset, 128 * MIB, 1).bytes, 64 * MIB);
    assert_int_equal(device_budget((amount_t){.share = 0.5}, 32 * GIB, 2).bytes, 10 * GIB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_default_leaves_the_process_room_in_a_share_of_any_size),
        cmocka_unit_test(what_the_application_already_holds_is_left_out),
        cmocka_unit_test(a_percentage_is_of_the_share),
        cmocka_unit_test(a_size_is_warned_of_above_the_share_and_refused_above_the_node),
        cmocka_unit_test(workers_divide_what_is_free_on_their_gpu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
