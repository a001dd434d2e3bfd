/* Fails each of the library's allocations in turn, in a job of its own: a trial.
 *
 *   heap [-d DEPTH] [-r REPEATS] [-e] [-s] LEDGER WORKLOAD...
 *
 * ledger.h explains the options, and LEDGER.log gets the outcomes. A process runs trials until one
 * loses its job. Alone, the program then forks another; under a launcher, run it again with the
 * same ledger until it logs "done". */
#include "base/fault.h"
#include "common/process.h"
#include "holdings.h"
#include "ledger.h"
#include "workloads.h"
#include "wrappers.h"

#include <gdrt/mpi.h>
#include <hwloc.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_LOST = 3, MOST_FAULTS = 50 };

static ledger_rules_t rules = {.depth = STACK_FRAMES, .repeats = UINT32_MAX};
static char **names;
static uint32_t n_names;
static bool has_mpi;
static const workload_t *workload;

/* A lost job does not join its threads, and this program checks the other jobs' itself. */
const char *__tsan_default_options(void);
const char *__tsan_default_options(void)
{
    return "report_thread_leaks=0";
}

static const workload_t *find_workload(const char *name)
{
    const workload_t *lists[] = {task_workloads, table_workloads, arrow_workloads, mpi_workloads};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (const workload_t *each = lists[i]; each->name; each++)
            if (strcmp(each->name, name) == 0)
                return each;
    say("there is no workload '%s'", name);
    abort();
}

static void meet(void)
{
    if (has_mpi)
        MPI_Barrier(MPI_COMM_WORLD);
}

static void arm(void)
{
    ledger->is_armed = ledger->has_rehearsed;
}

/* A GPU worker keeps its staging buffers. True also if the job is lost. */
static bool are_pools_empty(gdrt_t *rt)
{
    gdrt_stats_t *stats = NULL;
    uint64_t used = 0;
    const bool ok = succeeds(gdrt_stats_collect(rt, &stats));
    for (uint32_t i = 0; ok && i < stats->n_workers; i++) {
        const gdrt_worker_stats_t *worker = stats->workers[i];
        used += *worker->gpu ? worker->device_used_bytes : worker->host_used_bytes;
    }
    gdrt_stats_free(stats);
    return used == 0;
}

/* Shutting down would free what has been forgotten in a pool, and hide that. */
static void check_recovery(gdrt_t *rt)
{
    verdicts_begin_run(true);
    workload->run(rt);
    const double deadline = seconds_now() + PATIENCE_SECONDS / 4;
    while (!are_pools_empty(rt)) {
        if (seconds_now() > deadline) {
            report_fault("a pool is still in use");
            return;
        }
        sleep_seconds(0.001);
    }
}

static int drive(gdrt_t *rt, int argc, char **argv)
{
    (void)argc, (void)argv;
    arm();
    workload->run(rt);
    if (ledger->n_errors && !rules.stays_exhausted)
        check_recovery(rt);
    return 0;
}

static gdrt_status_t run_embedded(void)
{
    gdrt_t *rt;
    TRY(gdrt_start(MPI_COMM_WORLD, NULL, &rt));
    arm();
    workload->run(rt);
    return gdrt_stop(rt);
}

/* False if it was lost. */
static bool run_job(void)
{
    if (workload->is_embedded ? run_embedded() == GDRT_OK : gdrt_main(0, NULL, drive) == 0)
        return true;
    if (strstr(gdrt_last_error(), "the job is lost"))
        return false;
    CHECK(!succeeds(fault_last_status()));
    return true;
}

static void check_leaks(void)
{
    wrappers_excuse_handles();
    if (holdings_report_leaks())
        report_fault("something has leaked");
    CHECK(arrow_is_all_given_back());
}

/* A trial with no victim is a workload's first or its last. */
static void move_on(void)
{
    if (ledger->has_victim)
        return;
    ledger->is_broken = ledger->n_errors;
    ledger->workload += ledger->has_rehearsed;
    ledger->has_rehearsed = !ledger->has_rehearsed;
}

static void run_trial(void)
{
    ledger_begin_trial();
    verdicts_begin_run(false);
    fault_report(GDRT_OK, "no message"); /* so that no error can pass for the last trial's */
    if (own_rank() == 0) {
        say("trial workload=%s", workload->name);
        if (workload->includes_start)
            arm();
    }
    meet();
    alarm((unsigned)PATIENCE_SECONDS);
    holdings_watch();
    if (!run_job()) {
        say("lost %s", gdrt_last_error());
        _exit(EXIT_LOST);
    }
    meet();
    check_leaks();
    if (own_rank() == 0) {
        say("ended errors=%u", ledger->n_errors);
        move_on();
    }
}

static bool is_over(void)
{
    return ledger->workload == n_names || ledger->n_faults >= MOST_FAULTS || ledger->is_broken;
}

static void run_trials(void)
{
    for (meet(); !is_over(); meet()) {
        workload = find_workload(names[ledger->workload]);
        meet();
        run_trial();
    }
}

static void run_trials_in_children(void)
{
    while (!is_over()) {
        const pid_t child = fork();
        if (child == 0) {
            run_trials();
            exit(EXIT_SUCCESS);
        }
        int status;
        if (child < 0 || waitpid(child, &status, 0) != child)
            abort();
        if (WIFSIGNALED(status))
            report_fault("%s",
                         WTERMSIG(status) == SIGALRM ? "it hung" : strsignal(WTERMSIG(status)));
        else if (status && WEXITSTATUS(status) != EXIT_LOST)
            report_fault("it exited with status %d", WEXITSTATUS(status));
        if (status && !ledger->has_victim) {
            report_fault("it ended, though no allocation had failed");
            ledger->is_broken = true;
        }
    }
}

static void read_options(int argc, char **argv)
{
    for (int option; (option = getopt(argc, argv, "d:r:es")) != -1;) {
        if (option == 'd')
            rules.depth = (int)strtol(optarg, NULL, 10);
        else if (option == 'r')
            rules.repeats = (uint32_t)strtoul(optarg, NULL, 10);
        else if (option == 'e')
            rules.stays_exhausted = true;
        else if (option == 's')
            rules.spares_vital = true;
        else
            exit(2);
    }
    if (argc - optind < 2) {
        say("usage: heap [-d DEPTH] [-r REPEATS] [-e] [-s] LEDGER WORKLOAD...");
        exit(2);
    }
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s.log", argv[optind]);
    if (!freopen(path, "a", stdout)) /* a launcher would not keep the ranks' lines in order */
        abort();
    ledger_attach(argv[optind], rules);
    names = argv + optind + 1;
    n_names = (uint32_t)(argc - optind - 1);
}

int main(int argc, char **argv)
{
    read_options(argc, argv);
    register_task_kinds();
    register_table_kinds();
    register_arrow_kinds();
    register_mpi_kinds();
    static hwloc_topology_t idle; /* keeps hwloc's plug-ins loaded, which is half of a start */
    hwloc_topology_init(&idle);
    has_mpi = getenv("PMIX_RANK");
    if (has_mpi) {
        int provided;
        MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
        run_trials();
        MPI_Finalize();
    } else {
        run_trials_in_children();
    }
    if (own_rank() == 0)
        say("done workloads=%u", ledger->workload);
    return ledger->n_faults ? EXIT_FAILURE : EXIT_SUCCESS;
}
