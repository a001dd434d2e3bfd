/* Loading topologies, and writing sets of CPUs. */
#include "node.h"
#include "place/topology.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void this_machine_loads_and_has_our_cpus(void **state)
{
    node_t *node = *state;
    place_cpus_t before, after;
    assert_true(cpus_read_mask(0, &before));
    node->topology = place_topology_load(NULL, &node->fault);
    assert_non_null(node->topology);
    assert_true(cpus_read_mask(0, &after));
    assert_true(cpus_equal(&before, &after));
    assert_true(cpus_within(&before, &node->topology->cpus));
}

/* hwloc names the components that it runs, on stderr, if it is asked to as it starts. */
static void read_components_used(char *line, int size)
{
    FILE *log = tmpfile();
    assert_non_null(log);
    const pid_t child = fork();
    if (child == 0) {
        fault_t fault;
        setenv("HWLOC_COMPONENTS_VERBOSE", "1", 1);
        dup2(fileno(log), STDERR_FILENO);
        _exit(place_topology_load(NULL, &fault) ? 0 : 1);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_int_equal(fseek(log, 0, SEEK_SET), 0);
    while (fgets(line, size, log) && !strstr(line, "Final list of enabled discovery components"))
        continue;
    fclose(log);
}

static void no_gpu_driver_is_asked_about_the_machine(void **state)
{
    (void)state;
    char line[1024] = "";
    read_components_used(line, sizeof line);
    assert_contains(line, "Final list");
    assert_contains(line, "linux");
    static const char *const unwanted[] = {"cuda", "nvml", "opencl", ",gl", "x86"};
    for (size_t i = 0; i < sizeof unwanted / sizeof *unwanted; i++)
        assert_null(strstr(line, unwanted[i]));
}

static void sets_are_written_as_lists(void **state)
{
    (void)state;
    static const char *const lists[] = {"", "0", "0-3,8", "1,3,62-65,4095", "0-4095"};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
        const place_cpus_t cpus = cpus_parse(lists[i]);
        assert_cpus(cpus, lists[i]);
    }
}

static void a_list_that_does_not_fit_says_so(void **state)
{
    (void)state;
    const place_cpus_t cpus = cpus_parse("0-3,8,10");
    char text[9];
    place_cpus_format(&cpus, text, sizeof text);
    assert_string_equal(text, "0-3,8,10");
    place_cpus_format(&cpus, text, sizeof text - 1);
    assert_string_equal(text, "0-3,...");
    place_cpus_format(&cpus, text, 1);
    assert_string_equal(text, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NODE_TEST(this_machine_loads_and_has_our_cpus),
        NODE_TEST(no_gpu_driver_is_asked_about_the_machine),
        NODE_TEST(sets_are_written_as_lists),
        NODE_TEST(a_list_that_does_not_fit_says_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
