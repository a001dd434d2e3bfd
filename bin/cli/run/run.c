#include "cli/run/run.h"

#include "cli/run/supervisor.h"
#include "terminal/console.h"
#include "terminal/flags.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* A launcher that ends the job may signal the program a moment before its supervisor. */
#define PAUSE_AFTER_DEATH (100 * MILLISECOND)
#define PAUSE_AFTER_FAILED_START SECOND

enum { DEFAULT_RESTARTS = 32, MOST_RESTARTS = 1000000 };

/* The page is the program's to write, or to overwrite by mistake. */
static void take_papers(supervisor_t *supervisor, const life_t *life)
{
    const supervision_page_t *page = life->channel.page;
    supervision_record_t *record = &supervisor->record;
    if (!page->has_enlisted)
        return;
    *record = page->record;
    record->label[sizeof record->label - 1] = record->scratch[sizeof record->scratch - 1] = '\0';
    supervisor->papers.size = min_u64(page->bequest.size, sizeof supervisor->papers.data);
    memcpy(supervisor->papers.data, page->bequest.data, supervisor->papers.size);
    supervisor->ending = page->ending;
    supervisor->liveness_timeout = record->liveness_timeout;
    supervisor->start_time = life->start_time;
}

static bool has_ended_abruptly(const life_t *life)
{
    const ending_t ending = life->channel.page->ending;
    if (!life->is_heir && !life->channel.page->has_enlisted)
        return false;
    return WIFSIGNALED(life->status) || (ending != ENDING_FINISHED && ending != ENDING_DRAINED &&
                                         ending != ENDING_LEFT && ending != ENDING_RECYCLED);
}

static void clear_up(supervisor_t *supervisor, const life_t *life)
{
    if (!has_ended_abruptly(life))
        return;
    leftovers_remove(supervisor, life);
    if (supervisor->record.role != SUPERVISED_SCHEDULER)
        signals_pause(supervisor, life->channel.page->has_enlisted ? PAUSE_AFTER_DEATH
                                                                   : PAUSE_AFTER_FAILED_START);
}

static int report_failed_start(const supervisor_t *supervisor, int error)
{
    const char *name = supervisor->command[0];
    const bool is_only_here = error == ENOENT && !strchr(name, '/') && access(name, X_OK) == 0;
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    console_fail("cannot run %.500s on %s: %s%s", name, host, strerror(error),
                 is_only_here ? "; put ./ before the name of a program in this folder" : "");
    return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

static verdict_t live(supervisor_t *supervisor, life_t life)
{
    fault_t fault;
    life.began = time(NULL);
    if (!channel_open(&life.channel, supervisor, life.is_heir, &fault)) {
        console_fail("%s", fault.text);
        return (verdict_t){SEQUEL_EXIT, supervisor->record.role ? 0 : EXIT_SUPERVISOR_FAILED};
    }
    const int error = child_start(supervisor, &life);
    if (error)
        life.status = W_EXITCODE(report_failed_start(supervisor, error), 0);
    else
        watch_life(supervisor, &life);
    take_papers(supervisor, &life);
    clear_up(supervisor, &life);
    const verdict_t verdict = verdict_after(supervisor, &life);
    channel_close(&life.channel);
    return verdict;
}

/* A bad setting is the program's to report. */
static void read_settings(supervisor_t *supervisor)
{
    settings_t settings;
    fault_t ignored;
    if (!settings_load(&settings, &ignored))
        return;
    log_set_level(settings_log_level(&settings));
    supervisor->liveness_timeout = settings.liveness_timeout;
    supervisor->drain_signals = settings.drain_signals;
    if (settings.deadline && settings.deadline < LEAST_UNIX_TIME)
        supervisor->deadline = (uint64_t)time(NULL) + settings.deadline / SECOND;
}

/* A deadline that counts from the start must not begin again with each heir. */
static void fix_deadline(const supervisor_t *supervisor)
{
    char text[32];
    (void)snprintf(text, sizeof text, "%" PRIu64, supervisor->deadline);
    if (supervisor->deadline)
        setenv("GDRT_DEADLINE", text, 1);
}

static int supervise(supervisor_t *supervisor)
{
    fault_t fault;
    read_settings(supervisor);
    supervisor->restarts_left = supervisor->restarts;
    supervisor->is_under_mpirun = getenv("OMPI_COMM_WORLD_SIZE");
    if (!signals_take_over(supervisor, &fault)) {
        console_fail("%s", fault.text);
        return EXIT_SUPERVISOR_FAILED;
    }
    leftovers_note_strangers(supervisor);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    verdict_t verdict = live(supervisor, (life_t){0});
    fix_deadline(supervisor);
    while (verdict.sequel != SEQUEL_EXIT)
        verdict = live(supervisor, (life_t){.is_heir = verdict.sequel == SEQUEL_HEIR,
                                            .is_vigil = verdict.sequel == SEQUEL_VIGIL});
    if (supervisor->record.role)
        leftovers_sweep_scratch(supervisor);
    return verdict.status;
}

int run_main(int argc, char **argv)
{
    static supervisor_t supervisor; /* it is large */
    supervisor.restarts = DEFAULT_RESTARTS;
    const flag_t flags[] = {{"--restarts", 0, FLAG_COUNT, &supervisor.restarts, "N",
                             "how often each worker is replaced after a death (32)", 0,
                             MOST_RESTARTS},
                            {0}};
    const flag_t *const tables[] = {flags, NULL};
    int first;
    const flags_outcome_t outcome = flags_read_leading(tables, argc, argv, &first);
    if (outcome == FLAGS_READ && first < argc) {
        supervisor.command = argv + first;
        return supervise(&supervisor);
    }
    if (outcome == FLAGS_READ)
        console_refuse("run needs a program: gdrt run [FLAG]... PROGRAM [ARGUMENT]...");
    if (outcome != FLAGS_WANT_HELP || !console_is_first_rank())
        return console_refusal_status();
    puts("Usage: [srun -n RANKS | mpirun -n RANKS] gdrt run [FLAG]... PROGRAM [ARGUMENT]...\n\n"
         "Runs a rank of PROGRAM under a supervisor. A worker that dies is replaced, and its work "
         "is done\nagain. The job's status is the driver's.");
    flags_print_help(tables);
    return EXIT_SUCCESS;
}
