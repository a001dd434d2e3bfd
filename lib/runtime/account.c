#include "runtime/account.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

#include <inttypes.h>

#define CHECK_PERIOD (100 * MILLISECOND)
#define LEAST_GROWTH ((uint64_t)16 << 20) /* of one kind, for it to be named in a warning */
#define LARGE_GROWTH ((uint64_t)1 << 30)

enum { STEADY_RISES = 16 }; /* in fewer steps it is more likely a model or a cache being loaded */

account_t account_take(runtime_t *runtime)
{
    growth_t *growth = worker_growth(runtime->worker);
    const footprint_t now = growth_read(growth);
    account_t account = {.store = store_usage(runtime->store),
                         .share = runtime->memory_share,
                         .resident = now.resident,
                         .resident_peak = max_u64(footprint_peak(), now.resident),
                         .own = now.own,
                         .own_at_start = growth_trend(growth).first};
    account.n_growers = growth_largest(growth, account.growers, ACCOUNT_KINDS);
    return account;
}

static uint64_t host_budget(const runtime_t *runtime)
{
    return pool_usage(runtime->store->host).limit;
}

static bool threatens_share(const runtime_t *runtime, uint64_t own)
{
    return runtime->memory_share && own + host_budget(runtime) > runtime->memory_share;
}

static void warn(runtime_t *runtime, uint64_t own, uint64_t grown, const char *during)
{
    const pool_usage_t pool = store_usage(runtime->store).host;
    char risk[256] = "";
    if (threatens_share(runtime, own))
        text_append(risk, sizeof risk,
                    "; if it is needed, lower GDRT_HOST_MEMORY or ask for more memory, since this "
                    "rank can be killed beyond its share of %s",
                    size_text(runtime->memory_share).text);
    runtime->remarks.has_warned = true;
    log_line(
        LOG_LEVEL_WARN,
        "%s: the process has %s of memory of its own, beside the runtime's %s (budget %s), "
        "and %s of that came during %s; look for a leak there, or in a library that it calls%s",
        runtime->group.label.text, size_text(own).text, size_text(pool.held).text,
        size_text(pool.limit).text, size_text(grown).text, during, risk);
}

static void check_kinds(runtime_t *runtime)
{
    const growth_t *growth = worker_growth(runtime->worker);
    const growth_trend_t trend = growth_trend(growth);
    if (trend.last < trend.first + LEAST_GROWTH || trend.last == runtime->remarks.checked_own)
        return;
    runtime->remarks.checked_own = trend.last;
    const bool is_tight = threatens_share(runtime, trend.last);
    const bool is_unchecked = trend.n_rises >= STEADY_RISES && !runtime->remarks.recycle_above;
    growth_share_t worst;
    if ((!is_tight && !is_unchecked) || !growth_largest(growth, &worst, 1) ||
        worst.bytes < (is_tight ? LEAST_GROWTH : LARGE_GROWTH))
        return;
    char during[FAULT_TEXT_MAX] = "";
    text_append(during, sizeof during, "%" PRIu64 " task%s of kind '%s'", worst.n_tasks,
                worst.n_tasks == 1 ? "" : "s", runtime->kinds.items[worst.kind].name);
    warn(runtime, trend.last, worst.bytes, during);
}

/* A task may yet free what it has taken, so this waits until the process is about to be killed. */
static void check_running_task(runtime_t *runtime)
{
    const char *kind = worker_current_kind(runtime->worker);
    const int file = worker_footprint_file(runtime->worker);
    if (!kind || !runtime->memory_share || footprint_resident(file) < runtime->memory_share / 8 * 7)
        return;
    const uint64_t before = growth_trend(worker_growth(runtime->worker)).last;
    const uint64_t own = footprint_read(file, runtime->store).own;
    if (own < before + max_u64(LEAST_GROWTH, runtime->memory_share / 16) ||
        !threatens_share(runtime, own))
        return;
    char during[FAULT_TEXT_MAX] = "";
    text_append(during, sizeof during, "a task of kind '%s' that is still running", kind);
    warn(runtime, own, own - before, during);
}

static void announce_spill(runtime_t *runtime, uint32_t rank, uint64_t budget)
{
    if (runtime->remarks.has_announced_spill)
        return;
    runtime->remarks.has_announced_spill = true;
    log_line(LOG_LEVEL_INFO,
             "%s is spilling to disk, since its data has outgrown its host budget of %s; for "
             "speed, raise GDRT_HOST_MEMORY or the job's memory, or use more workers",
             runtime_label(runtime, rank).text, size_text(budget).text);
}

bool account_on_spilled(runtime_t *runtime, uint32_t from, reader_t *body, fault_t *fault)
{
    const uint64_t budget = read_u64(body);
    if (body->failed || !runtime_schedules(runtime))
        return reject_message(fault);
    announce_spill(runtime, from, budget);
    return true;
}

static void check_disk(runtime_t *runtime)
{
    disk_t *disk = runtime->store->disk;
    if (runtime->remarks.has_spilled || !disk || !disk_usage(disk).written)
        return;
    runtime->remarks.has_spilled = true;
    if (runtime_schedules(runtime))
        announce_spill(runtime, SCHEDULER_PEER, host_budget(runtime));
    else
        mailbag_post_id(loop_mailbag(runtime->loop), SCHEDULER_PEER, MSG_SPILLED,
                        host_budget(runtime));
}

void account_poll(runtime_t *runtime)
{
    remarks_t *remarks = &runtime->remarks;
    if (!remarks->has_warned)
        check_kinds(runtime);
    if (runtime->now < remarks->next_check)
        return;
    remarks->next_check = runtime->now + CHECK_PERIOD;
    check_disk(runtime);
    if (!remarks->has_warned)
        check_running_task(runtime);
}

static void describe_pool(char *text, size_t size, const char *name, pool_usage_t pool)
{
    text_append(text, size, "%s peak %s of %s, with %s held; ", name, size_text(pool.peak).text,
                size_text(pool.limit).text, size_text(pool.held).text);
}

static void log_account(runtime_t *runtime)
{
    const account_t account = account_take(runtime);
    const disk_usage_t *disk = &account.store.disk;
    char text[FAULT_TEXT_MAX] = "";
    if (runtime->store->gpu) {
        describe_pool(text, sizeof text, "device", account.store.device);
        text_append(text, sizeof text, "%s spilled from the device; ",
                    size_text(account.store.device_spilled).text);
    }
    describe_pool(text, sizeof text, "host", account.store.host);
    text_append(text, sizeof text, "disk peak %s, with %s written and %s read; ",
                size_text(disk->peak).text, size_text(disk->written).text,
                size_text(disk->read).text);
    text_append(text, sizeof text, "process peak %s; own memory %s, from %s at the start",
                size_text(account.resident_peak).text, size_text(account.own).text,
                size_text(account.own_at_start).text);
    for (size_t i = 0; i < account.n_growers; i++)
        text_append(text, sizeof text, "; %s more during '%s'",
                    size_text(account.growers[i].bytes).text,
                    runtime->kinds.items[account.growers[i].kind].name);
    log_line(LOG_LEVEL_DEBUG, "%s: %s", runtime->group.label.text, text);
}

void account_close(runtime_t *runtime)
{
    if (!runtime->worker)
        return;
    if (!runtime->remarks.has_warned)
        check_kinds(runtime);
    check_disk(runtime);
    if (runtime->settings.log == LOG_LEVEL_DEBUG)
        log_account(runtime);
}
