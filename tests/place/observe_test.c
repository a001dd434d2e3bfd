/* What a rank learns about its launch. Each case starts the probe, whose path is our argument,
 * from this process narrowed to two CPUs. */
#include "machine.h"

#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static char *probe;
static char first[16], both[32]; /* lists of our first CPU, and of the first two */
static char output[4096];

static void narrow_to_two_cpus(void)
{
    place_cpus_t mask, kept = {0};
    assert_true(cpus_read_mask(0, &mask));
    for (unsigned cpu = 0; cpu < PLACE_MAX_CPUS && cpus_count(&kept) < 2; cpu++) {
        if (!cpus_has(&mask, cpu))
            continue;
        cpus_add(&kept, cpu);
        if (cpus_count(&kept) == 1)
            place_cpus_format(&kept, first, sizeof first);
    }
    if (cpus_count(&kept) < 2) {
        print_message("needs two CPUs, to tell a narrow mask from a wide one\n");
        skip();
    }
    place_cpus_format(&kept, both, sizeof both);
    assert_true(cpus_set_thread_mask(&kept));
}

static void run_command(char *const *arguments)
{
    FILE *log = tmpfile();
    assert_non_null(log);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(log), STDOUT_FILENO);
    pid_t child = 0;
    int status = -1;
    if (posix_spawnp(&child, arguments[0], &actions, NULL, arguments, environ) == 0)
        waitpid(child, &status, 0);
    posix_spawn_file_actions_destroy(&actions);
    const ssize_t size = pread(fileno(log), output, sizeof output - 1, 0);
    output[size > 0 ? size : 0] = '\0';
    fclose(log);
    assert_int_equal(status, 0);
}

#define RUN(...) run_command((char *[]){__VA_ARGS__, NULL})
#define MPIRUN(...)                                                                                \
    RUN("mpirun", "--allow-run-as-root", "--mca", "oob_tcp_if_include", "lo", "-n", "1",           \
        __VA_ARGS__)

static void assert_found(const char *name, const char *value)
{
    char pair[64];
    snprintf(pair, sizeof pair, " %s=%s ", name, value);
    assert_contains(output, pair);
}

static void need_openmp(void)
{
    RUN(probe);
    if (!strstr(output, "built-with-openmp")) {
        print_message("the compiler has no OpenMP\n");
        skip();
    }
}

/* mpirun chooses cores from the whole machine, whatever its own mask is. */
static void need_open_mpi_4_on_first_core(void)
{
    narrow_to_two_cpus();
    RUN("mpirun", "--version");
    if (!strstr(output, ") 4.")) {
        print_message("only Open MPI 4 says whether a binding is its default\n");
        skip();
    }
    MPIRUN(probe);
    if (!strstr(output, " mask=0 ") || strcmp(first, "0") != 0) {
        print_message("needs CPU 0, on a core with one hardware thread\n");
        skip();
    }
}

static void a_mask_that_the_user_set_is_all_that_a_rank_has(void **state)
{
    (void)state;
    narrow_to_two_cpus();
    RUN("taskset", "-c", first, probe);
    assert_found("cpus", first);
    assert_found("job", first);
    assert_found("default", "0");
}

static void reads_slurms_grant_and_ignores_nonsense(void **state)
{
    (void)state;
    RUN("env", "SLURM_CPUS_PER_TASK=6", probe);
    assert_found("granted", "6");
    static char *const nonsense[] = {"SLURM_CPUS_PER_TASK=", "SLURM_CPUS_PER_TASK=-1",
                                     "SLURM_CPUS_PER_TASK=2x"};
    for (size_t i = 0; i < sizeof nonsense / sizeof *nonsense; i++) {
        RUN("env", nonsense[i], probe);
        assert_found("granted", "0");
    }
}

static void sees_through_openmp_binding_the_main_thread(void **state)
{
    (void)state;
    narrow_to_two_cpus();
    need_openmp();
    RUN("env", "OMP_PROC_BIND=true", "OMP_PLACES=threads", probe);
    assert_found("cpus", both);
    assert_found("openmp", "1");
    RUN("env", "OMP_PROC_BIND=false", probe);
    assert_found("cpus", both);
    assert_found("openmp", "0");
}

static void openmp_does_not_widen_a_mask_that_the_user_set(void **state)
{
    (void)state;
    narrow_to_two_cpus();
    need_openmp();
    RUN("taskset", "-c", first, "env", "OMP_PROC_BIND=true", probe);
    assert_found("cpus", first);
}

static void knows_the_default_binding_of_mpirun(void **state)
{
    (void)state;
    need_open_mpi_4_on_first_core();
    assert_found("default", "1");
    assert_found("job", both);
    MPIRUN("--map-by", "ppr:1:node", probe);
    assert_found("default", "1");
}

static void a_binding_that_the_user_asked_for_is_not_the_default(void **state)
{
    (void)state;
    need_open_mpi_4_on_first_core();
    MPIRUN("--bind-to", "core", probe);
    assert_found("default", "0");
    assert_found("job", both);
    MPIRUN("--map-by", "slot:PE=1", probe);
    assert_found("default", "0");
    MPIRUN("--cpu-set", first, probe);
    assert_found("default", "0");
    MPIRUN("taskset", "-c", first, probe);
    assert_found("default", "0");
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fprintf(stderr, "usage: %s PATH_OF_PROBE\n", argv[0]);
        return 2;
    }
    probe = argv[1];
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mask_that_the_user_set_is_all_that_a_rank_has),
        cmocka_unit_test(reads_slurms_grant_and_ignores_nonsense),
        cmocka_unit_test(sees_through_openmp_binding_the_main_thread),
        cmocka_unit_test(openmp_does_not_widen_a_mask_that_the_user_set),
        cmocka_unit_test(knows_the_default_binding_of_mpirun),
        cmocka_unit_test(a_binding_that_the_user_asked_for_is_not_the_default),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
