/* Memory limits, on made-up nodes of 64 GiB. */
#include "base/text.h"
#include "runtime/ceilings.h"
#include "unit.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)
#define ENVIRONMENT(...) ((char *[]){__VA_ARGS__, NULL})
#define NO_LIMIT_V1 "9223372036854771712\n"
#define V2_MOUNT "30 24 0:26 / /cg rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"

enum { RANKS = 4 };

static char root[PATH_MAX];

static void put(const char *file, const char *text)
{
    char path[PATH_MAX] = "";
    text_append(path, sizeof path, "%s/%s", root, file);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, S_IRWXU);
    }
    FILE *stream = fopen(path, "w");
    assert_true(stream && fputs(text, stream) >= 0 && fclose(stream) == 0);
}

static int make_node(void **state)
{
    (void)state;
    *root = '\0';
    text_append(root, sizeof root, "%s/ceilings-XXXXXX",
                getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    if (!mkdtemp(root))
        return -1;
    put("proc/meminfo", "MemTotal:       67108864 kB\nMemFree:          1024 kB\n");
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static int remove_node(void **state)
{
    (void)state;
    return nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

/* Of one of `count` ranks that are alike. */
static share_t share_among(uint32_t count, char *const *environment)
{
    ceilings_t node[RANKS];
    for (uint32_t rank = 0; rank < count; rank++)
        ceilings_find(root, environment, &node[rank]);
    return ceilings_share(node, count, count - 1);
}

TEST(with_no_limit_the_ranks_divide_the_node)
{
    const share_t share = share_among(RANKS, NULL);
    assert_int_equal(share.bytes, 16 * GIB);
    assert_string_equal(share.origin, "64 GiB by the node's memory, for 4 ranks");
}

TEST(without_proc_the_system_is_asked)
{
    put("proc/meminfo", "");
    assert_int_equal(share_among(1, NULL).bytes, sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
}

TEST(a_batch_systems_request_is_divided)
{
    const struct {
        char *const *environment;
        uint64_t share;
    } cases[] = {
        {ENVIRONMENT("SLURM_MEM_PER_NODE=4096"), GIB},
        {ENVIRONMENT("SLURM_MEM_PER_NODE=8G"), 2 * GIB},
        {ENVIRONMENT("SLURM_MEM_PER_NODE=8gb"), 2 * GIB},
        {ENVIRONMENT("SLURM_MEM_PER_NODE=4096K"), MIB},
        {ENVIRONMENT("SLURM_MEM_PER_CPU=512", "SLURM_CPUS_ON_NODE=16"), 2 * GIB},
        {ENVIRONMENT("SLURM_MEM_PER_CPU=512", "SLURM_CPUS_PER_TASK=2"), GIB},
        {ENVIRONMENT("SLURM_MEM_PER_CPU=512"), 512 * MIB},
        {ENVIRONMENT("SLURM_MEM_PER_GPU=6144", "SLURM_GPUS_ON_NODE=2"), 3 * GIB},
        {ENVIRONMENT("SLURM_MEM_PER_NODE=8192", "SLURM_MEM_PER_CPU=100"), 100 * MIB},
        {ENVIRONMENT("PBS_RESC_MEM=4294967296"), GIB},
        {ENVIRONMENT("PBS_RESC_MEM=16gb"), 4 * GIB},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(share_among(RANKS, cases[i].environment).bytes, cases[i].share);
    assert_string_equal(share_among(RANKS, cases[0].environment).origin,
                        "4 GiB by SLURM_MEM_PER_NODE, for 4 ranks");
}

TEST(a_request_for_everything_or_one_that_makes_no_sense_is_no_limit)
{
    static char *const entries[] = {"SLURM_MEM_PER_NODE=0",
                                    "SLURM_MEM_PER_NODE=",
                                    "SLURM_MEM_PER_NODE=lots",
                                    "SLURM_MEM_PER_NODE=-1",
                                    "SLURM_MEM_PER_NODE=4 apples",
                                    "SLURM_MEM_PER_NODE=1T",
                                    "SLURM_MEM_PER_NODE=17592186044417",
                                    "SLURM_MEM_PER_NODES=1",
                                    "SLURM_MEM_PER_CPU=0",
                                    "SLURM_MEM_PER_CPU=99999999999999999999999"};
    for (size_t i = 0; i < COUNT_OF(entries); i++)
        assert_int_equal(share_among(RANKS, ENVIRONMENT(entries[i], "SLURM_CPUS_ON_NODE=2")).bytes,
                         16 * GIB);
}

TEST(the_lowest_limit_of_any_ancestor_counts_in_version_2)
{
    put("proc/self/cgroup", "0::/slurm/job_7/step_0\n");
    put("proc/self/mountinfo", "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n" V2_MOUNT);
    put("cg/slurm/memory.max", "34359738368\n");
    put("cg/slurm/job_7/memory.max", "8589934592\n");
    put("cg/slurm/job_7/memory.high", "max\n");
    put("cg/slurm/job_7/step_0/memory.max", "max\n");
    put("cg/slurm/job_70/memory.max", "1048576\n");
    assert_string_equal(share_among(RANKS, ENVIRONMENT("SLURM_MEM_PER_NODE=9000")).origin,
                        "8 GiB by /cg/slurm/job_7/memory.max, for 4 ranks");
    put("cg/slurm/memory.high", "4294967296\n");
    assert_int_equal(share_among(RANKS, NULL).bytes, GIB);
}

TEST(version_1_is_found_among_other_controllers)
{
    put("proc/self/cgroup",
        "5:cpu:/other\n4:hugetlb,memory:/pbs/a:b\n1:name=memory:/other\n0::/\n");
    put("proc/self/mountinfo",
        V2_MOUNT "31 24 0:27 / /cpu rw - cgroup cgroup rw,cpu\n"
                 "32 24 0:28 / /my\\040memory rw - cgroup cgroup rw,hugetlb,memory\n");
    put("cpu/pbs/memory.limit_in_bytes", "1048576\n");
    put("my memory/other/memory.limit_in_bytes", "1048576\n");
    put("my memory/memory.limit_in_bytes", NO_LIMIT_V1);
    put("my memory/pbs/a:b/memory.limit_in_bytes", NO_LIMIT_V1);
    assert_int_equal(share_among(RANKS, NULL).bytes, 16 * GIB);
    put("my memory/pbs/memory.limit_in_bytes", "8589934592\n");
    assert_int_equal(share_among(RANKS, NULL).bytes, 2 * GIB);
}

TEST(a_container_sees_its_own_cgroup_at_the_top_of_the_mount)
{
    put("proc/self/cgroup", "0::/\n");
    put("proc/self/mountinfo", V2_MOUNT);
    put("cg/memory.max", "4294967296\n");
    assert_int_equal(share_among(RANKS, NULL).bytes, GIB);

    put("proc/self/cgroup", "4:memory:/docker/abc/inner\n");
    put("proc/self/mountinfo", "31 24 0:28 /docker/ab /wrong rw - cgroup cgroup rw,memory\n"
                               "32 24 0:28 /docker/abc /v1 rw - cgroup cgroup rw,memory\n");
    put("wrong/memory.limit_in_bytes", "1048576\n");
    put("v1/inner/memory.limit_in_bytes", "8589934592\n");
    assert_int_equal(share_among(RANKS, NULL).bytes, 2 * GIB);
    put("v1/memory.limit_in_bytes", NO_LIMIT_V1);
    put("v1/memory.stat", "cache 0\nhierarchical_memory_limit 2147483648\n");
    assert_int_equal(share_among(RANKS, NULL).bytes, 512 * MIB);
}

TEST(a_cgroup_outside_the_namespace_is_not_looked_for)
{
    put("proc/self/cgroup", "0::/../sibling\n");
    put("proc/self/mountinfo", V2_MOUNT);
    put("cg/memory.max", "1048576\n");
    put("sibling/memory.max", "1048576\n");
    assert_int_equal(share_among(1, NULL).bytes, 64 * GIB);
}

TEST(damaged_and_overlong_lines_are_passed_over)
{
    static char mounts[5 * PATH_MAX] =
        "\n - \n1 2 - cgroup2\n1 2 3 / /cg - cgroup2\n1 2 3 / / - overlay o ";
    memset(mounts + strlen(mounts), 'x', (size_t)4 * PATH_MAX);
    text_append(mounts, sizeof mounts, "\n" V2_MOUNT);
    put("proc/self/mountinfo", mounts);
    put("proc/self/cgroup", "\nnonsense\n4:memory\n0::/job");
    put("cg/memory.max", "");
    put("cg/job/memory.max", "1073741824");
    assert_int_equal(share_among(1, NULL).bytes, GIB);
}

TEST(the_lowest_of_very_many_limits_is_kept)
{
    char cgroup[256] = "";
    for (int depth = 0; depth < 3 * CEILINGS_MAX; depth++) {
        char file[sizeof cgroup + 32] = "";
        text_append(cgroup, sizeof cgroup, "/sub");
        text_append(file, sizeof file, "cg%s/memory.max", cgroup);
        put(file, depth == CEILINGS_MAX + 8 ? "1073741824\n" : "2147483648\n");
    }
    char line[sizeof cgroup + 8] = "";
    text_append(line, sizeof line, "0::%s\n", cgroup);
    put("proc/self/cgroup", line);
    put("proc/self/mountinfo", V2_MOUNT);
    assert_contains(share_among(1, NULL).origin, "/sub/sub/memory.max, for 1 rank");
    assert_int_equal(share_among(1, NULL).bytes, GIB);
}

TEST(a_cgroup_is_divided_only_among_the_ranks_in_it)
{
    static const char *const cgroups[RANKS] = {"0::/job/alone\n", "0::/job/pair\n",
                                               "0::/job/pair\n", "0::/job\n"};
    static const uint64_t shares[RANKS] = {2 * GIB, GIB, GIB, 4 * GIB};
    put("proc/self/mountinfo", V2_MOUNT);
    put("cg/job/memory.max", "17179869184\n");
    put("cg/job/alone/memory.max", "2147483648\n");
    put("cg/job/pair/memory.max", "2147483648\n");
    ceilings_t node[RANKS];
    for (uint32_t rank = 0; rank < RANKS; rank++) {
        put("proc/self/cgroup", cgroups[rank]);
        ceilings_find(root, NULL, &node[rank]);
    }
    for (uint32_t rank = 0; rank < RANKS; rank++)
        assert_int_equal(ceilings_share(node, RANKS, rank).bytes, shares[rank]);
    node[0].n_launched = RANKS + 1;
    assert_int_equal(ceilings_share(node, RANKS, 0).bytes, 2 * GIB);
}

TEST(ranks_outside_the_runtime_get_their_part)
{
    assert_int_equal(share_among(2, ENVIRONMENT("OMPI_COMM_WORLD_LOCAL_SIZE=8")).bytes, 8 * GIB);
    static char layout[] = "SLURM_STEP_TASKS_PER_NODE=4(x2),8,16(x3)";
    assert_int_equal(share_among(2, ENVIRONMENT(layout, "SLURM_NODEID=1")).bytes, 16 * GIB);
    assert_int_equal(share_among(2, ENVIRONMENT(layout, "SLURM_NODEID=2")).bytes, 8 * GIB);
    assert_int_equal(share_among(2, ENVIRONMENT(layout, "SLURM_NODEID=5")).bytes, 4 * GIB);
    assert_int_equal(share_among(2, ENVIRONMENT(layout, "SLURM_NODEID=6")).bytes, 32 * GIB);
    assert_int_equal(share_among(2, ENVIRONMENT(layout, "MPI_LOCALNRANKS=2")).bytes, 32 * GIB);
}

TEST(of_the_ulimits_only_the_resident_set_is_shared)
{
    put("proc/self/status", "VmSize:\t 2097152 kB\nRssAnon:\t 1024 kB\nVmData:\t 1048576 kB\n");
    put("proc/self/limits", "Max data size             unlimited            unlimited  bytes\n"
                            "Max resident set          8589934592           unlimited  bytes\n");
    assert_string_equal(share_among(RANKS, NULL).origin, "8 GiB by `ulimit -m`, for 4 ranks");
    put("proc/self/limits", "Max address space         8589934592           unlimited  bytes\n");
    assert_int_equal(share_among(RANKS, NULL).bytes, 3 * GIB);
    put("proc/self/limits", "Max data size             3221225472           unlimited  bytes\n");
    assert_int_equal(share_among(RANKS, NULL).bytes, GIB);
}

#define ON_A_NODE(test) cmocka_unit_test_setup_teardown(test, make_node, remove_node)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_A_NODE(with_no_limit_the_ranks_divide_the_node),
        ON_A_NODE(without_proc_the_system_is_asked),
        ON_A_NODE(a_batch_systems_request_is_divided),
        ON_A_NODE(a_request_for_everything_or_one_that_makes_no_sense_is_no_limit),
        ON_A_NODE(the_lowest_limit_of_any_ancestor_counts_in_version_2),
        ON_A_NODE(version_1_is_found_among_other_controllers),
        ON_A_NODE(a_container_sees_its_own_cgroup_at_the_top_of_the_mount),
        ON_A_NODE(a_cgroup_outside_the_namespace_is_not_looked_for),
        ON_A_NODE(damaged_and_overlong_lines_are_passed_over),
        ON_A_NODE(the_lowest_of_very_many_limits_is_kept),
        ON_A_NODE(a_cgroup_is_divided_only_among_the_ranks_in_it),
        ON_A_NODE(ranks_outside_the_runtime_get_their_part),
        ON_A_NODE(of_the_ulimits_only_the_resident_set_is_shared),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
