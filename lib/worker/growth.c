/* Measuring tasks. */
#include "base/clock.h"
#include "worker/growth_state.h"

#define RISE (16 * MIB)
#define LONG_TIME MILLISECOND

/* A kind's credit is in nanoseconds of its tasks' time. */
#define TIME_SHARE INT64_C(256)
#define CREDIT_FOR_A_MIB (TIME_SHARE * 100 * (int64_t)MICROSECOND) /* a fraction of its faults */
#define FIRST_CREDIT (2 * CREDIT_FOR_A_MIB)
#define MOST_CREDIT (20 * CREDIT_FOR_A_MIB)
#define MOST_DEBT (10 * CREDIT_FOR_A_MIB) /* of a task that keeps being interrupted */

static void add(int64_t sum[GROWTH_PARTS], const int64_t parts[GROWTH_PARTS], int sign)
{
    for (int i = 0; i < GROWTH_PARTS; i++)
        sum[i] += sign * parts[i];
}

static void earn(kind_growth_t *kind, int64_t credit)
{
    kind->credit = kind->credit < MOST_CREDIT - credit ? kind->credit + credit : MOST_CREDIT;
}

growth_t *growth_new(uint32_t n_kinds, growth_gauge_t gauge)
{
    growth_t *growth = calloc(1, sizeof *growth + n_kinds * sizeof(kind_growth_t));
    if (!growth)
        return NULL;
    uint64_t ignored; /* the first takes far longer than any other */
    const footprint_t first = gauge.read(gauge.owner, &ignored);
    *growth = (growth_t){.gauge = gauge,
                         .cost = 2 * MICROSECOND,
                         .parts = {first.in_heaps, first.outside_heaps},
                         .trend = {first.own, first.own},
                         .paid_up_to = first.own,
                         .risen_to = first.own,
                         .n_kinds = n_kinds};
    for (uint32_t i = 0; i < n_kinds; i++)
        growth->kinds[i].credit = FIRST_CREDIT;
    return growth;
}

void growth_free(growth_t *growth)
{
    free(growth);
}

static void pay_for_growth(growth_t *growth, uint64_t own)
{
    if (own + RISE < growth->paid_up_to)
        growth->paid_up_to = own;
    if (own < growth->paid_up_to + MIB)
        return;
    for (uint32_t i = 0; i < growth->n_kinds; i++)
        earn(&growth->kinds[i], (int64_t)(own - growth->paid_up_to) / MIB * CREDIT_FOR_A_MIB);
    growth->paid_up_to = own;
}

static double expect_growth(const kind_growth_t *kind, uint64_t n_tasks)
{
    double sum = 0;
    for (int part = 0; part < GROWTH_PARTS; part++) {
        const double grown = tally_predict(&kind->tallies[part], n_tasks).value;
        sum += grown > 0 ? grown : 0;
    }
    return sum;
}

static bool is_beyond_means(const growth_t *growth, int64_t bytes)
{
    for (const kind_growth_t *kind = growth->kinds; kind < growth->kinds + growth->n_kinds; kind++)
        if (expect_growth(kind, growth->n_unseen - 1) > (double)bytes / 2)
            return false;
    return true;
}

/* Of a change while several ran unmeasured, only a large one can be placed. */
static growth_task_t *find_cause(const growth_t *growth, int64_t bytes, bool has_run_long)
{
    growth_task_t *task = growth->running;
    if (!growth->n_unseen)
        return task;
    if (bytes <= -MIB)
        return task && total(task->grown) >= MIB ? task : growth->holder;
    return bytes >= MIB && has_run_long && is_beyond_means(growth, bytes) ? task : NULL;
}

static void disown(growth_t *growth, growth_task_t *task)
{
    add(growth->kinds[task->kind].known, task->grown, -1);
    add(growth->unsorted, task->grown, 1);
    memset(task->grown, 0, sizeof task->grown);
}

static void place_change(growth_t *growth, const int64_t change[GROWTH_PARTS], bool has_run_long)
{
    growth_task_t *cause = find_cause(growth, total(change), has_run_long);
    if (!cause) {
        if (growth->n_unseen)
            add(growth->unsorted, change, 1);
        return;
    }
    add(cause->grown, change, 1);
    add(growth->kinds[cause->kind].known, change, 1);
    if (growth->n_unseen && total(cause->grown) < -total(change) / 4)
        disown(growth, cause); /* it has freed what it held, and the difference is the others' */
    if (total(cause->grown) >= MIB)
        growth->holder = cause;
}

static footprint_t take_reading(growth_t *growth, kind_growth_t *payer, bool has_run_long)
{
    uint64_t taken;
    const footprint_t now = growth->gauge.read(growth->gauge.owner, &taken);
    growth->cost = min_u64(taken, 4 * growth->cost + MICROSECOND); /* it may have lost its core */
    growth->switched_at += taken;
    if (payer)
        payer->credit -= TIME_SHARE * (int64_t)growth->cost;

    int64_t change[GROWTH_PARTS] = {now.in_heaps, now.outside_heaps};
    add(change, growth->parts, -1);
    add(growth->parts, change, 1);
    place_change(growth, change, has_run_long);
    growth->n_unseen = growth->running && !growth->running->is_measured;
    growth->trend.last = now.own;
    pay_for_growth(growth, now.own);
    return now;
}

static void stop(growth_t *growth, uint64_t started_at, uint64_t now, bool must_read)
{
    growth_task_t *task = growth->running;
    kind_growth_t *kind = &growth->kinds[task->kind];
    const uint64_t busy = now - min_u64(now, max_u64(started_at, growth->switched_at));
    const bool is_long = busy >= LONG_TIME;
    task->busy += busy;
    earn(kind, (int64_t)busy);
    growth->switched_at = now;
    if (task->is_measured || must_read || (is_long && kind->credit > -MOST_DEBT)) {
        take_reading(growth, kind, is_long);
        growth->n_unseen = 0;
    }
    growth->running = NULL;
}

static void start(growth_t *growth, growth_task_t *task)
{
    if (task->is_measured)
        take_reading(growth, &growth->kinds[task->kind], false);
    else
        growth->n_unseen++;
    growth->running = task;
}

void growth_pause(growth_t *growth, uint64_t started_at, uint64_t now)
{
    stop(growth, started_at, now, false);
}

void growth_begin(growth_t *growth, growth_task_t *task, uint32_t kind)
{
    *task = (growth_task_t){.kind = kind, .is_measured = growth->kinds[kind].credit > 0};
    growth->kinds[kind].n_tasks++;
    start(growth, task);
}

/* Half a measurement would show what a task takes before it waits, and not what it frees after. */
static void give_up_measuring(growth_t *growth, growth_task_t *task)
{
    task->is_measured = false;
    if (total(task->grown) < MIB)
        disown(growth, task);
}

/* A kind's first task sets it up, and one that is unusually long shows other threads' doings. */
static bool is_ordinary(const kind_growth_t *kind, const growth_task_t *task)
{
    return kind->busy && (task->busy < LONG_TIME || task->busy < 8 * (kind->busy / kind->n_tasks));
}

void growth_end(growth_t *growth, growth_task_t *task, growth_task_t *outer, uint64_t started_at,
                uint64_t now)
{
    kind_growth_t *kind = &growth->kinds[task->kind];
    stop(growth, started_at, now, total(task->grown) >= MIB);
    if (task->is_measured && is_ordinary(kind, task))
        for (int i = 0; i < GROWTH_PARTS; i++)
            tally_add(&kind->tallies[i], task->grown[i]);
    kind->n_unmeasured += !task->is_measured;
    kind->busy += task->busy;
    if (growth->holder == task)
        growth->holder = NULL;
    if (growth->trend.last >= growth->risen_to + RISE) {
        growth->risen_to = growth->trend.last;
        growth->trend.n_rises++;
    }
    if (!outer) {
        growth->trend.between = growth->trend.last;
        if (!growth->trend.fresh)
            growth->trend.fresh = growth->trend.last;
        return;
    }
    if (outer->is_measured && growth->kinds[outer->kind].credit < -MOST_DEBT)
        give_up_measuring(growth, outer);
    start(growth, outer);
}

footprint_t growth_read(growth_t *growth)
{
    return take_reading(growth, NULL, false);
}

growth_trend_t growth_trend(const growth_t *growth)
{
    return growth->trend;
}
