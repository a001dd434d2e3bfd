/* A runtime inside an MPI program. Every rank runs these. */
#include "common/process.h"
#include "workloads.h"

#include <gdrt/mpi.h>

enum { MOST_RANKS = 4, EACH = 8192 };

static gdrt_status_t count_members(gdrt_task_t *task)
{
    int one = 1, count;
    MPI_Allreduce(&one, &count, 1, MPI_INT, MPI_SUM, gdrt_task_comm(task));
    return gdrt_task_return(task, &count, sizeof count);
}

void register_mpi_kinds(void)
{
    gdrt_register("count-members", count_members);
}

static void run_phase(gdrt_t *rt)
{
    if (!succeeds(gdrt_phase_begin(rt)))
        return;
    if (own_rank() == 0) {
        gdrt_future_t *future;
        int counts[2];
        gdrt_submit(rt, &GDRT_TASK_DESC(.kind = "count-members", .n_ranks = 2), &future);
        if (succeeds(gdrt_get(future, counts, sizeof counts)))
            CHECK(counts[0] == 2 && counts[1] == 2);
        gdrt_release(future);
    }
    succeeds(gdrt_phase_end(rt));
}

static void expect_items(gdrt_exchange_t *exchange, uint32_t n_ranks)
{
    uint64_t n_items;
    if (!succeeds(gdrt_exchange_wait(exchange, GDRT_FOREVER, &n_items)))
        return;
    const uint32_t *items = gdrt_exchange_items(exchange);
    bool is_right = n_items == (uint64_t)n_ranks * EACH;
    for (uint32_t i = 0; is_right && i < n_items; i++)
        is_right = items[i] == (i / EACH * n_ranks + (uint32_t)own_rank()) * EACH + i % EACH;
    CHECK(is_right);
}

static void run_exchange(gdrt_t *rt)
{
    static uint32_t items[MOST_RANKS * EACH];
    static int32_t destinations[MOST_RANKS * EACH];
    static const uint64_t counts[MOST_RANKS] = {EACH, EACH, EACH, EACH};
    const uint32_t n_ranks = gdrt_worker_count(rt), n_items = n_ranks * EACH;
    gdrt_exchange_t *exchange;
    if (n_ranks > MOST_RANKS) {
        report_fault("this workload is for at most %d ranks", MOST_RANKS);
        return;
    }
    if (!succeeds(gdrt_exchange_new(rt, MPI_COMM_WORLD, &exchange)))
        return;
    for (uint32_t i = 0; i < n_items; i++) {
        items[i] = (uint32_t)own_rank() * n_items + i;
        destinations[i] = (int32_t)(i / EACH);
    }
    succeeds(gdrt_exchange_pin(exchange, items, sizeof items, GDRT_MEMORY_HOST));
    gdrt_exchange_start(exchange, &GDRT_EXCHANGE_DESC(.item_size = sizeof *items, .send = items,
                                                      .send_counts = counts));
    expect_items(exchange, n_ranks);
    gdrt_exchange_start_route(exchange,
                              &GDRT_ROUTE_DESC(.record_size = sizeof *items, .records = items,
                                               .destinations = destinations, .n_records = n_items));
    expect_items(exchange, n_ranks);
    gdrt_exchange_free(exchange);
}

const workload_t mpi_workloads[] = {
    {.name = "phase", .run = run_phase, .includes_start = true, .is_embedded = true},
    {.name = "exchange", .run = run_exchange, .is_embedded = true},
    {0},
};
