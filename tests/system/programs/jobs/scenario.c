#include "scenario.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum { FLAG_NAME_MAX = 64 };

static const scenario_t *chosen;
static char **arguments;
static int n_arguments;
static char host[HOST_NAME_MAX + 1];

const char *argument(int index)
{
    return index < n_arguments ? arguments[index] : "";
}

bool argument_is(int index, const char *word)
{
    return strcmp(argument(index), word) == 0;
}

uint32_t number_argument(int index)
{
    return (uint32_t)strtoul(argument(index), NULL, 10);
}

gdrt_memory_t memory_argument(int index)
{
    return argument_is(index, "device") ? GDRT_MEMORY_DEVICE : GDRT_MEMORY_HOST;
}

void requirement_failed(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: rank %d: not true: %s\nlast error: %s\n", file, line, own_rank(),
            condition, gdrt_last_error());
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    abort();
}

_Atomic uint64_t *shared_counter(const char *name)
{
    const char *folder = getenv("GDRT_TEST_FLAGS");
    REQUIRE(folder);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    const int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    REQUIRE(file >= 0 && ftruncate(file, sizeof(uint64_t)) == 0);
    void *counter = mmap(NULL, sizeof(uint64_t), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    REQUIRE(counter != MAP_FAILED);
    close(file);
    return counter;
}

const char *own_host(void)
{
    return host;
}

uint64_t take_number(gdrt_future_t *future)
{
    uint64_t number;
    REQUIRE_OK(gdrt_get(future, &number, sizeof number));
    gdrt_release(future);
    return number;
}

static const char *arrival_flag(const char *flag, uint32_t worker, char name[FLAG_NAME_MAX])
{
    snprintf(name, FLAG_NAME_MAX, "%s.%u", flag, worker);
    return name;
}

static gdrt_status_t stand_by(gdrt_task_t *task)
{
    const char *flag = gdrt_task_args(task);
    char name[FLAG_NAME_MAX];
    flag_raise(arrival_flag(flag, gdrt_task_worker(task), name));
    REQUIRE(flag_await(flag));
    if (strcmp(flag, "die") == 0)
        raise(SIGKILL);
    return GDRT_OK;
}

void hold_every_worker(gdrt_t *rt, const char *flag)
{
    char name[FLAG_NAME_MAX];
    for (uint32_t worker = 0; worker < gdrt_worker_count(rt); worker++)
        gdrt_release(
            submit_one(rt, "stand_by", GDRT_ON_WORKER(worker), NULL, flag, strlen(flag) + 1));
    for (uint32_t worker = 0; worker < gdrt_worker_count(rt); worker++)
        REQUIRE(flag_await(arrival_flag(flag, worker, name)));
}

void kill_every_rank(gdrt_t *rt)
{
    hold_every_worker(rt, "die");
    flag_raise("die");
    raise(SIGKILL);
    abort();
}

static int drive(gdrt_t *rt, int argc, char **argv)
{
    (void)argc, (void)argv;
    return chosen->drive(rt);
}

int scenario_main(int argc, char **argv, const scenario_t *scenarios, size_t n_scenarios)
{
    for (size_t i = 0; argc > 1 && i < n_scenarios; i++)
        if (strcmp(argv[1], scenarios[i].name) == 0)
            chosen = &scenarios[i];
    if (!chosen) {
        fprintf(stderr, "%s: no such scenario\n", argv[0]);
        return EXIT_FAILURE;
    }
    arguments = argv + 2;
    n_arguments = argc - 2;
    gethostname(host, sizeof host - 1);
    register_common_kinds();
    gdrt_register("stand_by", stand_by);
    return gdrt_main(argc, argv, drive);
}
