/* Calls every function of <gdrt/mpi.h>, on two ranks, in what C11 and C++17 have in common.
 * test_install.py builds it as each, against the installed library. */
#include <gdrt/mpi.h>

#include <stdio.h>
#include <string.h>

#define CLEAR(desc) (memset(&(desc), 0, sizeof(desc)), (desc).struct_size = sizeof(desc))

static void check(gdrt_status_t status)
{
    if (status == GDRT_OK)
        return;
    fprintf(stderr, "%s\n", gdrt_last_error());
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static gdrt_status_t count_members(gdrt_task_t *task)
{
    int one = 1, sum;
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, gdrt_task_comm(task));
    return gdrt_task_return(task, &sum, sizeof sum);
}

static int width_of_a_task(gdrt_t *rt)
{
    gdrt_task_desc_t desc;
    CLEAR(desc);
    desc.kind = "count_members";
    desc.n_ranks = 2;
    gdrt_future_t *future;
    int widths[2];
    check(gdrt_phase_begin(rt));
    gdrt_submit(rt, &desc, &future);
    check(gdrt_phase_end(rt));
    check(gdrt_get(future, widths, sizeof widths));
    gdrt_release(future);
    return widths[1];
}

static void transpose(gdrt_t *rt, const int sent[2], int received[2])
{
    const uint64_t counts[] = {1, 1};
    gdrt_exchange_desc_t desc;
    CLEAR(desc);
    desc.item_size = sizeof *sent;
    desc.send = sent;
    desc.send_counts = counts;
    desc.recv = received;
    desc.recv_capacity = 2;
    gdrt_exchange_t *exchange;
    check(gdrt_exchange_new(rt, MPI_COMM_WORLD, &exchange));
    gdrt_exchange_start(exchange, &desc);
    check(gdrt_exchange_wait(exchange, GDRT_FOREVER, NULL));
    gdrt_exchange_free(exchange);
}

int main(int argc, char **argv)
{
    int provided, rank;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    gdrt_register("count_members", count_members);
    gdrt_t *rt;
    check(gdrt_start(MPI_COMM_WORLD, NULL, &rt));
    int sent[] = {10 * rank, 10 * rank + 1}, received[] = {-1, -1};
    transpose(rt, sent, received);
    printf("rank %d got %d %d, width %d\n", rank, received[0], received[1], width_of_a_task(rt));
    check(gdrt_stop(rt));
    MPI_Finalize();
    return 0;
}
