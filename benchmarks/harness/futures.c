#include "harness/futures.h"

#include "terminal/console.h"

#include "base/memory.h"

#include <gdrt/runtime.h>

bool futures_reserve(futures_t *futures, uint32_t count)
{
    futures->at = array_new(count, sizeof(gdrt_future_t *));
    futures->count = futures->at ? count : 0;
    return futures->at || console_fail("rank 0 is out of memory for %u futures", count);
}

void futures_submit(futures_t *futures, uint32_t index, gdrt_t *rt, gdrt_task_desc_t desc)
{
    desc.where = GDRT_ON_WORKER(index % gdrt_worker_count(rt));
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
    for (uint32_t i = 0; i < futures->count; i++)
        gdrt_release(futures->at[i]);
    free(futures->at);
    *futures = (futures_t){0};
}
