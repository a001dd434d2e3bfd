#include "cli/status/status.h"

#include "base/text.h"
#include "runtime/runtime.h"
#include "runtime/scheduler_file.h"
#include "terminal/console.h"
#include "terminal/flags.h"

#include <sys/ioctl.h>
#include <unistd.h>

#define CLEAR_SCREEN "\033[H\033[2J"

enum { USUAL_WORKERS = 32, LEAST_WORKERS = 5, OTHER_LINES = 24 };

typedef struct viewing {
    const char *path;
    bool watches, json, shows_all;
    uint64_t interval;
} viewing_t;

static bool redraws(const viewing_t *viewing)
{
    return viewing->watches && !viewing->json && isatty(STDOUT_FILENO);
}

static size_t most_workers(const viewing_t *viewing)
{
    struct winsize window;
    if (viewing->shows_all)
        return SIZE_MAX;
    if (redraws(viewing) && ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_row)
        return max_u64(window.ws_row, OTHER_LINES + LEAST_WORKERS) - OTHER_LINES;
    return USUAL_WORKERS;
}

static bool show(const viewing_t *viewing, const letter_t *answer)
{
    json_t *facts = json_loadb((const char *)answer->data, answer->size, 0, NULL);
    if (!facts)
        return console_fail("the job of %s gave an answer that is not JSON", viewing->path);
    if (redraws(viewing))
        (void)fputs(CLEAR_SCREEN, stdout);
    if (viewing->json)
        json_dumpf(facts, stdout, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12));
    else
        status_show(facts, most_workers(viewing));
    if (viewing->json || (viewing->watches && !redraws(viewing)))
        putchar('\n');
    json_decref(facts);
    return fflush(stdout) == 0;
}

/* A job removes its file when it ends in order. */
static bool explain_silence(const viewing_t *viewing, const scheduler_file_t *file,
                            const fault_t *fault, bool has_answered)
{
    if (has_answered && (fault->status == GDRT_ERR_STOPPED || access(viewing->path, F_OK) != 0))
        return viewing->json || puts("The job has ended.") >= 0;
    if (fault->status == GDRT_ERR_INVALID || fault->status == GDRT_ERR_STOPPED)
        return console_fail("%s: %s", viewing->path, fault->text);
    return console_fail("the job of %s (%s) has ended or cannot be reached from here: %s",
                        viewing->path, scheduler_file_origin(file).text, fault->text);
}

static bool ask(const viewing_t *viewing)
{
    static scheduler_file_t file;
    fault_t fault;
    if (scheduler_file_read(viewing->path, &file, &fault) != SCHEDULER_FILE_SOUND)
        return console_fail("%s; a job writes one where GDRT_SCHEDULER_FILE says", fault.text);
    for (bool has_answered = false;; has_answered = true) {
        letter_t *answer = runtime_ask_status(&file, &fault);
        if (!answer)
            return explain_silence(viewing, &file, &fault, has_answered);
        const bool ok = show(viewing, answer);
        free(answer);
        if (!ok || !viewing->watches)
            return ok;
        sleep((unsigned)viewing->interval);
        if (access(viewing->path, F_OK) != 0)
            return explain_silence(viewing, &file, &fault, true);
    }
}

int status_main(int argc, char **argv)
{
    viewing_t viewing = {getenv("GDRT_SCHEDULER_FILE"), .interval = 2};
    const flag_t flags[] = {
        {"--scheduler-file", 0, FLAG_TEXT, &viewing.path, "FILE",
         .help = "the file that publishes the job; GDRT_SCHEDULER_FILE if not given"},
        {"--watch", 'w', FLAG_ON, &viewing.watches, .help = "keep showing it until the job ends"},
        {"--interval", 0, FLAG_COUNT, &viewing.interval, "SECONDS", "between two looks", 1, 3600},
        {"--all", 0, FLAG_ON, &viewing.shows_all, .help = "list every worker"},
        {"--json", 0, FLAG_ON, &viewing.json, .help = "write a line of JSON instead of tables"},
        {0}};
    const flag_t *const tables[] = {flags, NULL};
    const flags_outcome_t outcome = flags_read(tables, argc, argv);
    if (outcome == FLAGS_READ && (!viewing.path || !*viewing.path)) {
        console_refuse(
            "status needs --scheduler-file FILE, where FILE is the job's GDRT_SCHEDULER_FILE");
        return console_refusal_status();
    }
    if (outcome == FLAGS_REFUSED || !console_is_first_rank())
        return console_refusal_status();
    if (outcome == FLAGS_READ)
        return ask(&viewing) ? EXIT_SUCCESS : EXIT_FAILURE;
    puts("Usage: gdrt status --scheduler-file FILE [FLAG]...\n\n"
         "Shows a running job's progress, what each worker does, who waits for what, and the "
         "latest errors.");
    flags_print_help(tables);
    return EXIT_SUCCESS;
}
