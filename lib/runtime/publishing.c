/* GDRT_SCHEDULER_FILE, from the side of the job that writes it. */
#include "runtime/startup.h"

#include <unistd.h>

static bool publishes(const runtime_t *runtime)
{
    return runtime->charter.is_published && runtime_schedules(runtime);
}

bool publishing_check(startup_t *startup)
{
    const char *path = startup->runtime->settings.scheduler_file;
    scheduler_file_t *old = &startup->ticket;
    if (!publishes(startup->runtime) ||
        scheduler_file_read(path, old, &startup->fault) != SCHEDULER_FILE_SOUND)
        return true;
    if (!knocking_is_answered(startup, old)) {
        scheduler_file_remove(path, old->job_id); /* so that guests wait while this job starts */
        return true;
    }
    return FAIL(&startup->fault, GDRT_ERR_INVALID,
                "GDRT_SCHEDULER_FILE=%.400s belongs to a job that is still running (%.400s); name "
                "another file, or join that job with GDRT_JOIN",
                path, scheduler_file_origin(old).text);
}

/* Since the driver may change folder. NULL when out of memory. */
static char *make_absolute(const char *path)
{
    char folder[SETTING_TEXT_MAX], whole[2 * SETTING_TEXT_MAX] = "";
    if (*path != '/' && getcwd(folder, sizeof folder))
        text_append(whole, sizeof whole, "%s/", folder);
    text_append(whole, sizeof whole, "%s", path);
    return strdup(whole);
}

bool publishing_write(startup_t *startup)
{
    runtime_t *runtime = startup->runtime;
    if (!publishes(runtime))
        return true;
    scheduler_file_sign(&startup->ticket);
    runtime->published_at = make_absolute(runtime->settings.scheduler_file);
    return runtime->published_at
               ? scheduler_file_write(runtime->published_at, &startup->ticket, &startup->fault)
               : FAIL_NO_HEAP(&startup->fault);
}

void publishing_withdraw(runtime_t *runtime)
{
    if (runtime->published_at)
        scheduler_file_remove(runtime->published_at, runtime->charter.job_id);
    free(runtime->published_at);
    runtime->published_at = NULL;
}
