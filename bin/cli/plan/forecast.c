#include "cli/plan/forecast.h"

#include "base/memory.h"
#include "cli/plan/masks.h"

typedef struct forecast {
    const node_t *node;
    shape_t shape;
    place_request_t *requests; /* of one node */
    place_seat_t *seats;       /* likewise */
    place_report_t *reports;   /* for each node */
    place_chart_t *chart;
} forecast_t;

static bool plan_node(forecast_t *forecast, uint32_t index, fault_t *fault)
{
    const node_t *node = forecast->node;
    const shape_t *shape = &forecast->shape;
    for (uint32_t i = 0; i < shape->ranks_per_node; i++) {
        place_request_t *request = &forecast->requests[i];
        request->rank = index * shape->ranks_per_node + i;
        request->works =
            request->rank > 0 || shape->scheduler_works || forecast->chart->n_ranks == 1;
        request->n_gpus = request->works ? node->worker.n_gpus : 0;
        request->wishes =
            place_wishes_from(&node->settings, node->ucx_devices, request->works, request->rank);
    }
    place_report_t *report = &forecast->reports[index];
    const bool ok = place_plan(node->topology, forecast->requests, shape->ranks_per_node,
                               forecast->seats, report, fault);
    if (shape->n_nodes > 1 && ok)
        text_append(report->host, sizeof report->host, "node %u", index);
    else if (shape->n_nodes > 1)
        fault_prefix(fault, "node %u", index);
    return ok;
}

static void fill_rows(forecast_t *forecast, uint32_t index)
{
    const uint32_t count = forecast->shape.ranks_per_node;
    for (uint32_t i = 0; i < count; i++) {
        place_row_t *row = &forecast->chart->rows[index * count + i];
        const place_request_t *request = &forecast->requests[i];
        row->node = index;
        row->works = request->works;
        row->seat = forecast->seats[i];
        if (row->seat.gpu != PLACE_NO_GPU)
            memcpy(row->gpu, request->gpus[row->seat.gpu].bus_id, sizeof row->gpu);
    }
}

/* Only the scheduler's node differs from the rest. */
static bool plan_nodes(forecast_t *forecast, fault_t *fault)
{
    const uint32_t n_nodes = forecast->shape.n_nodes;
    for (uint32_t index = 0; index < n_nodes; index++) {
        if (index > 1)
            forecast->reports[index] = forecast->reports[1];
        else if (!plan_node(forecast, index, fault))
            return false;
        fill_rows(forecast, index);
    }
    place_chart_review(forecast->chart, forecast->reports, n_nodes, (place_allocation_t){0});
    return true;
}

static bool check_size(shape_t shape, fault_t *fault)
{
    return (shape.ranks_per_node <= FORECAST_MAX_PER_NODE &&
            shape.n_nodes * shape.ranks_per_node <= FORECAST_MAX_RANKS) ||
           FAIL(fault, GDRT_ERR_INVALID,
                "cannot plan %u nodes of %u ranks; give --nodes and --ranks-per-node for at most "
                "%d ranks, and %d on a node",
                shape.n_nodes, shape.ranks_per_node, FORECAST_MAX_RANKS, FORECAST_MAX_PER_NODE);
}

place_chart_t *forecast_chart(node_t *node, shape_t shape, const char *rank_cpus, fault_t *fault)
{
    if (!check_size(shape, fault))
        return NULL;
    const uint32_t count = shape.ranks_per_node;
    forecast_t forecast = {.node = node,
                           .shape = shape,
                           .requests = array_new(count, sizeof(place_request_t)),
                           .seats = array_new(count, sizeof(place_seat_t)),
                           .reports = array_new(shape.n_nodes, sizeof(place_report_t)),
                           .chart = place_chart_new(shape.n_nodes * count, fault)};
    bool ok = (forecast.requests && forecast.seats && forecast.reports && forecast.chart) ||
              FAIL_NO_HEAP(fault);
    for (uint32_t i = 0; ok && i < count; i++)
        forecast.requests[i] = node->worker;
    ok = ok && (!rank_cpus || masks_bind(node, rank_cpus, forecast.requests, count, fault)) &&
         plan_nodes(&forecast, fault) && node_check_interfaces(node, fault);
    free(forecast.requests);
    free(forecast.seats);
    free(forecast.reports);
    if (ok)
        return forecast.chart;
    free(forecast.chart);
    return NULL;
}
