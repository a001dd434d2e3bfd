/* casualty RANK HOW WHILE     a job that never ends by itself, and in which one rank dies
 *
 * HOW is crash, abort, kill, exit, quit (_exit), leave (pthread_exit) or stop. WHILE says what the
 * job is doing: starting, idle, shuffling, computing (every worker is in a long task) or own-code
 * (the rank dies in its own task or driver). The driver prints "under way"; the rank dies when the
 * flag "die" is raised. With GDRT_TEST_OWN_MPI, the program starts and finalises MPI itself. */
#include "common/exchange.h"

#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static int victim;
static const char *manner, *activity;

static bool is(const char *text, const char *word)
{
    return strcmp(text, word) == 0;
}

static void *die_when_told(void *unused)
{
    if (!flag_await("die"))
        return unused;
    if (is(manner, "exit"))
        exit(EXIT_SUCCESS);
    if (is(manner, "quit"))
        _exit(EXIT_SUCCESS);
    if (is(manner, "leave"))
        pthread_exit(NULL);
    if (is(manner, "abort"))
        abort();
    raise(is(manner, "crash") ? SIGSEGV : is(manner, "stop") ? SIGSTOP : SIGKILL);
    return unused;
}

/* The runtime calls this halfway through its start. */
int MPI_Ibcast(void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm,
               MPI_Request *request)
{
    if (is(activity, "starting") && own_rank() == victim)
        die_when_told(NULL);
    return PMPI_Ibcast(buffer, count, type, root, comm, request);
}

static gdrt_status_t endless(gdrt_task_t *task)
{
    char flag[32];
    snprintf(flag, sizeof flag, "computing-%u", gdrt_task_worker(task));
    flag_raise(flag);
    if (is(activity, "own-code") && own_rank() == victim)
        die_when_told(NULL);
    sleep_seconds(PATIENCE_SECONDS);
    return GDRT_OK;
}

static void occupy_every_worker(gdrt_t *rt)
{
    for (uint32_t worker = 0; worker < gdrt_worker_count(rt); worker++) {
        gdrt_release(submit_one(rt, "endless", GDRT_ON_WORKER(worker), NULL, NULL, 0));
        char flag[32];
        snprintf(flag, sizeof flag, "computing-%u", worker);
        flag_await(flag);
    }
}

/* Slices of one input, unchecked, so that the time goes into transfers. */
static gdrt_status_t deal(gdrt_task_t *task)
{
    for (uint32_t partition = 0; partition < gdrt_task_output_count(task); partition++)
        TRY(gdrt_task_forward(task, partition, 0, partition, 4 * MIB));
    return GDRT_OK;
}

static gdrt_status_t discard(gdrt_task_t *task)
{
    (void)task;
    return GDRT_OK;
}

static void shuffle_until_lost(gdrt_t *rt)
{
    enum { WIDTH = 6 };
    gdrt_future_t *inputs[WIDTH], *outputs[WIDTH];
    for (uint32_t i = 0; i < WIDTH; i++)
        inputs[i] = submit_make(rt, GDRT_ON_WORKER(i % gdrt_worker_count(rt)),
                                pattern_of(i, 4 * MIB + WIDTH), GDRT_MEMORY_DEVICE);
    const gdrt_shuffle_desc_t desc =
        GDRT_SHUFFLE_DESC(.split = "deal", .combine = "discard", .inputs = inputs,
                          .n_inputs = WIDTH, .n_partitions = WIDTH);
    for (bool ok = true, first = true; ok; first = false) {
        gdrt_shuffle(rt, &desc, outputs);
        for (uint32_t i = 0; i < WIDTH; i++)
            ok &= finish(outputs[i]);
        if (first)
            say("under way");
    }
}

/* Returns 0 whatever happens: it is the runtime that must turn a loss into a failure. */
static int drive(gdrt_t *rt, int argc, char **argv)
{
    (void)argc, (void)argv;
    if (is(activity, "shuffling")) {
        shuffle_until_lost(rt);
        return EXIT_SUCCESS;
    }
    if (!is(activity, "idle"))
        occupy_every_worker(rt);
    say("under way");
    if (is(activity, "own-code") && victim == 0)
        die_when_told(NULL);
    sleep_seconds(PATIENCE_SECONDS);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return EXIT_FAILURE;
    victim = (int)strtol(argv[1], NULL, 10);
    manner = argv[2];
    activity = argv[3];
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    pthread_t assassin;
    if (own_rank() == victim && !is(activity, "own-code") && !is(activity, "starting"))
        pthread_create(&assassin, NULL, die_when_told, NULL);
    register_common_kinds();
    gdrt_register("endless", endless);
    gdrt_register("deal", deal);
    gdrt_register("discard", discard);
    if (!getenv("GDRT_TEST_OWN_MPI"))
        return gdrt_main(argc, argv, drive);
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    gdrt_main(argc, argv, drive);
    return MPI_Finalize();
}
