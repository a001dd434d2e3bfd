#include "cli/doctor/doctor.h"

#include "base/clock.h"
#include "cli/doctor/exam.h"
#include "cli/doctor/trip.h"
#include "runtime/launcher.h"
#include "terminal/console.h"
#include "terminal/flags.h"

enum { DEFAULT_TIMEOUT = 120, LONGEST_TIMEOUT = 24 * 3600 };
enum { LEAST_BYTES = 64 << 10 }; /* a small result would not go from worker to worker */

static exam_t *current; /* a driver has no argument for it */

static void print_report(exam_t *exam)
{
    if (exam->is_reported)
        return;
    exam->is_reported = true;
    if (exam->prints_json)
        exam_show_json(exam);
    else
        exam_show_text(exam);
    (void)fflush(stdout); /* the launcher ends this rank as soon as another has failed */
}

static int drive(gdrt_t *rt, int argc, char **argv)
{
    (void)argc, (void)argv;
    exam_t *exam = current;
    exam->rt = rt;
    overhear_review_own(exam, &runtime_of(rt)->chart->warnings);
    if (workers_examine(exam)) {
        trips_examine(exam);
        kernels_examine(exam);
    }
    if (!exam->is_stuck)
        return EXIT_SUCCESS;
    print_report(exam);
    /* An orderly stop would wait for the task that does not end. */
    if (!runtime_of(rt)->job.lost) {
        group_abort(&exam->group, EXIT_FAILURE);
        _Exit(EXIT_FAILURE);
    }
    return EXIT_FAILURE;
}

static void review_launch(exam_t *exam, bool is_srun)
{
    const subject_t error = {SEVERITY_ERROR, "launch", NO_RANK};
    if (exam->n_launched > (long)exam->group.size)
        findings_add(&exam->findings, error,
                     is_srun
                         ? "launch with `srun --mpi=pmix`; if `srun --mpi=list` lacks that, use "
                           "mpirun inside the allocation"
                         : "use the mpirun of the MPI that libgdrt was built with",
                     "%s started %ld tasks, but MPI has not connected them, so each would run as "
                     "a job of its own",
                     is_srun ? "srun" : "the launcher", exam->n_launched);
    else if (!exam->is_connected)
        findings_add(&exam->findings, error, "see whether a plain MPI program runs this way",
                     "MPI cannot start");
    else if (exam->group.size == 1)
        findings_add(&exam->findings, (subject_t){SEVERITY_NOTE, "launch", NO_RANK},
                     "to try the network too, put the job's own srun or mpirun line before "
                     "`gdrt doctor`",
                     "this is a job of one rank");
}

static void examine_machines(exam_t *exam)
{
    const group_t *group = &exam->group;
    machine_t mine;
    memset(&mine, 0, sizeof mine);
    memcpy(mine.host, group->host, sizeof mine.host);
    mine.ranks_on_node = group->node_size;
    mine.leads_node = group->node_rank == 0;
    versions_observe(&mine);
    limits_observe(&mine);
    scratch_observe(&mine);
    if (group->rank == 0)
        exam->machines = must_have(array_new(group->size, sizeof mine));
    group_collect(group, &mine, exam->machines, sizeof mine);
    if (group->rank != 0)
        return;
    versions_review(exam);
    limits_review(exam);
    scratch_review(exam);
}

static void run_job(exam_t *exam, int argc, char **argv)
{
    workers_register();
    kernels_register();
    trip_register();
    /* These are for the user's jobs, whose files this one must leave alone. */
    gdrt_configure("GDRT_PROGRESS", "off");
    gdrt_configure("GDRT_SUMMARY", "no");
    gdrt_configure("GDRT_DASHBOARD", "off");
    gdrt_configure("GDRT_TRACE", "");
    gdrt_configure("GDRT_SCHEDULER_FILE", "");
    gdrt_configure("GDRT_CHECKPOINT_DIR", "");
    current = exam;
    const bool has_run = gdrt_main(argc, argv, drive) == EXIT_SUCCESS;
    current = NULL;
    if (!runtime_was_lost())
        overhear_review_all(exam);
    else if (exam->group.rank == 0)
        overhear_review_own(exam, NULL);
    if (!has_run && exam_passes(exam))
        exam_check(exam, runtime_was_lost() ? GDRT_ERR_LOST : GDRT_ERR_SYSTEM, "job", "the job");
}

static void open_group(exam_t *exam, bool *is_srun)
{
    settings_t settings;
    fault_t ignored; /* the start tells of it */
    exam->n_launched = launcher_process_count(is_srun);
    if (exam->n_launched > 1 && console_is_first_rank())
        limits_forewarn();
    exam->is_connected = group_open(&exam->group);
    exam->is_connected &= exam->n_launched <= (long)exam->group.size;
    exam->findings.n_ranks = exam->group.size;
    if (!settings_load(&settings, &ignored) || settings.liveness_timeout)
        exam->group.patience = exam->timeout * SECOND;
}

static int examine(exam_t *exam, int argc, char **argv)
{
    bool is_srun;
    open_group(exam, &is_srun);
    if (!exam->is_connected && !console_is_first_rank())
        return EXIT_SUCCESS; /* or the launcher might end the first before it has reported */
    review_launch(exam, is_srun);
    overhear_begin();
    examine_machines(exam);
    if (exam->is_connected)
        run_job(exam, argc, argv);
    if (exam->group.rank != 0)
        return runtime_was_lost() ? EXIT_FAILURE : EXIT_SUCCESS;
    print_report(exam);
    return exam_passes(exam) ? EXIT_SUCCESS : EXIT_FAILURE;
}

static void print_help(const flag_t *const *tables)
{
    puts("Usage: [srun -n RANKS | mpirun -n RANKS] gdrt doctor [FLAG]...\n\n"
         "Starts a job as your program would, checks it, and gives each finding with its fix.\n"
         "The status is 1 if a job would not run.\n");
    flags_print_help(tables);
}

int doctor_main(int argc, char **argv)
{
    exam_t exam = {.timeout = DEFAULT_TIMEOUT};
    const flag_t flags[] = {
        {"--json", .kind = FLAG_ON, .value = &exam.prints_json, .help = "print one JSON object"},
        {"--bytes", .kind = FLAG_BYTES, .value = &exam.trip_bytes, .value_name = "SIZE",
         .help = "of each timed transfer; by default up to 32MiB"},
        {"--timeout", .kind = FLAG_COUNT, .value = &exam.timeout, .value_name = "SECONDS",
         .help = "for each step; 120 by default", .min = 1, .max = LONGEST_TIMEOUT},
        {0},
    };
    const flag_t *const tables[] = {flags, NULL};
    flags_outcome_t outcome = flags_read(tables, argc, argv);
    if (outcome == FLAGS_READ && exam.trip_bytes && exam.trip_bytes < LEAST_BYTES) {
        console_refuse("--bytes must be at least %s", size_text(LEAST_BYTES).text);
        outcome = FLAGS_REFUSED;
    }
    if (outcome == FLAGS_WANT_HELP && console_is_first_rank())
        print_help(tables);
    if (outcome != FLAGS_READ)
        return outcome == FLAGS_REFUSED ? console_refusal_status() : EXIT_SUCCESS;

    const int status = examine(&exam, argc, argv);
    if (!runtime_was_lost())
        group_close(&exam.group);
    findings_free(&exam.findings);
    free(exam.machines);
    free(exam.workers);
    free(exam.kernels);
    free(exam.trips);
    free(exam.classes);
    return status;
}
