/* Brings every rank's seat to rank 0, which sees what no node can and warns once for the job. */
#include "runtime/startup.h"

/* A row arrives with the first rank of its node in place of the node's number. */
static void number_nodes(place_chart_t *chart)
{
    uint32_t count = 0;
    for (uint32_t rank = 0; rank < chart->n_ranks; rank++) {
        place_row_t *row = &chart->rows[rank];
        row->node = row->node == rank ? count++ : chart->rows[row->node].node;
    }
}

static void send_seat(const startup_t *startup, place_report_t *report, place_report_t *reports)
{
    const runtime_t *runtime = startup->runtime;
    place_row_t row;
    memset(&row, 0, sizeof row);
    row.node = startup->node_leader;
    row.works = startup->works;
    memcpy(&row.seat, &runtime->seat, sizeof row.seat);
    _Static_assert((int)HOST_NAME_SIZE == (int)PLACE_NAME_SIZE, "both hold a host's name");
    memcpy(row.host, runtime->group.host, sizeof row.host);
    memcpy(row.gpu, runtime->gpu_bus_id, sizeof row.gpu);
    memcpy(report->host, row.host, sizeof report->host);
    group_collect(startup->group, &row, runtime->chart ? runtime->chart->rows : NULL, sizeof row);
    group_collect(startup->group, report, reports, sizeof *report);
}

static void review(const startup_t *startup, const place_report_t *reports)
{
    place_chart_t *chart = startup->runtime->chart;
    number_nodes(chart);
    /* An application may well start us on a part of its ranks. */
    place_chart_review(chart, reports, chart->n_ranks,
                       startup->runtime->embedding.is_on ? (place_allocation_t){0}
                                                         : place_allocation_observe());
    for (int concern = 0; !startup->only_surveys && concern < PLACE_CONCERN_COUNT; concern++)
        if (*chart->warnings.lines[concern])
            log_line(LOG_LEVEL_WARN, "%s", chart->warnings.lines[concern]);
}

bool charting_draw(startup_t *startup, place_report_t *report)
{
    runtime_t *runtime = startup->runtime;
    const bool is_first = startup->group->rank == 0;
    place_report_t *reports = NULL;
    if (is_first && (runtime->chart = place_chart_new(startup->group->size, &startup->fault)))
        reports = array_new(startup->group->size, sizeof *reports);
    const bool ok = startup_agree(startup, !is_first || reports || FAIL_NO_HEAP(&startup->fault));
    if (ok)
        send_seat(startup, report, reports);
    if (ok && is_first)
        review(startup, reports);
    free(reports);
    return ok;
}
