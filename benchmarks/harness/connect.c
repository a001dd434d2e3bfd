#include "harness/connect.h"

#include "harness/futures.h"

#include <gdrt/gdrt.h>
#include <string.h>

/* Too large to ride inside a control message, so that it takes the path of bulk data. */
enum { GREETING_BYTES = 4096 };

static gdrt_status_t make_greeting(gdrt_task_t *task)
{
    void *greeting;
    const gdrt_status_t status =
        gdrt_task_output(task, 0, GDRT_MEMORY_HOST, GREETING_BYTES, &greeting);
    if (status == GDRT_OK)
        memset(greeting, 0, GREETING_BYTES);
    return status;
}

static gdrt_status_t greet_everyone(gdrt_task_t *task)
{
    gdrt_status_t status = GDRT_OK;
    for (uint32_t i = 0; status == GDRT_OK && i < gdrt_task_output_count(task); i++)
        status = gdrt_task_forward(task, i, 0, 0, GREETING_BYTES);
    return status;
}

/* That it runs at all means that every greeting has arrived. */
static gdrt_status_t hear_everyone(gdrt_task_t *task)
{
    (void)task;
    return GDRT_OK;
}

void connect_register_tasks(void)
{
    gdrt_register("connect.make", make_greeting);
    gdrt_register("connect.greet", greet_everyone);
    gdrt_register("connect.hear", hear_everyone);
}

bool connect_all_workers(gdrt_t *rt)
{
    const uint32_t n_workers = futures_worker_count(rt);
    futures_t greetings = {0}, heard = {0};
    bool ok = futures_reserve(&greetings, n_workers) && futures_reserve(&heard, n_workers);
    if (ok) {
        for (uint32_t i = 0; i < n_workers; i++)
            futures_submit(&greetings, i, rt, GDRT_TASK_DESC(.kind = "connect.make"));
        gdrt_shuffle(rt,
                     &GDRT_SHUFFLE_DESC(.split = "connect.greet", .combine = "connect.hear",
                                        .inputs = greetings.at, .n_inputs = n_workers,
                                        .n_partitions = n_workers),
                     heard.at);
        ok = futures_wait(&heard, "connecting the workers");
    }
    futures_release(&greetings);
    futures_release(&heard);
    return ok;
}
