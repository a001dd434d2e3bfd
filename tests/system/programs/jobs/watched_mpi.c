/* An MPI program of clients and one worker, the last rank. Until the flag "go", its clients make
 * small exchanges or end empty phases, and rank 1 is always late. It does that with two runtimes.
 *
 * watched_mpi exchanges|phases */
#include "scenario.h"

#include <gdrt/mpi.h>
#include <string.h>
#include <unistd.h>

enum { CLIENTS = 2, PIECE = 1024 };

static void simulate(gdrt_t *rt, MPI_Comm clients, int rank, bool exchanges)
{
    static char sent[CLIENTS * PIECE], received[CLIENTS * PIECE];
    const uint64_t counts[CLIENTS] = {PIECE, PIECE};
    gdrt_exchange_t *exchange;
    REQUIRE_OK(gdrt_exchange_new(rt, clients, &exchange));
    for (int is_done = 0; !is_done;) {
        is_done = flag_is_up("go");
        MPI_Bcast(&is_done, 1, MPI_INT, 0, clients);
        sleep_seconds(rank * 0.05);
        if (exchanges) {
            gdrt_exchange_start(
                exchange, &GDRT_EXCHANGE_DESC(.item_size = 1, .send = sent, .send_counts = counts,
                                              .recv = received, .recv_capacity = sizeof received));
            REQUIRE_OK(gdrt_exchange_wait(exchange, GDRT_FOREVER, NULL));
        } else {
            REQUIRE_OK(gdrt_phase_begin(rt));
            REQUIRE_OK(gdrt_phase_end(rt));
        }
        *shared_counter("steps") += rank == 0;
    }
    gdrt_exchange_free(exchange);
}

int main(int argc, char **argv)
{
    int rank, level;
    MPI_Comm clients;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, rank < CLIENTS, rank, &clients);
    *shared_counter("steps") += 0;
    say("process rank=%d pid=%d", rank, (int)getpid());
    for (int round = 0; round < 2; round++) {
        gdrt_t *rt;
        REQUIRE_OK(gdrt_start(
            MPI_COMM_WORLD,
            &GDRT_START_DESC(.role = rank < CLIENTS ? GDRT_ROLE_CLIENT : GDRT_ROLE_WORKER), &rt));
        if (rank < CLIENTS)
            simulate(rt, clients, rank, strcmp(argv[1], "exchanges") == 0);
        REQUIRE_OK(gdrt_stop(rt));
    }
    MPI_Comm_free(&clients);
    return MPI_Finalize();
}
