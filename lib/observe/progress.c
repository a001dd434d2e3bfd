/* The line at the start of a job's log, and its progress: a bar on a terminal, and otherwise a line
 * at ever longer intervals. */
#include "base/text.h"
#include "observe/sinks.h"

#include <sys/ioctl.h>
#include <unistd.h>

#define BAR_DELAY (2 * SECOND)
#define FIRST_LINE_DELAY (10 * SECOND)
#define LONGEST_LINE_GAP (300 * SECOND)
#define GREETING_PATIENCE (3 * SECOND) /* for every worker to say where it is */
#define BRIEF_TASK MILLISECOND /* the rate of such tasks is the scheduler's, not the workers' */

enum { LINE_SIZE = 256, LEAST_BAR = 10, WIDEST_BAR = 30, USUAL_COLUMNS = 80 };

typedef struct progress {
    progress_style_t style;
    bool greets_at_once, has_greeted;
    uint64_t next_line, line_gap;
    uint64_t ended_at_line;
    /* The bar is of the tasks that were submitted since all earlier ones had ended. */
    uint64_t base, last_submitted;
} progress_t;

static bool has_word(const char *list, const char *word, size_t length)
{
    for (const char *at = list; *at; at += strspn(at, ", ")) {
        const size_t found = strcspn(at, ",");
        if (found == length && strncmp(at, word, length) == 0)
            return true;
        at += found;
    }
    return false;
}

static void add_transports(char list[LINE_SIZE], const char *names)
{
    for (size_t length; *names; names += length + (names[length] != '\0')) {
        length = strcspn(names, "+");
        if (length && !has_word(list, names, length))
            text_append(list, LINE_SIZE, "%s%.*s", *list ? ", " : "", (int)length, names);
    }
}

static void greet(progress_t *progress, const picture_t *picture)
{
    if (progress->has_greeted || !picture->name)
        return;
    progress->has_greeted = true;
    uint64_t n_gpu = 0, n_host = 0;
    char transports[LINE_SIZE] = "", workers[LINE_SIZE] = "";
    for (size_t i = 0; i < picture->n_workers; i++) {
        const station_t *station = picture->workers[i];
        if (station && !station->gone) {
            ++*(*station->texts[MEMBER_GPU] ? &n_gpu : &n_host);
            add_transports(transports, station->texts[MEMBER_TRANSPORTS]);
        }
    }
    if (n_gpu)
        text_append(workers, sizeof workers, "%s cuda worker%s%s", count_text(n_gpu).text,
                    plural(n_gpu), n_host ? " and " : "");
    if (n_host || !n_gpu)
        text_append(workers, sizeof workers, "%s host worker%s", count_text(n_host).text,
                    plural(n_host));
    const event_job_t *job = &picture->job;
    log_aside(LOG_LEVEL_INFO, "%s started with %s rank%s on %s node%s; %s; transports: %s",
              picture->name, count_text(job->n_ranks).text, plural(job->n_ranks),
              count_text(job->n_nodes).text, plural(job->n_nodes), workers,
              *transports ? transports : "none needed");
}

static bool have_all_reported(const picture_t *picture)
{
    return picture->stations.count >= picture->job.n_workers + (picture->leader != NULL) ||
           picture->now > GREETING_PATIENCE;
}

/* By the work that is pending, where each of its kinds has shown how long it takes. */
static double nanoseconds_left(const picture_t *picture)
{
    const uint64_t pending = picture_pending(picture);
    double work = 0, n_busy = 0;
    bool is_known = true;
    for (size_t i = 0; i < picture->n_kinds; i++) {
        const event_tally_t *tally = &picture->kinds[i].tally;
        if (tally->n_done)
            work += (double)tally_pending(tally) * (double)tally->time / (double)tally->n_done;
        else
            is_known &= tally_pending(tally) <= pending / 16;
    }
    for (size_t i = 0; i < picture->n_workers; i++)
        n_busy += picture->workers[i] &&
                  station_condition(picture, picture->workers[i]) == CONDITION_BUSY;
    if (is_known && n_busy > 0 && work >= (double)pending * BRIEF_TASK)
        return work / n_busy;
    const double rate = picture_rate(picture);
    return rate > 0 ? (double)pending / rate * SECOND : 0;
}

static void add_rate(char text[LINE_SIZE], double rate)
{
    if (rate >= 2)
        text_append(text, LINE_SIZE, ", %s/s", count_text((uint64_t)(rate + 0.5)).text);
    else if (rate > 0)
        text_append(text, LINE_SIZE, ", %s/min", count_text((uint64_t)(rate * 60 + 0.5)).text);
}

static void describe(const picture_t *picture, char text[LINE_SIZE])
{
    text_append(text, LINE_SIZE, "%s of %s tasks",
                count_text(picture->n_done + picture->n_failed).text,
                count_text(picture->n_submitted).text);
    if (picture->n_failed > picture->n_cancelled)
        text_append(text, LINE_SIZE, " (%s failed)",
                    count_text(picture->n_failed - picture->n_cancelled).text);
    add_rate(text, picture_rate(picture));
    const double left = picture_pending(picture) ? nanoseconds_left(picture) : 0;
    if (left > 0 && left < 1e18)
        text_append(text, LINE_SIZE, ", %s left",
                    time_text(((uint64_t)left / SECOND + 1) * SECOND).text);
}

static size_t terminal_columns(void)
{
    struct winsize size;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col
                                                                       : USUAL_COLUMNS;
}

/* A line that wraps could not be erased. */
static void draw_bar(const progress_t *progress, const picture_t *picture)
{
    const uint64_t total = picture->n_submitted - min_u64(progress->base, picture->n_submitted);
    const uint64_t ended = total - min_u64(total, picture_pending(picture));
    const double share = total ? (double)ended / (double)total : 0;
    char facts[LINE_SIZE] = "", line[2 * LINE_SIZE] = "gdrt: [";
    text_append(facts, sizeof facts, "] %3d%%  ", (int)(100 * share));
    describe(picture, facts);
    const size_t room = min_u64(terminal_columns(), sizeof line) - 1;
    const size_t spare = room - min_u64(room, strlen(line) + strlen(facts) + 1);
    const size_t width = max_u64(LEAST_BAR, min_u64(WIDEST_BAR, spare));
    for (size_t i = 0; i < width; i++)
        text_append(line, sizeof line, "%c", (double)(i + 1) <= share * (double)width ? '#' : '-');
    text_append(line, sizeof line, "%s ", facts);
    line[room] = '\0';
    log_passing(line);
}

static void tick_bar(progress_t *progress, const picture_t *picture)
{
    if (picture->n_submitted > progress->last_submitted &&
        picture->n_done + picture->n_failed >= progress->last_submitted)
        progress->base = progress->last_submitted;
    progress->last_submitted = picture->n_submitted;
    if (picture->now < BAR_DELAY || !picture_pending(picture)) {
        log_passing("");
        return;
    }
    greet(progress, picture);
    draw_bar(progress, picture);
}

static void tick_lines(progress_t *progress, const picture_t *picture)
{
    const uint64_t ended = picture->n_done + picture->n_failed;
    if (picture->now < progress->next_line ||
        (!picture_pending(picture) && ended == progress->ended_at_line))
        return;
    progress->ended_at_line = ended;
    progress->next_line = picture->now + progress->line_gap;
    progress->line_gap = min_u64(2 * progress->line_gap, LONGEST_LINE_GAP);
    char text[LINE_SIZE] = "";
    describe(picture, text);
    log_aside(LOG_LEVEL_INFO, "after %s: %s", time_text(picture->now).text, text);
}

static void tick(void *state, const picture_t *picture)
{
    progress_t *progress = state;
    if (progress->greets_at_once ? have_all_reported(picture) : picture->now >= FIRST_LINE_DELAY)
        greet(progress, picture);
    if (picture->end)
        log_passing("");
    else if (progress->style == PROGRESS_BAR)
        tick_bar(progress, picture);
    else if (progress->style == PROGRESS_LINES)
        tick_lines(progress, picture);
}

static void finish(void *state, const picture_t *picture)
{
    progress_t *progress = state;
    log_passing("");
    if (progress->greets_at_once)
        greet(progress, picture);
    free(progress);
}

bool progress_follow(observer_t *observer, progress_style_t style, bool greets_at_once,
                     fault_t *fault)
{
    progress_t *progress = malloc(sizeof *progress);
    if (!progress)
        return FAIL_NO_HEAP(fault);
    *progress = (progress_t){style, greets_at_once, .next_line = FIRST_LINE_DELAY,
                             .line_gap = FIRST_LINE_DELAY};
    observer_add_sink(observer, (sink_t){progress, .tick = tick, .close = finish});
    return true;
}
