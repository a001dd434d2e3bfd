#include "ranks.h"

#include "common/exchange.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>

enum { LIVE_FLAGS = 1024, FLAG_SIZE = 64 };

int rank, n_ranks;
MPI_Comm everyone;
bool is_under_gdrt_main;

static uint32_t own_worker = ANY_WORKER;
static unsigned flag_generation;

gdrt_role_t role_in(const char *layout, int of_rank)
{
    const int last = (int)strlen(layout) - 1;
    const int letter = tolower(layout[of_rank < last ? of_rank : last]);
    return letter == 'c' ? GDRT_ROLE_CLIENT : letter == 'w' ? GDRT_ROLE_WORKER : GDRT_ROLE_HYBRID;
}

void start_with(const gdrt_start_desc_t *desc)
{
    const int works = desc->role != GDRT_ROLE_CLIENT;
    int workers_so_far;
    MPI_Scan(&works, &workers_so_far, 1, MPI_INT, MPI_SUM, everyone);
    own_worker = works ? GDRT_ON_WORKER(workers_so_far - 1) : ANY_WORKER;
    assert_ok(gdrt_start(MPI_COMM_WORLD, desc, &rt));
}

void start(const char *layout)
{
    start_with(&GDRT_START_DESC(.role = role_in(layout, rank)));
}

void stop(void)
{
    assert_ok(gdrt_stop(rt));
    rt = NULL;
    own_worker = ANY_WORKER;
}

uint32_t here(void)
{
    return own_worker;
}

uint32_t elsewhere(void)
{
    return own_worker == ANY_WORKER ? LAST_WORKER : own_worker % LAST_WORKER + FIRST_WORKER;
}

void begin_phase(void)
{
    assert_ok(gdrt_phase_begin(rt));
}

void end_phase(void)
{
    assert_ok(gdrt_phase_end(rt));
}

void do_some_work(void)
{
    const uint32_t n = gdrt_worker_count(rt);
    begin_phase();
    assert_true(exchange_run(rt, &(exchange_t){.seed = (uint64_t)rank,
                                               .n_inputs = n,
                                               .n_partitions = n,
                                               .largest_piece = 8 * KIB,
                                               .memory = GDRT_MEMORY_DEVICE}));
    end_phase();
}

const char *flag(const char *name, int number)
{
    static char names[LIVE_FLAGS][FLAG_SIZE];
    static atomic_uint next;
    char *full = names[next++ % LIVE_FLAGS];
    snprintf(full, FLAG_SIZE, "%u-%s-%d", flag_generation, name, number);
    return full;
}

void renew_flags(void)
{
    flag_generation++;
}

void restart_flags(void)
{
    char folder[PATH_MAX];
    const char *old = getenv("GDRT_TEST_FLAGS");
    assert_non_null(old);
    snprintf(folder, sizeof folder, "%s/next", old);
    assert_true(mkdir(folder, 0700) == 0 || errno == EEXIST);
    setenv("GDRT_TEST_FLAGS", folder, 1);
    flag_generation = 0;
}

void beside_a_receive(MPI_Comm comm, void (*function)(void *), void *argument)
{
    char unwanted[4 * KIB];
    int was_cancelled;
    MPI_Request request;
    MPI_Status status;
    MPI_Irecv(unwanted, sizeof unwanted, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &request);
    function(argument);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &was_cancelled);
    assert_true(was_cancelled);
}

void check_finishes(gdrt_future_t *future, const char *file, int line)
{
    check_status(gdrt_wait(future, PATIENCE_SECONDS), GDRT_OK, NULL, file, line);
    gdrt_release(future);
}

void on_another_thread(void *(*function)(void *))
{
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, function, NULL), 0);
    pthread_join(thread, NULL);
}

uint32_t rounds(uint32_t usual)
{
    const char *effort = getenv("GDRT_TEST_EFFORT");
    return usual * (effort ? (uint32_t)strtoul(effort, NULL, 10) : 1);
}
