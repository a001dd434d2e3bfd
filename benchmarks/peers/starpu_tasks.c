/* What a task costs in StarPU, whose workers are threads of the submitting process.
 *
 *   STARPU_NCPU=2 [STARPU_SCHED=eager] starpu-tasks RUNS TASKS CHAIN_LENGTH */
#include "harness/samples.h"
#include "peers/peer.h"

#include <starpu.h>
#include <stdlib.h>

static void do_nothing(void *buffers[], void *args)
{
    (void)buffers, (void)args;
}

static void increment(void *buffers[], void *args)
{
    (void)args;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): StarPU holds addresses as integers */
    ++*(uint64_t *)STARPU_VARIABLE_GET_PTR(buffers[0]);
}

static struct starpu_codelet empty_codelet = {.cpu_funcs = {do_nothing}};
static struct starpu_codelet increment_codelet = {
    .cpu_funcs = {increment}, .nbuffers = 1, .modes = {STARPU_RW}};

/* StarPU frees the task when it has ended. */
static void submit(struct starpu_codelet *codelet, starpu_data_handle_t data, bool waits)
{
    struct starpu_task *task = starpu_task_create();
    task->cl = codelet;
    task->handles[0] = data;
    task->synchronous = waits;
    peer_require(starpu_task_submit(task) == 0, "StarPU refused a task");
}

static void wait_for_all(void)
{
    peer_require(starpu_task_wait_for_all() == 0, "StarPU could not wait for its tasks");
}

static double measure_rate(const peer_request_t *request)
{
    const double start = seconds_now();
    for (uint64_t i = 0; i < request->tasks; i++)
        submit(&empty_codelet, NULL, false);
    wait_for_all();
    return (double)request->tasks / (seconds_now() - start);
}

static void make_round_trip(uint64_t index)
{
    (void)index;
    submit(&empty_codelet, NULL, true);
}

static double measure_round_trip(const peer_request_t *request)
{
    (void)request;
    return peer_round_trip_us(make_round_trip);
}

static double measure_chain(const peer_request_t *request)
{
    uint64_t value = 0;
    starpu_data_handle_t data;
    starpu_variable_data_register(&data, STARPU_MAIN_RAM, (uintptr_t)&value, sizeof value);
    const double start = seconds_now();
    for (uint64_t i = 0; i < request->chain_length; i++)
        submit(&increment_codelet, data, false);
    wait_for_all();
    const double seconds = seconds_now() - start;
    starpu_data_unregister(data);
    peer_require(value == request->chain_length, "the end of the chain is wrong");
    return seconds / (double)request->chain_length * 1e6;
}

int main(int argc, char **argv)
{
    static const peer_figure_t figures[] = {{"tasks_per_s", measure_rate},
                                            {"round_trip_us", measure_round_trip},
                                            {"chain_us", measure_chain},
                                            {0}};
    const peer_request_t request = peer_read_request(argc, argv);
    peer_require(starpu_init(NULL) == 0, "StarPU did not start");
    peer_run(&request, starpu_worker_get_count(), figures);
    starpu_shutdown();
    return EXIT_SUCCESS;
}
