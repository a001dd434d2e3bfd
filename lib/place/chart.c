#include "place/chart.h"

#include "base/memory.h"
#include "place/planner.h"

place_chart_t *place_chart_new(uint32_t n_ranks, fault_t *fault)
{
    place_chart_t *chart = calloc(1, sizeof *chart + n_ranks * sizeof *chart->rows);
    if (chart)
        chart->n_ranks = n_ranks;
    else
        FAIL_NO_HEAP(fault);
    return chart;
}

static void fold_warnings(place_warnings_t *job, const place_report_t *reports, uint32_t n_reports,
                          place_concern_t concern)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < n_reports; i++) {
        const char *line = reports[i].warnings.lines[concern];
        const char *host = reports[i].host;
        if (*line && count++ == 0)
            place_warn(job, concern, "%s%s%s", host, *host ? ": " : "", line);
    }
    if (count > 1)
        text_append(job->lines[concern], PLACE_WARNING_SIZE, " [first of %u %s]", count,
                    concern == PLACE_BINDING_CHANGED ? "ranks" : "nodes");
}

static void warn_of_unused_nodes(place_chart_t *chart, place_allocation_t allocation)
{
    if (allocation.n_nodes > chart->n_nodes && chart->n_ranks > 1)
        place_warn(&chart->warnings, PLACE_UNUSED_NODES,
                   "the job has %u ranks on %u of %u nodes; to use them all, %sgive mpirun %s"
                   "--map-by node",
                   chart->n_ranks, chart->n_nodes, allocation.n_nodes,
                   chart->n_ranks < allocation.n_nodes ? "start more ranks and " : "",
                   allocation.is_pbs ? "--hostfile $PBS_NODEFILE " : "");
}

static void warn_of_too_few_workers(place_chart_t *chart, const place_report_t *sum)
{
    const bool has_tried_it = sum->n_workers == sum->n_ranks && sum->n_ranks > 1;
    const bool uses_gpus = sum->n_idle_gpus < sum->n_gpus;
    if (uses_gpus && sum->n_idle_gpus)
        place_warn(&chart->warnings, PLACE_TOO_FEW_WORKERS,
                   "%u of the job's %u GPUs %s idle; start more ranks, one for each GPU%s",
                   sum->n_idle_gpus, sum->n_gpus, sum->n_idle_gpus == 1 ? "is" : "are",
                   has_tried_it ? ""
                                : " and one more beside them for the scheduler, or set "
                                  "GDRT_SCHEDULER_WORKS=1 to do without that one");
    else if (!uses_gpus && sum->n_scheduler_cores > 1)
        place_warn(&chart->warnings, PLACE_TOO_FEW_WORKERS,
                   "%u of the job's %u cores are mostly idle, since rank 0 only schedules; start "
                   "more ranks, or set GDRT_SCHEDULER_WORKS=1 to give it a worker too",
                   sum->n_scheduler_cores, sum->n_cores);
}

void place_chart_review(place_chart_t *chart, const place_report_t *reports, uint32_t n_reports,
                        place_allocation_t allocation)
{
    /* In a small job, that the ranks divide the cores may well be chance. */
    enum { SIZED_ON_PURPOSE = 16 };
    place_report_t sum = {0};
    chart->n_nodes = 0;
    for (const place_report_t *node = reports; node < reports + n_reports; node++) {
        chart->n_nodes += node->n_ranks > 0;
        sum.n_ranks += node->n_ranks;
        sum.n_workers += node->n_workers;
        sum.n_gpus += node->n_gpus;
        sum.n_idle_gpus += node->n_idle_gpus;
        sum.n_cores += node->n_cores;
        sum.n_scheduler_cores += node->n_scheduler_cores;
        if (chart->n_ranks >= SIZED_ON_PURPOSE)
            sum.n_scheduler_cores += node->n_scheduler_share;
    }
    memset(&chart->warnings, 0, sizeof chart->warnings);
    for (int concern = 0; concern < PLACE_CONCERN_COUNT; concern++)
        if (concern != PLACE_CARDS_DOWN || chart->n_nodes > 1)
            fold_warnings(&chart->warnings, reports, n_reports, concern);
    warn_of_unused_nodes(chart, allocation);
    warn_of_too_few_workers(chart, &sum);
}
