/* What is made of lanes and cards that the test machine does not have. */
#include "runtime/transports.h"
#include "unit.h"

#define LANE(number, device, roles)                                                                \
    "#                 lane[" #number "]:  3:" device ".0 md[3] -> md[3]/ib/sysdev[255] " roles "\n"
#define RDMA_LANE LANE(0, "rc_mlx5/mlx5_0:1", "rma_bw#0 am am_bw#0")

TEST(tcp_counts_only_where_it_carries_data)
{
    static const struct {
        const char *info;
        net_tcp_use_t use;
    } cases[] = {
        {RDMA_LANE, NET_TCP_UNUSED},
        {RDMA_LANE LANE(1, "tcp/ib0", "keepalive wireup"), NET_TCP_UNUSED},
        {RDMA_LANE LANE(1, "tcp/ib0", "rma_bw#1"), NET_TCP_RAIL},
        {LANE(0, "tcp/hsn0", "rma_bw#0 am am_bw#0"), NET_TCP_CARRIES},
        {LANE(0, "tcp/lo", "am am_bw#0") LANE(1, "cma/memory", "rma_bw#0"), NET_TCP_CARRIES},
        {LANE(0, "sysv/memory", "am am_bw#0") LANE(1, "cuda_ipc/cuda", "rma_bw#0")
             LANE(2, "tcp/lo", "rma_bw#1"),
         NET_TCP_CARRIES},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(net_lanes_tcp_use(cases[i].info, false), cases[i].use);
}

TEST(a_job_that_survives_may_send_local_messages_by_tcp)
{
    const char *local = LANE(0, "tcp/lo", "am am_bw#0") LANE(1, "cma/memory", "rma_bw#0");
    assert_int_equal(net_lanes_tcp_use(local, true), NET_TCP_UNUSED);
    assert_int_equal(net_lanes_tcp_use(LANE(0, "tcp/lo", "rma_bw#0 am am_bw#0"), true),
                     NET_TCP_CARRIES);
}

TEST(the_end_that_lacks_rdma_gives_the_reason)
{
    static const transport_facts_t healthy = {
        .ucx.has_rdma = true, .has_card = true, .has_active_port = true, .has_verbs = true};
    static const struct {
        transport_facts_t end;
        const char *reason;
    } cases[] = {
        {{.has_card = false}, "no RDMA device"},
        {{.has_card = true}, "no active RDMA port"},
        {{.has_card = true, .has_active_port = true}, "--with-verbs"},
        {{.has_card = true, .has_active_port = true, .has_verbs = true}, "ulimit -l"},
        {{.has_card = true, .has_active_port = true, .has_verbs = true, .tls = "UCX_TLS=tcp"},
         "UCX_TLS=tcp leaves out RDMA"},
        {{.ucx.has_rdma = true}, "cannot reach each other"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char one_way[FAULT_TEXT_MAX] = "", other_way[FAULT_TEXT_MAX] = "";
        transports_explain_tcp(&healthy, &cases[i].end, false, NET_TCP_CARRIES, one_way);
        transports_explain_tcp(&cases[i].end, &healthy, false, NET_TCP_CARRIES, other_way);
        assert_contains(one_way, cases[i].reason);
        assert_string_equal(one_way, other_way);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tcp_counts_only_where_it_carries_data),
        cmocka_unit_test(a_job_that_survives_may_send_local_messages_by_tcp),
        cmocka_unit_test(the_end_that_lacks_rdma_gives_the_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
