#include "cli/cluster/cluster.h"

#include "cli/cluster/libraries.h"
#include "terminal/console.h"

#include "base/clock.h"
#include "runtime/runtime.h"
#include "runtime/scheduler_file.h"

#include <gdrt/runtime.h>
#include <signal.h>

#define LOOK_PERIOD (50 * MILLISECOND)

/* A driver's status of 0 would have the job run every task that its clients go on submitting. */
enum { STATUS_STOPPED = 256 };

static atomic_int stop_signal;
static pid_t own_process;
static bool is_guest;
static uint64_t idle_timeout;

/* On a founder's worker this does nothing, since rank 0 ends the job. A guest leaves on SIGTERM. */
static void on_stop_signal(int number)
{
    stop_signal = number;
    if (getpid() != own_process) { /* a child of fork */
        (void)signal(number, SIG_DFL);
        (void)raise(number);
    } else if (is_guest) {
        kill(own_process, SIGTERM);
    }
}

/* mpirun and srun pass on SIGUSR1, where the other two make them kill their ranks. */
static void catch_stop_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGUSR1};
    own_process = getpid();
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction action;
        if ((is_guest && numbers[i] == SIGTERM) || sigaction(numbers[i], NULL, &action) != 0 ||
            action.sa_handler == SIG_IGN)
            continue;
        action = (struct sigaction){.sa_handler = on_stop_signal, .sa_flags = SA_RESTART};
        sigaction(numbers[i], &action, NULL);
    }
}

static bool is_in_use(const runtime_t *runtime)
{
    const roster_t *roster = &runtime->roster;
    for (uint32_t i = 0; i < roster->n_present; i++)
        if (roster->entries[roster->present[i]].member.standing == STANDING_CLIENT)
            return true;
    return sched_task_count(runtime->sched);
}

/* Returns when the cluster is to stop, having said why, or has begun to by itself. */
static void stand_by(runtime_t *runtime)
{
    const struct timespec pause = clock_timespec(LOOK_PERIOD);
    uint32_t n_peers = 0; /* a brief client may come and go between two looks */
    for (uint64_t idle = 0; !stop_signal; nanosleep(&pause, NULL)) {
        loop_lock(runtime->loop);
        const bool is_ending = runtime->job.stopping || runtime_has_drained(runtime);
        idle = is_in_use(runtime) || runtime->roster.count != n_peers ? 0 : idle + LOOK_PERIOD;
        n_peers = runtime->roster.count;
        loop_unlock(runtime->loop);
        if (is_ending)
            return;
        if (idle_timeout && idle >= idle_timeout) {
            log_line(LOG_LEVEL_INFO, "the cluster stops, since it has been idle for %g s",
                     (double)idle_timeout / 1e9);
            return;
        }
    }
    log_line(LOG_LEVEL_INFO, "the cluster stops, on signal %d (%s)", stop_signal,
             strsignal(stop_signal));
}

static int serve(gdrt_t *rt, int argc, char **argv)
{
    (void)argc, (void)argv;
    runtime_t *runtime = runtime_of(rt);
    const uint32_t n_workers = gdrt_worker_count(rt);
    log_line(LOG_LEVEL_INFO, "the cluster is up, with %u worker%s; its scheduler file is %s",
             n_workers, n_workers == 1 ? "" : "s", runtime->settings.scheduler_file);
    stand_by(runtime);
    /* At once, since a launcher may not leave the time for a whole stop. */
    scheduler_file_remove(runtime->settings.scheduler_file, runtime->charter.job_id);
    return STATUS_STOPPED;
}

static bool configure(const char *scheduler_file, const char *idle)
{
    settings_t settings;
    fault_t ignored;
    if (idle && !text_to_nanoseconds(idle, &idle_timeout))
        return console_refuse("--idle-timeout is '%.100s', but must be a time, such as 60s or 5min",
                              idle);
    if (scheduler_file && gdrt_configure("GDRT_SCHEDULER_FILE", scheduler_file) != GDRT_OK)
        return console_refuse("--scheduler-file: %s", gdrt_last_error());
    if (!settings_load(&settings, &ignored)) /* the start will say why */
        return true;
    is_guest = *settings.join;
    return is_guest || *settings.scheduler_file ||
           console_refuse("cluster needs --scheduler-file FILE, for its clients to attach by, or "
                          "else GDRT_JOIN, to add workers to another job");
}

static int run_cluster(const flag_list_t *libraries, int argc, char **argv)
{
    fault_t fault;
    if (!libraries_load(libraries, &fault))
        kinds_fail_next_start(&fault); /* so that every rank fails, with one line */
    catch_stop_signals();
    const int status = gdrt_main(argc, argv, serve);
    return status != STATUS_STOPPED ? status : runtime_was_lost() ? EXIT_FAILURE : EXIT_SUCCESS;
}

int cluster_main(int argc, char **argv)
{
    flag_list_t libraries = {0};
    const char *scheduler_file = NULL, *idle = NULL;
    const flag_t flags[] = {
        {"--load", 0, FLAG_LIST, &libraries, "LIBRARY",
         .help = "a shared library of kinds; may be repeated (default: gdrt-bench's)"},
        {"--scheduler-file", 0, FLAG_TEXT, &scheduler_file, "FILE",
         .help = "where to publish the cluster (default: GDRT_SCHEDULER_FILE)"},
        {"--idle-timeout", 0, FLAG_TEXT, &idle, "TIME",
         .help = "stop after so long without a client or a task (default: never)"},
        {0}};
    const flag_t *const tables[] = {flags, NULL};
    const flags_outcome_t outcome = flags_read(tables, argc, argv);
    if (outcome == FLAGS_READ && configure(scheduler_file, idle))
        return run_cluster(&libraries, argc, argv);
    if (outcome != FLAGS_WANT_HELP || !console_is_first_rank())
        return console_refusal_status();
    puts("Usage: [srun -n RANKS | mpirun -n RANKS] [gdrt run] gdrt cluster [FLAG]...\n\n"
         "Runs workers for clients to attach to, until rank 0 gets SIGTERM, SIGINT or SIGUSR1. With"
         "\nGDRT_JOIN=FILE, it adds its ranks to the job that wrote that file.");
    flags_print_help(tables);
    return EXIT_SUCCESS;
}
