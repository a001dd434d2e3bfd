#include "rereading.h"

#include <signal.h>
#include <unistd.h>

static gdrt_status_t tell_pid(gdrt_task_t *task)
{
    const uint64_t pid = (uint64_t)getpid();
    return gdrt_task_return(task, &pid, sizeof pid);
}

void kill_process(uint64_t pid)
{
    REQUIRE(pid > 1 && kill((pid_t)pid, SIGKILL) == 0);
    while (kill((pid_t)pid, 0) == 0)
        usleep(1000);
}

uint64_t find_process(gdrt_t *rt, uint32_t worker)
{
    return take_number(submit_one(rt, "tell_pid", GDRT_ON_WORKER(worker), NULL, NULL, 0));
}

void kill_worker(gdrt_t *rt, uint32_t worker)
{
    kill_process(find_process(rt, worker));
}

void print_refusal(gdrt_status_t status)
{
    REQUIRE(status == GDRT_ERR_LOST || status == GDRT_ERR_TASK);
    printf("refused: %s\n", gdrt_last_error());
}

int main(int argc, char **argv)
{
    static const scenario_t scenarios[] = {{"results", read_results},
                                           {"task", read_in_a_task},
                                           {"irreplaceable", read_the_irreplaceable},
                                           {"without", do_without_a_worker},
                                           {"columns", read_columns},
                                           {"stream", read_a_stream},
                                           {"views", read_views},
                                           {"threads", read_in_threads},
                                           {"ties", sort_ties},
                                           {"chain", chain_operators},
                                           {"sums", sort_sums},
                                           {"sweep", sweep}};
    upheavals_prepare();
    register_operations();
    gdrt_register("tell_pid", tell_pid);
    gdrt_register("forward_partition", forward_partition);
    register_rows();
    register_results();
    return scenario_main(argc, argv, scenarios, COUNT_OF(scenarios));
}
