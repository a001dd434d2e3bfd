/* The warnings of a whole job, summed up from its nodes' plans. */
#include "node.h"
#include "place/chart.h"

#include <stdlib.h>

enum { MAX_NODES = 25 };

/* A job on nodes that are all alike, with rank 0 on the first. */
typedef struct job {
    machine_t machine;
    unsigned n_nodes, ranks_per_node;
    const char *cpus; /* every rank's mask; NULL binds each to a pair of CPUs */
    unsigned cpus_granted;
    bool scheduler_works;
    place_allocation_t allocation;
} job_t;

static void plan_node(node_t *node, const job_t *job, unsigned index)
{
    node->n_ranks = 0;
    for (unsigned i = 0; i < job->ranks_per_node; i++) {
        char pair[32];
        snprintf(pair, sizeof pair, "%u-%u", 2 * i, 2 * i + 1);
        const bool works = index || i || job->scheduler_works;
        place_request_t *request =
            node_add_worker(node, job->cpus ? job->cpus : pair, works ? job->machine.n_gpus : 0);
        request->rank = index * job->ranks_per_node + i;
        request->works = works;
        request->gpus_granted = job->machine.n_gpus;
        request->cpus_granted = job->cpus_granted;
    }
    node_plan(node);
    snprintf(node->report.host, sizeof node->report.host, "node%u", index);
}

/* The job's warning, of which there may be only one, or "". */
static const char *review(node_t *node, const place_report_t *reports, unsigned n_reports,
                          place_allocation_t allocation)
{
    uint32_t n_ranks = 0;
    for (unsigned i = 0; i < n_reports; i++)
        n_ranks += reports[i].n_ranks;
    place_chart_t *chart = place_chart_new(n_ranks, &node->fault);
    assert_non_null(chart);
    place_chart_review(chart, reports, n_reports, allocation);
    *node->warning = '\0';
    for (int concern = 0; concern < PLACE_CONCERN_COUNT; concern++) {
        const char *line = chart->warnings.lines[concern];
        if (*line && *node->warning)
            fail_msg("two warnings: %s; %s", node->warning, line);
        text_append(node->warning, sizeof node->warning, "%s", line);
    }
    free(chart);
    return node->warning;
}

static const char *warning_of(void **state, job_t job)
{
    static place_report_t reports[MAX_NODES];
    node_t *node = node_on(state, job.machine);
    for (unsigned i = 0; i < job.n_nodes; i++) {
        plan_node(node, &job, i);
        reports[i] = node->report;
    }
    return review(node, reports, job.n_nodes, job.allocation);
}

#define FOUR_GPUS                                                                                  \
    {                                                                                              \
        .sockets = 2, .cores = 4, .threads = 1, .n_gpus = 4, .gpu_node = { 0, 0, 1, 1 }            \
    }
#define NO_GPUS                                                                                    \
    {                                                                                              \
        .sockets = 2, .cores = 30, .threads = 1                                                    \
    }

static void as_many_ranks_as_gpus_leave_one_idle(void **state)
{
    job_t job = {.machine = FOUR_GPUS, .n_nodes = 16, .ranks_per_node = 4, .cpus = "0-7"};
    const char *warning = warning_of(state, job);
    assert_contains(warning, "1 of the job's 64 GPUs is idle; start more ranks");
    assert_contains(warning, "GDRT_SCHEDULER_WORKS=1");
    job.scheduler_works = true;
    assert_string_equal(warning_of(state, job), "");
}

static void one_rank_a_node_leaves_most_gpus_idle(void **state)
{
    job_t job = {.machine = FOUR_GPUS, .n_nodes = 16, .ranks_per_node = 1, .cpus = "0-7"};
    assert_contains(warning_of(state, job), "49 of the job's 64 GPUs are idle");
    job.scheduler_works = true;
    const char *warning = warning_of(state, job);
    assert_contains(warning, "48 of the job's 64 GPUs are idle");
    assert_null(strstr(warning, "GDRT_SCHEDULER_WORKS"));
}

static void a_rank_for_each_gpu_and_one_more_is_just_right(void **state)
{
    const job_t job = {.machine = FOUR_GPUS, .n_nodes = 1, .ranks_per_node = 5, .cpus = "0-7"};
    assert_string_equal(warning_of(state, job), "");
}

static void the_schedulers_pair_of_cores_is_counted_however_it_was_given(void **state)
{
    const job_t jobs[] = {{.cpus = NULL}, {.cpus = "0-59", .cpus_granted = 2}, {.cpus = "0-59"}};
    for (size_t i = 0; i < sizeof jobs / sizeof *jobs; i++) {
        job_t job = jobs[i];
        job.machine = (machine_t)NO_GPUS;
        job.n_nodes = 10;
        job.ranks_per_node = 30;
        const char *warning = warning_of(state, job);
        assert_contains(warning, "2 of the job's 600 cores");
        assert_contains(warning, "more ranks, or set GDRT_SCHEDULER_WORKS=1");
        job.scheduler_works = true;
        assert_string_equal(warning_of(state, job), "");
    }
}

static void a_node_that_only_schedules_is_counted(void **state)
{
    const job_t job = {.machine = NO_GPUS, .n_nodes = 3, .ranks_per_node = 1, .cpus = "0-59"};
    assert_contains(warning_of(state, job), "60 of the job's 180 cores");
}

static void a_small_job_on_one_host_hears_nothing(void **state)
{
    job_t job = {.machine = NO_GPUS, .n_nodes = 1, .cpus = "0-59"};
    for (job.ranks_per_node = 2; job.ranks_per_node < 16; job.ranks_per_node++)
        assert_string_equal(warning_of(state, job), "");
}

static void ranks_that_missed_the_other_nodes_are_counted(void **state)
{
    job_t job = {.machine = NO_GPUS,
                 .n_nodes = 1,
                 .ranks_per_node = 200,
                 .cpus = "0-7",
                 .allocation = {25, true}};
    assert_string_equal(warning_of(state, job),
                        "the job has 200 ranks on 1 of 25 nodes; to use them all, give mpirun "
                        "--hostfile $PBS_NODEFILE --map-by node");
    job.ranks_per_node = 3;
    job.allocation.is_pbs = false;
    assert_contains(warning_of(state, job), "start more ranks and give mpirun --map-by node");
    job.allocation.n_nodes = job.n_nodes = 2;
    assert_string_equal(warning_of(state, job), "");
}

static void a_warning_of_many_nodes_is_given_once(void **state)
{
    const job_t job = {.machine = FOUR_GPUS,
                       .n_nodes = 3,
                       .ranks_per_node = 4,
                       .cpus = "0-3",
                       .scheduler_works = true};
    const char *warning = warning_of(state, job);
    assert_contains(warning, "node0: 2 of this node's 4 workers");
    assert_contains(warning, "[first of 3 nodes]");
}

static void cards_that_are_down_matter_only_between_nodes(void **state)
{
    job_t job = {.machine = NO_GPUS, .n_nodes = 1, .ranks_per_node = 8, .cpus = "0-59"};
    job.machine.nics[0] = (machine_nic_t){.name = "mlx5_0", .is_down = true};
    assert_string_equal(warning_of(state, job), "");
    job.n_nodes = 2;
    assert_contains(warning_of(state, job), "node0: no RDMA port is active");
}

static void unlike_nodes_and_reports_of_single_ranks_are_summed(void **state)
{
    place_report_t reports[] = {{.n_ranks = 5, .n_workers = 4, .n_gpus = 4},
                                {.host = "b"},
                                {.n_ranks = 1, .n_workers = 1, .n_gpus = 8, .n_idle_gpus = 7},
                                {.host = "c"}};
    const place_allocation_t allocation = {.n_nodes = 2};
    assert_contains(review(*state, reports, 4, allocation), "7 of the job's 12 GPUs");
    reports[2].n_idle_gpus = 0;
    strcpy(reports[1].warnings.lines[PLACE_BINDING_CHANGED], "moved");
    strcpy(reports[3].warnings.lines[PLACE_BINDING_CHANGED], "moved too");
    assert_string_equal(review(*state, reports, 4, allocation), "b: moved [first of 2 ranks]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NODE_TEST(as_many_ranks_as_gpus_leave_one_idle),
        NODE_TEST(one_rank_a_node_leaves_most_gpus_idle),
        NODE_TEST(a_rank_for_each_gpu_and_one_more_is_just_right),
        NODE_TEST(the_schedulers_pair_of_cores_is_counted_however_it_was_given),
        NODE_TEST(a_node_that_only_schedules_is_counted),
        NODE_TEST(a_small_job_on_one_host_hears_nothing),
        NODE_TEST(ranks_that_missed_the_other_nodes_are_counted),
        NODE_TEST(a_warning_of_many_nodes_is_given_once),
        NODE_TEST(cards_that_are_down_matter_only_between_nodes),
        NODE_TEST(unlike_nodes_and_reports_of_single_ranks_are_summed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
