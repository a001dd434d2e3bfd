/* What each peer tells rank 0 about itself: a gauge every second, and where there is a dashboard or
 * a trace, its journal five times as often. */
#include "base/text.h"
#include "runtime/runtime.h"
#include "runtime/signals.h"

#include <unistd.h>

#define PAGE_PERIOD (150 * MILLISECOND) /* every other tick */
#define GAUGE_PERIOD (950 * MILLISECOND)
#define SHORTAGE_MEMORY (2 * SECOND)

enum { FIRST_TRIPS = 16 }; /* that are made at once, to learn the clock's lead */

/* Deeds that are kept as they are, for the whole job, but no fewer than this for each peer. */
static const struct {
    uint64_t rate, least_rate, burst, least_burst;
} allowances[] = {
    [DETAIL_DASHBOARD] = {4000, 50, 20000, 200}, [DETAIL_TRACE] = {20000, 200, 200000, 2000}};

void reporting_open(runtime_t *runtime)
{
    const detail_t detail = (detail_t)min_u64(runtime->charter.detail, DETAIL_TRACE);
    if (detail == DETAIL_NONE || runtime->standing == STANDING_WATCHER)
        return;
    const uint64_t n_workers = max_u64(runtime->roster.n_workers, 1);
    journal_open(max_u64(allowances[detail].rate / n_workers, allowances[detail].least_rate),
                 max_u64(allowances[detail].burst / n_workers, allowances[detail].least_burst));
    runtime->reporting.is_on = true;
}

void reporting_close(runtime_t *runtime)
{
    if (runtime->reporting.is_on)
        journal_close();
    runtime->reporting.is_on = false;
    writer_free(&runtime->reporting.report);
}

static bool is_local(const runtime_t *runtime, uint32_t peer)
{
    return runtime_member(runtime, peer)->host_number == runtime_me(runtime)->host_number;
}

/* Until data has come from a worker, the link to rank 0 stands for those. True if it has news. */
static bool survey_transports(runtime_t *runtime)
{
    reporting_t *reporting = &runtime->reporting;
    const link_stats_t *links = transfer_stats(runtime->transfer);
    bool has_news = false;
    if (reporting->surveyed_bytes == journal_received_bytes())
        return false;
    reporting->surveyed_bytes = journal_received_bytes();
    for (uint32_t peer = 0; peer < links->n_peers; peer++) {
        const member_t *member = links->from_peer[peer] ? runtime_member(runtime, peer) : NULL;
        char *name =
            member && member->works ? reporting->transports[is_local(runtime, peer)] : NULL;
        if (name && !*name) {
            net_transport(runtime->net, peer, name);
            has_news |= *name != '\0';
        }
    }
    return has_news;
}

static void name_transports(const runtime_t *runtime, char *text, size_t size)
{
    const char *remote = runtime->reporting.transports[0],
               *local = runtime->reporting.transports[1];
    text_append(text, size, "%s", remote);
    if (strcmp(local, remote) != 0)
        text_append(text, size, "%s%s", *remote && *local ? "+" : "", local);
    if (!*text && !runtime_schedules(runtime))
        net_transport(runtime->net, SCHEDULER_PEER, text);
}

static void introduce(const runtime_t *runtime, writer_t *report)
{
    const member_t *me = runtime_me(runtime);
    place_cpus_t numa_nodes = {0};
    memcpy(numa_nodes.words, runtime->seat.numa.words, sizeof runtime->seat.numa.words);
    char cpus[256], numa[64], transports[2 * NET_TRANSPORT_MAX] = "";
    place_cpus_format(&runtime->seat.cpus, cpus, sizeof cpus);
    place_cpus_format(&numa_nodes, numa, sizeof numa);
    name_transports(runtime, transports, sizeof transports);
    write_event(report,
                &(event_t){.type = EVENT_MEMBER,
                           .time = clock_now(),
                           .member = {me->works ? me->worker : EVENT_NONE, me->host_number,
                                      (uint64_t)getpid(), runtime->seat.threads},
                           .texts = {runtime->group.label.text, me->host,
                                     me->works ? runtime->device->name : "", runtime->gpu_bus_id,
                                     cpus, numa, runtime->seat.nic, transports}});
}

static void read_memory(runtime_t *runtime, event_gauge_t *gauge)
{
    reporting_t *reporting = &runtime->reporting;
    const store_t *store = runtime->store;
    const store_usage_t usage = store_usage(store);
    gauge->host_used = usage.host.used;
    gauge->host_peak = usage.host.peak;
    gauge->host_budget = usage.host.limit;
    gauge->device_used = usage.device.used;
    gauge->device_peak = usage.device.peak;
    gauge->device_budget = usage.device.limit;
    gauge->device_spilled = usage.device_spilled;
    gauge->disk_used = usage.disk.used;
    gauge->disk_peak = usage.disk.peak;
    gauge->disk_written = usage.disk.written;
    gauge->own_bytes = growth_trend(worker_growth(runtime->worker)).last;
    if (store->n_shortages != reporting->n_shortages)
        reporting->short_until = runtime->now + SHORTAGE_MEMORY;
    reporting->n_shortages = store->n_shortages;
    gauge->lacks_memory = store->n_making_room || runtime->now < reporting->short_until;
}

static event_gauge_t read_gauge(runtime_t *runtime)
{
    event_gauge_t gauge = {
        EVENT_NONE, EVENT_NONE, .n_fetches = transfer_count_fetches(runtime->transfer),
        .received_bytes = journal_received_bytes(), .is_last = runtime->reporting.has_ended};
    if (runtime->worker) {
        worker_read_gauge(runtime->worker, &gauge);
        read_memory(runtime, &gauge);
    }
    return gauge;
}

static bool differs_in_a_picture(const event_gauge_t *a, const event_gauge_t *b)
{
    return a->kind != b->kind || a->n_tasks != b->n_tasks || a->host_used != b->host_used ||
           a->device_used != b->device_used || a->disk_used != b->disk_used;
}

static void write_gauge(runtime_t *runtime, bool is_due, writer_t *report)
{
    reporting_t *reporting = &runtime->reporting;
    const event_gauge_t gauge = read_gauge(runtime);
    if (!is_due && !differs_in_a_picture(&gauge, &reporting->last_gauge))
        return;
    reporting->last_gauge = gauge;
    write_event(report, &(event_t){.type = EVENT_GAUGE, .time = clock_now(), .gauge = gauge});
}

static void write_page(bool is_last, writer_t *report)
{
    const uint64_t now = clock_now();
    journal_page_t page = journal_take(now, is_last);
    event_t event = {.type = EVENT_DEED};
    for (size_t i = 0; i < page.count; i++) {
        event.deed = page.entries[i];
        event.time = event.deed.start + event.deed.duration;
        write_event(report, &event);
    }
    for (const remark_t *remark = page.remarks; remark < page.remarks + page.n_remarks; remark++)
        write_event(report, &(event_t){.type = EVENT_NOTE,
                                       .time = remark->time,
                                       .number = remark->level,
                                       .texts = {remark->text}});
    if (page.n_dropped)
        write_event(report, &(event_t){.type = EVENT_DROPS, .time = now, .number = page.n_dropped});
    journal_page_free(&page);
}

/* Rank 0's own needs no message, so that of a lost job still counts. */
static void deliver(runtime_t *runtime, const writer_t *report)
{
    fault_t ignored;
    reader_t body = reader_of(report->data, report->size);
    if (runtime_schedules(runtime))
        observing_on_report(runtime, SCHEDULER_PEER, &body, &ignored);
    else
        message_write(client_mail(runtime->client), MSG_REPORT, report->data, report->size);
}

static void send_report(runtime_t *runtime, bool is_gauge_due, bool asks_for_stall_report)
{
    enum { KEPT_SIZE = 64 << 10 };
    reporting_t *reporting = &runtime->reporting;
    writer_t *report = &reporting->report;
    const report_heading_t heading = {clock_now(), clock_lead_guess(&reporting->lead),
                                      reporting->lead.n_trips || runtime_schedules(runtime),
                                      asks_for_stall_report, waits_find_own(runtime)};
    write_bytes(report, &heading, sizeof heading);
    if (survey_transports(runtime) || !reporting->has_introduced)
        introduce(runtime, report);
    write_page(reporting->has_ended, report);
    write_gauge(runtime, is_gauge_due, report);
    if (!report->failed && report->size > sizeof heading)
        deliver(runtime, report);
    reporting->has_introduced |= !report->failed;
    report->size = 0;
    if (report->failed || report->capacity > KEPT_SIZE)
        writer_free(report);
}

static void ask_the_time(runtime_t *runtime)
{
    mailbag_post_id(loop_mailbag(runtime->loop), SCHEDULER_PEER, MSG_CLOCK, clock_now());
}

bool reporting_on_clock(runtime_t *runtime, uint32_t from, reader_t *body, fault_t *fault)
{
    const uint64_t now = clock_now(), left = read_u64(body);
    if (runtime_schedules(runtime)) {
        const uint64_t answer[] = {left, now};
        message_write(mailbag_to(loop_mailbag(runtime->loop), from), MSG_CLOCK, answer,
                      sizeof answer);
        return (!body->failed && from != SCHEDULER_PEER) || reject_message(fault);
    }
    const uint64_t there = read_u64(body);
    if (body->failed || from != SCHEDULER_PEER || left > now)
        return reject_message(fault);
    clock_lead_add(&runtime->reporting.lead, left, there, now);
    if (runtime->reporting.lead.n_trips < FIRST_TRIPS && !runtime->job.stopping)
        ask_the_time(runtime);
    return true;
}

void reporting_tick(runtime_t *runtime)
{
    reporting_t *reporting = &runtime->reporting;
    if (!reporting->is_on || reporting->has_ended)
        return;
    const bool is_asked = signals_take(runtime->settings.stall_signals);
    const bool is_gauge_due = is_asked || runtime->now >= reporting->next_gauge;
    if (!is_gauge_due && (!journal_wants() || runtime->now < reporting->next_page))
        return;
    reporting->next_page = runtime->now + PAGE_PERIOD;
    if (is_gauge_due)
        reporting->next_gauge = runtime->now + GAUGE_PERIOD;
    send_report(runtime, is_gauge_due, is_asked);
    if (is_gauge_due && journal_wants() && !runtime_schedules(runtime) && !runtime->job.stopping)
        ask_the_time(runtime);
}

void reporting_end(runtime_t *runtime)
{
    reporting_t *reporting = &runtime->reporting;
    if (!reporting->is_on || reporting->has_ended)
        return;
    reporting->has_ended = true;
    send_report(runtime, true, false);
}
