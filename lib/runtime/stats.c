/* gdrt_stats_collect: a task on each worker writes a report, and the driver reads them. */
#include "base/clock.h"
#include "client/task.h"
#include "runtime/account.h"

#include <gdrt/runtime.h>
#include <gdrt/stats.h>

#define KIND_STATS "gdrt.stats"

/* The host's name, the device, the GPU, the CPUs and the kind of each grower follow as text, and
 * then the links. */
typedef struct report_head {
    uint64_t rank, staged_bytes;
    account_t account;
} report_head_t;

/* The transport follows as text. */
typedef struct report_link {
    uint64_t from_rank, bytes, transfers;
    double quartiles[3];
} report_link_t;

static void write_links(const runtime_t *runtime, const link_stats_t *links, writer_t *report)
{
    for (uint32_t peer = 0; peer < links->n_peers; peer++) {
        const link_tally_t *tally = links->from_peer[peer];
        if (!tally)
            continue;
        const report_link_t link = {peer,
                                    tally->bytes,
                                    tally->transfers,
                                    {link_tally_rate(tally, 0.25), link_tally_rate(tally, 0.5),
                                     link_tally_rate(tally, 0.75)}};
        char transport[NET_TRANSPORT_MAX];
        net_transport(runtime->net, peer, transport);
        write_bytes(report, &link, sizeof link);
        write_text(report, transport);
    }
}

static void write_report(runtime_t *runtime, writer_t *report)
{
    link_stats_t *links = transfer_stats(runtime->transfer);
    const report_head_t head = {runtime->self, links->staged_bytes, account_take(runtime)};
    char cpus[1024];
    place_cpus_format(&runtime->seat.cpus, cpus, sizeof cpus);
    write_bytes(report, &head, sizeof head);
    write_text(report, runtime->group.host);
    write_text(report, runtime->device->name);
    write_text(report, runtime->gpu_bus_id);
    write_text(report, cpus);
    for (size_t i = 0; i < head.account.n_growers; i++)
        write_text(report, runtime->kinds.items[head.account.growers[i].kind].name);
    write_links(runtime, links, report);
    link_stats_clear(links);
}

static gdrt_status_t report_task(gdrt_task_t *task)
{
    runtime_t *runtime = task->state;
    writer_t report = {0};
    loop_lock(runtime->loop);
    write_report(runtime, &report);
    loop_unlock(runtime->loop);
    const gdrt_status_t status = report.failed ? fault_report(GDRT_ERR_MEMORY, "out of heap memory")
                                               : gdrt_task_return(task, report.data, report.size);
    writer_free(&report);
    return status;
}

kind_t stats_kind(runtime_t *runtime)
{
    return (kind_t){.name = KIND_STATS,
                    .host = report_task,
                    .state = runtime,
                    .pin = PIN_DEVICELESS,
                    .output_varies = true};
}

/* One allocation: this, the links, pointers to them, and the report that strings point into. */
typedef struct worker_stats {
    gdrt_worker_stats_t public;
    gdrt_growth_stats_t growths[ACCOUNT_KINDS];
    const gdrt_growth_stats_t *growth_pointers[ACCOUNT_KINDS];
    gdrt_link_stats_t links[];
} worker_stats_t;

static gdrt_worker_stats_t figures_of(const report_head_t *head)
{
    const account_t *account = &head->account;
    const store_usage_t *store = &account->store;
    return (gdrt_worker_stats_t){.rank = (uint32_t)head->rank,
                                 .staged_bytes = head->staged_bytes,
                                 .host_budget_bytes = store->host.limit,
                                 .host_peak_bytes = store->host.peak,
                                 .host_used_bytes = store->host.used,
                                 .host_held_bytes = store->host.held,
                                 .device_budget_bytes = store->device.limit,
                                 .device_peak_bytes = store->device.peak,
                                 .device_used_bytes = store->device.used,
                                 .device_held_bytes = store->device.held,
                                 .device_spilled_bytes = store->device_spilled,
                                 .disk_peak_bytes = store->disk.peak,
                                 .disk_used_bytes = store->disk.used,
                                 .disk_written_bytes = store->disk.written,
                                 .disk_read_bytes = store->disk.read,
                                 .process_share_bytes = account->share,
                                 .process_bytes = account->resident,
                                 .process_peak_bytes = account->resident_peak,
                                 .own_bytes = account->own,
                                 .own_start_bytes = account->own_at_start};
}

static void read_head(reader_t *report, worker_stats_t *stats)
{
    const report_head_t *head = READ(report, report_head_t);
    if (!head)
        return;
    gdrt_worker_stats_t *worker = &stats->public;
    *worker = figures_of(head);
    worker->host = read_text(report);
    worker->device = read_text(report);
    worker->gpu = read_text(report);
    worker->cpus = read_text(report);
    worker->growths = stats->growth_pointers;
    worker->n_growths = (uint32_t)min_u64(head->account.n_growers, ACCOUNT_KINDS);
    for (uint32_t i = 0; i < worker->n_growths; i++) {
        const growth_share_t *share = &head->account.growers[i];
        stats->growths[i] = (gdrt_growth_stats_t){read_text(report), share->bytes, share->n_tasks};
        stats->growth_pointers[i] = &stats->growths[i];
    }
}

static void read_links(reader_t *report, worker_stats_t *stats, const gdrt_link_stats_t **pointers)
{
    stats->public.links = pointers;
    for (const report_link_t *read; report->left && (read = READ(report, report_link_t));) {
        gdrt_link_stats_t *link = &stats->links[stats->public.n_links];
        *link = (gdrt_link_stats_t){.from_rank = (uint32_t)read->from_rank,
                                    .bytes = read->bytes,
                                    .transfers = read->transfers,
                                    .transport = read_text(report)};
        memcpy(link->rate_quartiles, read->quartiles, sizeof read->quartiles);
        pointers[stats->public.n_links++] = link;
    }
}

static gdrt_worker_stats_t *read_report(gdrt_future_t *future, fault_t *fault)
{
    if (!future_wait(future, NEVER, fault))
        return NULL;
    const size_t size = future->value->size, most_links = size / sizeof(report_link_t);
    worker_stats_t *stats =
        calloc(1, sizeof *stats + most_links * (sizeof(gdrt_link_stats_t) + sizeof(void *)) + size);
    if (!stats) {
        FAIL_NO_HEAP(fault);
        return NULL;
    }
    const gdrt_link_stats_t **pointers = (const gdrt_link_stats_t **)(stats->links + most_links);
    reader_t report = reader_of(pointers + most_links, size);
    if (future_read(future, 0, size, pointers + most_links, fault)) {
        read_head(&report, stats);
        read_links(&report, stats, pointers);
        if (!report.failed)
            return &stats->public;
        reject_message(fault);
    }
    free(stats);
    return NULL;
}

/* Of the first `count` workers, those that are not closed. */
static bool ask_workers(gdrt_t *rt, uint32_t count, gdrt_future_t **reports, fault_t *fault)
{
    for (uint32_t i = client_deal(rt, ANY_WORKER); i < count && !reports[i]; i = client_deal(rt, i))
        if (!client_submit(rt, &GDRT_TASK_DESC(.kind = KIND_STATS, .where = GDRT_ON_WORKER(i)),
                           &reports[i], fault))
            return false;
    return true;
}

/* A worker that goes before it has answered is left out, unless the whole job has gone. */
static bool is_excused(gdrt_t *rt, fault_t *fault)
{
    if (fault->status != GDRT_ERR_LOST || !rt->client->config.survives || !client_enter(rt, fault))
        return false;
    client_leave(rt->client, false);
    return true;
}

static bool collect(gdrt_t *rt, uint32_t count, gdrt_stats_t *stats, fault_t *fault)
{
    gdrt_worker_stats_t **workers = (gdrt_worker_stats_t **)(stats + 1);
    stats->workers = (const gdrt_worker_stats_t *const *)workers;
    gdrt_future_t **reports = array_new(count, sizeof(gdrt_future_t *));
    bool ok = reports ? ask_workers(rt, count, reports, fault) : FAIL_NO_HEAP(fault);
    for (uint32_t i = 0; reports && i < count; i++) {
        gdrt_worker_stats_t *worker = ok && reports[i] ? read_report(reports[i], fault) : NULL;
        if (worker) {
            worker->worker = i;
            workers[stats->n_workers++] = worker;
        } else if (ok && reports[i]) {
            ok = is_excused(rt, fault);
        }
        gdrt_release(reports[i]);
    }
    free(reports);
    return ok;
}

gdrt_status_t gdrt_stats_collect(gdrt_t *rt, gdrt_stats_t **result)
{
    if (!result)
        return fault_report(GDRT_ERR_INVALID, "gdrt_stats_collect: `stats` is NULL");
    *result = NULL;
    fault_t fault;
    if (!client_check(rt, &fault))
        return fault_publish_from("gdrt_stats_collect", &fault);
    const uint32_t count = gdrt_worker_count(rt);
    gdrt_stats_t *stats = calloc(1, sizeof *stats + count * sizeof(gdrt_worker_stats_t *));
    if (!stats)
        return fault_report(GDRT_ERR_MEMORY, "gdrt_stats_collect: out of heap memory");
    if (!collect(rt, count, stats, &fault)) {
        gdrt_stats_free(stats);
        return fault_publish(&fault);
    }
    *result = stats;
    return GDRT_OK;
}

void gdrt_stats_free(gdrt_stats_t *stats)
{
    for (uint32_t i = 0; stats && i < stats->n_workers; i++)
        free((void *)stats->workers[i]);
    free(stats);
}
