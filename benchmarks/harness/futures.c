#include "harness/futures.h"

#include "terminal/console.h"

#include "base/memory.h"

#include <gdrt/gdrt.h>

static gdrt_stats_t *found; /* NULL if every worker is there */

bool futures_find_workers(gdrt_t *rt)
{
    return console_check(gdrt_wait_for_workers(rt, 1, GDRT_FOREVER), "waiting for a worker") &&
           console_check(gdrt_stats_collect(rt, &found), "looking for the workers");
}

uint32_t futures_worker_count(const gdrt_t *rt)
{
    return found ? found->n_workers : gdrt_worker_count(rt);
}

bool futures_reserve(futures_t *futures, uint32_t count)
{
    futures->at = array_new(count, sizeof(gdrt_future_t *));
    futures->count = futures->at ? count : 0;
    return futures->at || console_fail("rank 0 is out of memory for %u futures", count);
}

void futures_submit(futures_t *futures, uint32_t index, gdrt_t *rt, gdrt_task_desc_t desc)
{
    const uint32_t place = index % futures_worker_count(rt);
    desc.where = GDRT_ON_WORKER(found ? found->workers[place]->worker : place);
    gdrt_submit(rt, &desc, &futures->at[index]);
}

bool futures_wait(const futures_t *futures, const char *doing)
{
    for (uint32_t i = 0; i < futures->count; i++)
        if (!console_check(gdrt_wait(futures->at[i], GDRT_FOREVER), doing))
            return false;
    return true;
}

void futures_release(futures_t *futures)
{
    gdrt_release_all(futures->at, futures->count);
    free(futures->at);
    *futures = (futures_t){0};
}
