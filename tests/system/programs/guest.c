/* An MPI program that calls gdrt_main twice, and checks that its process is left as it was. */
#include "common/exchange.h"
#include "common/process_state.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "guest: rank %d: %s\n", own_rank(), what);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}

static int drive(gdrt_t *rt, int argc, char **argv)
{
    (void)argc, (void)argv;
    return !exchange_run(rt, &(exchange_t){.n_inputs = 3, .n_partitions = 3, .largest_piece = MIB});
}

static process_state_t host_a_job(int argc, char **argv)
{
    const process_state_t before = process_observe();
    require(gdrt_main(argc, argv, drive) == 0, "the job failed");
    const process_state_t after = process_observe();
    const char *change = process_change(&before, &after);
    require(!change, change);
    return after;
}

int main(int argc, char **argv)
{
    int provided, size, unwanted, has_arrived, count = 1;
    MPI_Request stray;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Irecv(&unwanted, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &stray);
    register_common_kinds();
    register_exchange_kinds();

    const process_state_t first = host_a_job(argc, argv);
    const process_state_t second = host_a_job(argc, argv);
    require(second.n_descriptors == first.n_descriptors, "a job leaves descriptors open");

    MPI_Test(&stray, &has_arrived, MPI_STATUS_IGNORE);
    require(!has_arrived, "the runtime's message has reached the application");
    MPI_Cancel(&stray);
    MPI_Wait(&stray, MPI_STATUS_IGNORE);
    MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    require(count == size, "MPI no longer works");
    return MPI_Finalize();
}
