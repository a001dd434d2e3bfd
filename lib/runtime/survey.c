#include "runtime/survey.h"

#include "runtime/runtime.h"

bool runtime_survey(place_chart_t **chart)
{
    *chart = NULL;
    runtime_t *runtime = calloc(1, sizeof *runtime);
    if (!runtime) {
        log_line(LOG_LEVEL_ERROR, "out of memory");
        return false;
    }
    if (!group_open(&runtime->group)) {
        free(runtime);
        return false;
    }
    const bool ok = runtime_take_seats(runtime);
    if (ok) {
        *chart = runtime->chart;
        runtime->chart = NULL;
    }
    runtime_end(runtime);
    return ok;
}
