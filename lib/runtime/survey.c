#include "runtime/survey.h"

#include "runtime/runtime.h"

bool runtime_survey(place_chart_t **chart)
{
    *chart = NULL;
    group_t group;
    runtime_t *runtime = group_open(&group) ? runtime_new(&group) : NULL;
    if (!runtime)
        return false;
    const bool ok = runtime_take_seats(runtime);
    if (ok) {
        *chart = runtime->chart;
        runtime->chart = NULL;
    }
    runtime_end(runtime);
    return ok;
}
