/* files shuffle   connects every pair of workers
 * files connect   a worker whose tasks have used up its descriptors fetches from another
 * files accept    another fetches from such a worker */
#include "common/exchange.h"
#include "scenario.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum { OWNER, READER };

static gdrt_status_t use_up_files(gdrt_task_t *task)
{
    (void)task;
    while (dup(STDERR_FILENO) >= 0)
        continue;
    REQUIRE(errno == EMFILE);
    return GDRT_OK;
}

static int shuffle(gdrt_t *rt)
{
    const uint32_t count = gdrt_worker_count(rt);
    return !exchange_run(rt, &(exchange_t){.n_inputs = count,
                                           .n_partitions = count,
                                           .largest_piece = 64 << 10,
                                           .equal_pieces = true});
}

static int fetch_after_a_leak_on(gdrt_t *rt, uint32_t worker)
{
    const pattern_t pattern = pattern_of(1, MIB);
    gdrt_future_t *made = submit_make(rt, GDRT_ON_WORKER(OWNER), pattern, GDRT_MEMORY_HOST);
    REQUIRE(finish(submit_one(rt, "use_up_files", GDRT_ON_WORKER(worker), NULL, NULL, 0)));
    const bool ok = finish(submit_verify(rt, GDRT_ON_WORKER(READER), made, pattern));
    gdrt_release(made);
    return !ok;
}

static int fail_to_connect(gdrt_t *rt)
{
    return fetch_after_a_leak_on(rt, READER);
}

static int fail_to_accept(gdrt_t *rt)
{
    return fetch_after_a_leak_on(rt, OWNER);
}

int main(int argc, char **argv)
{
    static const scenario_t scenarios[] = {
        {"shuffle", shuffle}, {"connect", fail_to_connect}, {"accept", fail_to_accept}};
    gdrt_register("use_up_files", use_up_files);
    register_exchange_kinds();
    return scenario_main(argc, argv, scenarios, COUNT_OF(scenarios));
}
