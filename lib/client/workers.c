/* What a client knows of the job's workers. Numbers are never taken back, so one that the
 * application has learnt stays in range. */
#include "client/client.h"

#include <gdrt/runtime.h>

/* `sign` is 1 or -1. */
static void tally(client_t *client, const client_worker_t *worker, uint32_t sign)
{
    if (worker->attendance == ATTENDANCE_CLOSED)
        return;
    client->n_open += sign;
    client->n_present += sign * (worker->attendance == ATTENDANCE_PRESENT);
    client->n_gpu_workers += sign * worker->has_gpu;
    client->widest_gang[false] += sign * worker->joins_gangs;
    client->widest_gang[true] += sign * (worker->joins_gangs && worker->has_gpu);
}

bool client_set_worker(client_t *client, uint32_t number, client_worker_t worker)
{
    if (!ARRAY_RESERVE(client->workers, client->workers_capacity, (size_t)number + 1))
        return false;
    while (client->n_workers <= number)
        client->workers[client->n_workers++] = (client_worker_t){.attendance = ATTENDANCE_CLOSED};
    tally(client, &client->workers[number], (uint32_t)-1);
    client->workers[number] = worker;
    tally(client, &worker, 1);
    client->n_nodes = (uint32_t)max_u64(client->n_nodes, (uint64_t)worker.node + 1);
    return true;
}

bool client_add_worker(client_t *client, client_worker_t worker)
{
    return client_set_worker(client, client->n_workers, worker);
}

void client_set_attendance(client_t *client, uint32_t number, attendance_t attendance)
{
    if (number >= client->n_workers)
        return;
    client_worker_t *worker = &client->workers[number];
    tally(client, worker, (uint32_t)-1);
    worker->attendance = attendance;
    tally(client, worker, 1);
}

uint32_t client_next_worker(const client_t *client, uint32_t previous)
{
    const uint32_t count = client->n_workers, first = previous == ANY_WORKER ? 0 : previous + 1;
    for (uint32_t i = 0; i < count; i++)
        if (client->workers[(first + i) % count].attendance != ATTENDANCE_CLOSED)
            return (first + i) % count;
    return ANY_WORKER;
}

uint32_t client_deal(const gdrt_t *rt, uint32_t previous)
{
    loop_lock(rt->client->config.loop);
    const uint32_t worker = client_next_worker(rt->client, previous);
    loop_unlock(rt->client->config.loop);
    return worker;
}

uint32_t client_width(const gdrt_t *rt)
{
    return rt ? (uint32_t)max_u64(rt->client->n_open, 1) : 1;
}

uint32_t gdrt_worker_count(const gdrt_t *rt)
{
    return rt ? rt->client->n_workers : 0;
}

uint32_t gdrt_node_count(const gdrt_t *rt)
{
    return rt ? rt->client->n_nodes : 0;
}
