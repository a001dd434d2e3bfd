/* Which interfaces lead to the other nodes of a job. */
#include "net/reach.h"
#include "unit.h"

static const link_t own[] = {{"docker0", .is_internal = true, .network = {1}},
                             {"eth0", .network = {2}},
                             {"hsn0", .network = {3}},
                             {"hsn1", .network = {4}}};

static const char *avoided_beside(const link_t *theirs, size_t count)
{
    static reach_t reach;
    const reach_node_t nodes[] = {reach_describe(own, COUNT_OF(own)),
                                  reach_describe(theirs, count)};
    reach_find_avoided(&reach, own, COUNT_OF(own), nodes, COUNT_OF(nodes));
    return reach.avoided;
}

#define AVOIDED_BESIDE(...)                                                                        \
    avoided_beside((link_t[]){__VA_ARGS__}, sizeof(link_t[]){__VA_ARGS__} / sizeof(link_t))

TEST(a_network_that_a_node_lacks_is_avoided)
{
    assert_string_equal(avoided_beside(own, COUNT_OF(own)), "");
    assert_string_equal(AVOIDED_BESIDE(own[1], own[3]), "hsn0");
    assert_string_equal(AVOIDED_BESIDE(own[0], own[1]), "hsn0,hsn1");
}

TEST(a_subnet_or_a_name_in_common_is_enough)
{
    assert_string_equal(AVOIDED_BESIDE({"eno1", .network = {2}}, {"hsn0", .network = {9}}), "hsn1");
    assert_string_equal(AVOIDED_BESIDE({"br0", .is_internal = true, .network = {3}}), "eth0,hsn1");
}

TEST(nothing_is_avoided_where_nothing_is_known)
{
    const link_t many[REACH_MAX_LINKS + 1] = {own[1]};
    assert_string_equal(avoided_beside(NULL, 0), "");
    assert_string_equal(avoided_beside(many, COUNT_OF(many)), "");
    assert_string_equal(AVOIDED_BESIDE(own[0], {"eno1", .network = {9}}), "");
}

static reach_t from_hsn0_to(link_t theirs)
{
    reach_t reach = {0};
    const reach_mark_t nearest = reach_mark_named(own, COUNT_OF(own), "hsn0");
    const reach_mark_t peer = reach_mark_named(&theirs, 1, theirs.name);
    const reach_mark_t peers[] = {nearest, peer, reach_mark_named(own, COUNT_OF(own), "mlx5_0:1"),
                                  peer};
    reach_find_spares(&reach, own, COUNT_OF(own), nearest, peers, COUNT_OF(peers));
    return reach;
}

TEST(spares_lead_to_peers_on_other_networks)
{
    assert_string_equal(from_hsn0_to((link_t){"hsn1", .network = {3}}).spares, "");
    assert_string_equal(from_hsn0_to((link_t){"hsn1", .network = {4}}).spares, "hsn1");
    assert_string_equal(from_hsn0_to((link_t){"eth0", .network = {4}}).spares, "hsn1");
    assert_string_equal(from_hsn0_to((link_t){"eth0", .network = {9}}).spares, "eth0");
    assert_false(from_hsn0_to((link_t){"eth0", .network = {9}}).has_strangers);
    assert_true(from_hsn0_to((link_t){"eno1", .network = {9}}).has_strangers);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_network_that_a_node_lacks_is_avoided),
                                       cmocka_unit_test(a_subnet_or_a_name_in_common_is_enough),
                                       cmocka_unit_test(nothing_is_avoided_where_nothing_is_known),
                                       cmocka_unit_test(spares_lead_to_peers_on_other_networks)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
