/* Taking a job as far as its placement, and no further. */
#ifndef GDRT_RUNTIME_SURVEY_H
#define GDRT_RUNTIME_SURVEY_H

#include "place/chart.h"

/* Collective, like gdrt_main, and with the same steps. Rank 0 gets the chart of the seats as they
 * were read back, whose warnings have not been logged; the other ranks get NULL. On failure the
 * cause has been logged, and every rank fails. */
bool runtime_survey(place_chart_t **chart);

#endif
