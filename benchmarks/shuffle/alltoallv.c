#include "shuffle/alltoallv.h"

#include "terminal/console.h"

#include "base/memory.h"

#include <gdrt/gdrt.h>
#include <math.h>
#include <mpi.h>

enum { OUTPUT_SECONDS, OUTPUT_RECEIVED, N_OUTPUTS };
enum { SMALLEST_PAGE = 4096 };

typedef struct alltoallv_args {
    pattern_t pattern;
    own_piece_t own_piece;
} alltoallv_args_t;

/* One worker's side of the call. Counts and starts are in units, and share one allocation. */
typedef struct exchange {
    const void *sent;
    unsigned char *received;
    int *send_counts, *send_starts, *receive_counts, *receive_starts;
} exchange_t;

/* Every rank but 0, so that a worker's number is its rank here. MPI's errors end the job. */
static MPI_Comm workers;

static void lay_out(exchange_t *exchange, const alltoallv_args_t *args, uint32_t self)
{
    const pattern_t *pattern = &args->pattern;
    const uint64_t unit = pattern_unit(pattern),
                   incoming = pattern_piece_size(pattern, self) / unit;
    for (uint32_t peer = 0; peer < pattern->n_workers; peer++) {
        if (peer == self && args->own_piece == OWN_PIECE_LEFT_OUT)
            continue;
        exchange->send_counts[peer] = (int)(pattern_piece_size(pattern, peer) / unit);
        exchange->send_starts[peer] = (int)(pattern_piece_start(pattern, peer) / unit);
        exchange->receive_counts[peer] = (int)incoming;
        exchange->receive_starts[peer] = (int)(incoming * peer);
    }
}

static gdrt_status_t open_buffers(exchange_t *exchange, gdrt_task_t *task, const pattern_t *pattern)
{
    const size_t size = pattern_piece_size(pattern, gdrt_task_worker(task)) * pattern->n_workers;
    void *received = NULL;
    gdrt_status_t status = gdrt_task_input(task, 0, GDRT_MEMORY_HOST, &exchange->sent, NULL);
    if (status == GDRT_OK)
        status = gdrt_task_output(task, OUTPUT_RECEIVED, GDRT_MEMORY_HOST, size, &received);
    if (status != GDRT_OK)
        return status;
    exchange->received = received;
    /* Touching each page spares MPI the page faults. */
    for (size_t i = 0; i < size; i += SMALLEST_PAGE)
        exchange->received[i] = 0;
    return GDRT_OK;
}

static gdrt_status_t prepare(exchange_t *exchange, gdrt_task_t *task, const alltoallv_args_t *args)
{
    const size_t n_workers = args->pattern.n_workers;
    exchange->send_counts = array_new(4 * n_workers, sizeof(int));
    if (!exchange->send_counts) {
        gdrt_task_fail(task, "no memory for the counts of %zu workers", n_workers);
        return GDRT_ERR_TASK;
    }
    exchange->send_starts = exchange->send_counts + n_workers;
    exchange->receive_counts = exchange->send_starts + n_workers;
    exchange->receive_starts = exchange->receive_counts + n_workers;
    lay_out(exchange, args, gdrt_task_worker(task));
    return open_buffers(exchange, task, &args->pattern);
}

static double time_call(const exchange_t *exchange, const pattern_t *pattern)
{
    MPI_Datatype unit = pattern_unit(pattern) == 1 ? MPI_BYTE : MPI_UINT64_T;
    MPI_Barrier(workers);
    const double start = seconds_now();
    MPI_Alltoallv(exchange->sent, exchange->send_counts, exchange->send_starts, unit,
                  exchange->received, exchange->receive_counts, exchange->receive_starts, unit,
                  workers);
    const double seconds = seconds_now() - start;
    MPI_Barrier(workers); /* nobody's check competes with a call that is still running */
    return seconds;
}

static gdrt_status_t time_and_check(const exchange_t *exchange, gdrt_task_t *task,
                                    const pattern_t *pattern)
{
    const double seconds = time_call(exchange, pattern);
    const uint32_t self = gdrt_task_worker(task);
    gdrt_status_t status = gdrt_task_return(task, &seconds, sizeof seconds);
    for (uint32_t peer = 0; status == GDRT_OK && peer < pattern->n_workers; peer++)
        if (exchange->receive_counts[peer])
            status = pattern_check(pattern, task, peer, self,
                                   exchange->received + pattern_piece_size(pattern, self) * peer);
    return status;
}

static gdrt_status_t exchange_through_mpi(gdrt_task_t *task)
{
    const alltoallv_args_t *args = gdrt_task_args(task);
    exchange_t exchange = {0};
    gdrt_status_t status = prepare(&exchange, task, args);
    /* If one worker cannot take part, the others return no time, and its error is the one shown. */
    int is_everyone_ready = status == GDRT_OK;
    MPI_Allreduce(MPI_IN_PLACE, &is_everyone_ready, 1, MPI_INT, MPI_LAND, workers);
    if (status == GDRT_OK && is_everyone_ready)
        status = time_and_check(&exchange, task, &args->pattern);
    free(exchange.send_counts);
    return status;
}

void alltoallv_start_mpi(int *argc, char ***argv)
{
    int provided, rank;
    MPI_Init_thread(argc, argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, rank == 0 ? MPI_UNDEFINED : 0, rank, &workers);
    gdrt_register("shuffle.alltoallv", exchange_through_mpi);
}

void alltoallv_stop_mpi(void)
{
    if (workers != MPI_COMM_NULL)
        MPI_Comm_free(&workers);
    MPI_Finalize();
}

bool alltoallv_is_possible(const pattern_t *pattern)
{
    int n_ranks;
    MPI_Comm_size(MPI_COMM_WORLD, &n_ranks);
    if (pattern->n_workers == (uint32_t)n_ranks)
        return console_fail("--compare-mpi: a worker on rank 0 has a thread of its own, which may "
                            "not call MPI; launch 3 ranks or more, without GDRT_SCHEDULER_WORKS");
    return pattern_fits_int_counts(pattern) ||
           console_fail("--compare-mpi: MPI's 32-bit counts cannot describe this exchange; keep "
                        "--bytes under 16GiB, and a multiple of 8 from 2GiB on");
}

static void submit_to_worker(gdrt_t *rt, const alltoallv_args_t *args, const futures_t *buffers,
                             uint32_t worker, futures_t *times)
{
    gdrt_future_t *outputs[N_OUTPUTS];
    gdrt_submit(rt,
                &GDRT_TASK_DESC(.kind = "shuffle.alltoallv", .args = args,
                                .args_size = sizeof *args, .inputs = &buffers->at[worker],
                                .n_inputs = 1, .n_outputs = N_OUTPUTS,
                                .where = GDRT_ON_WORKER(worker)),
                outputs);
    times->at[worker] = outputs[OUTPUT_SECONDS];
    gdrt_release(outputs[OUTPUT_RECEIVED]);
}

bool alltoallv_time(gdrt_t *rt, const pattern_t *pattern, const futures_t *buffers,
                    own_piece_t own_piece, samples_t *seconds)
{
    static const char doing[] = "exchanging through MPI_Alltoallv";
    alltoallv_args_t args = {*pattern, own_piece};
    args.pattern.scrutiny = CHECK_EVERY_BYTE;
    futures_t times;
    if (!futures_reserve(&times, pattern->n_workers))
        return false;
    for (uint32_t i = 0; i < times.count; i++)
        submit_to_worker(rt, &args, buffers, i, &times);
    bool ok = futures_wait(&times, doing);
    double slowest = 0;
    for (uint32_t i = 0; ok && i < times.count; i++) {
        double time = 0;
        ok = console_check(gdrt_get(times.at[i], &time, sizeof time), doing);
        slowest = fmax(slowest, time);
    }
    futures_release(&times);
    return ok && samples_add(seconds, slowest);
}
