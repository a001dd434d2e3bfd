/* The library already says what it finds wrong, on the first rank that does. The doctor listens,
 * and so has no second opinion to keep in step. */
#include "cli/doctor/exam.h"

#include <pthread.h>

enum { MOST_LINES = 24 };

typedef struct heard {
    uint32_t count;
    struct {
        log_level_t level;
        char text[FAULT_TEXT_MAX];
    } lines[MOST_LINES];
} heard_t;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static heard_t unreviewed;

/* An error is printed too, since the job may not live to report it. */
static bool hear(log_level_t level, const char *text)
{
    pthread_mutex_lock(&lock);
    const bool has_room = unreviewed.count < MOST_LINES;
    if (has_room) {
        unreviewed.lines[unreviewed.count].level = level;
        text_append(unreviewed.lines[unreviewed.count++].text, FAULT_TEXT_MAX, "%s", text);
    }
    pthread_mutex_unlock(&lock);
    return has_room && level != LOG_LEVEL_ERROR;
}

void overhear_begin(void)
{
    log_set_listener(hear);
}

static void take_lines(heard_t *heard)
{
    pthread_mutex_lock(&lock);
    memcpy(heard, &unreviewed, sizeof *heard);
    memset(&unreviewed, 0, sizeof unreviewed);
    pthread_mutex_unlock(&lock);
}

static bool is_among(const place_warnings_t *warnings, const char *text)
{
    for (int concern = 0; warnings && concern < PLACE_CONCERN_COUNT; concern++)
        if (strcmp(warnings->lines[concern], text) == 0)
            return true;
    return false;
}

/* What UCX says in its own words has no fix in it. */
static bool quotes_ucx(const char *text)
{
    static const char *const marks[] = {"UCX: ", "UCX cannot connect", "UCX cannot start",
                                        "UCX cannot open its", "UCX cannot read"};
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (strstr(text, marks[i]))
            return true;
    return false;
}

static void review(exam_t *exam, const heard_t *heard, uint32_t rank,
                   const place_warnings_t *placement)
{
    static const severity_t severities[] = {[LOG_LEVEL_ERROR] = SEVERITY_ERROR,
                                            [LOG_LEVEL_WARN] = SEVERITY_WARNING,
                                            [LOG_LEVEL_INFO] = SEVERITY_NOTE};
    for (uint32_t i = 0; i < heard->count; i++) {
        const char *text = heard->lines[i].text;
        const severity_t severity = severities[heard->lines[i].level];
        const bool names_rank = text_starts_with(text, "rank ");
        if (quotes_ucx(text))
            findings_add(&exam->findings,
                         (subject_t){severity, "network", names_rank ? NO_RANK : rank},
                         "compare GDRT_INTERFACE and any UCX_* settings with what `ucx_info -d` "
                         "lists on that node, or unset them; check `ulimit -n` too",
                         "%s", text);
        else
            findings_add_message(
                &exam->findings,
                (subject_t){severity, is_among(placement, text) ? "placement" : "job", NO_RANK},
                text,
                "change what it names; `gdrt config` shows the settings, and `gdrt plan` the "
                "placement");
    }
}

void overhear_review_own(exam_t *exam, const place_warnings_t *placement)
{
    heard_t heard;
    take_lines(&heard);
    review(exam, &heard, 0, placement);
}

void overhear_review_all(exam_t *exam)
{
    const group_t *group = &exam->group;
    heard_t mine, *all = group->rank == 0 ? must_have(array_new(group->size, sizeof *all)) : NULL;
    take_lines(&mine);
    group_collect(group, &mine, all, sizeof mine);
    for (uint32_t rank = 0; all && rank < group->size; rank++)
        review(exam, &all[rank], rank, NULL);
    free(all);
}
