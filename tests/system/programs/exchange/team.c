#include "team.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

gdrt_t *rt;

static _Thread_local char activity[128];

void runtime_stop(void)
{
    CHECK_OK(gdrt_stop(rt));
    rt = NULL;
}

team_t team_new(gdrt_t *runtime, MPI_Comm comm)
{
    team_t team = {.comm = comm,
                   .space = {has_gpu() ? GDRT_MEMORY_DEVICE : GDRT_MEMORY_HOST, stream_new()}};
    MPI_Comm_rank(comm, &team.rank);
    MPI_Comm_size(comm, &team.size);
    CHECK(team.size <= MAX_RANKS);
    CHECK_OK(gdrt_exchange_new(runtime, comm, &team.exchange));
    return team;
}

void team_free_exchange(team_t *team)
{
    gdrt_exchange_free(team->exchange);
    team->exchange = NULL;
}

void team_free(team_t *team)
{
    team_free_exchange(team);
    stream_free(team->space.stream);
}

team_t team_on_host(const team_t *team)
{
    team_t on_host = *team;
    on_host.space = HOST_SPACE;
    return on_host;
}

void now_doing(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(activity, sizeof activity, format, args);
    va_end(args);
}

void check_failed(const char *condition, const char *file, int line)
{
    fprintf(stderr, "rank %d was at: %s\n", own_rank(), activity);
    requirement_failed(condition, file, line);
}

void check_status(gdrt_status_t status, gdrt_status_t expected, const char *call, const char *file,
                  int line)
{
    if (status == expected)
        return;
    char text[256];
    snprintf(text, sizeof text, "%s gives %d (it gave %d)", call, expected, status);
    check_failed(text, file, line);
}

uint64_t rounds(uint64_t usual)
{
    const char *factor = getenv("GDRT_TEST_ROUNDS");
    return usual * (factor ? strtoull(factor, NULL, 10) : 1);
}
