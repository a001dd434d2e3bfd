/* What a task costs with no runtime: rank 0 sends a word to a worker, which answers with one more.
 * There are no futures and no graph. MPI's default error handler ends the job if a call fails.
 *
 *   mpirun -n 3 mpi-loop RUNS TASKS CHAIN_LENGTH */
#include "harness/samples.h"
#include "peers/peer.h"

#include <mpi.h>
#include <stdlib.h>

enum { TAG_TASK, TAG_STOP };
enum { DEEP_WINDOW = 64 };

static unsigned n_workers;

static int rank_in_turn(uint64_t index)
{
    return 1 + (int)(index % n_workers);
}

static void send_word(int rank, int tag, uint64_t word)
{
    MPI_Send(&word, 1, MPI_UINT64_T, rank, tag, MPI_COMM_WORLD);
}

static uint64_t receive_word(int rank, MPI_Status *status)
{
    uint64_t word = 0;
    MPI_Recv(&word, 1, MPI_UINT64_T, rank, MPI_ANY_TAG, MPI_COMM_WORLD, status);
    return word;
}

static uint64_t call(int rank, uint64_t word)
{
    send_word(rank, TAG_TASK, word);
    return receive_word(rank, MPI_STATUS_IGNORE);
}

/* Tasks a second, with `window` of them in flight for each worker. */
static double rate_with_window(uint64_t count, uint64_t window)
{
    uint64_t sent = 0, sum = 0;
    const double start = seconds_now();
    for (; sent < count && sent < window * n_workers; sent++)
        send_word(rank_in_turn(sent), TAG_TASK, sent);
    for (uint64_t received = 0; received < count; received++) {
        MPI_Status status;
        sum += receive_word(MPI_ANY_SOURCE, &status);
        if (sent < count)
            send_word(status.MPI_SOURCE, TAG_TASK, sent++);
    }
    const double seconds = seconds_now() - start;
    peer_require(sum == count * (count + 1) / 2, "the sum of the results is wrong");
    return (double)count / seconds;
}

static double measure_rate(const peer_request_t *request)
{
    return rate_with_window(request->tasks, 1);
}

static double measure_deep_rate(const peer_request_t *request)
{
    return rate_with_window(request->tasks, DEEP_WINDOW);
}

static void make_round_trip(uint64_t index)
{
    peer_require(call(rank_in_turn(index), index) == index + 1, "a round trip's result is wrong");
}

static double measure_round_trip(const peer_request_t *request)
{
    (void)request;
    return peer_round_trip_us(make_round_trip);
}

static double measure_chain(const peer_request_t *request)
{
    uint64_t value = 0;
    const double start = seconds_now();
    for (uint64_t i = 0; i < request->chain_length; i++)
        value = call(rank_in_turn(i), value);
    const double seconds = seconds_now() - start;
    peer_require(value == request->chain_length, "the end of the chain is wrong");
    return seconds / (double)request->chain_length * 1e6;
}

static void lead(const peer_request_t *request)
{
    static const peer_figure_t figures[] = {{"tasks_per_s", measure_rate},
                                            {"deep_tasks_per_s", measure_deep_rate},
                                            {"round_trip_us", measure_round_trip},
                                            {"chain_us", measure_chain},
                                            {0}};
    peer_run(request, n_workers, figures);
    for (unsigned i = 0; i < n_workers; i++)
        send_word(rank_in_turn(i), TAG_STOP, 0);
}

static void serve(void)
{
    for (;;) {
        MPI_Status status;
        const uint64_t word = receive_word(0, &status);
        if (status.MPI_TAG == TAG_STOP)
            return;
        send_word(0, TAG_TASK, word + 1);
    }
}

int main(int argc, char **argv)
{
    const peer_request_t request = peer_read_request(argc, argv);
    int rank, n_ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &n_ranks);
    peer_require(n_ranks > 1, "launch this on two ranks or more");
    n_workers = (unsigned)n_ranks - 1;
    if (rank == 0)
        lead(&request);
    else
        serve();
    MPI_Finalize();
    return EXIT_SUCCESS;
}
