/* An MPI program that calls gdrt_main twice, and checks that its process is left as it was. */
#include "common/exchange.h"

#include <dirent.h>
#include <mpi.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LAST_STANDARD_SIGNAL = 31 };

typedef struct process_state {
    uint64_t environment_hash;
    void (*handlers[LAST_STANDARD_SIGNAL + 1])(int);
    int blocked[LAST_STANDARD_SIGNAL + 1];
    cpu_set_t cpus;
    int n_descriptors;
} process_state_t;

static int count_entries(const char *path)
{
    int count = 0;
    DIR *folder = opendir(path);
    while (folder && readdir(folder))
        count++;
    if (folder)
        closedir(folder);
    return count;
}

static process_state_t observe(void)
{
    process_state_t state = {.n_descriptors = count_entries("/proc/self/fd")};
    for (char **entry = environ; *entry; entry++)
        for (const char *c = *entry; *c; c++)
            state.environment_hash = scramble(state.environment_hash + (unsigned char)*c);
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number <= LAST_STANDARD_SIGNAL; number++) {
        struct sigaction action;
        sigaction(number, NULL, &action);
        state.handlers[number] = action.sa_handler;
        state.blocked[number] = sigismember(&blocked, number);
    }
    sched_getaffinity(0, sizeof state.cpus, &state.cpus);
    return state;
}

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
    const process_state_t before = observe();
    require(gdrt_main(argc, argv, drive) == 0, "the job failed");
    const process_state_t after = observe();
    require(after.environment_hash == before.environment_hash, "the environment has changed");
    for (int number = 1; number <= LAST_STANDARD_SIGNAL; number++) {
        require(after.handlers[number] == before.handlers[number], "a signal handler has changed");
        require(after.blocked[number] == before.blocked[number], "the signal mask has changed");
    }
    require(CPU_EQUAL(&after.cpus, &before.cpus), "the CPU mask has changed");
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
