/* The receiver has the sender make an object, and then times its own fetches of it. These take the
 * path of any task's input, staging included, and no time is the scheduler's. */
#include "cli/doctor/trip.h"

#include "base/clock.h"
#include "cli/doctor/buffers.h"

#define KIND_SEND "doctor.send"
#define KIND_RECEIVE "doctor.receive"

#define ENOUGH_TIME (2 * SECOND) /* over a slow link, fewer fetches will do */

enum { TIMED_FETCHES = 5, BLOCK_WORDS = 32 << 10 };

typedef struct order {
    uint64_t bytes;
    uint32_t from, from_rank, to;
} order_t;

typedef struct receipt {
    uint64_t nanoseconds;
    bool is_intact;
    net_tcp_use_t tcp_use;
    char transport[NET_TRANSPORT_MAX];
} receipt_t;

/* Returns the size of the block at `offset`. */
static size_t fill_block(const order_t *order, uint64_t offset, uint64_t block[BLOCK_WORDS])
{
    const uint64_t seed = buffers_mix((uint64_t)order->from << 32 | order->to);
    for (size_t i = 0; i < BLOCK_WORDS; i++)
        block[i] = buffers_mix(seed + offset + i);
    return min_u64(order->bytes - offset, BLOCK_WORDS * sizeof *block);
}

static gdrt_status_t send_task(gdrt_task_t *task)
{
    const order_t *order = gdrt_task_args(task);
    uint64_t *block = must_have(array_new(BLOCK_WORDS, sizeof *block));
    void *data;
    gdrt_status_t status = gdrt_task_output(task, 0, GDRT_MEMORY_DEVICE, order->bytes, &data);
    for (size_t at = 0, size; status == GDRT_OK && at < order->bytes; at += size) {
        size = fill_block(order, at, block);
        status = buffers_copy(task, (char *)data + at, block, size);
    }
    free(block);
    return status;
}

static gdrt_status_t compare(gdrt_task_t *task, const char *data, bool *is_intact)
{
    const order_t *order = gdrt_task_args(task);
    uint64_t *wanted = must_have(array_new(2 * BLOCK_WORDS, sizeof *wanted));
    uint64_t *got = wanted + BLOCK_WORDS;
    gdrt_status_t status = GDRT_OK;
    *is_intact = true;
    for (size_t at = 0, size; status == GDRT_OK && at < order->bytes; at += size) {
        size = fill_block(order, at, wanted);
        status = buffers_copy(task, got, data + at, size);
        *is_intact &= memcmp(got, wanted, size) == 0;
    }
    free(wanted);
    return status;
}

static int compare_times(const void *one, const void *other)
{
    const uint64_t a = *(const uint64_t *)one, b = *(const uint64_t *)other;
    return (a > b) - (a < b);
}

/* The first fetch connects, and maps and registers the pages. */
static gdrt_status_t time_fetches(gdrt_task_t *task, gdrt_future_t *sent, void *data,
                                  uint64_t *median)
{
    const order_t *order = gdrt_task_args(task);
    const uint64_t deadline = clock_now() + ENOUGH_TIME;
    uint64_t times[1 + TIMED_FETCHES];
    size_t count = 0;
    gdrt_status_t status;
    do {
        const uint64_t start = clock_now();
        status =
            gdrt_get_into(sent, data, order->bytes, buffers_memory(task), gdrt_task_stream(task));
        times[count++] = clock_now() - start;
    } while (status == GDRT_OK && count < COUNT_OF(times) && (count < 2 || clock_now() < deadline));
    qsort(times + 1, count - 1, sizeof *times, compare_times);
    *median = times[count / 2];
    return status;
}

static gdrt_status_t receive_task(gdrt_task_t *task)
{
    const order_t *order = gdrt_task_args(task);
    gdrt_t *rt = gdrt_task_runtime(task);
    receipt_t receipt;
    memset(&receipt, 0, sizeof receipt);
    gdrt_future_t *sent;
    void *data;
    gdrt_submit(rt,
                &GDRT_TASK_DESC(.kind = KIND_SEND, .args = order, .args_size = sizeof *order,
                                .where = GDRT_ON_WORKER(order->from)),
                &sent);
    gdrt_status_t status = gdrt_task_alloc(task, GDRT_MEMORY_DEVICE, order->bytes, &data);
    if (status == GDRT_OK)
        status = time_fetches(task, sent, data, &receipt.nanoseconds);
    gdrt_release(sent);
    if (status == GDRT_OK)
        status = compare(task, data, &receipt.is_intact);
    if (status != GDRT_OK)
        return status;
    const runtime_t *runtime = runtime_of(rt);
    loop_lock(runtime->loop);
    net_transport(runtime->net, order->from_rank, receipt.transport);
    receipt.tcp_use = net_tcp_use(runtime->net, order->from_rank);
    loop_unlock(runtime->loop);
    return gdrt_task_return(task, &receipt, sizeof receipt);
}

void trip_register(void)
{
    gdrt_register(KIND_SEND, send_task);
    gdrt_register(KIND_RECEIVE, receive_task);
}

gdrt_future_t *trip_start(const exam_t *exam, const trip_t *trip)
{
    order_t order;
    memset(&order, 0, sizeof order);
    order.bytes = exam->trip_bytes;
    order.from = trip->from;
    order.from_rank = exam->workers[trip->from].rank;
    order.to = trip->to;
    gdrt_future_t *future;
    gdrt_submit(exam->rt,
                &GDRT_TASK_DESC(.kind = KIND_RECEIVE, .args = &order, .args_size = sizeof order,
                                .where = GDRT_ON_WORKER(trip->to)),
                &future);
    return future;
}

gdrt_status_t trip_finish(const exam_t *exam, gdrt_future_t *future, trip_t *trip)
{
    receipt_t receipt;
    const gdrt_status_t status = exam_take(exam, future, &receipt, sizeof receipt);
    if (status != GDRT_OK)
        return status;
    trip->is_done = true;
    trip->is_intact = receipt.is_intact;
    trip->tcp_use = receipt.tcp_use;
    trip->rate = (double)exam->trip_bytes * 1e9 / (double)max_u64(receipt.nanoseconds, 1);
    memcpy(trip->transport, receipt.transport, sizeof trip->transport);
    return GDRT_OK;
}
